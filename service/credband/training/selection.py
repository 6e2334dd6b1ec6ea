"""Try the candidates out of fold, in a race that drops the clear losers after its first folds."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from credband.errors import InputError
from credband.families import FAMILIES, families_for
from credband.families.interface import Fit, Problem, Run
from credband.features.encoder import Encoded
from credband.model.ensemble import Ensemble, Part
from credband.model.prediction import Prediction
from credband.observations import NEW_BATCH, Split
from credband.support.progress import Report, within
from credband.training.cross_validation import cross_validate
from credband.training.dataset import can_fit, usable_folds
from credband.training.scales import Scale
from credband.training.stacking import Forecast
from credband.training.target_types import above_zero
from credband.training.tasks import run_all
from credband.training.trials import Choice, Entry, Trial, Trials, on, stacked, step_is_open

FOLDS = (5, 10)  # the fewest and the most: a short table can spare few rows
ROWS_TIMES_FOLDS = 200
ENOUGH_HELD = 400  # rows, after which more folds would hardly move a choice
MOST_ROWS, MOST_HELD = 10_000, 2000
MOST_SPREAD = 10  # far rows that are dealt among the folds, so that some are held and some kept
HEAT_SHARE, FEWEST_IN_HEAT = 0.3, 12  # of the held rows
REPLAYS = 12
SCOUTING_SHARE = 0.3  # of the work, for the progress shown
TRIAL = Run(trial=True)


Judge = Callable[[list[Trial], np.ndarray], Iterable[Entry]]
"""From trials at some of the held rows, and which rows those are: the entries that win."""


class Selection(NamedTuple):
    choices: list[Choice]
    trials: Trials | None = None
    held: np.ndarray = np.empty(0, int)
    """The table's row for each of their forecasts."""

    def without(self, rows: np.ndarray) -> "Selection | None":
        """As the forecasts of the other rows would choose, if those are most of them."""
        others = np.flatnonzero(~np.isin(self.held, rows))
        if not self.trials or 2 * len(others) < len(self.held):
            return None
        # A trial's posterior has seen the rows, so no fit may start from it.
        return Selection([c._replace(start=None) for c in self.trials.at(others).choices()])

    def on(self, scales: Sequence[Scale]) -> list[Choice]:
        """The same choices on the scales that other rows propose, or none if theirs is not one."""
        won = self.choices[0].entry.scale
        if not (own := next((scale for scale in scales if scale.kind == won.kind), None)):
            return []
        own = own if won.resolution else replace(own, resolution=0.0)
        return [
            each.on(own if each.entry.scale is won else own.gate or own) for each in self.choices
        ]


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


def select(whole: Problem, scales: Sequence[Scale], report: Report) -> Selection:
    """A few candidates settle the scale, and the others are tried on that alone."""
    (sample, folds), entries = folds_of(whole, scales[0]), entries_for(whole, scales)
    raw, gate = whole.subset(sample), scales[0].gate
    trials = Trials(raw, np.concatenate([sample[:0], *(held for _, held in folds)]))
    if gate:
        of_gate = entries_for(whole, [gate])
        if not folds:
            return Selection([_untried(entries, scales[0]), _untried(of_gate, gate)])
        found = _try(scouts(of_gate), above_zero(raw), folds, within(report, 0, 0))
        trials = replace(trials, gate=found)
        if not _leaves_enough(scales[0], raw, folds):
            return Selection([_untried(entries, scales[0]), *trials.gate_choices])
    is_open = sum(map(len, entries)) > 1 or step_is_open(scales[0], raw)
    if not (folds and (is_open or raw.recipe.time_limit)):
        return Selection([Choice(entries[0][0], 1.0)])

    def on_best_scale(found: list[Trial], places: np.ndarray) -> list[Entry]:
        scale = replace(trials.at(places), scouts=found).scale
        return [each.entry for each in found if each.entry.scale is scale]

    scale, begun = scales[0], SCOUTING_SHARE if scales[1:] else 0
    if scales[1:]:
        found = _race(scouts(entries), raw, folds, on_best_scale, within(report, 0, begun))
        trials = replace(trials, scouts=found)
        scale = trials.scale
    rivals, ordinary = on(scale, trials.scouts), ~scale.is_far(raw.observed[trials.held])

    def with_weight(found: list[Trial], places: np.ndarray) -> list[Entry]:
        field = [*(each.at(places) for each in rivals), *found]
        return [choice.entry for choice in stacked(field, ordinary[places])]

    tried = [each.entry for each in rivals]
    later = [entry for entry in chain(*entries) if entry.scale is scale and entry not in tried]
    trials = replace(trials, others=_race(later, raw, folds, with_weight, within(report, begun, 1)))
    return Selection(trials.choices(), trials, sample[trials.held])


def _race(
    entries: list[Entry], raw: Problem, folds: list[Split], judge: Judge, report: Report
) -> list[Trial]:
    """The first folds are a heat. An entry meets the others only if it wins some replay of it.

    A replay makes up the later folds' rows from a resample of the heat's. So it allows for chance
    both in what was seen and in what is to come.
    """
    ends, rng = np.cumsum([len(held) for _, held in folds]), np.random.default_rng(0)
    heat = 1 + int(np.searchsorted(ends, max(HEAT_SHARE * ends[-1], FEWEST_IN_HEAT)))
    if not (entries and folds[heat:]):
        return _try(entries, raw, folds, report)
    found = _try(entries, raw, folds[:heat], within(report, 0, 0.5))
    seen, winners = np.arange(ends[heat - 1]), set[int]()
    for _ in range(REPLAYS):
        places = np.r_[seen, rng.choice(rng.choice(seen, len(seen)), ends[-1] - len(seen))]
        winners |= set(map(id, judge([each.at(places) for each in found], places)))
    found = [each for each in found if id(each.entry) in winners]
    rest = _try([each.entry for each in found], raw, folds[heat:], within(report, 0.5, 1))
    return [
        early._replace(forecast=Forecast.joined([early.forecast, late.forecast]))
        for early, late in zip(found, rest, strict=True)
    ]


def _untried(entries: list[list[Entry]], scale: Scale) -> Choice:
    """With too few rows for a trial: the first candidate of the family that the prior favours."""
    plainest = (first for first, *_ in entries if first.scale is scale)
    return Choice(max(plainest, key=lambda entry: FAMILIES[entry.family].prior), 1.0)


def _leaves_enough(scale: Scale, raw: Problem, folds: list[Split]) -> bool:
    """Whether some ordinary rows are held out, and every fold keeps enough of them to fit on."""
    ordinary = ~scale.is_far(raw.observed)
    return any(ordinary[held].any() for _, held in folds) and all(
        can_fit(raw.splitter, raw.observed, kept[ordinary[kept]]) for kept, _ in folds
    )


def scouts(entries: list[list[Entry]]) -> list[Entry]:
    """Each family's plainest candidate on each scale. Of three, the least favoured rests."""
    plainest = [first for first, *_ in entries]
    priors = {entry.family: FAMILIES[entry.family].prior for entry in plainest}
    resting = min(priors, key=priors.__getitem__) if len(priors) > 2 else None
    return [entry for entry in plainest if entry.family != resting]


def folds_of(raw: Problem, scale: Scale) -> tuple[np.ndarray, list[Split]]:
    """The rows that trials see, and as many folds of them as hold out enough."""
    rng, marked = np.random.default_rng(raw.recipe.seed), scale.is_far(raw.observed)
    marked[np.flatnonzero(marked)[MOST_SPREAD:]] = False
    rows = np.arange(len(raw))
    if len(raw) > MOST_ROWS:
        rows = np.argsort(rng.random(len(raw)) - marked)[:MOST_ROWS]
        raw, marked = raw.subset(rows), marked[rows]
    count = int(np.clip(ROWS_TIMES_FOLDS // len(raw), *FOLDS))
    folds = usable_folds(raw.splitter, raw.observed, count, rng, marked)
    if raw.splitter.ordered:
        folds.reverse()  # the latest first
    folds = folds[: math.ceil(ENOUGH_HELD * count / len(raw))]
    return rows, [(kept, held[:MOST_HELD]) for kept, held in folds]


def _try(entries: list[Entry], raw: Problem, folds: list[Split], report: Report) -> list[Trial]:
    learners, trials = [partial(_fit_fold, entry, raw) for entry in entries], []
    costs = [sum(entry.candidate.cost(raw, TRIAL)) for entry in entries]
    results = cross_validate(learners, folds, raw.observed, report, costs)
    for entry, found in zip(entries, results, strict=True):
        fits, forecasts, work = zip(*found.fits, strict=True)
        rate = sum(work) / sum(found.seconds)
        trials.append(
            Trial(entry, Forecast.joined(forecasts), fits[0].posterior, rate, fits[0].length)
        )
    return trials


def _fit_fold(
    entry: Entry, raw: Problem, fold: Split, report: Report
) -> tuple[tuple[Fit, Forecast, float], Prediction]:
    problem, inputs = entry.scale.pose(raw.subset(fold[0])), raw.inputs[fold[1]]
    tasks, finish = entry.candidate.job(problem, TRIAL)
    fit = finish(run_all(tasks, report))
    if raw.encoder.batch:
        inputs[:, -1] = NEW_BATCH
    work = fit.length * sum(entry.candidate.cost(problem, TRIAL))
    alone = Ensemble((Part(entry.family, 1.0, fit.posterior, {}),), target=entry.scale.target)
    prediction = Prediction(alone.posterior, Encoded(inputs, {}))
    forecast = Forecast.of(prediction, raw.observed[fold[1]], raw.observed.values.std())
    return (fit, forecast, work), prediction
