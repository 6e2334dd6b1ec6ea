"""A few ordered values. Which one shows depends on where a latent normal lies among cut points.

That is the ordered probit. With evenly spaced cuts, it is a measurement that was rounded.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from credband.observations import Link
from credband.predictive.questions import Listing
from credband.targets.densities import INTERVAL, log_masses
from credband.targets.distribution import LevelPredictive
from credband.targets.interface import LARGEST, Latent, levels_from_plain

MOST_LEVELS = 128
OPEN_END = 10 * LARGEST
PAST_THE_END = 0.5  # where the lowest and the highest value are first taken to lie


@dataclass(frozen=True)
class Ordinal:
    values: np.ndarray
    cuts: np.ndarray
    """One between each two values, on the latent scale."""

    name, link, size_at, floor, has_noise = "ordinal", Link(INTERVAL), None, 4e-4, True
    is_counted = False

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        values, cuts = (levels_from_plain(plain[name]) for name in ("values", "cuts"))
        if not (len(cuts) == len(values) - 1 < MOST_LEVELS and np.abs(cuts).max() < LARGEST):
            raise ValueError("its cut points do not fit its values")
        return cls(values, cuts)

    @property
    def listing(self) -> Listing:
        return Listing(tuple(self.values.tolist()), flat=True)

    def outcome(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        return self._between(-OPEN_END, OPEN_END)[self.levels_of(y)]

    def working_response(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        lowest, highest = self.cuts[0] - 2 * PAST_THE_END, self.cuts[-1] + 2 * PAST_THE_END
        return self._between(lowest, highest).mean(1)[self.levels_of(y)]

    def predictive(self, latent: Latent, size: np.ndarray) -> LevelPredictive:
        location, square = latent.location[:, None], (latent.square + latent.between)[:, None]
        ends = self._between(-OPEN_END, OPEN_END).T[:, :, None]
        chances = np.exp(log_masses(self.link, location, square, *ends)[0].clip(-200), dtype=float)
        return LevelPredictive(self.values, chances / chances.sum(1, keepdims=True))

    def levels_of(self, y: np.ndarray) -> np.ndarray:
        """The position of the value that is nearest to each."""
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, y)

    def _between(self, lowest: float, highest: float) -> np.ndarray:
        return np.column_stack([np.r_[lowest, self.cuts], np.r_[self.cuts, highest]])
