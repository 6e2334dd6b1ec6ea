"""Scores of a prediction against what was measured, and the warnings that they raise."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtr

from credband.model.fitted import Model, count_trained_rows
from credband.model.prediction import (
    Prediction,
    as_measured,
    at_least,
    cdf_range,
    select,
    summarise,
)
from credband.model.reading import read_measured
from credband.model.records import HeldOutScores, Scores
from credband.observations import Observations
from credband.predictive.questions import Questions
from credband.recipe import Reading
from credband.schemas import ModelWarning
from credband.tables.parsing import Measured

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
SCORED_ROWS = 2048  # at a time: the CRPS takes a hundred points a row
IMPOSSIBLE = -100.0
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_KNOTS = ndtr(np.sinh(np.linspace(-2.4, 2.4, 25)))[:, None]  # tails beyond add nothing to the CRPS
CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins


def score(*tests: tuple[Prediction, Observations]) -> Scores:
    """RMSE, NLL, CRPS, and at each level the intervals' coverage, its band, and their width."""
    sums, weight = np.zeros(3 + 2 * len(LEVELS)), np.concatenate([o.weight for _, o in tests])
    for prediction, observed in tests:
        for start in range(0, len(observed), SCORED_ROWS):
            rows = slice(start, start + SCORED_ROWS)
            sums += (_by_row(select(prediction, rows), observed[rows]) * observed[rows].weight).sum(
                1
            )
    means = np.split(sums / weight.sum(), [3, 3 + len(LEVELS)])
    (square, log_density, distance), held, width = means
    effective = round(weight.sum() ** 2 / (weight @ weight))  # Kish's
    scores: Scores = {
        "rows": len(weight),
        "rmse": float(np.sqrt(square)),
        "nll": float(-log_density),
        "crps": float(distance),
        "coverage": _by_level(held),
        "coverage_band": _by_level(np.array([coverage_band(level, effective) for level in LEVELS])),
        "width": _by_level(width),
    }
    if effective < len(weight):
        scores["effective_rows"] = effective
    return scores


def _by_row(prediction: Prediction, observed: Observations) -> np.ndarray:
    prediction = as_measured(prediction, observed)
    summary, y = summarise(prediction, Questions(LEVELS)), observed.values
    lower, upper = summary.lower.T, summary.upper.T
    held = (lower <= y) & (y <= upper)
    if observed.side.any():  # a limit counts by the chance that the value beyond it is inside
        (first, last), tail = cdf_range(prediction, observed), (1 - np.array(LEVELS)[:, None]) / 2
        inside = np.minimum(last, 1 - tail) - np.maximum(first, tail)
        held = np.where(
            observed.side, np.maximum(inside, 0) / np.maximum(last - first, 1e-30), held
        )
    misses = errors(summary.mean, observed)
    distances = np.square(misses), log_score(prediction, observed), crps(prediction, observed)
    return np.vstack([*distances, held, upper - lower])


def errors(mean: np.ndarray, observed: Observations) -> np.ndarray:
    """The prediction less the truth. Of a limit, only as much as is certain."""
    misses = mean - observed.values
    return np.where(observed.side * misses > 0, 0.0, misses)


def log_score(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The log density, or a limit's log probability. What is held impossible gets a stand-in."""
    y, side = observed.values, observed.side
    logs = prediction.logpdf(y)
    if side.any():
        with np.errstate(divide="ignore"):
            beyond = np.log(np.where(side < 0, prediction.cdf(y), at_least(prediction, y)))
        logs = np.where(side, beyond, logs)
    return np.nan_to_num(logs, neginf=IMPOSSIBLE)


def ranks(prediction: Prediction, observed: Observations) -> np.ndarray:
    """Uniform under a sound model: the CDF at the truth, drawn at random where that is a range."""
    return np.random.default_rng(0).uniform(*np.sort(cdf_range(prediction, observed), 0))


def coverage_band(level: float, rows: int) -> np.ndarray:
    """The central 95% range of the coverage that honest intervals show on this many rows."""
    return np.searchsorted(bdtr(np.arange(rows + 1), rows, level), [0.025, 0.975]) / rows


def crps(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The integral of (F(t) - [t ≥ y])², in pieces that end at quantiles and at y.

    Beyond a limit, [t ≥ y] is unknown, so that side is left out (Avati and others).
    """
    y = observed.values
    knots = np.sort(np.vstack([prediction.quantile(_KNOTS), y]), 0)
    half = np.diff(knots, axis=0) / 2
    t = knots[:-1] + half * (1 + _NODES[:, None, None])
    gap = (prediction.cdf(t) - (t >= y)) * (observed.side * (t - y) <= 0)
    return (_NODE_WEIGHTS[:, None, None] * half * np.square(gap)).sum((0, 1))


def _by_level(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(map(str, LEVELS), values.tolist(), strict=True))


def judge_coverage(scores: Mapping[str, Any], level: str) -> str:
    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    return "too narrow" if held < low else "too wide" if held > high else "as promised"


def evaluate(model: Model, table: Any, reading: Reading) -> tuple[dict[str, Any], Measured]:
    """What `Model.evaluate` returns, and the rows that were scored."""
    frame, observed, _, left_out = measured = read_measured(model, table, reading)
    scores = score((model.predict(frame), observed))
    trained = count_trained_rows(model, frame, observed)
    warnings = list(evaluation_warnings(scores, trained, left_out))
    return {**scores, "trained_rows": trained, "left_out": left_out, "warnings": warnings}, measured


def holdout_warnings(scores: HeldOutScores) -> Iterator[ModelWarning]:
    yield from _low_coverage(
        scores,
        "Try --effort thorough. If that does not help, the held-out rows differ from "
        "the others: look for drift or batches, and for a column that explains them.",
    )
    if scores["rmse"] >= scores["ridge_rmse"] and scores["crps"] >= scores["ridge_crps"]:
        yield ModelWarning(
            code="no_gain",
            message=f"The model did no better than ridge regression on held-out rows (RMSE "
            f"{scores['rmse']:.4g} against {scores['ridge_rmse']:.4g}). Raise --effort, or "
            "add rows or more telling columns. A linear model may be all that this table supports.",
        )


def evaluation_warnings(scores: Scores, trained: int, left_out: int) -> Iterator[ModelWarning]:
    if left_out:
        yield ModelWarning(
            code="left_out", message=f"Left out {left_out:,} row(s) with no true value."
        )
    if trained:
        yield ModelWarning(
            code="trained_rows",
            message=f"The model was trained on {trained:,} of these "
            f"{scores['rows']:,} rows, or on exact copies, so the scores flatter it. Evaluate on "
            "new rows, or read the held-out scores in `credband inspect`.",
        )
    yield from _low_coverage(
        scores, "These rows may differ from those it was trained on. Train again with some of them."
    )


def _low_coverage(scores: Scores, advice: str) -> Iterator[ModelWarning]:
    rows = scores.get("effective_rows", scores["rows"])
    for level, least in MATERIALLY_LOW.items():
        held = scores["coverage"][str(level)]
        if held < least and bdtr(round(held * rows), rows, level) < CHANCE:
            yield ModelWarning(
                code="low_coverage",
                message=f"The {level:.0%} intervals held only {held:.0%} of {rows:,} true values, "
                f"so they are too narrow to trust. {advice}",
            )
            return
