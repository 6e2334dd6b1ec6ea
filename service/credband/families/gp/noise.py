"""How the noise varies from row to row: its log variance is a sum of a few bounded terms.

Each number gives two, the first Legendre polynomials of its rank, and each common label gives one.
A term is its line among the points, and its kind. The slopes are `sinh` of normal parameters, so
most stay near zero and a few can be large.
"""

import math
from typing import Any

import numpy as np

from credband.families.gp.covariance import RANK_RANGE
from credband.jit.compiler import inline

STRAIGHT, BENT = -1, -2  # any other kind is a label's code
NO_TERMS = np.empty((0, 2), np.int64)
MOST_LABELS = 8  # of one column
PRIOR_STD = 1.5
TYPICAL_SLOPE = 0.2  # over the root of the number of terms
MOST_LOG_FACTOR = 12.0


def noise_terms(points: np.ndarray, numbers: int, labels: int) -> np.ndarray:
    terms = []
    for line in range(numbers, 2 * numbers):
        levels = len(np.unique(points[line]))
        terms += [(line, kind) for kind in (STRAIGHT, BENT)[: levels - 1]]
    for line in range(2 * numbers, 2 * numbers + labels):
        common = np.intersect1d(points[line], range(MOST_LABELS))
        terms += [(line, int(code)) for code in common[: 1 if len(common) == 2 else None]]
    return np.array(terms, np.int64).reshape(-1, 2)


def slopes_of(parameters: np.ndarray) -> np.ndarray:
    return slope_unit(parameters.shape[-1]) * np.sinh(parameters)


def slope_unit(terms: int) -> float:
    return TYPICAL_SLOPE / math.sqrt(max(terms, 1))


@inline
def term_at(value: Any, kind: int) -> Any:
    """Of a number inside a kernel, and of an array outside."""
    if kind >= 0:
        return (value == kind) * 2.0
    u = math.sqrt(12) * (value / RANK_RANGE - 0.5)
    return u if kind == STRAIGHT else math.sqrt(1.25) * (u * u - 1)


@inline
def noise_factor(terms: np.ndarray, slopes: np.ndarray, point: np.ndarray) -> float:
    summed = 0.0
    for k in range(len(terms)):
        summed += slopes[k] * term_at(np.float64(point[terms[k, 0]]), terms[k, 1])
    return math.exp(min(max(summed, -MOST_LOG_FACTOR), MOST_LOG_FACTOR))
