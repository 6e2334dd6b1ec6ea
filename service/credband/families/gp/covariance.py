"""The covariance function, and its slopes. docs/methods.md gives the formula.

It is the sum of a Matérn 5/2 part, a Mondrian part (the limit of a forest of random trees: Balog
and others), a linear and a quadratic part, and an effect for each label. Points are a float32
matrix with a column for each row: its numbers, their ranks, and its labels' codes. Sums are in
float64, since a table with next to no noise makes the covariance matrix all but singular.
"""

import math
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import inline, inner, kernel
from credband.jit.simd import LANES

SMOOTH, ROUGH, LINEAR, QUADRATIC, NOISE = range(5)
AMPLITUDES = 5
CHUNK = 256  # points at a time, so that the running sums stay in the nearest cache
RUN = 2 * LANES  # a shorter loop would not be vectorised
JITTER = 1e-11  # of a point's prior variance
RANK_RANGE = 3.0
MOST_KNOTS = 128


class Covariance(NamedTuple):
    """The parameters on their natural scale. Columns are the numbers, and then the labels."""

    amplitudes: np.ndarray
    smooth: np.ndarray  # each column's squared inverse length
    rough: np.ndarray  # each column's rate of cuts
    own: np.ndarray  # the variance of each label's own effect


@inline
def unpack(parameters: np.ndarray, numbers: int, labels: int) -> Covariance:
    """Any further parameters are the noise's."""
    smooth, rough = AMPLITUDES, AMPLITUDES + numbers + labels
    own = rough + numbers + labels
    return Covariance(
        parameters[:smooth],
        parameters[smooth:rough],
        parameters[rough:own],
        parameters[own : own + labels],
    )


def find_knots(numbers: np.ndarray) -> np.ndarray:
    """For each column, some of its values and their mid-ranks: columns x 2 x knots."""
    knots = np.empty((numbers.shape[1], 2, MOST_KNOTS))
    for column, values in zip(knots, numbers.T, strict=True):
        seen, counts = np.unique(values, return_counts=True)
        ranks = (counts.cumsum() - counts / 2) / len(values)
        at = np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], MOST_KNOTS))
        at = np.minimum(np.arange(MOST_KNOTS), len(seen) - 1) if len(seen) <= MOST_KNOTS else at
        column[:] = seen[at], RANK_RANGE * ranks[at]
    return knots


def as_points(rows: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """`rows` has the numbers, and then the labels' codes."""
    lines, numbers = np.asarray(rows, np.float32).T, len(knots)
    ranks = (np.interp(line, *own) for line, own in zip(lines, knots, strict=False))
    return np.array([*lines[:numbers], *ranks, *lines[numbers:]], np.float32)


@inner
def locate(row: np.ndarray, knots: np.ndarray, point: np.ndarray) -> None:
    """One row of `as_points`."""
    numbers = len(knots)
    for j in range(numbers):
        x, low, high = row[j], 0, knots.shape[2] - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if knots[j, 0, middle] <= x else (low, middle)
        span = knots[j, 0, high] - knots[j, 0, low]
        along = min(max((x - knots[j, 0, low]) / span, 0.0), 1.0) if span else 0.0
        point[j] = x
        point[numbers + j] = knots[j, 1, low] + along * (knots[j, 1, high] - knots[j, 1, low])
    for j in range(numbers, len(row)):
        point[numbers + j] = row[j]


@inline
def _decay(x: float) -> float:
    """e^-x for x ≥ 0, in arithmetic that the compiler can vectorise. Beyond 64 it is e^-64."""
    t = min(x, 64.0) * (-1 / 256)
    e = 1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800)))
    e = 1 + t * (
        1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t * e)))))
    )
    e *= e
    e *= e
    e *= e
    e *= e
    e *= e
    e *= e
    e *= e
    return e * e


@inner
def _separations(
    c: Covariance, point: np.ndarray, points: np.ndarray, start: int, count: int, sums: np.ndarray
) -> None:
    """To `count` other points: the Matérn's s², the rough distance, x·x', and shared effects."""
    numbers = len(c.smooth) - len(c.own)
    squares, cuts, products, shared = sums[0], sums[1], sums[2], sums[3]
    for i in range(count):
        squares[i] = cuts[i] = products[i] = shared[i] = 0.0
    for j in range(numbers):
        x = np.float64(point[j])
        rank = np.float64(point[numbers + j])
        p = 5 * c.smooth[j]
        q = c.rough[j]
        xs, ranks = points[j][start:], points[numbers + j][start:]
        for i in range(count):
            squares[i] += p * (xs[i] - x) * (xs[i] - x)
            products[i] += x * xs[i]
        for i in range(count):
            cuts[i] += q * abs(ranks[i] - rank)
    for j in range(numbers, len(c.smooth)):
        code, codes = point[numbers + j], points[numbers + j][start:]
        p, q, own = 10 * c.smooth[j], c.rough[j], c.own[j - numbers]
        for i in range(count):
            differ = 1.0 if codes[i] != code else 0.0
            squares[i] += p * differ
            cuts[i] += q * differ
            shared[i] += own - own * differ


@inner
def covariances(
    c: Covariance, point: np.ndarray, points: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    """Between one point and the first `len(out)` of `points`. `sums` is from `scratch`."""
    a, b = c.amplitudes[SMOOTH], c.amplitudes[ROUGH]
    linear, quadratic = c.amplitudes[LINEAR], c.amplitudes[QUADRATIC]
    for start in range(0, len(out), CHUNK):
        part = out[start : start + CHUNK]
        _separations(c, point, points, start, len(part), sums)
        squares, cuts, products, shared = sums[0], sums[1], sums[2], sums[3]
        for i in range(len(part)):
            s = math.sqrt(squares[i])
            stationary = a * (1 + s + squares[i] * (1 / 3)) * _decay(s) + b * _decay(cuts[i])
            part[i] = stationary + 1 + products[i] * (linear + quadratic * products[i]) + shared[i]


@inner
def prior_variance(c: Covariance, point: np.ndarray) -> float:
    square, variance = 0.0, 1 + c.amplitudes[SMOOTH] + c.amplitudes[ROUGH]
    for j in range(len(c.smooth) - len(c.own)):
        square += np.float64(point[j]) * point[j]
    for own in c.own:
        variance += own
    return variance + square * (c.amplitudes[LINEAR] + c.amplitudes[QUADRATIC] * square)


@inline
def column(points: np.ndarray, at: int, point: np.ndarray) -> None:
    for j in range(len(point)):
        point[j] = points[j, at]


@kernel
def fill_matrix(
    c: Covariance,
    noise: np.ndarray,
    points: np.ndarray,
    out: np.ndarray,
    point: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The lower triangle of the measurements' covariance, given each one's `noise` variance."""
    for i in range(len(out)):
        column(points, i, point)
        covariances(c, point, points, out[i][: (i // RUN + 1) * RUN], sums)
        out[i, i] += JITTER * out[i, i] + noise[i]


@kernel
def fill_across(
    c: Covariance, queries: np.ndarray, points: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    """`queries` has a line for each point, and so has `out`."""
    for i in range(len(out)):
        covariances(c, queries[i], points, out[i], sums)


@inner
def add_slopes(
    c: Covariance,
    points: np.ndarray,
    pull: np.ndarray,
    out: Covariance,
    point: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `out` the sum, over the lower triangle, of `pull` times the covariance's slope."""
    numbers = len(c.smooth) - len(c.own)
    by_square, by_cut, products = sums[0], sums[1], sums[2]
    for row in range(len(pull)):
        column(points, row, point)
        for start in range(0, row + 1, CHUNK):
            part = pull[row][start : min(start + CHUNK, row + 1)]
            _separations(c, point, points, start, len(part), sums)
            smooth = rough = linear = quadratic = 0.0
            for i in range(len(part)):
                s = math.sqrt(by_square[i])
                near, uncut = part[i] * _decay(s), part[i] * _decay(by_cut[i])
                smooth += near * (1 + s + by_square[i] * (1 / 3))
                rough += uncut
                linear += part[i] * products[i]
                quadratic += part[i] * products[i] * products[i]
                by_square[i], by_cut[i] = near * (1 + s), uncut
            out.amplitudes[SMOOTH] += smooth
            out.amplitudes[ROUGH] += rough
            out.amplitudes[LINEAR] += linear
            out.amplitudes[QUADRATIC] += quadratic
            for j in range(len(c.smooth)):
                smooth = rough = own = 0.0
                x, others = np.float64(point[numbers + j]), points[numbers + j][start:]
                if j < numbers:
                    for i in range(len(part)):
                        rough += by_cut[i] * abs(others[i] - x)
                    x, others = np.float64(point[j]), points[j][start:]
                    for i in range(len(part)):
                        smooth += by_square[i] * (others[i] - x) * (others[i] - x)
                else:
                    for i in range(len(part)):
                        differ = 1.0 if others[i] != x else 0.0
                        smooth += 2 * by_square[i] * differ
                        rough += by_cut[i] * differ
                        own += part[i] - part[i] * differ
                    out.own[j - numbers] += own
                out.smooth[j] -= 5 / 6 * c.amplitudes[SMOOTH] * smooth
                out.rough[j] -= c.amplitudes[ROUGH] * rough


def scratch(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `point` and the `sums` that kernels here work in."""
    return np.empty(len(points), np.float32), np.empty((4, CHUNK))
