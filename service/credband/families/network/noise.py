"""How the networks' outputs become weighted location-scale components.

The outputs are each component's location, then (for a mixture) each one's logit, both from the
mean network, and then each one's log precision from the noise network.
"""

from typing import NamedTuple

import numpy as np

from credband.families.network.layers import TILE
from credband.jit.compiler import inline, inner
from credband.jit.elementary import exp, log
from credband.jit.simd import (
    LANES,
    Vector,
    largest,
    load,
    maximum,
    splat,
    sqrt,
    store,
    total,
    where_positive,
)
from credband.observations import Link
from credband.predictive.likelihoods import VARIANCE, log_cdf, log_kernel
from credband.targets.densities import log_mass

# Where the lines of a tile's observations start. Padding has no weight.
TARGET, WEIGHT, KNOWN_VARIANCE, CENSORING = range(0, 4 * TILE, TILE)
OUTCOME = KNOWN_VARIANCE  # behind a link, it takes the place of the last two


class Noise(NamedTuple):
    """A component's squared scale is `floor + learned * exp(-log precision)`."""

    shape: int
    components: int
    floor: float
    learned: float  # 1, less if sharpened, or 0 when the noise is fixed at the floor
    # The widest scale in a prediction. No row restrains a component that weighs next to nothing.
    ceiling: float = 1e12
    highest: float = 1e12  # the largest training target, which bounds components behind a log
    reach: float = 1e12  # the largest training residual, which bounds a mixture's light components


@inline
def mean_outputs(noise: Noise) -> int:
    return 1 if noise.components == 1 else 2 * noise.components


@inline
def learned_square(noise: Noise, outputs: np.ndarray, at: int) -> Vector:
    """The part of the squared scale that the noise network sets, for the location at `at`."""
    log_precision = load(outputs, at + mean_outputs(noise) * TILE)
    return noise.learned * exp(0.0 - log_precision)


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
    noise: Noise, outputs: np.ndarray, observed: np.ndarray, slopes: np.ndarray, width: int
) -> float:
    """A tile's log likelihood, less its constant. Writes the derivative by each output.

    If `observed` has two lines alone, no row is censored or has a known error.
    """
    summed = splat(0.0)
    for column in range(0, width, LANES):
        if noise.components == 1:
            value = _component(noise, outputs, observed, slopes, column)
        else:
            value = _mixture(noise, outputs, observed, slopes, column)
        weight = load(observed, WEIGHT + column)
        summed += where_positive(weight, weight * value, 0.0)
    return total(summed)


@inner
def discrete_log_likelihood(
    link: Link,
    noise: Noise,
    outputs: np.ndarray,
    observed: np.ndarray,
    slopes: np.ndarray,
    width: int,
) -> float:
    """The same behind a link. The first line of `observed` is zero, less any batch's offset."""
    summed = splat(0.0)
    for at in range(0, width, LANES):
        weight, learned = load(observed, WEIGHT + at), learned_square(noise, outputs, at)
        location, square = load(outputs, at) - load(observed, at), learned + noise.floor
        a, b = load(observed, OUTCOME + at), load(observed, OUTCOME + TILE + at)
        value, by_location, by_log_square = log_mass(link, location, square, a, b)
        store(slopes, at, where_positive(weight, weight * by_location, 0.0))
        by_log_precision = 0.0 - weight * by_log_square * (learned / square)
        store(slopes, at + TILE, where_positive(weight, by_log_precision, 0.0))
        summed += where_positive(weight, weight * value, 0.0)
    return total(summed)


@inline
def _component(
    noise: Noise, outputs: np.ndarray, observed: np.ndarray, slopes: np.ndarray, at: int
) -> Vector:
    column, learned = at % TILE, learned_square(noise, outputs, at)
    weight, fixed = load(observed, WEIGHT + column), splat(noise.floor)
    if len(observed) > 2:
        fixed += load(observed, KNOWN_VARIANCE + column) / VARIANCE[noise.shape]
    precision = 1.0 / (learned + fixed)
    residual = where_positive(weight, load(observed, TARGET + column) - load(outputs, at), 0.0)
    square = residual * residual * precision
    value, pull = log_kernel(noise.shape, square)
    value += 0.5 * log(precision)
    by_location, by_log_inverse_scale = pull * residual * precision, 1.0 - pull * square
    side = load(observed, CENSORING + column) if len(observed) > 2 else splat(0.0)
    if len(observed) > 2 and largest(side * side) > 0:  # a limit counts by the chance beyond it
        stretch, censored = side * sqrt(precision), side * side
        beyond, hazard = log_cdf(noise.shape, 0.0 - stretch * residual)
        value = where_positive(censored, beyond, value)
        by_location = where_positive(censored, hazard * stretch, by_location)
        by_log_inverse_scale = where_positive(
            censored, 0.0 - by_location * residual, by_log_inverse_scale
        )
    store(slopes, at, weight * by_location)
    by_log_precision = 0.5 * weight * by_log_inverse_scale * (learned * precision)
    store(slopes, at + mean_outputs(noise) * TILE, by_log_precision)
    return value


@inline
def _mixture(
    noise: Noise, outputs: np.ndarray, observed: np.ndarray, slopes: np.ndarray, column: int
) -> Vector:
    weight = load(observed, WEIGHT + column)
    count = noise.components
    lines = count * TILE
    # The two spare blocks of `slopes` turn into the components' weights after and before seeing y.
    after, before = lines, 3 * lines
    for at in range(column, column + lines, TILE):
        logit = load(outputs, lines + at)
        store(slopes, before + at, logit)
        store(slopes, after + at, logit + _component(noise, outputs, observed, slopes, at))
    value = softmax(slopes, after + column, count) - softmax(slopes, before + column, count)
    for at in range(column, column + lines, TILE):
        share = load(slopes, after + at)
        store(slopes, at, share * load(slopes, at))
        store(slopes, lines + at, weight * (share - load(slopes, before + at)))
        store(slopes, 2 * lines + at, share * load(slopes, 2 * lines + at))
    return value
