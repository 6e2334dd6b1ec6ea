"""One of two values, with a logit link. With trials it is k of n, and beta-binomial."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from credband.observations import Link
from credband.predictive.questions import Listing
from credband.targets.densities import BERNOULLI, BETA_BINOMIAL, MOST_LOG_ODDS
from credband.targets.distribution import (
    MOST_LISTED,
    CountPredictive,
    LevelPredictive,
    MassPredictive,
)
from credband.targets.interface import Latent, levels_from_plain, require_sound

SPREAD = 2.0
# A normal offset of variance v divides the log odds by √(1 + this x v) (Zeger, Liang and Albert).
ATTENUATION = 0.346


@dataclass(frozen=True)
class Binary:
    """The log odds of the higher value are centre + spread x location."""

    centre: float
    spread: float
    values: np.ndarray
    size_at: int | None

    floor = 1e-8

    @classmethod
    def of(cls, y: np.ndarray, size: np.ndarray, size_at: int | None) -> Self:
        values = np.unique(y) if size_at is None else np.array([0.0, 1.0])
        k = _successes(y, values).sum()
        return cls(math.log((k + 0.5) / (max(size.sum() - k, 0) + 0.5)), SPREAD, values, size_at)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        binary = replace(cls(**plain), values=levels_from_plain(plain["values"]).reshape(2))
        require_sound(binary.centre, positive=binary.spread)
        return binary

    @property
    def name(self) -> str:
        return "binary" if self.values.tolist() == [0, 1] else "ordinal"

    @property
    def is_counted(self) -> bool:
        return self.size_at is not None

    @property
    def has_noise(self) -> bool:
        return self.is_counted

    @property
    def listing(self) -> Listing:
        values = np.arange(MOST_LISTED + 1.0) if self.is_counted else self.values
        ordinal = self.name == "ordinal"
        return Listing(tuple(values.tolist()), ordinal, not (ordinal or self.is_counted))

    @property
    def link(self) -> Link:
        kind = BETA_BINOMIAL if self.is_counted else BERNOULLI
        return Link(kind, float(self.centre), float(self.spread))

    def outcome(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        return np.column_stack([_successes(y, self.values), size])

    def working_response(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The empirical logit, with one trial more at the overall rate."""
        k, rate = _successes(y, self.values), 1 / (1 + math.exp(-self.centre))
        odds = (k + rate) / (np.maximum(size - k, 0) + 1 - rate)
        return (np.log(odds) - self.centre) / self.spread

    def predictive(self, latent: Latent, size: np.ndarray) -> MassPredictive:
        between = self.spread**2 * latent.between
        log_odds = (self.centre + self.spread * latent.location) / np.sqrt(
            1 + ATTENUATION * between
        )
        odds = np.exp(log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS))
        p, q = odds / (1 + odds), 1 / (1 + odds)
        if not self.is_counted:
            return LevelPredictive(self.values, np.stack([q, p], 1))
        dispersion = self.spread**2 * latent.square + p * q * between
        return CountPredictive.beta_binomial(size.round(), p, q, dispersion)


def _successes(y: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (y - values[0]) / (values[1] - values[0])
