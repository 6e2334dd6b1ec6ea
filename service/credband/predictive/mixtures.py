"""Kernels on one mixture per row: its CDF, log density and quantiles, with no sampling."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import inline, inner, kernel
from credband.jit.elementary import exp, log
from credband.jit.simd import (
    LANES,
    Vector,
    fma,
    largest,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where_positive,
    whole_vectors,
)
from credband.predictive.likelihoods import PEAK_DENSITY, VARIANCE, cdf_and_kernel, log_kernel

SMALLEST_TAIL = 1e-25
CLOSE_ENOUGH = 2e-3  # in log probability, before a last step that cubes the error
BISECTIONS = 40
MOST_STEPS = 200
FARTHEST = 1e30


class Mixtures(NamedTuple):
    """Each row's location-scale components, as float32 matrices whose lines' weights sum to 1."""

    shapes: np.ndarray  # of each vector of `LANES` components in a line
    weight: np.ndarray
    location: np.ndarray
    inverse_scale: np.ndarray  # 1 / scale


class Draws(NamedTuple):
    """Which components belong to which draw. Draws weigh the same, in groups of `LANES`."""

    size: int
    share: np.ndarray  # groups x LANES: 1 / size, or 0 for the padding at the end
    groups: np.ndarray  # the start, stop and step of a group's components in a line


def lay_out(size: int, components: int) -> Draws:
    """For a line that has each draw's first component, then each one's second, and so on."""
    lanes = np.arange(whole_vectors(size) * LANES).reshape(-1, LANES)
    groups = [(start, components * lanes.size, lanes.size) for start in lanes[:, 0]]
    return Draws(size, ((lanes < size) / size).astype(np.float32), np.array(groups))


def joined(parts: list[Mixtures], weights: list[float], shapes: np.ndarray) -> Mixtures:
    """Each row's components of one part after another, times that part's weight."""
    arrays, start = np.empty((3, len(parts[0].weight), len(shapes) * LANES), np.float32), 0
    for part, weight in zip(parts, weights, strict=True):
        _place(part, weight, arrays, start)
        start += part.weight.shape[1]
    return Mixtures(shapes, arrays[0], arrays[1], arrays[2])


@kernel
def _place(part: Mixtures, weight: float, arrays: np.ndarray, start: int) -> None:
    size, line = part.weight.shape[1], arrays[0].size
    for row in range(len(part.weight)):
        for at in range(0, size, LANES):
            source, to = row * size + at, row * arrays.shape[2] + start + at
            store(arrays, to, weight * load(part.weight, source))
            store(arrays, line + to, load(part.location, source))
            store(arrays, 2 * line + to, load(part.inverse_scale, source))


@inline
def shape_at(mixtures: Mixtures, row: int, at: int) -> int:
    return mixtures.shapes[(at - row * mixtures.weight.shape[1]) // LANES]


class Outline(NamedTuple):
    mean: float
    std: float
    stride: float  # under half the narrowest scale: a longer step could leap over a hump


def normal_scores(p: np.ndarray) -> np.ndarray:
    """The quantiles of a standard normal, which are the first guesses at a mixture's."""
    distinct, at = np.unique(p, return_inverse=True)
    scores = np.array([NormalDist().inv_cdf(each) for each in distinct.tolist()])
    return scores.clip(-10, 10)[at].reshape(p.shape)


@kernel
def tails(mixtures: Mixtures, side: float, values: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[row, k] = tail_at(mixtures, row, side, values[row, k])


@kernel
def quantiles(mixtures: Mixtures, p: np.ndarray, score: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        outline = outline_of(mixtures, row)
        for k in range(out.shape[1]):
            out[row, k] = quantile_at(mixtures, row, outline, 1.0, p[row, k], score[row, k])


@kernel
def quantiles_by_draw(mixtures: Mixtures, draws: Draws, p: np.ndarray, out: np.ndarray) -> None:
    """Each draw's own quantile, by bisection. `p` and `out` are float32, rows x whole vectors."""
    size = mixtures.weight.shape[1]
    for row in range(len(out)):
        for group in range(len(draws.groups)):
            first, stop = row * size + draws.groups[group, 0], row * size + draws.groups[group, 1]
            step, level = draws.groups[group, 2], load(p[row], group * LANES)
            side, tail = where_positive(level - 0.5, -1.0, 1.0), minimum(level, 1.0 - level)
            reach = 2.0 / sqrt(sqrt(maximum(tail, SMALLEST_TAIL)))  # in scales, even a Student-t's
            low, high, whole = splat(np.inf), splat(-np.inf), splat(0.0)
            for at in range(first, stop, step):
                centre, span = (
                    side * load(mixtures.location, at),
                    reach / load(mixtures.inverse_scale, at),
                )
                low, high = minimum(low, centre - span), maximum(high, centre + span)
                whole += load(mixtures.weight, at)
            for _ in range(BISECTIONS):
                middle, below = 0.5 * (low + high), splat(0.0)
                for at in range(first, stop, step):
                    z = (middle - side * load(mixtures.location, at)) * load(
                        mixtures.inverse_scale, at
                    )
                    share = cdf_and_kernel(shape_at(mixtures, row, at), z)[0]
                    below = fma(load(mixtures.weight, at), share, below)
                short = tail * whole - below
                low, high = where_positive(short, middle, low), where_positive(short, high, middle)
            store(out[row], group * LANES, side * high)


@inline
def tail_at(mixtures: Mixtures, row: int, side: float, value: float) -> float:
    """P(Y ≤ value) on side 1, and P(Y > value) on side -1."""
    return min(_tail(mixtures, row, side, side * value)[0], 1.0)


@inner
def quantile_at(
    mixtures: Mixtures, row: int, outline: Outline, side: float, p: float, score: float
) -> float:
    """The inverse of `tail_at`. `score` is the answer for a standard normal on side 1."""
    if p > 0.5:  # float32 resolves a tail only from its own end
        p, score, side = 1 - p, -score, -side
    p, mean, std = max(p, SMALLEST_TAIL), side * outline.mean, outline.std
    # Cantelli's inequality brackets the answer.
    low, high = mean - 1.01 * std / math.sqrt(p), mean + 1.01 * std
    return side * _solve(mixtures, row, side, p, mean + score * std, low, high, outline.stride)


@kernel
def log_densities(mixtures: Mixtures, values: np.ndarray, out: np.ndarray) -> None:
    size = mixtures.weight.shape[1]
    for row in range(out.shape[0]):
        for k in range(out.shape[1]):
            value = min(max(values[row, k], -FARTHEST), FARTHEST)
            top = splat(-np.inf)
            for at in range(row * size, (row + 1) * size, LANES):
                top = maximum(top, _log_term(mixtures, row, at, value))
            highest = largest(top)
            summed = splat(0.0)
            for at in range(row * size, (row + 1) * size, LANES):
                summed += exp(_log_term(mixtures, row, at, value) - highest)
            out[row, k] = highest + math.log(total(summed))


@inline
def _log_term(mixtures: Mixtures, row: int, at: int, value: float) -> Vector:
    shape, inverse_scale = shape_at(mixtures, row, at), load(mixtures.inverse_scale, at)
    z = (value - load(mixtures.location, at)) * inverse_scale
    height = maximum(load(mixtures.weight, at) * inverse_scale * PEAK_DENSITY[shape], 1e-37)
    return log(height) + log_kernel(shape, minimum(z * z, FARTHEST))[0]


@inline
def _solve(
    mixtures: Mixtures,
    row: int,
    side: float,
    p: float,
    x: float,
    low: float,
    high: float,
    stride: float,
) -> float:
    """Halley's method on the log of the tail, falling back on bisection."""
    for _ in range(MOST_STEPS):
        tail, density, bend = _tail(mixtures, row, side, x)
        low, high = (x, high) if tail < p else (low, x)
        miss, slope = math.log(max(tail, 1e-300) / p), density / tail
        correction = 0.5 * miss * (bend / tail - slope * slope) / (slope * slope)
        guess = x - miss / slope / (1 - min(max(correction, -0.5), 0.5))
        inside = low <= guess <= high
        if (
            inside
            and abs(miss) < CLOSE_ENOUGH
            and abs(correction) < 0.01
            and abs(guess - x) < stride
        ):
            return guess
        if abs(miss) < 2e-7 or high - low <= 2e-7 * abs(x):
            break
        x = guess if inside else 0.5 * (low + high)
    return x


@inner
def _tail(mixtures: Mixtures, row: int, side: float, x: float) -> tuple[float, float, float]:
    """The CDF of `side * Y` at x, and its first two derivatives."""
    size = mixtures.weight.shape[1]
    x = min(max(x, -FARTHEST), FARTHEST)
    tail = density = bend = splat(0.0)
    for at in range(row * size, (row + 1) * size, LANES):
        weight, inverse_scale = load(mixtures.weight, at), load(mixtures.inverse_scale, at)
        z = fma(load(mixtures.location, at), -side, x) * inverse_scale
        shape = shape_at(mixtures, row, at)
        below, height, fall = cdf_and_kernel(shape, z)
        height *= weight * inverse_scale * PEAK_DENSITY[shape]
        tail = fma(weight, below, tail)
        density += height
        bend = fma(height * inverse_scale, fall, bend)
    return total(tail), total(density), -total(bend)


@inner
def outline_of(mixtures: Mixtures, row: int) -> Outline:
    size = mixtures.weight.shape[1]
    first = second = narrowest = splat(0.0)
    for at in range(row * size, (row + 1) * size, LANES):
        first = fma(load(mixtures.weight, at), load(mixtures.location, at), first)
    mean = total(first)
    for at in range(row * size, (row + 1) * size, LANES):
        offset, inverse_scale = load(mixtures.location, at) - mean, load(mixtures.inverse_scale, at)
        square = fma(
            offset, offset, VARIANCE[shape_at(mixtures, row, at)] / (inverse_scale * inverse_scale)
        )
        second = fma(load(mixtures.weight, at), square, second)
        narrowest = maximum(narrowest, inverse_scale)
    return Outline(mean, math.sqrt(total(second)), 0.5 / largest(narrowest))
