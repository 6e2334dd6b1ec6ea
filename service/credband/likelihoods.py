"""How the networks' outputs become weighted location-scale components.

The outputs are each component's location, then (for a mixture) each one's logit, both from the
mean network, and then each one's log precision from the noise network.
"""

from typing import NamedTuple

import numpy as np

from credband.compiling import inline, inner
from credband.elementary import exp, log
from credband.network import TILE
from credband.shapes import log_kernel
from credband.simd import LANES, Vector, load, maximum, splat, store, total, where_positive


class Likelihood(NamedTuple):
    """A component's squared scale is `floor + learned * exp(-log precision)`."""

    shape: int
    components: int
    floor: float
    learned: float  # 1, less if sharpened, or 0 when the noise is fixed at the floor
    # The widest scale in a prediction. No row restrains a component that weighs next to nothing.
    ceiling: float = 1e12
    highest: float = 1e12  # the largest training target, which bounds components behind a log


@inline
def mean_outputs(likelihood: Likelihood) -> int:
    return 1 if likelihood.components == 1 else 2 * likelihood.components


@inline
def learned_square(likelihood: Likelihood, outputs: np.ndarray, at: int) -> Vector:
    """The part of the squared scale that the noise network sets, for the location at `at`."""
    log_precision = load(outputs, at + mean_outputs(likelihood) * TILE)
    return likelihood.learned * exp(0.0 - log_precision)


@inner
def softmax(lines: np.ndarray, start: int, count: int) -> Vector:
    """Turn `count` lines of logits into weights, in place. Returns their log-sum-exp."""
    stop = start + count * TILE
    top, summed = load(lines, start), splat(0.0)
    for at in range(start, stop, TILE):
        top = maximum(top, load(lines, at))
    for at in range(start, stop, TILE):
        store(lines, at, exp(maximum(load(lines, at) - top, -40.0)))  # short of slow subnormals
        summed += load(lines, at)
    share = 1.0 / summed
    for at in range(start, stop, TILE):
        store(lines, at, load(lines, at) * share)
    return top + log(summed)


@inner
def log_likelihood(
    likelihood: Likelihood,
    outputs: np.ndarray,
    observed: np.ndarray,
    slopes: np.ndarray,
    width: int,
) -> float:
    """A tile's log likelihood, less its constant. Writes the derivative by each output.

    `observed` has a line of targets and a line that is 1 for real rows and 0 for padding.
    """
    summed = splat(0.0)
    for column in range(0, width, LANES):
        y, real = load(observed, column), load(observed, TILE + column)
        if likelihood.components == 1:
            value = _component(likelihood, outputs, y, real, slopes, column)
        else:
            value = _mixture(likelihood, outputs, y, real, slopes, column)
        summed += where_positive(real, value, 0.0)
    return total(summed)


@inline
def _component(
    likelihood: Likelihood,
    outputs: np.ndarray,
    y: Vector,
    real: Vector,
    slopes: np.ndarray,
    at: int,
) -> Vector:
    learned = learned_square(likelihood, outputs, at)
    precision = 1.0 / (learned + likelihood.floor)
    residual = real * (y - load(outputs, at))
    square = residual * residual * precision
    value, pull = log_kernel(likelihood.shape, square)
    store(slopes, at, pull * residual * precision)
    by_log_precision = 0.5 * (real - pull * square) * (learned * precision)
    store(slopes, at + mean_outputs(likelihood) * TILE, by_log_precision)
    return value + 0.5 * log(precision)


@inline
def _mixture(
    likelihood: Likelihood,
    outputs: np.ndarray,
    y: Vector,
    real: Vector,
    slopes: np.ndarray,
    column: int,
) -> Vector:
    count = likelihood.components
    lines = count * TILE
    # The two spare blocks of `slopes` turn into the components' weights after and before seeing y.
    after, before = lines, 3 * lines
    for at in range(column, column + lines, TILE):
        logit = load(outputs, lines + at)
        store(slopes, before + at, logit)
        store(slopes, after + at, logit + _component(likelihood, outputs, y, real, slopes, at))
    value = softmax(slopes, after + column, count) - softmax(slopes, before + column, count)
    for at in range(column, column + lines, TILE):
        share = load(slopes, after + at)
        store(slopes, at, share * load(slopes, at))
        store(slopes, lines + at, real * (share - load(slopes, before + at)))
        store(slopes, 2 * lines + at, share * load(slopes, 2 * lines + at))
    return value
