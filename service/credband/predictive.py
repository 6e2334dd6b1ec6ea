"""The predictive distribution: for each row, a mixture over draws behind the target's transform."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from credband import mixture
from credband.mixture import Mixtures
from credband.moments import moments_by_draw
from credband.shapes import FREEDOM, NORMAL
from credband.transforms import Transform


@dataclass(frozen=True)
class Predictive:
    """Questions are one line of values, or a line for each row. Answers are rows x values."""

    mixtures: Mixtures
    components: int
    draws: int
    transform: Transform

    def quantile(self, p: np.ndarray) -> np.ndarray:
        z = self._per_row(p)
        mixture.quantiles(self.mixtures, z, self._per_row(mixture.normal_scores(p)), z)
        return self.transform.inverse(z)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._tail(1.0, y)

    def exceedance(self, y: np.ndarray) -> np.ndarray:
        return self._tail(-1.0, y)

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        z = self._per_row(self.transform.forward(y))
        mixture.log_densities(self.mixtures, z, z)
        density, least = z + self.transform.log_slope(y), self.transform.least
        if (y <= least).any():  # the mass at the bound is a probability, not a density
            with np.errstate(divide="ignore"):
                return np.where(y > least, density, np.log(self.cdf(y)))
        return density

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One measurement of each row under each of the given draws: draws x rows."""
        weight, location, sharpness = (self._by_component(a)[..., draws] for a in self.mixtures[1:])
        size = (len(weight), 1, len(draws))
        passed = weight.cumsum(1) * self.draws < rng.random(size)
        chosen = np.minimum(passed.sum(1, keepdims=True), self.components - 1)
        normal = self.mixtures.shape == NORMAL
        noise = rng.standard_normal(size) if normal else rng.standard_t(FREEDOM, size)
        z = np.take_along_axis(location + noise / sharpness, chosen, 1)
        return self.transform.inverse(z[:, 0].T)

    @cached_property
    def by_draw(self) -> tuple[np.ndarray, np.ndarray]:
        """E(y | draw) and Var(y | draw), as rows x draws."""
        lines = np.empty((2, self.mixtures.weight.shape[1] // self.components), np.float32)
        both = np.empty((2, len(self.mixtures.weight), self.draws))
        moments_by_draw(self.mixtures, self.transform, lines, both)
        return both[0], both[1]

    def _by_component(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values), self.components, -1)[..., : self.draws]

    def _per_row(self, values: np.ndarray) -> np.ndarray:
        spread = np.empty((len(self.mixtures.weight), values.shape[-1]))
        spread[:] = values
        return spread

    def _tail(self, side: float, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = self._per_row(self.transform.forward(y))
        mixture.tails(self.mixtures, side, z, z)
        return np.where(y < self.transform.least, float(side < 0), z)
