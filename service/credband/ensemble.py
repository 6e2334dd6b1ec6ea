"""All draws' networks at once: from encoded rows to each row's mixture."""

import math
from typing import NamedTuple

import numpy as np

from credband.compiling import inline, kernel
from credband.likelihoods import Likelihood, learned_square, softmax
from credband.mixture import Mixtures
from credband.network import TILE, forward
from credband.simd import LANES, broadcast, load, maximum, minimum, splat, sqrt, store
from credband.transforms import Transform

# Far outside the data a ReLU network's outputs could overflow float32 when squared.
LARGEST_OUTPUT = 1e12
# Behind a log, a component's root mean square stays within 10^weight times the largest target.
LOG_HEADROOM = math.log(10)
# There, added doubt also raises the mean, so it stops at the spread of the targets' logs.
MOST_LOG_DOUBT = 1.0
GAP_COLUMNS = 4
FILLS = 128


class Ensemble(NamedTuple):
    """The draws in groups of `LANES`, a lane each."""

    layers: np.ndarray
    first_output: int
    likelihood: Likelihood
    transform: Transform
    draws: int
    weights: np.ndarray  # groups x weights x LANES
    share: np.ndarray  # groups x LANES: 1 / draws, or 0 for padding
    ramp: np.ndarray  # groups x LANES: each draw's normal score, for the doubt in gaps
    gaps: np.ndarray
    fills: np.ndarray


@kernel
def fill_mixtures(
    mixtures: Mixtures, ensemble: Ensemble, inputs: np.ndarray, tile: np.ndarray, doubts: np.ndarray
) -> None:
    """Lanes are draws, so a row's answer has the same bits alone as in any batch."""
    rows, features = inputs.shape
    most_doubt = MOST_LOG_DOUBT if ensemble.transform.log else math.inf
    for row in range(rows):
        doubts[row] = min(_doubt(ensemble.gaps, inputs[row]), most_doubt)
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
