"""The warnings that scores raise. Each needs a fault that is both beyond chance and material."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtr

from credband.evaluation.scores import JUDGED, RowScores, residuals
from credband.evaluation.slices import slices
from credband.model.fitted import Model, batch_column
from credband.model.records import HeldOutScores
from credband.schemas import LEVELS, TRAINING_CODES, ModelWarning
from credband.support.progress import digits

CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins
MATERIAL_BIAS = 0.35  # in the predictions' standard deviations
POOR_SLICE = 0.8  # the coverage of its 95% intervals
FEWEST_IN_SLICE = 5
FEW_BATCHES = 5


def holdout_warnings(
    model: Model, frame: pd.DataFrame, rows: RowScores, scores: HeldOutScores
) -> Iterator[ModelWarning]:
    advice = (
        "Try --effort thorough. If that does not help, the held-out rows differ from the others: "
        "look for drift or batches, and for a column that explains them."
    )
    yield from score_warnings(model, frame, rows, model.features, advice)
    yield from no_gain(scores)


def lasting_warnings(model: Model) -> list[ModelWarning]:
    """Those of training that new rows do not overrule, as they do its holdout's coverage."""
    stored = model.diagnostics.get("warnings", [])
    return [each for each in stored if each["code"] in (*TRAINING_CODES, "no_gain")]


def no_gain(scores: Mapping[str, Any]) -> Iterator[ModelWarning]:
    if scores["rmse"] >= scores["ridge_rmse"] and scores["crps"] >= scores["ridge_crps"]:
        ours, theirs = digits(scores["rmse"], 4), digits(scores["ridge_rmse"], 4)
        yield ModelWarning(
            code="no_gain",
            message=f"The model did no better than ridge regression on held-out rows (RMSE {ours} "
            f"against {theirs}). Raise --effort, or add rows or more telling columns. A linear "
            "model may be all that this table supports.",
        )


def score_warnings(
    model: Model, frame: pd.DataFrame, rows: RowScores, columns: Sequence[str], advice: str
) -> Iterator[ModelWarning]:
    """`columns` are searched for a slice in which the intervals fail."""
    count = rows.effective_rows
    if (batch := batch_column(model)) in frame:  # the rows of a batch err together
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
    yield from _worst_slice(frame, rows, columns, count / len(frame))


def low_coverage(scores: Mapping[str, Any]) -> str | None:
    count = scores.get("effective_rows", scores["rows"])
    for level, least in MATERIALLY_LOW.items():
        held = scores["coverage"][str(level)]
        if held < least and bdtr(round(held * count), count, level) < CHANCE:
            return f"The {level:.0%} intervals held only {held:.0%} of {count:,} true values"
    return None


def _bias(rows: RowScores, count: int) -> str | None:
    """Student's test on the normal scores of the ranks, which no skew or outlier can sway."""
    z = residuals(rows.rank)
    mean = rows.average(z)
    std = max(rows.average(np.square(z - mean)) ** 0.5, 0.5)
    chance = 2 * stdtr(count - 1, -abs(mean) / std * (count - 1) ** 0.5) if count > 1 else 1.0
    if chance < CHANCE and abs(mean) > MATERIAL_BIAS * max(std, 1):
        return "low" if mean > 0 else "high"
    return None


def _worst_slice(
    frame: pd.DataFrame, rows: RowScores, columns: Sequence[str], independent: float
) -> Iterator[ModelWarning]:
    """Each slice is tested against the other rows, with Bonferroni's allowance for their number."""
    held, found = rows.held[JUDGED].astype(float), []
    usual = min(held.mean(), LEVELS[JUDGED])
    by_name = {repr(name): frame[name] for name in columns}
    for name, cells in (by_name | {"the prediction": pd.Series(rows.mean)}).items():
        for value, at in slices(cells).items():
            if not FEWEST_IN_SLICE <= len(at) <= len(held) - FEWEST_IN_SLICE:
                continue
            inside, rest = held[at].mean(), (held.sum() - held[at].sum()) / (len(held) - len(at))
            count = max(round(independent * len(at)), 1)
            poor = inside < min(POOR_SLICE, rest - 0.1)
            chance = bdtr(round(inside * count), count, usual) if poor else 1.0
            place = f"{name} is {'empty' if value is None else value}"
            found.append((chance, place, len(at), inside, rest))
    if found and min(found)[0] < CHANCE / len(found):
        _, place, count, inside, rest = min(found)
        yield ModelWarning(
            code="uneven_coverage",
            message=f"Where {place}, the 95% intervals held only {inside:.0%} of {count:,} true "
            f"values, against {rest:.0%} elsewhere. Train again with more rows like those.",
        )
