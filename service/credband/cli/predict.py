import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.arguments import ModelPath, TablePath, check_output
from credband.cli.recipe_flags import choices_from, with_reading_flags
from credband.cli.scheduler import Scheduler
from credband.errors import InputError
from credband.progress import ShownProgress
from credband.recipe import make_reading

if TYPE_CHECKING:
    from credband.batch import Job, WarningCounts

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
        Path | None,
        typer.Option(
            help="A .csv, .parquet or .jsonl file, not standard output. For a folder, a folder."
        ),
    ] = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Write the table, or a folder of Parquet files, with a prediction and error bars a row."""
    from credband.batch import Job

    if table.is_dir():
        if out is None:
            raise InputError(f"{table} is a folder. Name a folder for the predictions with --out.")
    elif scheduler is not None:
        raise InputError(f"--scheduler shares out a folder of Parquet files, and {table} is none.")
    elif out is not None:
        check_output(out, "table", model, table)
    questions = level or [0.95], quantile or [], threshold or []
    job = Job(credband.load(model), make_reading(choices_from(flags)), questions, prefix)
    if out is not None and table.is_dir():
        warned = _predict_folder(job, table, out, scheduler)
    else:
        warned = _predict_file(job, table, out)
    for (code, column), count in warned.most_common(MOST_WARNING_LINES):
        terminal.tell(f"Warning: {code} in {column!r}, in {count:,} row(s).")
    if len(warned) > MOST_WARNING_LINES:
        terminal.tell(f"The column {prefix + 'warnings'!r} has the other warnings.")


def _predict_file(job: "Job", table: Path, out: Path | None) -> "WarningCounts":
    from credband.tables import writing

    warned: WarningCounts = Counter()
    if out is None:
        writing.write_csv(job.answer(table, warned, typed=False), sys.stdout.buffer)
    else:
        writing.save(job.answer(table, warned, typed=writing.has_types(out)), out)
    return warned


def _predict_folder(job: "Job", folder: Path, out: Path, scheduler: str | None) -> "WarningCounts":
    from credband.cluster import connect
    from credband.partitions import predict_folder

    with connect(scheduler), ShownProgress() as progress:
        return predict_folder(job, folder, out, progress)
