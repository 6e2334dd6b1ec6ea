"""The warnings that scores raise. Each needs a fault that is both beyond chance and material."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr, stdtr

from credband.evaluation.scores import JUDGED, RowScores, residuals
from credband.evaluation.slices import worst_slice
from credband.model.fitted import FittedModel
from credband.model.lineage import baseline_name, has_mass, is_yes_no
from credband.model.records import HeldOutScores
from credband.schemas import LEVELS, TRAINING_CODES, ModelWarning
from credband.support.progress import digits

CHANCE = 0.01
MATERIALLY_LOW = {0.95: 0.9, 0.5: 0.4}  # the coverage, at each level, below which harm begins
MATERIAL_BIAS = 0.35  # in the predictions' standard deviations
MATERIAL_RATIO = 1.25  # between how many events were seen and expected
POOR_SLICE = 0.8  # the coverage of its 95% intervals
FEWEST_IN_SLICE = 5
FEW_BATCHES = 5
FEWEST_EVENTS = 5
MATERIALLY_WORSE = 1.05  # times ridge regression's CRPS
NO_SKILL = 0.97  # of the error of guessing the average


def holdout_warnings(
    model: FittedModel, frame: pd.DataFrame, rows: RowScores, scores: HeldOutScores
) -> Iterator[ModelWarning]:
    gate = model.ensemble.gate
    families = {part.family for part in (*model.ensemble.parts, *(gate.parts if gate else ()))}
    cause = "Try --effort thorough. If that does not help, the held-out rows differ"
    if families == {"gp"}:  # on which effort has no effect
        cause = "The held-out rows may differ"
    advice = (
        f"{cause} from the others: look for drift or batches, and for a column that explains them."
    )
    yield from score_warnings(model, frame, rows, model.features, advice)
    if not has_mass(model):
        yield from no_gain(scores)
    elif not few_events(rows):
        yield from no_gain(scores, rows)


def lasting_warnings(model: FittedModel) -> list[ModelWarning]:
    """Those of training that new rows do not overrule, as they do its holdout's coverage."""
    stored = model.diagnostics.get("warnings", [])
    return [each for each in stored if each["code"] in (*TRAINING_CODES, "no_gain")]


def few_events(rows: RowScores) -> bool:
    """Whether nearly all have one true value, so that the model that always says it wins."""
    return len(rows.truth) - np.unique_counts(rows.truth).counts.max() < FEWEST_EVENTS


def no_skill(scores: Mapping[str, Any], events: RowScores | None = None) -> bool:
    """Whether guessing the average does as well.

    Even the true chances of rare events hardly lower the RMSE. So given such rows as `events`, it
    is enough that their predictions go with their true values beyond chance.
    """
    guess = scores.get("average_rmse", np.inf)
    if events and scores["rmse"] < guess and np.ptp(events.mean) and np.ptp(events.truth):
        correlation = np.corrcoef(events.mean, events.truth)[0, 1]
        if ndtr(-correlation * events.effective_rows**0.5) < CHANCE:
            return False
    return scores["rmse"] > NO_SKILL * guess


def lacks_skill(
    model: FittedModel, held_out: Mapping[str, Any] | None, rows: RowScores | None = None
) -> bool:
    """Whether its holdout showed `no_skill`. For a target with mass, tested `rows` may clear it."""
    if not (held_out and "average_rmse" in held_out):
        return False
    if not has_mass(model):
        return no_skill(held_out)
    if rows is None:  # any gain may then be all that rare events allow
        return held_out["rmse"] >= held_out["average_rmse"]
    return not few_events(rows) and no_skill(held_out, rows)


def no_gain(scores: Mapping[str, Any], events: RowScores | None = None) -> Iterator[ModelWarning]:
    """A tie with a straight line that predicts well is no fault: the truth may be one."""
    if scores["rmse"] < scores["ridge_rmse"] or scores["crps"] < scores["ridge_crps"]:
        return
    worse = scores["crps"] > MATERIALLY_WORSE * scores["ridge_crps"]
    if worse or no_skill(scores, events):
        ours, theirs = digits(scores["rmse"], 4), digits(scores["ridge_rmse"], 4)
        yield ModelWarning(
            code="no_gain",
            message=f"The model did no better than {baseline_name(scores)} on held-out rows (RMSE "
            f"{ours} against {theirs}). Add rows or more telling columns. A straight line "
            "may be all that this table supports.",
        )


def score_warnings(
    model: FittedModel, frame: pd.DataFrame, rows: RowScores, columns: Sequence[str], advice: str
) -> Iterator[ModelWarning]:
    """`columns` are searched for a slice in which the intervals fail."""
    count = rows.effective_rows
    if (batch := model.encoder.batch_column) in frame:  # the rows of a batch err together
        count = min(count, frame[batch].nunique() + int(frame[batch].isna().sum()))
    way = _bias(rows, count)
    above, below = np.sum(rows.missed > 0), np.sum(rows.missed < 0)
    sign = f"{above:,} true values lay above their 95% intervals, and {below:,} below"
    if is_yes_no(model) or model.recipe.target_type == "count":
        way = way or _wrong_rate(rows, count, is_yes_no(model))
        ours, theirs = (digits(rows.average(each)) for each in (rows.mean, rows.truth))
        sign = f"they average {ours}, and the true values {theirs}"
    if way:
        bias = rows.average(rows.error)
        fact = f"The predictions run too {way} (bias {digits(bias)}): {sign}."
        if (bias > 0) != (way == "high"):
            low = rows.average(rows.pit < 0.5)
            side, share = ("below", low) if way == "high" else ("above", 1 - low)
            fact = (
                f"The predictions are off centre: {share:.0%} of the true values lay {side} their "
                f"medians, though large errors the other way make the bias {digits(bias)}."
            )
        yield ModelWarning(code="biased", message=f"{fact} {advice}")
    if shortfall := low_coverage(rows.summary()):
        fault = "the chances are too near 0 and 1" if is_yes_no(model) else "they are too narrow"
        cause = ". Correct the bias first." if way else f", so {fault}. {advice}"
        if not way and count < min(FEW_BATCHES, rows.effective_rows):
            cause = f". They are from {count} batch(es), whose rows err together, so check more."
        yield ModelWarning(code="low_coverage", message=shortfall + cause)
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


def _wrong_rate(rows: RowScores, count: int, yes_no: bool) -> str | None:
    """A test of the total: three times too many of a rare event hardly move the PIT."""
    least = rows.average(rows.mean * (1 - rows.mean) if yes_no else rows.mean)
    bias, variance = rows.average(rows.error), max(rows.average(np.square(rows.error)), least)
    rates = np.array([rows.average(rows.mean), rows.average(rows.truth)])
    rates = 1 - rates if yes_no and rates.mean() > 0.5 else rates  # of the rarer outcome
    if rates.max() <= MATERIAL_RATIO * rates.min():
        return None
    if 2 * ndtr(-abs(bias) * (count / variance) ** 0.5) < CHANCE:
        return "high" if bias > 0 else "low"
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
