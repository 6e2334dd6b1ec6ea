"""The draws, and all that is needed to turn encoded rows into predictive distributions."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from credband.families.network.layers import TILE, forward
from credband.families.network.layout import ACTIVATIONS, Layout
from credband.families.network.noise import Noise, learned_square, mean_outputs, softmax
from credband.features.inputs import FILLS
from credband.jit.compiler import inline, kernel, squared, typed
from credband.jit.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    fma,
    load,
    magnitude,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where_positive,
    whole_vectors,
)
from credband.observations import NEW_BATCH
from credband.predictive.distribution import Predictive
from credband.predictive.likelihoods import SHAPES, VARIANCE
from credband.predictive.mixtures import Draws, Mixtures, lay_out, normal_scores
from credband.predictive.transforms import LOG_HEADROOM, Transform

# Far outside the data a ReLU network's outputs could overflow float32 when squared.
LARGEST_OUTPUT = 1e12
# There, a ramp also raises the mean, so it stops at the spread of the targets' logs.
MOST_LOG_RAMP = 1.0
GAP_COLUMNS = 4


class Ensemble(NamedTuple):
    """The draws in groups of `LANES`, a lane each."""

    layers: np.ndarray
    first_output: int
    noise: Noise
    transform: Transform
    weights: np.ndarray  # groups x weights x LANES
    offsets: np.ndarray  # groups x batches x LANES
    between: np.ndarray  # groups x LANES: what a new batch adds to a squared scale
    share: np.ndarray
    ramp: np.ndarray  # groups x LANES: each draw's normal score, which is its ramps' slope
    gaps: np.ndarray
    trends: np.ndarray
    fills: np.ndarray


@dataclass(frozen=True, eq=False)
class NetworkPosterior:
    draws: np.ndarray
    layout: Layout
    noise: Noise
    transform: Transform
    fills: np.ndarray
    """See `features.inputs.find_fills`."""
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, GAP_COLUMNS), np.float32))
    trends: np.ndarray = field(default_factory=lambda: np.empty((0, GAP_COLUMNS), np.float32))
    """For both, see `adjustments.add_ramps`."""

    @property
    def size(self) -> int:
        return self.draws.shape[0] * self.draws.shape[1]

    @cached_property
    def key(self) -> int:
        return crc32(self.draws.tobytes() + repr(self.transform).encode())

    @property
    def between(self) -> np.ndarray:
        return self._ensemble.between.ravel()[: self.size]

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        """It reads the first inputs, and any batch from the last. Its draws are always joint."""
        rows, width = inputs.shape
        if width < self.layout.inputs:
            raise ValueError(f"Expected {self.layout.inputs} inputs a row, not {width}")
        arrays = np.empty((3, rows, len(self._shapes) * LANES), np.float32)
        mixtures = Mixtures(self._shapes, arrays[0], arrays[1], arrays[2])
        tile = aligned_zeros(self.layout.units, TILE)
        named = self.layout.batches and width > self.layout.inputs
        batch = inputs[:, -1].astype(int) if named else np.full(rows, NEW_BATCH)
        fill_mixtures(mixtures, self._ensemble, inputs, batch, tile, np.empty((rows, 2)))
        return Predictive(mixtures, mixtures, self._laid_out, self.transform)

    def thinned(self, size: int) -> "NetworkPosterior":
        """With this many draws, evenly spaced over the chains. Too few are repeated."""
        chosen = np.arange(size) * self.size // size
        return replace(self, draws=self.draws.reshape(self.size, -1)[chosen][None])

    def to_plain(self) -> dict[str, Any]:
        return {
            "draws": self.draws,
            "layout": asdict(self.layout),
            "likelihood": self.noise._asdict(),
            "fills": self.fills,
            "gaps": self.gaps,
            "trends": self.trends,
        }

    @classmethod
    def from_plain(
        cls, plain: dict[str, Any], transform: Transform, inputs: int, batches: int
    ) -> "NetworkPosterior":
        """Kernels check no bounds, so every size is checked here."""
        widths = plain["layout"]
        layout = Layout(
            tuple(widths["mean"]), tuple(widths["noise"]), widths["activation"], batches
        )
        noise = typed(Noise, plain["likelihood"])
        fills = np.ascontiguousarray(plain["fills"], np.float32)
        draws = np.ascontiguousarray(plain["draws"], np.float32)
        gaps, trends = (np.ascontiguousarray(plain[key], np.float32) for key in ("gaps", "trends"))
        sizes = layout.mean + layout.noise
        fits = (
            layout.activation in ACTIVATIONS
            and all(type(size) is int and 0 <= size < 2**20 for size in sizes)
            and len(layout.mean) >= 2
            and min(layout.mean) > 0
            and layout.inputs == inputs
            and layout.mean[-1] == mean_outputs(noise)
            and layout.noise[-1:] == (noise.components,)
            and (len(layout.noise) == 1 or layout.noise[0] <= inputs)
            and noise.shape in range(len(SHAPES))
            and 0 < noise.floor <= LARGEST_OUTPUT**2
            and noise.highest >= -LARGEST_OUTPUT
            and draws.ndim == 3
            and draws.shape[0] * draws.shape[1] >= 2
            and widths.get("batches", 0) == batches
            and draws.shape[2] >= layout.weights + batches + bool(batches)
            and gaps.shape[1:] == trends.shape[1:] == (GAP_COLUMNS,)
            and np.isin([*gaps[:, 0], *trends[:, 0]], range(inputs)).all()
            and fills.shape == (inputs, FILLS)
            and min(noise.learned, noise.reach) >= 0
        )
        if not fits:
            raise ValueError("its draws and its layout do not fit together")
        if not all(np.isfinite(a).all() for a in (draws, gaps, trends, fills, noise)):
            raise ValueError("it holds numbers that are not finite")
        return cls(draws, layout, noise, transform, fills, gaps, trends)

    @cached_property
    def _laid_out(self) -> Draws:
        return lay_out(self.size, self.noise.components)

    @cached_property
    def _shapes(self) -> np.ndarray:
        return np.full(self.noise.components * whole_vectors(self.size), self.noise.shape)

    @cached_property
    def _ensemble(self) -> Ensemble:
        groups, layout = whole_vectors(self.size), self.layout
        lanes = np.arange(groups * LANES).reshape(groups, LANES)
        draws = self.draws.reshape(self.size, -1)[lanes % self.size].transpose(0, 2, 1)
        weights = aligned_zeros(groups, layout.weights, LANES)
        weights[:] = draws[:, : layout.weights]
        offsets = draws[:, layout.weights :][:, : layout.batches].copy()
        between = np.exp(-draws[:, -1].clip(-20, 80)) * bool(layout.batches)
        between = np.minimum(between, np.float32(min(abs(self.noise.ceiling), 1e15)) ** 2)
        batches = offsets, np.ascontiguousarray(between / np.float32(VARIANCE[self.noise.shape]))
        # Neighbouring draws get opposite scores, so the ramps leave every chain's mean alone.
        ranks = np.where(lanes % 2, self.size - 1 - lanes // 2, lanes // 2) % self.size
        ramp = normal_scores((ranks + 0.5) / self.size).astype(np.float32)
        network = layout.layers, layout.first_output, self.noise, self.transform
        return Ensemble(
            *network,
            weights,
            *batches,
            self._laid_out.share,
            ramp,
            self.gaps,
            self.trends,
            self.fills,
        )


@kernel
def fill_mixtures(
    mixtures: Mixtures,
    ensemble: Ensemble,
    inputs: np.ndarray,
    batch: np.ndarray,
    tile: np.ndarray,
    ramps: np.ndarray,
) -> None:
    """Lanes are draws, so a row's answer has the same bits alone as in any batch."""
    rows, features = len(inputs), len(ensemble.fills)
    most_std = MOST_LOG_RAMP if ensemble.transform.log else math.inf
    for row in range(rows):
        ramps[row, 0] = min(_ramp_std(ensemble.gaps, inputs[row]), most_std)
        ramps[row, 1] = min(max(_trend(ensemble.trends, inputs[row]), -most_std), most_std)
    for group in range(len(ensemble.weights)):
        for first in range(0, rows, TILE // LANES):
            count = min(TILE // LANES, rows - first)
            for row in range(count):
                for feature in range(features):
                    value = inputs[first + row, feature]
                    fills = feature * FILLS + group * LANES % FILLS
                    lanes = load(ensemble.fills, fills) if math.isnan(value) else splat(value)
                    store(tile, feature * TILE + row * LANES, lanes)
            forward(ensemble.layers, ensemble.weights[group], tile, count * LANES)
            outputs = tile[ensemble.first_output :]
            for row in range(first, first + count):
                _store_components(mixtures, ensemble, outputs, row, group, ramps[row], batch[row])


@inline
def _ramp_std(gaps: np.ndarray, row: np.ndarray) -> float:
    """The standard deviation of the ramps' sum. A ramp rises from both ends of its gap."""
    square = 0.0
    for g in range(len(gaps)):
        value = row[int(gaps[g, 0])]
        depth = min(value - gaps[g, 1], gaps[g, 2] - value)
        if depth > 0:
            square += squared(depth * gaps[g, 3])
    return math.sqrt(square)


@inline
def _trend(trends: np.ndarray, row: np.ndarray) -> float:
    summed = 0.0
    for t in range(len(trends)):
        value = row[int(trends[t, 0])]
        if not math.isnan(value):
            summed += (value - min(max(value, trends[t, 1]), trends[t, 2])) * trends[t, 3]
    return summed


@inline
def _store_components(
    mixtures: Mixtures,
    ensemble: Ensemble,
    outputs: np.ndarray,
    row: int,
    group: int,
    ramps: np.ndarray,
    batch: int,
) -> None:
    noise, count = ensemble.noise, ensemble.noise.components
    column, score = row * LANES % TILE, broadcast(ensemble.ramp, group)
    shift = ramps[0] * score + ramps[1] * magnitude(score)
    fixed = splat(noise.floor)
    if batch == NEW_BATCH:
        fixed += broadcast(ensemble.between, group)
    else:
        shift += broadcast(ensemble.offsets[group], batch)
    middle = most = splat(0.0)
    if count > 1:
        softmax(outputs, count * TILE + column, count)
        for at in range(column, count * TILE, TILE):
            weight = load(outputs, count * TILE + at)  # a wild component would drag their mean
            middle = where_positive(weight - most, load(outputs, at), middle)
            most = maximum(most, weight)
    for component in range(count):
        at = component * TILE + column
        to = (row * count + component) * ensemble.share.size + group * LANES
        weight = load(outputs, count * TILE + at) if count > 1 else splat(1.0)
        location, widest = load(outputs, at), splat(noise.ceiling)
        if count > 1:
            free = fma(weight, noise.ceiling, noise.reach)
            location = minimum(maximum(location, middle - free), middle + free)
            widest = minimum(widest, free)
        scale = sqrt(fixed + minimum(learned_square(noise, outputs, at), widest * widest))
        location = minimum(maximum(location + shift, -LARGEST_OUTPUT), LARGEST_OUTPUT)
        if ensemble.transform.log:  # or one wild component, however light, would rule the mean
            spread = ensemble.transform.spread
            room = weight * (LOG_HEADROOM / spread) - spread * scale * scale
            location = minimum(location, noise.highest + room)
        store(mixtures.weight, to, weight * broadcast(ensemble.share, group))
        store(mixtures.location, to, location)
        store(mixtures.inverse_scale, to, 1.0 / scale)
