"""Find the columns that add up to the same total in every row, as a mixture's parts do."""

from collections.abc import Iterator

import numpy as np

MOST_NUMBERS = 200
SPARE_ROWS = 3  # beyond the columns, or any sum could be constant by chance
RIDGE = 1e-4
ROUNDING = 0.02  # the most that a total scatters, as a share of what free parts would give


def find_totals(numbers: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """The positions of each total's parts, and its roundest value.

    If a column is a part, its regression on the others has a slope of -1 on just the other parts.
    """
    usable = np.flatnonzero(((numbers >= 0) & (numbers < 1e100)).all(0))
    usable = usable[numbers[:, usable].std(0) > 1e-100]
    x = np.unique(numbers[:, usable], axis=0)
    if not 1 < len(usable) <= min(MOST_NUMBERS, len(x) - SPARE_ROWS):
        return
    std, taken = x.std(0), np.zeros(len(usable), bool)
    precision = np.linalg.inv(np.corrcoef(x.T) + RIDGE * np.eye(len(usable)))
    for at in np.argsort(-std):
        slopes = precision[at] / precision[at, at] * std[at] / std
        parts = np.abs(slopes - 1) < 0.5
        # The slope on a column that hardly varies is too vague to tell, and the sum is not.
        parts[[j for j in np.flatnonzero(parts).tolist() if not _steadies(x, parts, j)]] = False
        sums = x[:, parts].sum(1)
        if sums.std() < ROUNDING * np.linalg.norm(std[parts]) and not taken[parts].any():
            taken |= parts
            yield usable[parts], _roundest(sums)


def _steadies(x: np.ndarray, parts: np.ndarray, column: int) -> bool:
    sums = x[:, parts].sum(1)
    return sums.std() < 0.8 * (sums - x[:, column]).std()


def _roundest(sums: np.ndarray) -> float:
    middle, slack = np.median(sums), np.ptp(sums) / 2 + 1e-12 * sums.max()
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    return next(value for value in rounded if abs(value - middle) <= slack)
