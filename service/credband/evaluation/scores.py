"""Scores of a prediction against what was measured: row by row, and over all rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import bdtr, ndtr, ndtri

from credband.model.prediction import (
    Prediction,
    as_measured,
    at_least,
    cdf_range,
    kept,
    select,
    steps,
    summarise,
)
from credband.model.records import Scores
from credband.observations import Observations
from credband.predictive.questions import Questions
from credband.schemas import LEVELS

JUDGED = LEVELS.index(0.95)  # the level at which misses are counted
SCORED_ROWS = 128  # at a time, since their distributions are kept
IMPOSSIBLE = -100.0
FARTHEST_TAIL = 1e-6  # a float32 CDF resolves little more next to 1
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_KNOTS = ndtr(np.sinh(np.linspace(-2.4, 2.4, 25)))[:, None]  # tails beyond add nothing to the CRPS


class RowScores(NamedTuple):
    """The last axis of each runs over the rows."""

    truth: np.ndarray
    censoring: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    error: np.ndarray
    log_density: np.ndarray
    crps: np.ndarray
    pit: np.ndarray
    missed: np.ndarray
    """1 for a truth above the 95% interval, and -1 for one below."""
    held: np.ndarray  # by level, as are the ends of the intervals
    lower: np.ndarray
    upper: np.ndarray

    def at(self, rows: np.ndarray) -> "RowScores":
        return RowScores(*(array[..., rows] for array in self))

    def average(self, values: np.ndarray) -> Any:
        return ((values * self.weight).sum(-1) / self.weight.sum()).tolist()

    @property
    def effective_rows(self) -> int:
        """Kish's."""
        weight = self.weight / self.weight.max()  # their squares may not fit a float
        return round(weight.sum() ** 2 / np.square(weight).sum())

    def summary(self) -> Scores:
        rows, effective = len(self.weight), self.effective_rows
        scores: Scores = {
            "rows": rows,
            "rmse": self.average(np.square(self.error)) ** 0.5,
            "nll": -self.average(self.log_density),
            "crps": self.average(self.crps),
            "bias": self.average(self.error),
            "missed": {
                "above": int(np.sum(self.missed > 0)),
                "below": int(np.sum(self.missed < 0)),
            },
            "coverage": _by_level(self.average(self.held)),
            "coverage_band": _by_level([coverage_band(p, effective).tolist() for p in LEVELS]),
            "width": _by_level(self.average(self.upper - self.lower)),
        }
        if effective < rows:
            scores["effective_rows"] = effective
        return scores


def score(*tests: tuple[Prediction, Observations]) -> Scores:
    return score_rows(*tests).summary()


def score_rows(*tests: tuple[Prediction, Observations]) -> RowScores:
    parts = (
        _by_row(select(prediction, rows), observed[rows])
        for prediction, observed in tests
        for rows in (slice(at, at + SCORED_ROWS) for at in range(0, len(observed), SCORED_ROWS))
    )
    return RowScores(*(np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True)))


def _by_row(prediction: Prediction, observed: Observations) -> RowScores:
    prediction = kept(as_measured(prediction, observed))
    y, side = observed.values, observed.censoring
    summary = summarise(prediction, Questions(LEVELS))
    lower, upper = summary.lower.T, summary.upper.T
    held = ((lower <= y) & (y <= upper)).astype(np.float32)
    # A limit, or a value with mass of its own, counts by the share of its range that is inside.
    first, last = ends = cdf_range(prediction, observed)
    tail = (1 - np.array(LEVELS)[:, None]) / 2
    inside = np.maximum(np.minimum(last, 1 - tail) - np.maximum(first, tail), 0)
    held = np.where(last > first, inside / np.maximum(last - first, 1e-30), held).astype(np.float32)
    above, below = (y > upper[JUDGED]) & (side >= 0), (y < lower[JUDGED]) & (side <= 0)
    return RowScores(
        truth=y,
        censoring=side,
        weight=observed.weight,
        mean=summary.mean,
        error=errors(summary.mean, observed),
        log_density=log_score(prediction, observed),
        crps=crps(prediction, observed),
        pit=_at_random_within(ends),
        missed=above.astype(np.int8) - below,
        held=held,
        lower=lower,
        upper=upper,
    )


def errors(mean: np.ndarray, observed: Observations) -> np.ndarray:
    """The prediction less the truth. Of a limit, only as much as is certain."""
    misses = mean - observed.values
    return np.where(observed.censoring * misses > 0, 0.0, misses)


def log_score(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The log density, or a limit's log probability. What is held impossible gets a stand-in."""
    y, side = observed.values, observed.censoring
    logs = prediction.logpdf(y)
    if side.any():
        with np.errstate(divide="ignore"):
            beyond = np.log(np.where(side < 0, prediction.cdf(y), at_least(prediction, y)))
        logs = np.where(side, beyond, logs)
    return np.nan_to_num(logs, neginf=IMPOSSIBLE)


def pit(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The probability integral transform: the CDF at the truth, at random within any range."""
    return _at_random_within(cdf_range(prediction, observed))


def _at_random_within(ends: np.ndarray) -> np.ndarray:
    ends = np.sort(ends, 0)
    # With one seed, the first row of every request would get the same share of its range.
    return np.random.default_rng(crc32(ends.tobytes())).uniform(*ends)


def residuals(pit: np.ndarray) -> np.ndarray:
    """Standard normal under a sound model, whatever the shape of its predictions."""
    return ndtri(pit.clip(FARTHEST_TAIL, 1 - FARTHEST_TAIL))


def coverage_band(level: float, rows: int) -> np.ndarray:
    """The central 95% range of the coverage that honest intervals show on this many rows."""
    return np.searchsorted(bdtr(np.arange(rows + 1), rows, level), [0.025, 0.975]) / rows


def crps(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The integral of (F(t) - [t ≥ y])², in pieces that end at quantiles, at steps and at y.

    Beyond a limit, [t ≥ y] is unknown, so that side is left out (Avati and others).
    """
    y = observed.values
    knots = np.sort(np.vstack([prediction.quantile(_KNOTS), steps(prediction), y]), 0)
    half = np.diff(knots, axis=0) / 2
    t = knots[:-1] + half * (1 + _NODES[:, None, None])
    gap = (prediction.cdf(t) - (t >= y)) * (observed.censoring * (t - y) <= 0)
    return (_NODE_WEIGHTS[:, None, None] * half * np.square(gap)).sum((0, 1))


def _by_level(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(map(str, LEVELS), values, strict=True))


def judge_coverage(scores: Mapping[str, Any], level: str) -> str:
    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    if held < low and any(warning["code"] == "biased" for warning in scores.get("warnings", ())):
        return "off centre"
    return "too narrow" if held < low else "too wide" if held > high else "as promised"
