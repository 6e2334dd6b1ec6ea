"""A count: negative binomial with a log link, which without overdispersion is Poisson."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from credband.observations import Link
from credband.predictive.questions import UNLISTED
from credband.predictive.transforms import LOG_HEADROOM
from credband.targets.densities import NEGATIVE_BINOMIAL
from credband.targets.distribution import CountPredictive
from credband.targets.interface import Latent, require_sound

LEAST_SPREAD = 0.7
WIDEST_OFFSET = 9.0  # a variance of the log, which raises the mean


@dataclass(frozen=True)
class Count:
    """The mean is size x exp(centre + spread x location)."""

    centre: float
    spread: float
    highest: float
    """No draw's log rate is higher, or one wild draw could rule the mean."""
    size_at: int | None

    name, floor, has_noise = "count", 1e-8, True
    listing, is_counted = UNLISTED, True

    @classmethod
    def of(cls, y: np.ndarray, size: np.ndarray, size_at: int | None) -> Self:
        centre = math.log(y.sum() / size.sum())
        logs = _log_rates(y, size, centre)
        highest = max(float(logs.max()), centre) + LOG_HEADROOM
        return cls(centre, max(float(logs.std()), LEAST_SPREAD), highest, size_at)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        count = cls(**plain)
        require_sound(count.centre, 100 * count.highest, positive=count.spread)
        return count

    @property
    def link(self) -> Link:
        return Link(NEGATIVE_BINOMIAL, float(self.centre), float(self.spread))

    def outcome(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        """With the count that the overall rate would give, whose units do not matter."""
        return np.column_stack([y, size * math.exp(self.centre)])

    def working_response(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        return (_log_rates(y, size, self.centre) - self.centre) / self.spread

    def predictive(self, latent: Latent, size: np.ndarray) -> CountPredictive:
        between = np.minimum(self.spread**2 * latent.between, WIDEST_OFFSET)
        log_rate = self.centre + self.spread * latent.location + between / 2
        dispersion = np.expm1(np.log1p(self.spread**2 * latent.square) + between)
        means = size[:, None] * np.exp(np.minimum(log_rate, self.highest))
        return CountPredictive.negative_binomial(means, dispersion)


def _log_rates(y: np.ndarray, size: np.ndarray, centre: float) -> np.ndarray:
    """With half a count more, at the overall rate."""
    return np.log((y + 0.5) / (size + 0.5 * math.exp(-centre)))
