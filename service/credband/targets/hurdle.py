"""A continuous target with many exact zeros: a yes/no model, and another of the values above zero.

That is Cragg's hurdle model. Zero has its own probability, which says nothing of how large the
other values are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from credband.predictive.distribution import Posterior, Predictive
from credband.predictive.transforms import Transform
from credband.targets.distribution import MassPredictive
from credband.targets.linked import Linked


@dataclass(frozen=True, eq=False)
class HurdlePredictive(MassPredictive):
    positive: Predictive
    chances: np.ndarray
    """Of a value above zero: rows x the gate's draws."""

    @cached_property
    def by_draw(self) -> np.ndarray:
        (means, variances), p = self.positive.by_draw, self._paired
        return np.array([p * means, p * (variances + (1 - p) * means**2)])

    def quantile(self, p: np.ndarray) -> np.ndarray:
        among = 1 - (1 - p) / self._chance
        return np.where(among > 0, self.positive.quantile(among.clip(1e-12, 1 - 1e-16)), 0.0)

    def quantile_draws(self, p: float) -> np.ndarray:
        among = 1 - (1 - p) / self._paired
        return np.where(among > 0, self.positive.quantile_draws(among.clip(1e-12)), 0.0)

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        above = np.log(self._chance) + self.positive.logpdf(y)
        return np.where(y == 0, np.log1p(-self._chance), above)

    def pmf(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, 1 - self._chance, self._chance * self.positive.pmf(y))

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chances = self._paired[:, draws].T
        return np.where(rng.random(chances.shape) < chances, self.positive.sample(draws, rng), 0.0)

    def steps(self) -> np.ndarray:
        return self._per_row(np.zeros(1))

    def _tails(self, y: np.ndarray) -> np.ndarray:
        above = np.where(y < 0, 1.0, self._chance * self.positive.exceedance(y))
        return np.array([1 - above, above])

    @cached_property
    def _paired(self) -> np.ndarray:
        """With each of the other model's draws."""
        size = self.positive.draws.size
        return self.chances.take(np.arange(size) * self.chances.shape[1] // size, 1)

    @cached_property
    def _chance(self) -> np.ndarray:
        return self.chances.mean(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Hurdle:
    positive: Posterior
    gate: Linked

    @property
    def size(self) -> int:
        return self.positive.size

    @property
    def key(self) -> int:
        return self.positive.key ^ self.gate.key

    @property
    def transform(self) -> Transform:
        return self.positive.transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> HurdlePredictive:
        chances = self.gate.predictive(inputs, joint).by_draw[0]
        return HurdlePredictive(self.positive.predictive(inputs, joint), chances)
