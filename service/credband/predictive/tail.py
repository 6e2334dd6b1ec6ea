"""A few far values that the features do not explain, as components beside a posterior's own.

Every row gets their share of the table as its chance of such a value. The centre of a prediction
thus ignores them, and its mean and tail do not. Where one was measured, the chance is higher.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from credband.jit.simd import LANES
from credband.predictive.distribution import Posterior, Predictive
from credband.predictive.likelihoods import NORMAL
from credband.predictive.mixtures import Draws, Mixtures, lay_out
from credband.predictive.transforms import Transform

LARGEST = 1e12
MOST_CHANCE = 0.45  # so that a draw, which may have twice as much, leaves some for the rest


class Tail(NamedTuple):
    components: np.ndarray
    """The chance, location and scale of each normal, on the transformed scale."""
    rows: int
    """How many far values there were."""
    settings: np.ndarray
    """The inputs at which they were measured, if the model may hold training rows."""
    bumps: np.ndarray
    """For each setting: its component, the chance that it adds, and the square of its radius."""

    def chances(self, inputs: np.ndarray) -> np.ndarray:
        """Rows x components."""
        chances = np.tile(self.components[:, 0], (len(inputs), 1))
        for setting, (component, added, reach) in zip(self.settings, self.bumps, strict=True):
            squares = np.square(inputs[:, : len(setting)] - setting).sum(1)
            chances[:, int(component)] += added * np.nan_to_num(np.exp(-squares / reach))
        return chances / np.maximum(chances.sum(1, keepdims=True) / MOST_CHANCE, 1)

    def reaches(self, z: np.ndarray) -> np.ndarray:
        """Which values are like its own."""
        _, location, scale = self.components.T
        return (np.abs(z[:, None] - location) < 2 * scale).any(1)

    @classmethod
    def from_plain(cls, plain: dict[str, Any], inputs: int) -> Self:
        components, settings, bumps = (
            np.array(plain[name], float) for name in ("components", "settings", "bumps")
        )
        if not (
            components.shape[1:] == (3,)
            and 0 < len(components) <= LANES
            and settings.shape == (len(bumps), inputs)
            and bumps.shape[1:] == (3,)
            and all((np.abs(each) <= LARGEST).all() for each in (components, settings, bumps))
            and min(components[:, ::2].min(), bumps[:, 1:].min(initial=1)) >= 1 / LARGEST
            and np.isin(bumps[:, 0], range(len(components))).all()
            and plain["rows"] >= 1
        ):
            raise ValueError("its tail is not valid")
        return cls(components, int(plain["rows"]), settings, bumps)


@dataclass(frozen=True, eq=False)
class Tailed:
    body: Posterior
    """Its draws lie as `lay_out` puts them."""
    tail: Tail

    @property
    def size(self) -> int:
        return self.body.size

    @property
    def key(self) -> int:
        return self.body.key ^ crc32(self.tail.components.tobytes())

    @property
    def transform(self) -> Transform:
        return self.body.transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        body, chances = self.body.predictive(inputs, joint), self.tail.chances(inputs)
        evenly, share = np.full(LANES, 1 / LANES), body.draws.share.ravel()
        marginal = self._beside(body.marginal, chances, evenly, np.ones(LANES))
        conditional = self._beside(body.conditional, chances, share, self._doubt[: len(share)])
        draws: Draws = lay_out(self.size, conditional.weight.shape[1] // len(share))
        return Predictive(marginal, conditional, draws, self.transform)

    def _beside(
        self, body: Mixtures, chances: np.ndarray, share: np.ndarray, doubt: np.ndarray
    ) -> Mixtures:
        """Each of the tail's components once for each draw, which weigh by their `share`."""
        rows, (_, location, scale) = len(chances), self.tail.components.T
        left = 1 - chances.sum(1, keepdims=True) * np.resize(doubt, body.weight.shape[1])
        added = np.empty((3, rows, len(location), len(share)))
        added[0] = chances[:, :, None] * (share * doubt)
        added[1], added[2] = location[:, None], 1 / scale[:, None]
        own = np.array([body.weight * left, body.location, body.inverse_scale])
        lines = np.dstack([own, added.reshape(3, rows, -1)]).astype(np.float32)
        shapes = np.append(body.shapes, np.full(added[0, 0].size // LANES, NORMAL))
        return Mixtures(shapes, lines[0], lines[1], lines[2])

    @cached_property
    def _doubt(self) -> np.ndarray:
        """Each draw's factor on the chances: uniform, with the variance that so few rows leave."""
        ranks = np.argsort(np.arange(self.size) * 0.618034 % 1)
        spread = min(math.sqrt(3 / self.tail.rows), 1) * (2 * (ranks + 0.5) / self.size - 1)
        return np.append(1 + spread, np.ones(LANES))
