"""Scores of a prediction against what was measured."""

from typing import Any

import numpy as np
from scipy.special import bdtr, ndtr

from credband.prediction import Prediction

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
SCORED_ROWS = 2048  # at a time: the CRPS takes a hundred points a row
IMPOSSIBLE = -100.0
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_KNOTS = ndtr(np.sinh(np.linspace(-2.4, 2.4, 25)))[:, None]  # tails beyond add nothing to the CRPS


def score(prediction: Prediction, y: np.ndarray) -> dict[str, Any]:
    """RMSE, NLL, CRPS, and at each level the intervals' coverage, its band, and their width."""
    parts = (slice(start, start + SCORED_ROWS) for start in range(0, len(y), SCORED_ROWS))
    sums = np.sum([_by_row(prediction._rows_in(rows), y[rows]).sum(1) for rows in parts], 0)
    (square, log_density, distance), held, width = np.split(sums / len(y), [3, 3 + len(LEVELS)])
    return {
        "rows": len(y),
        "rmse": float(np.sqrt(square)),
        "nll": float(-log_density),
        "crps": float(distance),
        "coverage": _by_level(held),
        "coverage_band": _by_level(np.array([coverage_band(level, len(y)) for level in LEVELS])),
        "width": _by_level(width),
    }


def _by_row(prediction: Prediction, y: np.ndarray) -> np.ndarray:
    summary = prediction._summarise(LEVELS)
    lower, upper = summary.lower.T, summary.upper.T
    errors = np.square(summary.mean - y), log_score(prediction, y), crps(prediction, y)
    return np.vstack([*errors, (lower <= y) & (y <= upper), upper - lower])


def log_score(prediction: Prediction, y: np.ndarray) -> np.ndarray:
    """The log density. A value that the model holds impossible gets a finite stand-in."""
    return np.nan_to_num(prediction.logpdf(y), neginf=IMPOSSIBLE)


def coverage_band(level: float, rows: int) -> np.ndarray:
    """The central 95% range of the coverage that honest intervals show on this many rows."""
    return np.searchsorted(bdtr(np.arange(rows + 1), rows, level), [0.025, 0.975]) / rows


def crps(prediction: Prediction, y: np.ndarray) -> np.ndarray:
    """The integral of (F(t) - [t ≥ y])², in pieces that end at quantiles and at y."""
    knots = np.sort(np.vstack([prediction.quantile(_KNOTS), y]), 0)
    half = np.diff(knots, axis=0) / 2
    t = knots[:-1] + half * (1 + _NODES[:, None, None])
    gap = prediction.cdf(t) - (t >= y)
    return (_NODE_WEIGHTS[:, None, None] * half * np.square(gap)).sum((0, 1))


def _by_level(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(map(str, LEVELS), values.tolist(), strict=True))
