"""The discrete likelihoods on vectors, each with its slopes.

Log-gamma functions of large counts would cancel beyond what float32 holds. So the negative binomial
is written as a deviance and Stirling's remainders (after Loader: "Fast and accurate computation of
binomial probabilities"), and the beta-binomial as a ratio of three of those.
"""

import math

import numpy as np

from credband.jit.compiler import inline, inner, kernel
from credband.jit.elementary import exp, expm1, log
from credband.jit.simd import (
    LANES,
    Vector,
    fma,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where_positive,
    whole_vectors,
)
from credband.observations import Link
from credband.predictive.likelihoods import NORMAL, log_cdf

NEGATIVE_BINOMIAL, BETA_BINOMIAL, BERNOULLI, INTERVAL = range(1, 5)
MOST_LOG_ODDS = 30.0
LEAST_MEAN, MOST_MEAN = 1e-20, 1e15
LEAST_SHAPE, MOST_SHAPE = 1e-4, 1e9
# Stirling's remainder at 1 / t is t / 12 plus t³ times this polynomial, to 1e-7 for t up to 1.
C0, C1, C2, C3 = -0.002805418, 0.0001444969, 0.0006174471, -0.0002284409

Slopes = tuple[Vector, Vector, Vector]


@inner
def log_mass(link: Link, location: Vector, square: Vector, a: Vector, b: Vector) -> Slopes:
    """A row's log likelihood less its constant, and its slopes by the location and by log `square`.

    `a` and `b` are a count and its size, or the cut points below and above an ordinal value.
    """
    if link.kind == INTERVAL:
        return _interval(location, square, a, b)
    shape = minimum(maximum(1.0 / (link.spread * link.spread * square), LEAST_SHAPE), MOST_SHAPE)
    if link.kind == NEGATIVE_BINOMIAL:
        mean = b * exp(minimum(link.spread * location, MOST_LOG_ODDS))
        value, by_link, by_shape = negative_binomial(a, mean, a - mean, shape)
    else:
        log_odds = fma(location, link.spread, link.centre)
        odds = exp(minimum(maximum(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS))
        q = 1.0 / (1.0 + odds)
        p = odds * q
        if link.kind == BERNOULLI:
            value, by_link = log(where_positive(a, p, q)), where_positive(a, q, 0.0 - p)
            by_shape = splat(0.0)
        else:
            value, by_link, by_shape = beta_binomial(a, b, p, q, shape)
    return value, link.spread * by_link, 0.0 - by_shape


@inner
def negative_binomial(k: Vector, mean: Vector, gap: Vector, shape: Vector) -> Slopes:
    """Less `log_base(k)`, with its slopes by log `mean` and by log `shape`. `gap` is k - mean."""
    mean, some = minimum(maximum(mean, LEAST_MEAN), MOST_MEAN), maximum(k, 1e-3)
    joint, excess = k + shape, gap / (mean + shape)
    ratio = joint / (mean + shape)
    of_shape = _log_near_one(ratio, excess)
    of_count = _log_near_one(mean / some * ratio, 0.0 - shape * excess / some)
    (upper, by_upper), (lower, by_lower) = _stirling(joint), _stirling(shape)
    value = k * of_count + shape * of_shape - 0.5 * log(joint / shape) + upper - lower
    by_shape = shape * (of_shape - excess + by_upper - by_lower) + 0.5 * k / joint
    return value, shape * excess, by_shape


@inner
def beta_binomial(k: Vector, n: Vector, p: Vector, q: Vector, shape: Vector) -> Slopes:
    """Less three terms of `log_base`, with its slopes by the log odds and by log `shape`."""
    gap = k * q - (n - k) * p
    hits, by_hits, by_first = negative_binomial(k, n * p, gap, shape * p)
    misses, by_misses, by_second = negative_binomial(n - k, n * q, 0.0 - gap, shape * q)
    both, _, by_both = negative_binomial(n, n, splat(0.0), shape)
    by_log_odds = (by_hits + by_first) * q - (by_misses + by_second) * p
    return hits + misses - both, by_log_odds, by_first + by_second - by_both


@inner
def log_base(k: Vector) -> Vector:
    """k log k - k - log k!"""
    some = maximum(k, 1e-3)
    return where_positive(k, -0.5 * log(2 * math.pi * some) - _stirling(some)[0], 0.0)


@inline
def _log_near_one(ratio: Vector, excess: Vector) -> Vector:
    """`excess` is the ratio less 1, with the digits that rounding took from the ratio."""
    return log(maximum(ratio, 1e-37)) + where_positive(
        0.25 - excess * excess, (excess - (ratio - 1.0)) / ratio, 0.0
    )


@inline
def _stirling(x: Vector) -> tuple[Vector, Vector]:
    """log Γ(x) less Stirling's formula, and its slope. They come from those at x + 1."""
    t, step = 1.0 / (x + 1.0), 1.0 / x
    rise = _log_near_one(1.0 + step, step)
    value = t * fma(t * t, fma(fma(fma(t, C3, C2), t, C1), t, C0), 1 / 12)
    slope = t * t * fma(t * t, fma(fma(fma(t, 6 * C3, 5 * C2), t, 4 * C1), t, 3 * C0), 1 / 12)
    return value + fma(x + 0.5, rise, -1.0), rise - slope - 0.5 * (step + t)


@inner
def _interval(location: Vector, square: Vector, below: Vector, above: Vector) -> Slopes:
    """It is mirrored into the lower tail, where a difference of probabilities keeps its digits."""
    inverse_scale = 1.0 / sqrt(square)
    way = where_positive(fma(location, -2.0, below + above), -1.0, 1.0)
    first, second = way * (below - location), way * (above - location)
    low, high = minimum(first, second) * inverse_scale, maximum(first, second) * inverse_scale
    (log_low, by_low), (log_high, by_high) = log_cdf(NORMAL, low), log_cdf(NORMAL, high)
    apart = maximum(log_low - log_high, -60.0)  # short of slow subnormals
    inside = maximum(0.0 - expm1(apart), 1e-7)
    by_low, by_high = 0.0 - by_low * exp(apart) / inside, by_high / inside
    by_location = 0.0 - way * inverse_scale * (by_low + by_high)
    return log_high + log(inside), by_location, -0.5 * fma(by_low, low, by_high * high)


def log_masses(link: Link, *arguments: np.ndarray | float) -> np.ndarray:
    """The three results of `log_mass`, for arrays that broadcast."""
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    count = math.prod(shape)
    lines = np.empty((4, whole_vectors(count) * LANES), np.float32)
    lines[:, count:] = 1.0
    for line, argument in zip(lines, arguments, strict=True):
        line[:count].reshape(shape)[...] = argument
    _fill_masses(link, lines)
    return lines[:3, :count].reshape(3, *shape)


@kernel
def _fill_masses(link: Link, lines: np.ndarray) -> None:
    location, square, a, b = lines[0], lines[1], lines[2], lines[3]
    for at in range(0, len(a), LANES):
        value, by_location, by_square = log_mass(
            link, load(location, at), load(square, at), load(a, at), load(b, at)
        )
        store(location, at, value)
        store(square, at, by_location)
        store(a, at, by_square)
