"""Columns that are not used, though nobody asked to leave them out."""

from collections.abc import Iterator

from credband.checks.table import MOST_NAMED, Table
from credband.features.disclosure import unquoted
from credband.schemas import ModelWarning


def check(table: Table) -> Iterator[ModelWarning]:
    names = table.survey.unused
    if not names:
        return
    reasons = [f"{name!r} is {unquoted(table.survey.aside[name])}" for name in names]
    more = f", and {len(names) - MOST_NAMED:,} more are set aside" * (len(names) > MOST_NAMED)
    yield ModelWarning(
        code="set_aside",
        message=f"No prediction depends on some columns: {', '.join(reasons[:MOST_NAMED])}"
        f"{more}. If one matters, give it to --keep. Otherwise --drop it.",
    )
