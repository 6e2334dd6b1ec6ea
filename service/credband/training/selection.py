"""Try the candidates out of fold. Choose the scale, each family's best, and the weights."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import stats

from credband.errors import InputError
from credband.families import FAMILIES, families_for
from credband.families.interface import Candidate, PartPosterior, Problem, Run
from credband.features.encoder import Encoded
from credband.model.ensemble import Ensemble, Part
from credband.model.prediction import Prediction
from credband.observations import NEW_BATCH, Split
from credband.recipe import Recipe
from credband.support.progress import Report, within
from credband.training.cross_validation import cross_validate
from credband.training.dataset import can_fit, is_discrete, usable_folds
from credband.training.scales import Scale
from credband.training.stacking import Forecast, losses, stack
from credband.training.target_types import above_zero
from credband.training.tasks import run_all

FOLDS = (5, 10)  # the fewest and the most: a short table can spare few rows
ROWS_TIMES_FOLDS = 200
ENOUGH_HELD = 400  # rows, after which more folds would hardly move a choice
MOST_ROWS, MOST_HELD = 18_000, 2000
MOST_SPREAD = 10  # far rows that are dealt among the folds, so that some are held and some kept
PLAINNESS = 2.0  # the log prior odds on the first of several choices
IMMATERIAL = 0.005  # a gain in each row's loss
TRIAL = Run(trial=True)


class Entry(NamedTuple):
    family: str
    candidate: Candidate
    scale: Scale


class Trial(NamedTuple):
    entry: Entry
    forecast: Forecast
    posterior: PartPosterior
    """From one of the folds."""
    rate: float
    """The work that it did in a second."""


class Choice(NamedTuple):
    """A part of the model, before its full fit."""

    entry: Entry
    weight: float
    trial: Trial | None

    def run(self, length: float) -> Run:
        return Run(False, self.weight, length, self.trial.posterior if self.trial else None)


def entries_for(raw: Problem, scales: Sequence[Scale]) -> list[list[Entry]]:
    """A list for each family on each scale, with its plainest candidate first."""
    lists = (
        [Entry(name, candidate, scale) for candidate in FAMILIES[name].candidates(problem)]
        for scale in scales
        for problem in [scale.pose(raw)]
        for name in families_for(raw.recipe)
        if FAMILIES[name].keeps_directions or not raw.directions
    )
    if not (found := list(filter(None, lists))):
        what = "keep a direction" if raw.directions else "fit this table"
        raise InputError(f"The family {raw.recipe.family} cannot {what}. Leave out --family.")
    return found


def choose(raw: Problem, scales: Sequence[Scale], report: Report) -> list[Choice]:
    """A few candidates settle the scale, and the others are tried on that alone.

    The heaviest part comes first. After the scale's own come those of any gate.
    """
    recipe, whole = raw.recipe, raw
    raw, folds = folds_of(raw, scales[0])
    entries = entries_for(whole, scales)
    gate, chance = _try_gate(scales[0].gate, whole, raw, folds, within(report, 0, 0))
    if gate and not _leaves_enough(scales[0], raw, folds):
        return [_untried(entries, scales[0]), *gate]
    is_open = sum(map(len, entries)) > 1 or _step_is_open(scales[0], recipe)
    if not (folds and (is_open or recipe.time_limit)):
        return [Choice(entries[0][0], 1.0, None)]

    trials = _try(scouts(raw, entries), raw, folds, within(report, 0, 0.3))
    held = raw.subset(np.concatenate([rows for _, rows in folds]))
    by_scale = [[trial for trial in trials if trial.entry.scale is scale] for scale in scales]
    by_loss = [_loss_of_scale(each, raw, held, chance) for each in by_scale]
    trials = by_scale[_best(by_loss, len(held))]
    scale, tried = trials[0].entry.scale, [trial.entry for trial in trials]
    untried = [e for e in chain(*entries) if e.scale is scale and e not in tried]
    trials += _try(untried, raw, folds, within(report, 0.3, 1))

    choices = _stacked(trials, ~scale.is_far(held.observed))
    if _step_is_open(scale, recipe) and _beats_rounding(trials, scale, held):
        exact = replace(scale, resolution=0.0)
        choices = [each._replace(entry=each.entry._replace(scale=exact)) for each in choices]
    return choices + (gate if scale.gate else [])


def _stacked(trials: list[Trial], rows: np.ndarray) -> list[Choice]:
    """Each family's best on these held rows, if it gets any weight."""
    winners = [
        _best_of([trial for trial in trials if trial.entry.family == name], rows)
        for name in FAMILIES
        if any(trial.entry.family == name for trial in trials)
    ]
    choices = [
        Choice(trial.entry, float(weight), trial)
        for trial, weight in zip(winners, _weights(winners, rows), strict=True)
        if weight
    ]
    return sorted(choices, key=lambda choice: -choice.weight)


def _try_gate(
    gate: Scale | None, whole: Problem, raw: Problem, folds: list[Split], report: Report
) -> tuple[list[Choice], np.ndarray]:
    """Its parts, and the chance that they give each held row of a value above zero."""
    if gate is None:
        return [], np.empty(0)
    entries = entries_for(whole, [gate])
    if not folds:
        return [_untried(entries, gate)], np.empty(0)
    above = np.concatenate([raw.observed.values[rows] > 0 for _, rows in folds])
    trials = _try(scouts(raw, entries), above_zero(raw), folds, report)
    choices = _stacked(trials, np.ones(len(above), bool))
    seen = sum(c.weight * np.exp(c.trial.forecast.log_density) for c in choices if c.trial)
    return choices, np.where(above, seen, 1 - seen).clip(1e-9, 1 - 1e-9)


def _untried(entries: list[list[Entry]], scale: Scale) -> Choice:
    """With too few rows for a trial: the first candidate of the family that the prior favours."""
    plainest = (first for first, *_ in entries if first.scale is scale)
    return Choice(max(plainest, key=lambda entry: FAMILIES[entry.family].prior), 1.0, None)


def _leaves_enough(scale: Scale, raw: Problem, folds: list[Split]) -> bool:
    """Whether some ordinary rows are held out, and every fold keeps enough of them to fit on."""
    ordinary = ~scale.is_far(raw.observed)
    return any(ordinary[held].any() for _, held in folds) and all(
        can_fit(raw.splitter, raw.observed, kept[ordinary[kept]]) for kept, _ in folds
    )


def scouts(raw: Problem, entries: list[list[Entry]]) -> list[Entry]:
    """Each family's plainest candidate on each scale. Of three, the worst value for cost rests."""
    plainest = [first for first, *_ in entries]
    costs = {
        family: sum(candidate.cost(raw, TRIAL)) / FAMILIES[family].prior
        for family, candidate, _ in plainest
    }
    dearest = max(costs, key=costs.__getitem__) if len(costs) > 2 else None
    return [entry for entry in plainest if entry.family != dearest]


def folds_of(raw: Problem, scale: Scale) -> tuple[Problem, list[Split]]:
    """The rows that trials see, and as many folds of them as hold out enough."""
    rng, marked = np.random.default_rng(raw.recipe.seed), scale.is_far(raw.observed)
    marked[np.flatnonzero(marked)[MOST_SPREAD:]] = False
    if len(raw) > MOST_ROWS:
        rows = np.argsort(rng.random(len(raw)) - marked)[:MOST_ROWS]
        raw, marked = raw.subset(rows), marked[rows]
    count = int(np.clip(ROWS_TIMES_FOLDS // len(raw), *FOLDS))
    folds = usable_folds(raw.splitter, raw.observed, count, rng, marked)
    if raw.splitter.ordered:
        folds.reverse()  # the latest first
    folds = folds[: math.ceil(ENOUGH_HELD * count / len(raw))]
    return raw, [(kept, held[:MOST_HELD]) for kept, held in folds]


def _try(entries: list[Entry], raw: Problem, folds: list[Split], report: Report) -> list[Trial]:
    learners, trials = [partial(_fit_fold, entry, raw) for entry in entries], []
    for entry, found in zip(
        entries, cross_validate(learners, folds, raw.observed, report), strict=True
    ):
        posteriors, work = zip(*found.fits, strict=True)
        rate = sum(work) / sum(found.seconds)
        trials.append(Trial(entry, Forecast.of(found.tests), posteriors[0], rate))
    return trials


def _fit_fold(
    entry: Entry, raw: Problem, fold: Split, report: Report
) -> tuple[tuple[PartPosterior, float], Prediction]:
    problem, inputs = entry.scale.pose(raw.subset(fold[0])), raw.inputs[fold[1]]
    tasks, finish = entry.candidate.job(problem, TRIAL)
    fit = finish(run_all(tasks, report))
    if raw.encoder.batch:
        inputs[:, -1] = NEW_BATCH
    work = fit.length * sum(entry.candidate.cost(problem, TRIAL))
    alone = Ensemble((Part(entry.family, 1.0, fit.posterior, {}),), target=entry.scale.target)
    return (fit.posterior, work), Prediction(alone.posterior, Encoded(inputs, {}))


def _best(losses: Sequence[float], rows: int) -> int:
    """The first that is not clearly beaten."""
    return int(np.argmax(np.array(losses) <= min(losses) + PLAINNESS + IMMATERIAL * rows))


def _best_of(trials: list[Trial], rows: np.ndarray) -> Trial:
    favours = FAMILIES[trials[0].entry.family].favours
    trials = sorted(trials, key=lambda trial: not favours(trial.entry.candidate))
    alone = [losses([each.forecast.at(rows)], np.ones((1, 1)))[0] for each in trials]
    return trials[_best(alone, rows.sum())]


def _weights(trials: list[Trial], rows: np.ndarray) -> np.ndarray:
    prior = [FAMILIES[trial.entry.family].prior for trial in trials]
    return stack([trial.forecast.at(rows) for trial in trials], prior)


def _loss_of_scale(trials: list[Trial], raw: Problem, held: Problem, chance: np.ndarray) -> float:
    """Of the stack on all held rows, with any tail beside it, or any gate's `chance` before it."""
    scale, y = trials[0].entry.scale, held.observed.values
    forecasts = [trial.forecast for trial in trials]
    if scale.gate:
        forecasts = [each.behind_hurdle(y, chance) for each in forecasts]
    if tail := scale.tail(raw, with_settings=False):
        share, location, width = tail.components.T
        of_tail = stats.norm.pdf(scale.transform.forward(y)[:, None], location, width) @ share
        of_tail = np.log(of_tail + 1e-300) + scale.transform.log_slope(y)
        far = scale.is_far(held.observed)
        if far.any() and any((each.log_density > of_tail)[far].all() for each in forecasts):
            return math.inf  # the other rows foretell them
        forecasts = [
            each._replace(
                log_density=np.logaddexp(each.log_density + math.log1p(-share.sum()), of_tail)
            )
            for each in forecasts
        ]
    if scale.resolution:  # a density times the step is a probability, as a discrete type gives
        is_density = (held.observed.censoring == 0) & ~np.isin(y, scale.transform[-2:])
        step = is_density * math.log(scale.resolution)
        forecasts = [
            each._replace(log_density=np.minimum(each.log_density + step, 0)) for each in forecasts
        ]
    return losses(forecasts, _weights(trials, ~scale.is_far(held.observed))[None])[0]


def _step_is_open(scale: Scale, recipe: Recipe) -> bool:
    return recipe.resolution is None and scale.resolution > 0


def _beats_rounding(trials: list[Trial], scale: Scale, held: Problem) -> bool:
    """Values that are predicted about as well as rounding allows are exact points on a grid."""
    error = min(np.square(trial.forecast.errors.mean(1)).mean() for trial in trials)
    return error < scale.resolution**2 / 6 and not is_discrete(held.observed.values)
