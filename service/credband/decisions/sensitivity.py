"""What drives the model as a whole: importance, effects and interactions, over its background."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.decisions.contrast import central_interval
from credband.decisions.explanation import background_of, function_draws, log_noise_draws
from credband.evaluation.findings import lacks_skill
from credband.features.encoder import Column
from credband.io.notation import READERS
from credband.model.fitted import FittedModel
from credband.support.wording import listed

STRATA = 16
MOST_LABELS = 12  # the commonest, beside those in the background
POINTS = 20_000  # predictions over all features, so a wide table gets fewer background rows
MOST_PAIRED = 8  # features
PARTNERS = 3  # other background rows that each one swaps values with
NEARLY = 0.9  # of the top importance: other background rows could close so small a gap

Draws = Callable[[FittedModel, np.ndarray], np.ndarray]


class Sweep(NamedTuple):
    """One feature through its values, in each background row."""

    values: np.ndarray
    effect: np.ndarray  # values x draws
    importance: np.ndarray  # draws


@dataclass(frozen=True)
class Sensitivity:
    """Every figure has a 95% credible interval. Those of the mean are in the target's units."""

    model: FittedModel

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The standard deviation that a feature causes, the others fixed: Sobol's total effect."""
        return self._ranked(self._sweeps)

    @cached_property
    def leaders(self) -> list[str]:
        """The most important feature, and those that tie with it. None, if none clearly matters."""
        if not self.importance["lower_95"].any() or lacks_skill(self.model, self.model.scores):
            return []
        names = self.importance.index
        draws = np.array([self._sweeps[self.model.features.index(n)].importance for n in names])
        least_lead, _ = central_interval(draws[0] - draws, 0.95)
        return list(names[(least_lead <= 0) | (draws.mean(1) > NEARLY * draws[0].mean())])

    @property
    def conclusion(self) -> str:
        if not self.leaders:
            return "No feature clearly helps to predict the target."
        if len(self.leaders) == 1:
            return f"The prediction depends most on {self.leaders[0]}."
        return f"It is a tie between {listed(self.leaders)} for the largest effect."

    @cached_property
    def noise_importance(self) -> pd.DataFrame:
        """The same for the log of the noise's standard deviation."""
        return self._ranked(self._sweep_all(log_noise_draws))

    @cached_property
    def effects(self) -> pd.DataFrame:
        places = [
            (column.name, column.spell(value))
            for column, sweep in zip(self.model.encoder.columns, self._sweeps, strict=True)
            for value in sweep.values.tolist()
        ]
        draws = np.vstack([sweep.effect for sweep in self._sweeps])
        return pd.DataFrame(places, columns=["feature", "value"]).join(_summary(draws, "effect"))

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """The standard deviation that no sum of two separate effects explains (Liu and Owen)."""
        background, features = background_of(self.model), self.model.features
        own = np.tile(background, (PARTNERS, 1))
        other = np.vstack([np.roll(background, 1 + turn, 0) for turn in range(PARTNERS)])

        def swapped(*names: str) -> np.ndarray:
            return function_draws(self.model, np.where(np.isin(features, names), other, own))

        single = {name: swapped(name) for name in self.importance.index[:MOST_PAIRED]}
        pairs, neither = list(combinations(single, 2)), swapped()
        sizes = [_size(swapped(a, b) - single[a] - single[b] + neither) / 2 for a, b in pairs]
        draws = np.reshape(sizes, (len(pairs), neither.shape[1]))
        frame = pd.DataFrame(pairs, columns=["feature", "other"])
        frame = frame.join(_summary(draws, "strength").clip(lower=0))
        return frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    def to_plain(self) -> dict[str, Any]:
        by_feature = self.effects.set_index("feature").groupby(level=0, sort=False)
        return {
            "target": self.model.target,
            "importance": self.importance.reset_index().to_dict("records"),
            "effects": {name: lines.to_dict("records") for name, lines in by_feature},
            "interactions": self.interactions.to_dict("records"),
        }

    @cached_property
    def _sweeps(self) -> list[Sweep]:
        return self._sweep_all(function_draws)

    def _ranked(self, sweeps: list[Sweep]) -> pd.DataFrame:
        draws = np.array([sweep.importance for sweep in sweeps])
        frame = _summary(draws, "importance").clip(lower=0)
        frame.index = pd.Index(self.model.features, name="feature")
        return frame.sort_values("importance", ascending=False, kind="stable")

    def _sweep_all(self, draws_at: Draws) -> list[Sweep]:
        columns = self.model.encoder.columns
        return [self._sweep(at, column, draws_at) for at, column in enumerate(columns)]

    def _sweep(self, at: int, column: Column, draws_at: Draws) -> Sweep:
        background = background_of(self.model)
        seen = np.sort(background[:, at])
        if column.kind in READERS:
            seen, shown = seen[:: len(seen) // STRATA], [column.min, column.max]
        else:
            shown = np.arange(len(column.labels))[:MOST_LABELS].tolist()
        # The ends and the rarer labels count for a little, so that a rare cause is not lost.
        weights = np.r_[np.ones(len(seen)), np.full(len(shown), 0.25 / len(shown))]
        values, place = np.unique(np.r_[seen, shown], return_inverse=True)
        weights = np.bincount(place, weights) / weights.sum()

        rows = background[: max(POINTS // (STRATA * background.shape[1]), 2)]
        points = np.repeat(rows[:, None], len(values), 1)
        points[:, :, at] = values
        draws = draws_at(self.model, np.vstack(list(points))).reshape(*points.shape[:2], -1)
        draws -= (weights @ draws)[:, None]
        weighted = draws * np.sqrt(len(values) * weights)[:, None]
        return Sweep(values, draws.mean(0), _size(np.vstack(list(weighted))))


def _size(changes: np.ndarray) -> np.ndarray:
    """Each draw's root mean square change, along the mean's: mere doubt must not count as size."""
    mean = changes.mean(1)
    return mean @ changes / (np.linalg.norm(mean) * np.sqrt(len(mean)) or 1.0)


def _summary(draws: np.ndarray, name: str) -> pd.DataFrame:
    lower, upper = central_interval(draws, 0.95) if len(draws) else ([], [])
    return pd.DataFrame({name: draws.mean(1), "lower_95": lower, "upper_95": upper})
