import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.arguments import ModelPath, TablePath, check_output
from credband.cli.recipe_flags import choices_from, with_reading_flags
from credband.recipe import make_reading

MOST_WARNING_LINES = 10


@with_reading_flags
def predict(
    model: ModelPath,
    table: TablePath,
    level: Annotated[
        list[float] | None, typer.Option(help="An interval's level, 0.95 by default. May repeat.")
    ] = None,
    quantile: Annotated[
        list[float] | None, typer.Option(help="Add the quantile at this probability. May repeat.")
    ] = None,
    threshold: Annotated[
        list[float] | None, typer.Option(help="Add the chance of exceeding this. May repeat.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="Put this before each added column's name.")] = "",
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet or .jsonl file, not standard output.")
    ] = None,
    **flags: Any,
) -> None:
    """Write the table with a prediction and its error bars on each row."""
    from credband.batch import Job
    from credband.tables import writing

    if out is not None:
        check_output(out, model, table)
    questions = level or [0.95], quantile or [], threshold or []
    job = Job(credband.load(model), make_reading(choices_from(flags)), questions, prefix)
    warned: Counter[tuple[str, str]] = Counter()
    if out is None:
        writing.write_csv(job.answer(table, warned, typed=False), sys.stdout.buffer)
    else:
        writing.save(job.answer(table, warned, typed=writing.has_types(out)), out)
    for (code, column), count in warned.most_common(MOST_WARNING_LINES):
        terminal.tell(f"Warning: {code} in {column!r}, in {count:,} row(s).")
    if len(warned) > MOST_WARNING_LINES:
        terminal.tell(f"The column {prefix + 'warnings'!r} has the other warnings.")
