"""Scores of a prediction against what was measured, and the warnings that they raise."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from credband.model.fitted import Model, count_trained_rows
from credband.model.prediction import Prediction, select, summarise
from credband.model.reading import read_measured
from credband.model.records import HeldOutScores, Scores
from credband.observations import Observations
from credband.predictive.questions import Questions
from credband.recipe import Reading
from credband.schemas import ModelWarning

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
SCORED_ROWS = 2048  # at a time: the CRPS takes a hundred points a row
IMPOSSIBLE = -100.0
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_KNOTS = ndtr(np.sinh(np.linspace(-2.4, 2.4, 25)))[:, None]  # tails beyond add nothing to the CRPS
CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins


def score(*tests: tuple[Prediction, Observations]) -> Scores:
    """RMSE, NLL, CRPS, and at each level the intervals' coverage, its band, and their width."""
    sums, count = np.zeros(3 + 2 * len(LEVELS)), sum(len(observed) for _, observed in tests)
    for prediction, observed in tests:
        for rows in (
            slice(start, start + SCORED_ROWS) for start in range(0, len(observed), SCORED_ROWS)
        ):
            sums += _by_row(select(prediction, rows), observed[rows]).sum(1)
    (square, log_density, distance), held, width = np.split(sums / count, [3, 3 + len(LEVELS)])
    return {
        "rows": count,
        "rmse": float(np.sqrt(square)),
        "nll": float(-log_density),
        "crps": float(distance),
        "coverage": _by_level(held),
        "coverage_band": _by_level(np.array([coverage_band(level, count) for level in LEVELS])),
        "width": _by_level(width),
    }


def _by_row(prediction: Prediction, observed: Observations) -> np.ndarray:
    summary, y = summarise(prediction, Questions(LEVELS)), observed.values
    lower, upper = summary.lower.T, summary.upper.T
    errors = (
        np.square(summary.mean - y),
        log_score(prediction, observed),
        crps(prediction, observed),
    )
    return np.vstack([*errors, (lower <= y) & (y <= upper), upper - lower])


def log_score(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The log density. A value that the model holds impossible gets a finite stand-in."""
    return np.nan_to_num(prediction.logpdf(observed.values), neginf=IMPOSSIBLE)


def coverage_band(level: float, rows: int) -> np.ndarray:
    """The central 95% range of the coverage that honest intervals show on this many rows."""
    return np.searchsorted(bdtr(np.arange(rows + 1), rows, level), [0.025, 0.975]) / rows


def crps(prediction: Prediction, observed: Observations) -> np.ndarray:
    """The integral of (F(t) - [t ≥ y])², in pieces that end at quantiles and at y."""
    y = observed.values
    knots = np.sort(np.vstack([prediction.quantile(_KNOTS), y]), 0)
    half = np.diff(knots, axis=0) / 2
    t = knots[:-1] + half * (1 + _NODES[:, None, None])
    gap = prediction.cdf(t) - (t >= y)
    return (_NODE_WEIGHTS[:, None, None] * half * np.square(gap)).sum((0, 1))


def _by_level(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(map(str, LEVELS), values.tolist(), strict=True))


def judge_coverage(scores: Mapping[str, Any], level: str) -> str:
    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    return "too narrow" if held < low else "too wide" if held > high else "as promised"


def evaluate(model: Model, table: Any, reading: Reading) -> tuple[dict[str, Any], pd.DataFrame]:
    """What `Model.evaluate` returns, and the rows that were scored."""
    frame, observed, _, left_out = read_measured(model, table, reading)
    scores = score((model.predict(frame), observed))
    trained = count_trained_rows(model, frame, observed)
    warnings = list(evaluation_warnings(scores, trained, left_out))
    return {**scores, "trained_rows": trained, "left_out": left_out, "warnings": warnings}, frame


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
    rows = scores["rows"]
    for level, least in MATERIALLY_LOW.items():
        held = scores["coverage"][str(level)]
        if held < least and bdtr(round(held * rows), rows, level) < CHANCE:
            yield ModelWarning(
                code="low_coverage",
                message=f"The {level:.0%} intervals held only {held:.0%} of {rows:,} true values, "
                f"so they are too narrow to trust. {advice}",
            )
            return
