"""Trials' forecasts of held rows, and what they choose: the scale, the candidates, the weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from credband.families import FAMILIES
from credband.families.interface import Candidate, PartPosterior, Problem, Run
from credband.features.fit import are_few
from credband.training.scales import Scale
from credband.training.stacking import Forecast, losses, stack

PLAINNESS = 2.0  # the log prior odds on the first of several choices
IMMATERIAL = 0.005  # a gain in each row's loss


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
    length: float = 1.0

    def at(self, places: np.ndarray) -> Self:
        return self._replace(forecast=self.forecast.at(places))


class Choice(NamedTuple):
    """A part of the model, before its full fit."""

    entry: Entry
    weight: float
    rate: float | None = None
    start: PartPosterior | None = None
    """From its trial."""
    trial_length: float | None = None

    def run(self, length: float) -> Run:
        return Run(False, self.weight, length, self.start, self.trial_length)

    def on(self, scale: Scale) -> Self:
        return self._replace(entry=self.entry._replace(scale=scale))


@dataclass(frozen=True)
class Trials:
    raw: Problem
    """The rows that they saw."""
    held: np.ndarray
    """Which of those each forecast is of."""
    scouts: Sequence[Trial] = ()
    """They settle any choice of scale. Those of the one to take on no evidence come first."""
    others: Sequence[Trial] = ()
    gate: Sequence[Trial] = ()
    """Of the yes/no model that a scale may have."""

    def at(self, places: np.ndarray) -> Self:
        """On these of the held rows."""
        lists = (
            [each.at(places) for each in kind] for kind in (self.scouts, self.others, self.gate)
        )
        return type(self)(self.raw, self.held[places], *lists)

    @property
    def scale(self) -> Scale:
        trials = self.scouts or self.others
        scales = list({id(each.entry.scale): each.entry.scale for each in trials}.values())
        return scales[_best(list(map(self._loss, scales)), len(self.held)) if scales[1:] else 0]

    def choices(self) -> list[Choice]:
        """The heaviest part comes first. After the scale's own come those of any gate."""
        scale, observed = self.scale, self.raw.observed[self.held]
        trials = on(scale, [*self.scouts, *self.others])
        choices = stacked(trials, ~scale.is_far(observed))
        if step_is_open(scale, self.raw) and _beats_rounding(trials, scale, observed.values):
            exact = replace(scale, resolution=0.0)
            choices = [each.on(exact) for each in choices]
        return choices + (self.gate_choices if scale.gate else [])

    @property
    def gate_choices(self) -> list[Choice]:
        return stacked(self.gate, np.ones(len(self.held), bool))

    def _loss(self, scale: Scale) -> float:
        """Of its scouts' stack on all held rows, with any tail beside it, or any gate before it."""
        trials, observed = on(scale, self.scouts), self.raw.observed[self.held]
        forecasts, y, far = [t.forecast for t in trials], observed.values, scale.is_far(observed)
        if scale.gate:
            gate = _winners(self.gate)
            seen = _weights(gate) @ np.exp([each.forecast.log_density for each in gate])
            chance = np.where(y > 0, seen, 1 - seen).clip(1e-9, 1 - 1e-9)
            forecasts = [each.behind_hurdle(y, chance) for each in forecasts]
        if tail := scale.tail(self.raw, with_settings=False):
            share, location, width = tail.components.T
            z = ((scale.transform.forward(y)[:, None] - location) / width).clip(-99, 99)
            of_tail = np.exp(-0.5 * z**2) @ (share / width / math.sqrt(2 * math.pi))
            of_tail = np.log(of_tail + 1e-300) + scale.transform.log_slope(y)
            if far.any() and any((each.log_density > of_tail)[far].all() for each in forecasts):
                return math.inf  # the other rows foretell them
            forecasts = [
                each._replace(
                    log_density=np.logaddexp(each.log_density + math.log1p(-share.sum()), of_tail)
                )
                for each in forecasts
            ]
        if scale.resolution:  # a density times the step is a probability, as a discrete type gives
            is_density = (observed.censoring == 0) & ~np.isin(y, scale.transform.bounds)
            step = is_density * math.log(scale.resolution)
            forecasts = [
                each._replace(log_density=np.minimum(each.log_density + step, 0))
                for each in forecasts
            ]
        return losses(forecasts, _weights([each.at(~far) for each in trials])[None])[0]


def stacked(trials: Sequence[Trial], counted: np.ndarray) -> list[Choice]:
    """Each family's best on the `counted` held rows, if it gets any weight."""
    winners = _winners([trial.at(counted) for trial in trials])
    choices = [
        Choice(trial.entry, float(weight), trial.rate, trial.posterior, trial.length)
        for trial, weight in zip(winners, _weights(winners), strict=True)
        if weight
    ]
    return sorted(choices, key=lambda choice: -choice.weight)


def step_is_open(scale: Scale, raw: Problem) -> bool:
    return raw.recipe.resolution is None and scale.resolution > 0


def on(scale: Scale, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.entry.scale is scale]


def _best(losses: Sequence[float], rows: int) -> int:
    """The first that is not clearly beaten."""
    return int(np.argmax(np.array(losses) <= min(losses) + PLAINNESS + IMMATERIAL * rows))


def _winners(trials: Sequence[Trial]) -> list[Trial]:
    by_family = ([trial for trial in trials if trial.entry.family == name] for name in FAMILIES)
    return list(map(_best_of, filter(None, by_family)))


def _best_of(trials: list[Trial]) -> Trial:
    favours = FAMILIES[trials[0].entry.family].favours
    trials = sorted(trials, key=lambda trial: not favours(trial.entry.candidate))
    alone = [losses([each.forecast], np.ones((1, 1)))[0] for each in trials]
    return trials[_best(alone, len(trials[0].forecast.weight))]


def _weights(trials: list[Trial]) -> np.ndarray:
    prior = [FAMILIES[trial.entry.family].prior for trial in trials]
    return stack([trial.forecast for trial in trials], prior)


def _beats_rounding(trials: list[Trial], scale: Scale, y: np.ndarray) -> bool:
    """Values that are predicted about as well as rounding allows are exact points on a grid."""
    error = min(np.square(trial.forecast.errors.mean(1)).mean() for trial in trials)
    return error < scale.resolution**2 / 6 and not are_few(np.unique(y), len(y))
