"""Kernels on one mixture per row: its CDF, log density and quantiles, with no sampling."""

import math
from typing import NamedTuple

import numpy as np

from credband.compiling import inline, inner, kernel
from credband.elementary import exp, log
from credband.shapes import PEAK_DENSITY, VARIANCE, cdf_and_kernel, log_kernel
from credband.simd import LANES, Vector, fma, load, maximum, minimum, splat, store, total

SMALLEST_TAIL = 1e-25
CLOSE_ENOUGH = 2e-3  # in log probability, before a last step that cubes the error
MOST_STEPS = 200
FARTHEST = 1e30


class Mixtures(NamedTuple):
    """Float32 matrices of rows x components. A row's weights sum to 1; padding weighs nothing."""

    shape: int
    weight: np.ndarray
    location: np.ndarray
    sharpness: np.ndarray  # 1 / scale


@kernel
def tails(mixtures: Mixtures, side: float, values: np.ndarray, out: np.ndarray) -> None:
    """P(Y ≤ value) on side 1, and P(Y > value) on side -1, for rows x values."""
    for row in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[row, k] = min(_tail(mixtures, row, side, side * values[row, k])[0], 1.0)


@kernel
def quantiles(
    mixtures: Mixtures, side: float, tail: np.ndarray, normal_score: np.ndarray, out: np.ndarray
) -> None:
    """The inverse of `tails`. `normal_score` is the answer for a standard normal on side 1."""
    for row in range(out.shape[0]):
        mean, std = _mean_and_std(mixtures, row)
        stride = _safe_stride(mixtures, row)
        for k in range(out.shape[1]):
            p, score, sign = tail[row, k], normal_score[row, k], side
            if p > 0.5:  # float32 resolves a tail only from its own end
                p, score, sign = 1 - p, -score, -side
            p = max(p, SMALLEST_TAIL)
            # Cantelli's inequality brackets the answer.
            low, high = sign * mean - 1.01 * std / math.sqrt(p), sign * mean + 1.01 * std
            out[row, k] = sign * _solve(
                mixtures, row, sign, p, sign * mean + score * std, low, high, stride
            )


@kernel
def log_densities(
    mixtures: Mixtures, values: np.ndarray, lanes: np.ndarray, out: np.ndarray
) -> None:
    size = mixtures.weight.shape[1]
    for row in range(out.shape[0]):
        for k in range(out.shape[1]):
            value = min(max(values[row, k], -FARTHEST), FARTHEST)
            top = splat(-np.inf)
            for at in range(row * size, (row + 1) * size, LANES):
                top = maximum(top, _log_term(mixtures, at, value))
            store(lanes, 0, top)
            highest = lanes[0]
            for lane in range(LANES):
                highest = max(highest, lanes[lane])
            summed = splat(0.0)
            for at in range(row * size, (row + 1) * size, LANES):
                summed += exp(_log_term(mixtures, at, value) - highest)
            out[row, k] = highest + math.log(total(summed) * PEAK_DENSITY[mixtures.shape])


@inline
def _log_term(mixtures: Mixtures, at: int, value: float) -> Vector:
    sharpness = load(mixtures.sharpness, at)
    z = (value - load(mixtures.location, at)) * sharpness
    height = maximum(load(mixtures.weight, at) * sharpness, 1e-37)
    return log(height) + log_kernel(mixtures.shape, minimum(z * z, FARTHEST))[0]


@inner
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
    size, shape = mixtures.weight.shape[1], mixtures.shape
    x = min(max(x, -FARTHEST), FARTHEST)
    tail = density = bend = splat(0.0)
    for at in range(row * size, (row + 1) * size, LANES):
        weight, sharpness = load(mixtures.weight, at), load(mixtures.sharpness, at)
        z = fma(load(mixtures.location, at), -side, x) * sharpness
        below, height, fall = cdf_and_kernel(shape, z)
        height *= weight * sharpness
        tail = fma(weight, below, tail)
        density += height
        bend = fma(height * sharpness, fall, bend)
    return total(tail), PEAK_DENSITY[shape] * total(density), -PEAK_DENSITY[shape] * total(bend)


@inline
def _safe_stride(mixtures: Mixtures, row: int) -> float:
    """Under half the narrowest scale. A longer step, left unchecked, could leap over a hump."""
    size = mixtures.weight.shape[1]
    sharpest = splat(0.0)
    for at in range(row * size, (row + 1) * size, LANES):
        sharpest = maximum(sharpest, load(mixtures.sharpness, at))
    return 0.5 / math.sqrt(total(sharpest * sharpest))


@inline
def _mean_and_std(mixtures: Mixtures, row: int) -> tuple[float, float]:
    size = mixtures.weight.shape[1]
    first = second = splat(0.0)
    for at in range(row * size, (row + 1) * size, LANES):
        first = fma(load(mixtures.weight, at), load(mixtures.location, at), first)
    mean = total(first)
    for at in range(row * size, (row + 1) * size, LANES):
        offset, sharpness = load(mixtures.location, at) - mean, load(mixtures.sharpness, at)
        square = fma(offset, offset, VARIANCE[mixtures.shape] / (sharpness * sharpness))
        second = fma(load(mixtures.weight, at), square, second)
    return mean, math.sqrt(total(second))
