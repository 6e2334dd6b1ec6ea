"""A feature, or a linear mix of features, that gives the target away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.checks.table import Table
from credband.schemas import ModelWarning

ROWS_FOR_PROOF = 20
NEXT_TO_NOTHING = 1e-4  # of the target's variance
ADVICE = "If that is not known when you predict, leave it out with --drop."


def check(table: Table) -> list[ModelWarning]:
    if len(table.survey.features) == 1:  # there would be nothing else to predict from
        return []
    numbers, y = table.sample[table.numbers], table.sample[table.survey.target]
    return list(_single_leaks(numbers, y)) or list(_mixed_leak(numbers, y))


def _single_leaks(numbers: pd.DataFrame, y: pd.Series) -> Iterator[ModelWarning]:
    """By ranks too, which catch the target's log or its value in other units alike."""
    for name, column in numbers.items():
        pair = pd.concat([column, y], axis=1).dropna()
        if len(pair) < ROWS_FOR_PROOF or (pair.nunique() < 2).any():
            continue
        forms = pair / pair.abs().max(), pair.rank()
        if max(form.corr().iloc[0, 1] ** 2 for form in forms) > 1 - 10 * NEXT_TO_NOTHING:
            yield ModelWarning(
                code="leak", message=f"Column {name!r} gives the target away. {ADVICE}"
            )


def _mixed_leak(numbers: pd.DataFrame, y: pd.Series) -> Iterator[ModelWarning]:
    both = pd.concat([numbers.loc[:, numbers.isna().mean() < 0.1], y], axis=1).dropna()
    both = both.loc[:, both.nunique() > 1]
    if y.name not in both or both.shape[1] < 2 or len(both) < both.shape[1] + ROWS_FOR_PROOF:
        return
    both /= both.abs().max()
    z = ((both - both.mean()) / both.std()).to_numpy()
    slopes = np.linalg.lstsq(z[:, :-1], z[:, -1])[0]
    if np.mean(np.square(z[:, :-1] @ slopes - z[:, -1])) < NEXT_TO_NOTHING:
        names = ", ".join(map(repr, both.columns[:-1][np.abs(slopes) > 0.01][:10]))
        yield ModelWarning(code="leak", message=f"A mix of {names} gives the target away. {ADVICE}")
