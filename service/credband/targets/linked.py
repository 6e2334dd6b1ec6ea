"""A latent posterior behind a discrete target's link, with any correction from later rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from credband.observations import NEW_BATCH
from credband.predictive.calibration import line_scores
from credband.predictive.distribution import Posterior
from credband.predictive.transforms import Transform
from credband.targets.distribution import MassPredictive
from credband.targets.interface import Latent, TargetType, require_sound


class LinkCalibration(NamedTuple):
    """A line on the latent scale, as in Platt's scaling, and a change of the noise."""

    shift: float
    slope: float
    pivot: float
    stretch: float
    """A factor on the noise's variance, to which the square of `scatter` is then added."""
    scatter: float
    shift_doubt: float = 0.0
    slope_doubt: float = 0.0
    rows: int = 0
    levels: Sequence[float] = ()
    """None carries a guarantee."""
    row_digests: np.ndarray = np.empty(0, np.uint64)

    @property
    def numbers(self) -> tuple[float, ...]:
        """All that a prediction depends on."""
        line = self.shift, self.slope, self.pivot, self.stretch, self.scatter
        return *line, self.shift_doubt, self.slope_doubt

    def corrected(self, latent: Latent, scores: np.ndarray) -> Latent:
        """Each draw gets a shift and a slope of its own, from its two normal `scores`."""
        shifts = self.shift + self.shift_doubt * scores[0]
        slopes = np.maximum(self.slope + self.slope_doubt * scores[1], 0)  # a direction must hold
        location = self.pivot + shifts + slopes * (latent.location - self.pivot)
        return Latent(location, self.stretch * latent.square + self.scatter**2, latent.between)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        found = cls(**plain)._replace(rows=int(plain["rows"]), levels=[])
        require_sound(*found.numbers, positive=found.stretch)
        if np.ndim(found.row_digests) != 1 or np.asarray(found.row_digests).dtype != np.uint64:
            raise ValueError("its calibration is not valid")
        return found


@dataclass(frozen=True, eq=False)
class Linked:
    body: Posterior
    """It has one component for each draw."""
    target: TargetType
    between: np.ndarray
    """For each draw, the part of a new batch's noise that is the variance of its offset."""
    calibration: LinkCalibration | None = None

    @property
    def size(self) -> int:
        return self.body.size

    @property
    def key(self) -> int:
        return self.body.key ^ crc32(repr(self.calibration and self.calibration.numbers).encode())

    @property
    def transform(self) -> Transform:
        return self.body.transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> MassPredictive:
        latent = self.latent(inputs, joint)
        if self.calibration:
            latent = self.calibration.corrected(latent, self._scores)
        return self.target.predictive(latent, sizes_of(inputs, self.target.size_at))

    def latent(self, inputs: np.ndarray, joint: bool = False) -> Latent:
        mixtures = self.body.predictive(inputs, joint).conditional
        location, inverse_scale = (each[:, : self.size].astype(float) for each in mixtures[2:])
        # A joint prediction has given a named new batch its offsets already.
        between = ((inputs[:, -1:] == NEW_BATCH) if joint else (inputs[:, -1:] < 0)) * self.between
        return Latent(location, np.maximum(inverse_scale**-2 - between, self.target.floor), between)

    @cached_property
    def _scores(self) -> np.ndarray:
        return line_scores(self.size)


def sizes_of(inputs: np.ndarray, size_at: int | None) -> np.ndarray:
    return np.ones(len(inputs)) if size_at is None else inputs[:, size_at].astype(float)
