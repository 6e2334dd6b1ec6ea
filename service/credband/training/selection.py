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
from credband.model.prediction import Prediction
from credband.observations import NEW_BATCH, Split
from credband.support.progress import Report, within
from credband.training.cross_validation import cross_validate
from credband.training.dataset import is_discrete, usable_folds
from credband.training.scales import Scale
from credband.training.stacking import Forecast, losses, stack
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
    )
    if not (found := list(filter(None, lists))):
        raise InputError(
            f"The family {raw.recipe.family} cannot fit this table. Leave out --family."
        )
    return found


def choose(raw: Problem, scales: Sequence[Scale], report: Report) -> list[Choice]:
    """A few candidates settle the scale, and the others are tried on that alone."""
    entries, recipe = entries_for(raw, scales), raw.recipe
    raw, folds = folds_of(raw, scales[0])
    step_is_open = recipe.resolution is None and scales[0].resolution > 0
    if not (folds and (sum(map(len, entries)) > 1 or step_is_open or recipe.time_limit)):
        return [Choice(entries[0][0], 1.0, None)]

    trials = _try(scouts(raw, entries), raw, folds, within(report, 0, 0.3))
    held = raw.subset(np.concatenate([rows for _, rows in folds]))
    by_scale = [[trial for trial in trials if trial.entry.scale is scale] for scale in scales]
    trials = by_scale[_best([_loss_of_scale(each, raw, held) for each in by_scale], len(held))]
    scale = trials[0].entry.scale
    tried, on_scale = (
        [trial.entry for trial in trials],
        (e for e in chain(*entries) if e.scale is scale),
    )
    trials += _try(
        [entry for entry in on_scale if entry not in tried], raw, folds, within(report, 0.3, 1)
    )

    ordinary = ~scale.is_far(held.observed)
    winners = [
        _best_of([trial for trial in trials if trial.entry.family == name], ordinary)
        for name in FAMILIES
        if any(trial.entry.family == name for trial in trials)
    ]
    if step_is_open and _beats_rounding(winners, scale, held):
        scale = replace(scale, resolution=0.0)
    choices = [
        Choice(trial.entry._replace(scale=scale), float(weight), trial)
        for trial, weight in zip(winners, _weights(winners, ordinary), strict=True)
        if weight
    ]
    return sorted(choices, key=lambda choice: -choice.weight)


def scouts(raw: Problem, entries: list[list[Entry]]) -> list[Entry]:
    """Each family's plainest candidate on each scale. The dearest of three or more rests."""
    plainest = [first for first, *_ in entries]
    costs = {entry.family: sum(entry.candidate.cost(raw, TRIAL)) for entry in plainest}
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
    return (fit.posterior, work), Prediction(fit.posterior, Encoded(inputs, {}))


def _best(losses: Sequence[float], rows: int) -> int:
    """The first that is not clearly beaten."""
    return int(np.argmax(np.array(losses) <= min(losses) + PLAINNESS + IMMATERIAL * rows))


def _best_of(trials: list[Trial], rows: np.ndarray) -> Trial:
    alone = [losses([each.forecast.at(rows)], np.ones((1, 1)))[0] for each in trials]
    return trials[_best(alone, rows.sum())]


def _weights(trials: list[Trial], rows: np.ndarray) -> np.ndarray:
    prior = [FAMILIES[trial.entry.family].prior for trial in trials]
    return stack([trial.forecast.at(rows) for trial in trials], prior)


def _loss_of_scale(trials: list[Trial], raw: Problem, held: Problem) -> float:
    """Of the stack on all held rows, with any tail's density beside its own."""
    scale, y = trials[0].entry.scale, held.observed.values
    forecasts = [trial.forecast for trial in trials]
    if tail := scale.tail(raw, with_settings=False):
        chance, location, width = tail.components.T
        of_tail = stats.norm.pdf(scale.transform.forward(y)[:, None], location, width) @ chance
        of_tail = np.log(of_tail + 1e-300) + scale.transform.log_slope(y)
        forecasts = [
            each._replace(
                log_density=np.logaddexp(each.log_density + math.log1p(-chance.sum()), of_tail)
            )
            for each in forecasts
        ]
    return losses(forecasts, _weights(trials, ~scale.is_far(held.observed))[None])[0]


def _beats_rounding(trials: list[Trial], scale: Scale, held: Problem) -> bool:
    """Values that are predicted about as well as rounding allows are exact points on a grid."""
    error = min(np.square(trial.forecast.errors.mean(1)).mean() for trial in trials)
    return error < scale.resolution**2 / 6 and not is_discrete(held.observed.values)
