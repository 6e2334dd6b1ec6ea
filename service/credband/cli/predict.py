"""The command that writes a table of predictions."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.flags import (
    ModelPath,
    Prefix,
    Scheduler,
    TablePath,
    check_output,
    choices_from,
    with_reading_flags,
)
from credband.errors import InputError
from credband.recipe import Reading
from credband.support.progress import ShownProgress

if TYPE_CHECKING:
    from credband.batch import TablePredictor, WarningCounts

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
    confidence: Annotated[
        float | None,
        typer.Option(help="Add each quantile's one-sided bounds, with a confidence such as 0.95."),
    ] = None,
    total: Annotated[
        bool,
        typer.Option("--total", help="Write one line: the sum over the rows, with its interval."),
    ] = False,
    prefix: Prefix = "",
    out: Annotated[
        Path | None,
        typer.Option(
            help="A .csv, .parquet or .jsonl file, not standard output. For a folder, a folder."
        ),
    ] = None,
    rejects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write unreadable rows here, and answer the others."),
    ] = None,
    with_version: Annotated[
        bool, typer.Option("--with-version", help="Add a column with the model's version.")
    ] = False,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Write the table, or a folder of Parquet files, with a prediction and error bars a row."""
    from credband.batch import TablePredictor
    from credband.predictive.questions import Questions

    if total and (threshold or confidence is not None or scheduler is not None):
        raise InputError(
            "--total gives intervals and quantiles of the sum, from one process. Leave out "
            "--threshold, --confidence and --scheduler."
        )
    if by_file := table.is_dir() and not total:
        if out is None:
            raise InputError(f"{table} is a folder. Name a folder for the predictions with --out.")
    elif scheduler is not None:
        raise InputError(f"--scheduler shares out a folder of Parquet files, and {table} is none.")
    elif out is not None:
        check_output(out, "table", model, table)
        if table.is_dir() and out.resolve().is_relative_to(table.resolve()):
            raise InputError(f"Cannot write {out}: this command reads {table}. Give another --out.")
    if rejects is not None:
        if table.is_dir() or (out and out.resolve() == rejects.resolve()):
            raise InputError("--rejects takes a file of its own, and the table must be one file.")
        check_output(rejects, "table", model, table, flag="--rejects")
    questions = Questions(
        tuple(level or [0.95]), tuple(quantile or ()), tuple(threshold or ()), confidence
    )
    predictor = TablePredictor(
        credband.load(model), Reading.checked(choices_from(flags)), questions, prefix, with_version
    )
    if out is not None and by_file:
        warned = _predict_folder(predictor, table, out, scheduler)
    else:
        warned = _predict_file(predictor, table, out, rejects, total)
    tell_warnings(warned, None if total else prefix + "warnings")


def tell_warnings(warned: "WarningCounts", listed_in: str | None) -> None:
    """Only the commonest, if they are all `listed_in` a column."""
    for note in warned.notes:
        terminal.tell(note)
    for (code, column), count in warned.rows.most_common(MOST_WARNING_LINES if listed_in else None):
        first = warned.first_messages[code, column]
        where = "" if column is None else f" in {column!r},"
        terminal.tell(f"Warning: {code}{where} in {count:,} row(s). The first: {first}")
    if listed_in and len(warned.rows) > MOST_WARNING_LINES:
        terminal.tell(f"The column {listed_in!r} has the other warnings.")


def _predict_file(
    predictor: "TablePredictor", table: Path, out: Path | None, rejected: Path | None, total: bool
) -> "WarningCounts":
    from credband.batch import Rejects, WarningCounts, sources_in
    from credband.io import output
    from credband.model.fitted import readers_of_sources

    readers = readers_of_sources(predictor.model, *sources_in(table))
    warned, rejects = WarningCounts(), Rejects() if rejected else None
    parts: output.Parts
    if total:
        parts = [predictor.total(table, warned, rejects)]
    else:
        parts = predictor.answer(table, warned, output.has_types(out), rejects)
    if out is None:
        output.write_csv(parts, sys.stdout.buffer)
    else:
        output.save(parts, out, readers)
    if rejects and rejected:
        output.save([rejects.to_frame()], rejected, readers)
        if rejects.lines:
            count, first = len(rejects.lines), rejects.lines[0][1]
            warned.notes.append(f"Warning: {count:,} unreadable row(s) went to {rejected}. {first}")
    return warned


def _predict_folder(
    predictor: "TablePredictor", folder: Path, out: Path, scheduler: str | None
) -> "WarningCounts":
    from credband.batch import predict_folder
    from credband.support.cluster import connect

    with connect(scheduler), ShownProgress() as progress:
        return predict_folder(predictor, folder, out, progress)
