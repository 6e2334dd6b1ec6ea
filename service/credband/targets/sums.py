"""Kernels on one mixture of counts for each row: its probabilities, and their sums over a tail.

The beta-binomial has no CDF in closed form, so both kinds are summed. Small counts follow from each
other. A long tail goes in blocks, each by Gauss's three-point rule for a sum, so that its cost
hardly grows with the count.
"""

import math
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
    magnitude,
    maximum,
    minimum,
    nearest_whole,
    splat,
    sqrt,
    store,
    total,
    where_positive,
)
from credband.targets.densities import beta_binomial, log_base, negative_binomial

RUN = 8  # probabilities that follow from one. Over more, one that underflowed could come to matter
NEGLIGIBLE = 1e-7  # of a tail's sum
MOST_BLOCKS = 200
UNLIMITED = 1e18


class Counts(NamedTuple):
    """float32 matrices of rows x draws, in whole vectors. A draw's mean is `trials` x `p`."""

    bounded: bool  # beta-binomial, or else negative binomial with `trials` at 1
    trials: np.ndarray  # one for each row
    weight: np.ndarray  # one for each draw
    p: np.ndarray
    q: np.ndarray
    shape: np.ndarray  # 1 / the overdispersion


class _Draws(NamedTuple):
    bounded: bool
    n: Vector
    p: Vector
    q: Vector
    shape: Vector


@inline
def _draws_at(counts: Counts, row: int, at: int) -> _Draws:
    parameters = load(counts.p[row], at), load(counts.q[row], at), load(counts.shape[row], at)
    return _Draws(counts.bounded, splat(counts.trials[row]), *parameters)


@inner
def _log_pmf(d: _Draws, k: Vector) -> Vector:
    if d.bounded:
        base = log_base(k) + log_base(d.n - k) - log_base(d.n)
        return base + beta_binomial(k, d.n, d.p, d.q, d.shape)[0]
    return log_base(k) + negative_binomial(k, d.p, k - d.p, d.shape)[0]


@inline
def _pmf(d: _Draws, k: Vector) -> Vector:
    logs = _log_pmf(d, k)
    return where_positive(logs + 70.0, exp(maximum(logs, -70.0)), 0.0)


@inline
def _rise(d: _Draws, k: Vector) -> Vector:
    """P(k + 1) / P(k)."""
    if d.bounded:
        misses = maximum(d.n - k - 1.0, 0.0)
        return (d.n - k) / (k + 1.0) * (fma(d.shape, d.p, k) / fma(d.shape, d.q, misses))
    return (k + d.shape) / (k + 1.0) * (d.p / (d.p + d.shape))


@kernel
def log_pmfs(counts: Counts, values: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for j in range(out.shape[1]):
            highest, summed = -1e30, splat(0.0)
            for at in range(0, len(counts.weight), LANES):
                logs = _log_pmf(_draws_at(counts, row, at), splat(values[row, j]))
                before, highest = highest, max(highest, largest(logs))
                term = load(counts.weight, at) * exp(maximum(logs - highest, -70.0))
                summed = fma(summed, math.exp(max(before - highest, -70.0)), term)
            out[row, j] = highest + math.log(total(summed))


@kernel
def first_pmfs(counts: Counts, last: np.ndarray, lanes: np.ndarray, out: np.ndarray) -> None:
    """Each row's probabilities from 0 to its `last`. `lanes` has a vector of zeros for each."""
    for row in range(len(out)):
        for at in range(0, len(counts.weight), LANES):
            d, term = _draws_at(counts, row, at), splat(0.0)
            for k in range(last[row] + 1):
                term = term * _rise(d, splat(k - 1.0)) if k % RUN else _pmf(d, splat(k))
                term = where_positive(term - 1e-30, term, 0.0)  # short of slow subnormals
                store(lanes, k * LANES, fma(load(counts.weight, at), term, load(lanes, k * LANES)))
        for k in range(last[row] + 1):
            out[row, k] = total(load(lanes, k * LANES))
            store(lanes, k * LANES, splat(0.0))


@kernel
def sum_tails(counts: Counts, rows: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """For each of `rows` and its value k, P(count ≤ k) and P(count > k)."""
    for i in range(len(rows)):
        below = above = splat(0.0)
        for at in range(0, len(counts.weight), LANES):
            d, weight = _draws_at(counts, rows[i], at), load(counts.weight, at)
            at_most, beyond = _both_tails(d, splat(values[i]))
            below, above = fma(weight, at_most, below), fma(weight, beyond, above)
        out[0, i], out[1, i] = total(below), total(above)


@kernel
def counts_by_draw(counts: Counts, p: float, out: np.ndarray) -> None:
    """Each draw's own quantile, by bisection between the ends that Cantelli's inequality gives."""
    for row in range(len(out)):
        for at in range(0, len(counts.weight), LANES):
            d = _draws_at(counts, row, at)
            low = maximum(nearest_whole(d.n * d.p - _std(d) * math.sqrt(1 / p - 1)) - 1.0, -1.0)
            high = minimum(
                nearest_whole(d.n * d.p + _std(d) * math.sqrt(p / (1 - p)) + 0.5), _top(d)
            )
            while largest(high - low - fma(high, 1e-6, 1.0)) > 0:
                middle = nearest_whole(fma(low + high, 0.5, 0.25))
                at_most, beyond = _both_tails(d, middle)
                short = p - at_most if p < 0.5 else beyond - (1 - p)
                short = where_positive(high - middle, short, 0.0)
                low, high = where_positive(short, middle, low), where_positive(short, high, middle)
            store(out[row], at, high)


@inline
def _both_tails(d: _Draws, k: Vector) -> tuple[Vector, Vector]:
    way = where_positive(k + 1.0 - d.n * d.p, 1.0, -1.0)
    tail = minimum(_tail(d, where_positive(way, k + 1.0, k), way), 1.0)
    return where_positive(way, 1.0 - tail, tail), where_positive(way, tail, 1.0 - tail)


@inline
def _top(d: _Draws) -> Vector:
    return d.n if d.bounded else splat(UNLIMITED)


@inline
def _std(d: _Draws) -> Vector:
    more = d.n * d.q * (d.shape + d.n) / (d.shape + 1.0) if d.bounded else 1.0 + d.p / d.shape
    return sqrt(d.p * more)


@inner
def _tail(d: _Draws, k: Vector, way: Vector) -> Vector:
    """From k on, away from the mean: upward where `way` is 1, and downward where it is -1."""
    top, std, summed = _top(d), _std(d), splat(0.0)
    for _ in range(MOST_BLOCKS):
        left, k = where_positive(way, top - k, k) + 1.0, _within(k, top)
        # A block is short beside anything over which the probabilities change much.
        slope = magnitude(log(maximum(_rise(d, k), 1e-30)))
        length = minimum(minimum(std, 1.2 / slope), 0.4 * minimum(k, top - k))
        length = minimum(maximum(nearest_whole(length), 3.0), left)
        square = length * length
        reach = sqrt(maximum(fma(square, 0.15, -0.35), 0.25))
        side, middle = (
            length * (square - 1.0) / (24.0 * reach * reach),
            k + way * (length - 1) * 0.5,
        )
        sides = _pmf(d, _within(middle - reach, top)) + _pmf(d, _within(middle + reach, top))
        block = fma(side, sides, (length - 2.0 * side) * _pmf(d, _within(middle, top)))
        summed, k = summed + block, where_positive(length, fma(way, length, k), k + way)
        if largest(block - NEGLIGIBLE * summed) <= 0:
            break
    return summed


@inline
def _within(k: Vector, top: Vector) -> Vector:
    return minimum(maximum(k, 0.0), top)
