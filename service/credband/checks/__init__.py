"""The warnings about a training table, a file for each. A check never changes the data."""

from credband.checks import (
    dependent_rows,
    duplicates,
    leak,
    not_monotone,
    outlier,
    piled_up,
    sentinel,
    set_aside,
)
from credband.checks.table import Table
from credband.schemas import ModelWarning

CHECKS = (set_aside, leak, sentinel, piled_up, duplicates, dependent_rows, not_monotone)
"""Those that need no fit. Whether far values are outliers takes one: see `outlier.check`."""

__all__ = ["Table", "outlier", "table_warnings"]


def table_warnings(table: Table) -> list[ModelWarning]:
    return [warning for each in CHECKS for warning in each.check(table)]
