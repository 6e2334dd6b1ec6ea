"""A fitted Gaussian process: all that it takes to turn rows into predictive distributions."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from credband.families.gp.covariance import AMPLITUDES, MOST_KNOTS, Covariance, as_points, unpack
from credband.families.gp.kriging import (
    MEAN,
    NOISE_VARIANCE,
    STRETCH,
    VARIANCE,
    VARIANTS,
    Scratch,
    Solver,
    krige,
    new_scratch,
)
from credband.families.gp.neighbours import make_tree
from credband.families.gp.noise import slopes_of
from credband.families.gp.paths import Paths
from credband.jit.compiler import inline, kernel, squared
from credband.jit.simd import LANES, fma, load, store
from credband.predictive.distribution import Predictive
from credband.predictive.likelihoods import NORMAL
from credband.predictive.mixtures import Draws, Mixtures, lay_out, normal_scores
from credband.predictive.transforms import LOG_HEADROOM, WIDEST_LOG, Transform

LARGEST = 1e12  # float32 must hold its square
NORMAL_ERRORS = np.array([[1.0, 0.0, 1.0]])
STORED_ARRAYS = {
    **dict.fromkeys(("draws", "fills", "rows"), np.float32),
    **dict.fromkeys(("columns", "noise_terms"), np.int64),
    **dict.fromkeys(("knots", "targets", "variances", "alpha", "whitener"), np.float64),
    **dict.fromkeys(("local", "errors"), np.float64),
}
STORED_NUMBERS = ("floor", "shrink", "centre", "spread")


class Scaling(NamedTuple):
    """From the process's scale to the transform's, and the bounds that apply behind a log."""

    centre: float
    spread: float
    widest: float = LARGEST
    highest: float = LARGEST
    log_spread: float = 0.0


@dataclass(frozen=True, eq=False)
class GpPosterior:
    """docs/model-file.md says what each field holds."""

    draws: np.ndarray
    columns: np.ndarray
    knots: np.ndarray
    fills: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    variances: np.ndarray
    alpha: np.ndarray
    whitener: np.ndarray
    local: np.ndarray
    errors: np.ndarray
    noise_terms: np.ndarray
    floor: float
    shrink: float
    centre: float
    spread: float
    transform: Transform
    batched: bool
    size: int = 512
    """How many draws of the function it gives."""

    @cached_property
    def key(self) -> int:
        return crc32(self.targets.tobytes() + self.draws.tobytes() + repr(self.transform).encode())

    @property
    def between(self) -> np.ndarray:
        own = np.exp(self.draws[0, :, -1 - len(self.noise_terms)].astype(float))
        return np.resize(self.batched * self.spread**2 * own, self.size)

    def thinned(self, size: int) -> "GpPosterior":
        return replace(self, size=size)

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        rows = inputs.take(self.columns, 1)
        scores = self._scores[None]
        if joint:
            filled = np.where(np.isnan(rows), self.fills[:, 0], rows)
            scores = self._in_pairs(self._paths.scores(as_points(filled, self.knots)))
        marginal = self._mixtures(len(rows), VARIANTS)
        conditional = self._mixtures(len(rows), self.size)
        try:
            work = self._idle.pop()
        except IndexError:
            work = new_scratch(self.solver)
        kriged, reach = krige(self.solver, rows, work=work), np.empty(VARIANTS, np.float32)
        self._idle.append(work)
        _fill(kriged, self._scaling, self.errors, scores, marginal, conditional, reach)
        return Predictive(marginal, conditional, self._laid_out, self.transform)

    @property
    def covariance(self) -> Covariance:
        """Under the first draw."""
        numbers, natural = len(self.knots), np.exp(self.draws[0, 0].astype(float))
        return unpack(natural, numbers, len(self.columns) - numbers)

    @cached_property
    def solver(self) -> Solver:
        parameters = np.exp(self.draws[0].astype(float))
        tree = make_tree(as_points(self.rows, self.knots), self.covariance)
        stored = self.batched, self.targets, self.variances, self.alpha, self.whitener, self.local
        first = parameters.shape[1] - len(self.noise_terms)
        slopes = slopes_of(self.draws[0, :, first:].astype(float))
        model = parameters, self.noise_terms, slopes, self.floor, self.shrink
        return Solver._make([tree, self.knots, self.fills, *model, *stored])

    def to_plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*STORED_ARRAYS, *STORED_NUMBERS)}

    @classmethod
    def from_plain(
        cls, plain: dict[str, Any], transform: Transform, inputs: int, batched: bool
    ) -> "GpPosterior":
        """Kernels check no bounds, so every size is checked here."""
        values: dict[str, Any] = {name: float(plain[name]) for name in STORED_NUMBERS}
        values |= {k: np.array(plain[k], dtype, order="C") for k, dtype in STORED_ARRAYS.items()}
        if not all((np.abs(value) < 1e30).all() for value in values.values()):
            raise ValueError("its Gaussian process holds numbers that are too large or not finite")
        gp = cls(**values, transform=transform, batched=batched)
        rows, columns = gp.rows.shape
        numbers = len(gp.knots)
        draws, terms = gp.draws.shape[1], gp.noise_terms
        fits = (
            rows >= 2
            and numbers <= columns - batched
            and draws in (1, VARIANTS)
            and gp.draws.shape == (1, draws, AMPLITUDES + 3 * columns - numbers + len(terms))
            and terms.shape[1:] == (2,)
            and np.isin(terms[:, 0], range(numbers + columns)).all()
            and np.abs(gp.draws).max() < 70
            and gp.columns.shape == (columns,)
            and np.isin(gp.columns, range(inputs)).all()
            and gp.knots.shape == (numbers, 2, MOST_KNOTS)
            and gp.fills.shape == (columns, VARIANTS)
            and gp.targets.shape == gp.variances.shape == (rows,)
            and gp.variances.min() > 0
            and gp.alpha.shape in ((draws, rows), (draws, 0))
            and gp.whitener.shape in ((draws, gp.alpha.shape[1] * (rows + 1) // 2), (draws, 0))
            and gp.local.shape in ((rows,), (0,))
            and np.abs(gp.local).max(initial=0) < 20
            and gp.errors.shape[1:] == (3,)
            and 0 < len(gp.errors) <= 8
            and abs(gp.errors[:, 0].sum() - 1) < 1e-6
            and min(gp.errors[:, ::2].min(), gp.spread, gp.floor, gp.shrink) > 0
        )
        if not fits:
            raise ValueError("its Gaussian process's parts do not fit together")
        return gp

    def _mixtures(self, rows: int, draws: int) -> Mixtures:
        arrays = np.empty((3, rows, len(self.errors) * draws), np.float32)
        return Mixtures(self._shapes[: arrays.shape[2] // LANES], arrays[0], arrays[1], arrays[2])

    @staticmethod
    def _in_pairs(scores: np.ndarray) -> np.ndarray:
        """A draw and its opposite share their variant, and so leave its mean alone."""
        return np.concatenate([scores, -scores], axis=-1, dtype=np.float32)

    @cached_property
    def _idle(self) -> list[Scratch]:
        """Buffers that no thread is using. For one row, making them would take a fifth as long."""
        return []

    @cached_property
    def _scores(self) -> np.ndarray:
        half = normal_scores((np.arange(self.size // 2) + 0.5) / self.size)
        return self._in_pairs(half / np.sqrt(np.square(half).mean()))

    @cached_property
    def _scaling(self) -> Scaling:
        if not self.transform.log:
            return Scaling(self.centre, self.spread)
        # A wide or a high component would rule the mean.
        spread, highest = self.transform.spread, self.centre + self.spread * self.targets.max()
        bounds = WIDEST_LOG / spread, float(highest) + LOG_HEADROOM / 2 / spread, spread
        return Scaling(self.centre, self.spread, *bounds)

    @cached_property
    def _shapes(self) -> np.ndarray:
        return np.full(len(self.errors) * self.size // LANES, NORMAL)

    @cached_property
    def _laid_out(self) -> Draws:
        return lay_out(self.size, len(self.errors))

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.solver, self.size // 2)


@kernel
def _fill(
    kriged: np.ndarray,
    scaling: Scaling,
    errors: np.ndarray,
    scores: np.ndarray,
    marginal: Mixtures,
    conditional: Mixtures,
    reach: np.ndarray,
) -> None:
    """`errors` is the shape of a standardised error: a weight, location and scale for each part."""
    square = 0.0
    for part in errors:
        square += part[0] * (squared(part[1]) + squared(part[2]))
    size = scores.shape[1]
    for row in range(len(kriged)):
        for variant in range(VARIANTS):
            mean, latent, noise = _moments(kriged[row, :, variant], scaling, square)
            whole = math.hypot(latent, noise)
            for k in range(len(errors)):
                kept = _narrowing(mean, whole * errors[k, 1], whole * errors[k, 2], scaling)
                weight, location, scale = errors[k, 0], kept * errors[k, 1], kept * errors[k, 2]
                at, middle = k * VARIANTS + variant, mean + whole * location
                _put(marginal, row, at, weight / VARIANTS, middle, 1 / (whole * scale))
                at, middle = k * size + variant, mean + noise * location
                _put(conditional, row, at, weight / size, middle, 1 / (noise * scale))
            reach[variant] = math.sqrt(square) * latent
        for k in range(len(errors)):
            _spread(conditional, row, k * size, reach, scores[row % len(scores)])


@inline
def _spread(mixtures: Mixtures, row: int, start: int, reach: np.ndarray, z: np.ndarray) -> None:
    """From the variants, at `start`, to all draws. Last to first, so that they are read whole."""
    first = row * mixtures.weight.shape[1] + start
    for draw in range(len(z) - LANES, -1, -LANES):
        at, variant = first + draw, draw % VARIANTS
        store(mixtures.weight, at, load(mixtures.weight, first + variant))
        store(mixtures.inverse_scale, at, load(mixtures.inverse_scale, first + variant))
        middle = load(mixtures.location, first + variant)
        store(mixtures.location, at, fma(load(reach, variant), load(z, draw), middle))


@inline
def _moments(kriged: np.ndarray, scaling: Scaling, square: float) -> tuple[float, float, float]:
    """The mean, and the standard deviations of the function and of the noise."""
    centre, spread, widest, highest, log_spread = scaling
    latent = min(spread * kriged[STRETCH] * math.sqrt(kriged[VARIANCE]), widest / 2)
    noise = min(
        max(spread * kriged[STRETCH] * math.sqrt(kriged[NOISE_VARIANCE]), 1e-7 * spread), widest
    )
    ceiling = highest - log_spread * square * (latent * latent + noise * noise)
    return min(max(centre + spread * kriged[MEAN], -LARGEST), ceiling), latent, noise


@inline
def _narrowing(mean: float, location: float, scale: float, scaling: Scaling) -> float:
    """The factor that keeps one part of the errors within the bound on its root mean square."""
    log = scaling.log_spread
    room = max(log * (scaling.highest - mean), LOG_HEADROOM / 2)
    linear, quadratic = log * location, squared(log * scale)
    if linear + quadratic <= room:
        return 1.0
    return 2 * room / (linear + math.sqrt(squared(linear) + 4 * quadratic * room))


@inline
def _put(
    mixtures: Mixtures, row: int, at: int, weight: float, location: float, inverse_scale: float
) -> None:
    mixtures.weight[row, at], mixtures.location[row, at] = weight, location
    mixtures.inverse_scale[row, at] = inverse_scale
