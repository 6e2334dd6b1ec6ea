import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import credband
from credband.cli import terminal
from credband.cli.arguments import ModelPath, TablePath, check_output
from credband.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from credband.prediction import Prediction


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
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
) -> None:
    """Write the table as CSV, with a prediction and its error bars on each row."""
    from credband.tables.reading import parse_numbers, read_text
    from credband.tables.writing import save_csv, write_csv

    if out is not None:
        check_output(out, model, table)
    fitted, text = credband.load(model), read_text(table)
    prediction = fitted.predict(parse_numbers(text))
    answers = prediction.to_frame(level or [0.95], quantile or [], threshold or [])
    joined = _join(text, answers.add_prefix(prefix))
    if out is None:
        write_csv(joined, sys.stdout.buffer)
    else:
        save_csv(joined, out)
    _count_warnings(prediction)


def _join(inputs: "pd.DataFrame", answers: "pd.DataFrame") -> "pd.DataFrame":
    for name in answers.columns:
        if name in inputs.columns:
            raise InputError(
                f"The table already has a column {name!r}. "
                "Give the added columns other names with --prefix, such as --prefix predicted_."
            )
    return inputs.join(answers)


def _count_warnings(prediction: "Prediction") -> None:
    counts = Counter((w["code"], w["column"]) for row in prediction.warnings for w in row)
    for (code, column), count in counts.most_common():
        terminal.tell(f"Warning: {code} in {column!r}, in {count:,} of {len(prediction):,} rows.")
