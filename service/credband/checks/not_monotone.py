"""Rows that clearly go against a stated direction. The model obeys the direction all the same."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from credband.checks.table import Table
from credband.schemas import ModelWarning

MOST_BINS, ROWS_A_BIN = 6, 5
MOST_NUMBERS = 30
CHANCE = 0.005
MATERIAL = 0.05  # of the targets' ranks


def check(table: Table) -> Iterator[ModelWarning]:
    """It compares bins of the feature by the targets' ranks, allowing for the other features."""
    rows, sizes = table.sample, list(table.survey.sizes)
    for name, way in table.survey.directions.items():
        known = rows[rows[name].notna() & (rows[sizes] > 0).all(axis=1)]
        y = (known[table.survey.target] / known[sizes].prod(axis=1)).rank(pct=True).to_numpy()
        count = min(max(len(known) // ROWS_A_BIN, 2), MOST_BINS)
        bins = pd.get_dummies(np.ceil(known[name].rank(pct=True) * count), dtype=float)
        if _goes_against(way * y, bins.to_numpy(), _others(known, table, name)):
            verb, flag = ("falls", "increasing") if way > 0 else ("rises", "decreasing")
            yield ModelWarning(
                code="not_monotone",
                message=f"Over part of the range of {name!r}, {table.survey.target!r} clearly "
                f"{verb} with it. The model cannot follow that. Check the rows, or leave the "
                f"feature out of --{flag}.",
            )


def _others(rows: pd.DataFrame, table: Table, name: str) -> np.ndarray:
    """Numbers as a quadratic in their ranks, and the commonest labels."""
    ranks = rows[[n for n in table.numbers if n != name][:MOST_NUMBERS]].rank(pct=True) - 0.5
    labels = [n for n, kind in table.survey.features.items() if kind in ("label", "boolean")]
    marks = (rows[n] == label for n in labels for label in rows[n].value_counts().index[1:8])
    return np.column_stack([ranks.fillna(0), ranks.fillna(0) ** 2, *marks]).astype(float)


def _goes_against(y: np.ndarray, bins: np.ndarray, others: np.ndarray) -> bool:
    x = np.hstack([bins, others[:, : len(y) // 3]])
    inverse, freedom = np.linalg.pinv(x.T @ x), len(y) - np.linalg.matrix_rank(x)
    if freedom < 2:
        return False
    levels = inverse @ x.T @ y
    variance = np.square(y - x @ levels).sum() / freedom
    pairs = list(combinations(range(bins.shape[1]), 2))
    least = -special.stdtrit(freedom, CHANCE / max(len(pairs), 1))
    return any(
        levels[a] - levels[b]
        > max(
            MATERIAL,
            least * np.sqrt(variance * (inverse[a, a] + inverse[b, b] - 2 * inverse[a, b])),
        )
        for a, b in pairs
    )
