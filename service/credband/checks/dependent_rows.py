"""Rows that err together, by site or in time. Randomly held-out rows then flatter the model.

Both tests look at what a quadratic in each number leaves of the target.
"""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.checks.table import Table
from credband.features.survey import words_of
from credband.schemas import ModelWarning

TIME_NAME = re.compile(r"(?:\w+ )?(?:t|time|date|hour|day|week|month|quarter|year|period)s?")
MOST_NUMBERS = 50
FEWEST_SITES, MOST_SITES, ROWS_A_SITE = 10, 500, 3
FEWEST_TIMES = 20
MATERIAL = 0.5  # the correlation between the errors of two rows at one site, or adjacent in time


def check(table: Table) -> Iterator[ModelWarning]:
    rows, names = table.sample, table.numbers[:MOST_NUMBERS]
    if table.survey.group or table.survey.order_by or len(rows) < 4 * len(names) + FEWEST_TIMES:
        return
    numbers = rows[names] / rows[names].abs().max()
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    left = _residuals(numbers, rows, table)
    if name := next((n for n in _clocks(table) if _drifts(left.groupby(rows[n]).mean())), None):
        yield _warning(
            f"Rows that are close in {name!r} err together",
            "times among those of training, not for later ones",
            f"--order-by {shlex.quote(name)}",
        )
    elif name := next((n for n in names if _are_sites(left, numbers, n)), None):
        yield _warning(
            f"Rows that share a value of {name!r} err together, as at one site or in one batch",
            "the values seen in training, not for new ones",
            f"--group {shlex.quote(name)}, or a column that names the groups",
        )


def _warning(finding: str, scope: str, flag: str) -> ModelWarning:
    return ModelWarning(
        code="dependent_rows",
        message=f"{finding}. So the held-out scores and the intervals speak for {scope}. To "
        f"predict those, train with {flag}.",
    )


def _residuals(numbers: pd.DataFrame, rows: pd.DataFrame, table: Table) -> pd.Series:
    kinds, y = table.survey.features, rows[table.survey.target]
    labels = [name for name, kind in kinds.items() if kind in ("label", "boolean")]
    y = y / y.abs().max()
    effects = [y.groupby(rows[name], dropna=False).transform("mean") for name in labels]
    terms = np.column_stack([np.ones(len(y)), numbers, numbers**2, *effects[:MOST_NUMBERS]])
    return (y - terms @ np.linalg.lstsq(terms, y)[0]).round(9)


def _clocks(table: Table) -> Iterator[str]:
    """Dates, and whole numbers that are named for time and never go back down the table."""
    for name, kind in table.survey.features.items():
        cells = table.sample[name]
        counts_time = kind == "number" and TIME_NAME.fullmatch(words_of(name))
        if kind == "date" or (
            counts_time and cells.is_monotonic_increasing and not (cells % 1).any()
        ):
            yield name


def _drifts(by_time: pd.Series) -> bool:
    errors = by_time.to_numpy()
    return len(errors) >= FEWEST_TIMES and errors[1:] @ errors[:-1] > MATERIAL * errors @ errors


def _are_sites(left: pd.Series, numbers: pd.DataFrame, name: str) -> bool:
    """Whether each value has an offset of its own, of which the nearest value says nothing."""
    if (
        not FEWEST_SITES
        <= (count := numbers[name].nunique())
        <= min(MOST_SITES, len(left) / ROWS_A_SITE)
    ):
        return False
    sites, by_site = numbers.groupby(name), left.groupby(numbers[name])
    within = np.square(left - by_site.transform("mean")).sum() / (len(left) - count)
    if within >= (1 - MATERIAL) * np.square(left).mean():
        return False
    shared = sites.first().loc[:, (sites.nunique() == 1).all()].reset_index().to_numpy()
    apart = np.square(shared[:, None] - shared).sum(2) + np.diag(np.full(count, np.inf))
    offsets = by_site.mean().to_numpy()
    return bool(np.square(offsets - offsets[apart.argmin(1)]).sum() > offsets @ offsets)
