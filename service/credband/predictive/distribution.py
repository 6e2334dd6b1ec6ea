"""The predictive distribution: for each row, a mixture over draws behind the target's transform."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from credband.predictive.likelihoods import SHAPES
from credband.predictive.mixtures import Mixtures, log_densities, normal_scores, quantiles, tails
from credband.predictive.questions import Questions
from credband.predictive.summarising import moments_by_draw, summarise_rows, tabulate
from credband.predictive.transforms import Transform


@dataclass(frozen=True)
class Predictive:
    """Questions are one line of values, or a line for each row. Answers are rows x values."""

    mixtures: Mixtures
    transform: Transform

    def summarise(self, questions: Questions, table: np.ndarray) -> None:
        """Write the answers to `table`, which has a line of `questions.width` for each row."""
        summarise_rows(self.mixtures, self.transform, tabulate(questions), self._lines(), table)

    def quantile(self, p: np.ndarray) -> np.ndarray:
        z = self._per_row(p)
        quantiles(self.mixtures, z, self._per_row(normal_scores(p)), z)
        return self.transform.inverse(z)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._tail(1.0, y)

    def exceedance(self, y: np.ndarray) -> np.ndarray:
        return self._tail(-1.0, y)

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        z = self._per_row(self.transform.forward(y))
        log_densities(self.mixtures, z, z)
        density, least = z + self.transform.log_slope(y), self.transform.least
        if (y <= least).any():  # the mass at the bound is a probability, not a density
            with np.errstate(divide="ignore"):
                return np.where(y > least, density, np.log(self.cdf(y)))
        return density

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One measurement of each row under each of the given draws: draws x rows."""
        weight, location, sharpness = (
            self._by_component(a)[..., draws] for a in self.mixtures[-3:]
        )
        size = (len(weight), 1, len(draws))
        passed = weight.cumsum(1) * self.mixtures.draws < rng.random(size)
        chosen = np.minimum(passed.sum(1, keepdims=True), weight.shape[1] - 1)
        noise = SHAPES[self.mixtures.shape].sample(rng, size)
        z = np.take_along_axis(location + noise / sharpness, chosen, 1)
        return self.transform.inverse(z[:, 0].T)

    @cached_property
    def by_draw(self) -> np.ndarray:
        """E(y | draw) and Var(y | draw), as 2 x rows x draws."""
        both = np.empty((2, len(self.mixtures.weight), self.mixtures.draws))
        moments_by_draw(self.mixtures, self.transform, self._lines(), both)
        return both

    def _lines(self) -> np.ndarray:
        return np.empty((2, self.mixtures.share.size), np.float32)

    def _by_component(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values), -1, self.mixtures.share.size)[..., : self.mixtures.draws]

    def _per_row(self, values: np.ndarray) -> np.ndarray:
        spread = np.empty((len(self.mixtures.weight), values.shape[-1]))
        spread[:] = values
        return spread

    def _tail(self, side: float, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = self._per_row(self.transform.forward(y))
        tails(self.mixtures, side, z, z)
        return np.where(y < self.transform.least, float(side < 0), z)


class Posterior(Protocol):
    """All that a prediction asks of a family of models."""

    @property
    def size(self) -> int:
        """How many draws it has."""

    @property
    def key(self) -> int:
        """A number that no other posterior is likely to have."""

    def predictive(self, inputs: np.ndarray) -> Predictive:
        """A row's components have the same bits alone as in any batch."""
