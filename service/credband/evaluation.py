"""Scores of a prediction against what was measured."""

from typing import Any, Protocol

import numpy as np
from scipy.special import bdtr, ndtr

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
IMPOSSIBLE = -100.0
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_KNOTS = ndtr(np.sinh(np.linspace(-2.4, 2.4, 25)))[:, None]  # tails beyond add nothing to the CRPS


class Forecast(Protocol):
    """One distribution per row. Arguments broadcast against the rows, which are the last axis."""

    @property
    def mean(self) -> np.ndarray: ...

    def cdf(self, y: Any) -> np.ndarray: ...

    def logpdf(self, y: Any) -> np.ndarray: ...

    def quantile(self, p: Any) -> np.ndarray: ...


def score(forecast: Forecast, y: np.ndarray) -> dict[str, Any]:
    """RMSE, NLL, CRPS, and at each level the intervals' coverage, its band, and their width."""
    levels = np.array(LEVELS)[:, None]
    lower, upper = forecast.quantile(np.stack([(1 - levels) / 2, (1 + levels) / 2]))
    return {
        "rows": len(y),
        "rmse": float(np.sqrt(np.mean(np.square(forecast.mean - y)))),
        "nll": float(-log_score(forecast, y).mean()),
        "crps": float(crps(forecast, y).mean()),
        "coverage": _by_level(((lower <= y) & (y <= upper)).mean(1)),
        "coverage_band": _by_level(np.array([coverage_band(level, len(y)) for level in LEVELS])),
        "width": _by_level((upper - lower).mean(1)),
    }


def log_score(forecast: Forecast, y: np.ndarray) -> np.ndarray:
    """The log density. A value that the model holds impossible gets a finite stand-in."""
    return np.nan_to_num(forecast.logpdf(y), neginf=IMPOSSIBLE)


def coverage_band(level: float, rows: int) -> np.ndarray:
    """The central 95% range of the coverage that honest intervals show on this many rows."""
    return np.searchsorted(bdtr(np.arange(rows + 1), rows, level), [0.025, 0.975]) / rows


def crps(forecast: Forecast, y: np.ndarray) -> np.ndarray:
    """The integral of (F(t) - [t ≥ y])², in pieces that end at quantiles and at y."""
    knots = np.sort(np.vstack([forecast.quantile(_KNOTS), y]), 0)
    half = np.diff(knots, axis=0) / 2
    t = knots[:-1] + half * (1 + _NODES[:, None, None])
    gap = forecast.cdf(t) - (t >= y)
    return (_NODE_WEIGHTS[:, None, None] * half * np.square(gap)).sum((0, 1))


def _by_level(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(map(str, LEVELS), values.tolist(), strict=True))
