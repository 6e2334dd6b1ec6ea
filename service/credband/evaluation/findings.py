"""The warnings that scores raise. Each needs a fault that is both beyond chance and material."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtr

from credband.evaluation.scores import JUDGED, RowScores, residuals
from credband.evaluation.slices import worst_slice
from credband.model.fitted import FittedModel
from credband.model.records import HeldOutScores
from credband.schemas import LEVELS, TRAINING_CODES, ModelWarning
from credband.support.progress import digits

CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins
MATERIAL_BIAS = 0.35  # in the predictions' standard deviations
POOR_SLICE = 0.8  # the coverage of its 95% intervals
FEWEST_IN_SLICE = 5
FEW_BATCHES = 5
MATERIALLY_WORSE = 1.05  # times ridge regression's CRPS
NO_SKILL = 0.97  # of the error of guessing the average


def holdout_warnings(
    model: FittedModel, frame: pd.DataFrame, rows: RowScores, scores: HeldOutScores
) -> Iterator[ModelWarning]:
    advice = (
        "Try --effort thorough. If that does not help, the held-out rows differ from the others: "
        "look for drift or batches, and for a column that explains them."
    )
    yield from score_warnings(model, frame, rows, model.features, advice)
    yield from no_gain(scores)


def lasting_warnings(model: FittedModel) -> list[ModelWarning]:
    """Those of training that new rows do not overrule, as they do its holdout's coverage."""
    stored = model.diagnostics.get("warnings", [])
    return [each for each in stored if each["code"] in (*TRAINING_CODES, "no_gain")]


def no_gain(scores: Mapping[str, Any]) -> Iterator[ModelWarning]:
    """A tie with a straight line that predicts well is no fault: the truth may be one."""
    if scores["rmse"] < scores["ridge_rmse"] or scores["crps"] < scores["ridge_crps"]:
        return
    worse = scores["crps"] > MATERIALLY_WORSE * scores["ridge_crps"]
    if worse or scores["rmse"] > NO_SKILL * scores["average_rmse"]:
        ours, theirs = digits(scores["rmse"], 4), digits(scores["ridge_rmse"], 4)
        yield ModelWarning(
            code="no_gain",
            message=f"The model did no better than ridge regression on held-out rows (RMSE {ours} "
            f"against {theirs}). Add rows or more telling columns. A straight line "
            "may be all that this table supports.",
        )


def score_warnings(
    model: FittedModel, frame: pd.DataFrame, rows: RowScores, columns: Sequence[str], advice: str
) -> Iterator[ModelWarning]:
    """`columns` are searched for a slice in which the intervals fail."""
    count = rows.effective_rows
    if (batch := model.encoder.batch_column) in frame:  # the rows of a batch err together
        count = min(count, frame[batch].nunique() + int(frame[batch].isna().sum()))
    if way := _bias(rows, count):
        above, below = np.sum(rows.missed > 0), np.sum(rows.missed < 0)
        yield ModelWarning(
            code="biased",
            message=f"The predictions run too {way} (bias {digits(rows.average(rows.error))}): "
            f"{above:,} true values lay above their 95% intervals, and {below:,} below. {advice}",
        )
    if fact := low_coverage(rows.summary()):
        cause = ". Correct the bias first." if way else f", so they are too narrow. {advice}"
        if not way and count < min(FEW_BATCHES, rows.effective_rows):
            cause = f". They are from {count} batch(es), whose rows err together, so check more."
        yield ModelWarning(code="low_coverage", message=fact + cause)
    yield from _uneven_coverage(frame, rows, columns, count / len(frame))


def low_coverage(scores: Mapping[str, Any]) -> str | None:
    count = scores.get("effective_rows", scores["rows"])
    for level, least in MATERIALLY_LOW.items():
        held = scores["coverage"][str(level)]
        if held < least and bdtr(round(held * count), count, level) < CHANCE:
            return f"The {level:.0%} intervals held only {held:.0%} of {count:,} true values"
    return None


def _bias(rows: RowScores, count: int) -> str | None:
    """Student's test on the normal scores of the PIT, which no skew or outlier can sway."""
    z = residuals(rows.pit)
    mean = rows.average(z)
    std = max(rows.average(np.square(z - mean)) ** 0.5, 0.5)
    chance = 2 * stdtr(count - 1, -abs(mean) / std * (count - 1) ** 0.5) if count > 1 else 1.0
    if chance < CHANCE and abs(mean) > MATERIAL_BIAS * max(std, 1):
        return "low" if mean > 0 else "high"
    return None


def _uneven_coverage(
    frame: pd.DataFrame, rows: RowScores, columns: Sequence[str], independent: float
) -> Iterator[ModelWarning]:
    """A binomial test of each slice's coverage. `independent` is the share of rows that count."""
    held = rows.held[JUDGED].astype(float)
    total, usual = held.sum(), min(held.mean(), LEVELS[JUDGED])

    def log_chance(at: np.ndarray) -> float:
        inside, rest = held[at].mean(), (total - held[at].sum()) / (len(held) - len(at))
        if inside >= min(POOR_SLICE, rest - 0.1):
            return 0.0
        count = max(round(independent * len(at)), 1)
        return np.log(max(bdtr(round(inside * count), count, usual), 1e-300))

    by_name = {repr(name): frame[name] for name in columns}
    by_name["the prediction"] = pd.Series(rows.mean)
    worst = worst_slice(by_name, log_chance, FEWEST_IN_SLICE)
    if worst and worst.chance < CHANCE:
        place, count, (inside, rest) = worst.place, len(worst.rows), worst.means(held)
        yield ModelWarning(
            code="uneven_coverage",
            message=f"Where {place}, the 95% intervals held only {inside:.0%} of {count:,} true "
            f"values, against {rest:.0%} elsewhere. Train again with more rows like those.",
        )
