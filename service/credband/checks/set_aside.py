"""Columns that are not used, though nobody asked to leave them out."""

from collections.abc import Iterator

from credband.checks.table import MOST_NAMED, Table
from credband.schemas import ModelWarning


def check(table: Table) -> Iterator[ModelWarning]:
    names = table.survey.unused
    if not names:
        return
    # A reason may go on to quote a cell, and a warning is shown to any caller.
    reasons = (
        f"{name!r} is {table.survey.aside[name].partition(' such as ')[0]}" for name in names
    )
    more = f", and {len(names) - MOST_NAMED:,} more are set aside" * (len(names) > MOST_NAMED)
    yield ModelWarning(
        code="set_aside",
        message=f"No prediction depends on some columns: {', '.join(list(reasons)[:MOST_NAMED])}"
        f"{more}. If one matters, give it to --keep. Otherwise --drop it.",
    )
