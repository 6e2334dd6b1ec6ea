"""The draws, and all that is needed to turn encoded rows into predictive distributions."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from credband.compiling import inline, kernel
from credband.layout import ACTIVATIONS, Layout
from credband.likelihoods import Likelihood, learned_square, mean_outputs, softmax
from credband.mixture import Mixtures
from credband.network import TILE, forward
from credband.predictive import Predictive
from credband.shapes import VARIANCE
from credband.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    whole_vectors,
)
from credband.transforms import Transform

# Far outside the data a ReLU network's outputs could overflow float32 when squared.
LARGEST_OUTPUT = 1e12
# Behind a log, a component's root mean square stays within 10^weight times the largest target.
LOG_HEADROOM = math.log(10)
GAP_COLUMNS = 4
FILLS = 128


class Ensemble(NamedTuple):
    """The draws in groups of `LANES`, a lane each."""

    layers: np.ndarray
    first_output: int
    likelihood: Likelihood
    transform: Transform
    weights: np.ndarray  # groups x weights x LANES
    share: np.ndarray  # groups x LANES: 1 / draws, or 0 for padding
    ramp: np.ndarray  # groups x LANES: each draw's normal score, for the doubt in gaps
    gaps: np.ndarray
    fills: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    draws: np.ndarray
    layout: Layout
    likelihood: Likelihood
    transform: Transform
    fills: np.ndarray
    """See `credband.fills`."""
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, GAP_COLUMNS), np.float32))
    """See `credband.gaps`."""

    @property
    def size(self) -> int:
        return self.draws.shape[0] * self.draws.shape[1]

    def predictive(self, inputs: np.ndarray) -> Predictive:
        """Lanes are draws, so a row's answer has the same bits alone as in any batch."""
        if inputs.shape[1:] != (self.layout.inputs,):
            raise ValueError(f"Expected {self.layout.inputs} inputs a row, not {inputs.shape}")
        ensemble, components = self._ensemble, self.likelihood.components
        arrays = np.empty((3, len(inputs), components * ensemble.share.size), np.float32)
        mixtures = Mixtures(self.likelihood.shape, *arrays)
        tile = aligned_zeros(self.layout.units, TILE)
        _fill(mixtures, ensemble, inputs, tile, np.empty(len(inputs)))
        return Predictive(mixtures, components, self.size, self.transform)

    def to_plain(self) -> dict[str, Any]:
        mean, noise, activation = self.layout.mean, self.layout.noise, self.layout.activation
        return {
            "draws": self.draws,
            "layout": {"mean": list(mean), "noise": list(noise), "activation": activation},
            "likelihood": self.likelihood._asdict(),
            "transform": self.transform._asdict(),
            "fills": self.fills,
            "gaps": self.gaps,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], inputs: int) -> "Posterior":
        """Kernels check no bounds, so every size is checked here."""
        widths, noise = plain["layout"], plain["likelihood"]
        layout = Layout(tuple(widths["mean"]), tuple(widths["noise"]), widths["activation"])
        likelihood, transform = _typed(Likelihood, noise), _typed(Transform, plain["transform"])
        fills = np.ascontiguousarray(plain["fills"], np.float32)
        draws = np.ascontiguousarray(plain["draws"], np.float32)
        gaps = np.ascontiguousarray(plain["gaps"], np.float32)
        sizes = layout.mean + layout.noise
        fits = (
            layout.activation in ACTIVATIONS
            and all(type(size) is int and 0 <= size < 2**20 for size in sizes)
            and len(layout.mean) >= 2
            and min(layout.mean) > 0
            and layout.inputs == inputs
            and layout.mean[-1] == mean_outputs(likelihood)
            and layout.noise[-1:] == (likelihood.components,)
            and (len(layout.noise) == 1 or layout.noise[0] in (0, inputs))
            and likelihood.shape in range(len(VARIANCE))
            and likelihood.floor > 0
            and draws.ndim == 3
            and draws.shape[0] * draws.shape[1] >= 2
            and draws.shape[2] >= layout.weights
            and gaps.shape[1:] == (GAP_COLUMNS,)
            and np.isin(gaps[:, 0], range(inputs)).all()
            and fills.shape == (inputs, FILLS)
            and transform.spread > 0
            and min(transform.offset, likelihood.learned) >= 0
        )
        if not fits:
            raise ValueError("its draws and its layout do not fit together")
        if not all(np.isfinite(a).all() for a in (draws, gaps, fills, likelihood, transform)):
            raise ValueError("it holds numbers that are not finite")
        return cls(draws, layout, likelihood, transform, fills, gaps)

    @cached_property
    def _ensemble(self) -> Ensemble:
        groups, layout = whole_vectors(self.size), self.layout
        lanes = np.arange(groups * LANES).reshape(groups, LANES)
        draws = self.draws.reshape(self.size, -1)[lanes % self.size, : layout.weights]
        weights = aligned_zeros(groups, layout.weights, LANES)
        weights[:] = draws.transpose(0, 2, 1)
        share = ((lanes < self.size) / self.size).astype(np.float32)
        # Neighbouring draws get opposite scores, so the ramps leave every chain's mean alone.
        ranks = np.where(lanes % 2, self.size - 1 - lanes // 2, lanes // 2) % self.size
        ramp = ndtri((ranks + 0.5) / self.size).astype(np.float32)
        network = layout.layers, layout.first_output, self.likelihood, self.transform
        return Ensemble(*network, weights, share, ramp, self.gaps, self.fills)


def _typed(record: Any, fields: dict[str, Any]) -> Any:
    """A named tuple whose fields have exactly their declared types, so no kernel compiles anew."""
    return record(*(kind(fields[name]) for name, kind in record.__annotations__.items()))


@kernel
def _fill(
    mixtures: Mixtures, ensemble: Ensemble, inputs: np.ndarray, tile: np.ndarray, doubts: np.ndarray
) -> None:
    rows, features = inputs.shape
    for row in range(rows):
        doubts[row] = _doubt(ensemble.gaps, inputs[row])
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
            for row in range(count):
                _store_components(
                    mixtures, ensemble, outputs, first + row, group, doubts[first + row]
                )


@inline
def _doubt(gaps: np.ndarray, row: np.ndarray) -> float:
    """The standard deviation of the ramps' sum. A ramp rises from both ends of its gap."""
    square = 0.0
    for g in range(len(gaps)):
        value = row[int(gaps[g, 0])]
        depth = min(value - gaps[g, 1], gaps[g, 2] - value)
        if depth > 0:
            square += (depth * gaps[g, 3]) ** 2
    return math.sqrt(square)


@inline
def _store_components(
    mixtures: Mixtures, ensemble: Ensemble, outputs: np.ndarray, row: int, group: int, doubt: float
) -> None:
    likelihood, count = ensemble.likelihood, ensemble.likelihood.components
    column, shift = row * LANES % TILE, doubt * broadcast(ensemble.ramp, group)
    if count > 1:
        softmax(outputs, count * TILE + column, count)
    for component in range(count):
        at = component * TILE + column
        to = (row * count + component) * ensemble.share.size + group * LANES
        weight = load(outputs, count * TILE + at) if count > 1 else splat(1.0)
        learned = minimum(learned_square(likelihood, outputs, at), likelihood.ceiling**2)
        scale = sqrt(likelihood.floor + learned)
        location = minimum(maximum(load(outputs, at) + shift, -LARGEST_OUTPUT), LARGEST_OUTPUT)
        if ensemble.transform.log:  # or one wild component, however light, would rule the mean
            spread = ensemble.transform.spread
            room = weight * (LOG_HEADROOM / spread) - spread * scale * scale
            location = minimum(location, likelihood.highest + room)
        store(mixtures.weight, to, weight * broadcast(ensemble.share, group))
        store(mixtures.location, to, location)
        store(mixtures.sharpness, to, 1.0 / scale)
