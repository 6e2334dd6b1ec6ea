"""A posterior whose centre and spread were corrected on later rows. docs/methods.md explains it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from credband.jit.simd import LANES
from credband.predictive.distribution import Posterior, Predictive
from credband.predictive.likelihoods import NORMAL, VARIANCE
from credband.predictive.mixtures import Draws, Mixtures, lay_out, normal_scores
from credband.predictive.transforms import Transform

PARTS = 4  # normals, in the shape of an error
LARGEST = 1e12
LINE = ("shift", "slope", "scatter", "pivot", "shift_doubt", "slope_doubt")


class Calibration(NamedTuple):
    """On the transformed scale, a measurement is `centre` plus `scale` times a standard error."""

    shift: float
    slope: float
    scatter: float
    pivot: float
    shift_doubt: float
    """The standard error of the centre at the `pivot`, in standard errors of a measurement."""
    slope_doubt: float
    errors: np.ndarray
    """The weight, location and scale of each part of a standard error."""
    rows: int
    levels: list[float]
    """Those whose intervals carry the guarantee."""
    row_digests: np.ndarray

    def centre(self, mean: np.ndarray) -> np.ndarray:
        return self.shift + self.slope * mean

    def scale(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        doubt = np.hypot(self.shift_doubt, self.slope_doubt * (mean - self.pivot))
        return np.hypot(np.hypot(std, self.scatter), doubt)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Calibration":
        line = np.array([plain[name] for name in LINE], float)
        errors, digests = np.array(plain["errors"], float), plain["row_digests"]
        if not (
            line.shape == (len(LINE),)
            and errors.shape == (PARTS, 3)
            and (np.abs(np.r_[line, errors.ravel()]) < LARGEST).all()
            and errors[:, ::2].min() > 1 / LARGEST
            and abs(errors[:, 0].sum() - 1) < 1e-6
            and np.ndim(digests) == 1
            and np.asarray(digests).dtype == np.uint64
        ):
            raise ValueError("its calibration is not valid")
        levels = list(map(float, plain["levels"]))
        return cls._make([*line.tolist(), errors, int(plain["rows"]), levels, digests])


def outline(mixtures: Mixtures) -> np.ndarray:
    """Each row's mean and standard deviation on the transformed scale, with no bounds."""
    weight, location = mixtures.weight.astype(float), mixtures.location.astype(float)
    weight /= weight.sum(1, keepdims=True)
    mean, variances = (
        (weight * location).sum(1),
        np.repeat(np.take(VARIANCE, mixtures.shapes), LANES),
    )
    squares = np.square(location - mean[:, None]) + variances / np.square(
        mixtures.inverse_scale, dtype=float
    )
    return np.array([mean, np.sqrt((weight * squares).sum(1))])


def line_scores(draws: int) -> np.ndarray:
    """Two lines of normal scores, in orders that follow neither each other nor the draws."""
    order = (np.outer([0.754878, 0.569840], np.arange(draws)) % 1).argsort().argsort()
    return normal_scores((order + 0.5) / draws)


@dataclass(frozen=True, eq=False)
class Calibrated:
    original: Posterior
    calibration: Calibration

    @property
    def size(self) -> int:
        return self.original.size

    @property
    def key(self) -> int:
        return self.original.key ^ crc32(self.calibration.errors.tobytes())

    @property
    def transform(self) -> Transform:
        return self.original.transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        before, calibration = self.original.predictive(inputs, joint), self.calibration
        mean, std = outline(before.marginal)[:, :, None]
        weight, location, width = calibration.errors.T
        middle = weight @ location
        spread = np.sqrt(weight @ (np.square(location - middle) + np.square(width)))
        scale = calibration.scale(mean, std)
        centre, apart = calibration.centre(mean) + scale * middle, location - middle
        marginal = self._mixtures(centre, np.full(LANES // PARTS, PARTS / LANES), scale, apart)

        # The draws keep their deviations, but never more than their share of the whole variance.
        draws = replace(before, transform=Transform(0.0, 1.0)).by_draw[0]
        room = np.hypot(std, calibration.scatter) * spread / std
        stretch = np.sign(calibration.slope) * np.minimum(abs(calibration.slope), room)
        draws = stretch * (draws - draws.mean(1, keepdims=True))
        # Each also has a shift and a slope of its own.
        shifts, slopes = spread * self._line_scores
        draws += calibration.shift_doubt * shifts
        draws += calibration.slope_doubt * (mean - calibration.pivot) * slopes
        noise = np.maximum(1 - np.square(draws / (scale * spread)).mean(1, keepdims=True), 1e-6)
        share = self._laid_out.share.ravel()
        centres = centre + draws[:, np.arange(len(share)) % self.size]
        conditional = self._mixtures(centres, share, scale * np.sqrt(noise), apart)
        return Predictive(marginal, conditional, self._laid_out, self.transform)

    def _mixtures(
        self, centres: np.ndarray, share: np.ndarray, scale: np.ndarray, apart: np.ndarray
    ) -> Mixtures:
        """Each part of the error around each of the `centres`, which weigh by their `share`."""
        weight, _, width = self.calibration.errors.T
        arrays = np.empty((3, len(centres), PARTS, len(share)), np.float32)
        arrays[0] = np.outer(weight, share)
        arrays[1] = (centres[:, None] + (scale * apart)[:, :, None]).clip(-LARGEST, LARGEST)
        arrays[2] = 1 / (scale * width).clip(1 / LARGEST, LARGEST)[:, :, None]
        lines = arrays.reshape(3, len(centres), -1)
        return Mixtures(np.full(lines.shape[2] // LANES, NORMAL), lines[0], lines[1], lines[2])

    @cached_property
    def _line_scores(self) -> np.ndarray:
        return line_scores(self.size)

    @cached_property
    def _laid_out(self) -> Draws:
        return lay_out(self.size, PARTS)
