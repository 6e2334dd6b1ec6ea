"""The command that reads a model backwards."""

from math import nan
from typing import Annotated, Any

import typer

import credband
from credband.cli.decisions import Out, write_rows
from credband.cli.flags import (
    ModelPath,
    Prefix,
    TablePath,
    check_output,
    choices_from,
    with_reading_flags,
)
from credband.cli.predict import tell_warnings
from credband.errors import InputError
from credband.recipe import Reading
from credband.schemas import RowWarning
from credband.support.progress import choose_progress

STEP_ROWS = 32  # between reports of progress
NO_TARGET = "No value was given, so there is nothing to solve for."


@with_reading_flags
def invert(
    model: ModelPath,
    table: TablePath,
    feature: Annotated[
        str,
        typer.Option("--for", metavar="FEATURE", help="What to solve for. The table may lack it."),
    ],
    of: Annotated[
        str,
        typer.Option(
            metavar="measurement|mean",
            help="Whether a row's target was measured, or is a mean to reach, as for an ED50.",
        ),
    ] = "measurement",
    level: Annotated[float, typer.Option(help="The interval's level.")] = 0.95,
    prefix: Prefix = "",
    out: Out = None,
    **flags: Any,
) -> None:
    """Write the table with the value of one feature that explains each row's target."""
    import pandas as pd

    from credband.batch import WarningCounts, require_new, with_types
    from credband.decisions import inversion
    from credband.io.output import has_types
    from credband.model.tables import feature_to_solve, read_to_invert

    if of not in inversion.PROBES:
        raise InputError(f"--of is measurement or mean, and not {of!r:.40}.")
    if out is not None:
        check_output(out, "table", model, table)
    fitted, reading = credband.load(model), Reading.checked(choices_from(flags))
    warned = WarningCounts()
    feature = feature_to_solve(fitted, feature)
    given, rows = read_to_invert(fitted, table, reading, feature, of == "mean", warned.notes.append)
    require_new([prefix + name for name in inversion.Inversion._fields], given)

    blank = RowWarning(code="missing_value", column=fitted.target, message=NO_TARGET)
    found = dict.fromkeys(given.index, inversion.Inversion(nan, nan, nan, [blank]))
    with choose_progress(None) as progress:
        for start in range(0, len(rows), STEP_ROWS):
            progress.update("Inverting", start / len(rows) or None)
            some = rows.iloc[start : start + STEP_ROWS]
            column, solved = inversion.invert(fitted, some, feature, of, level)
            found |= zip(some.index, solved, strict=True)
    answers = inversion.Inversions(column, list(found.values())).to_frame(given.index)
    if has_types(out):
        given = with_types(given, rows)
    write_rows(pd.concat([given, answers.add_prefix(prefix)], axis=1), out, model, table)
    warned.count(warning for row in found.values() for warning in row.warnings)
    tell_warnings(warned, prefix + "warnings")
