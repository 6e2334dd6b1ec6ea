"""The function's mean and variance at new rows, given the training rows.

Short tables are solved exactly. Longer ones take the variance from a row's nearest neighbours, and
the longest take the mean from them too, so that a row's cost hardly grows with the table.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from credband.families.gp.covariance import (
    NOISE,
    Covariance,
    covariances,
    fill_matrix,
    locate,
    prior_variance,
    scratch,
    unpack,
)
from credband.families.gp.neighbours import NEIGHBOURS, Search, Tree, find_nearest, new_search
from credband.families.gp.noise import noise_factor
from credband.jit.compiler import copy, dot, inline, inner, kernel, squared
from credband.observations import NEW_BATCH

VARIANTS = 16
MEAN, VARIANCE, NOISE_VARIANCE, STRETCH = range(4)


class Solver(NamedTuple):
    tree: Tree
    knots: np.ndarray
    fills: np.ndarray  # columns x VARIANTS
    parameters: np.ndarray  # a line for each draw, on their natural scale
    noise_terms: np.ndarray
    noise_slopes: np.ndarray  # a line for each draw
    floor: float
    shrink: float
    batched: bool  # the last label is the batch
    targets: np.ndarray
    variances: np.ndarray  # of the rows' noise, under the first draw
    alpha: np.ndarray  # K⁻¹y for each draw, or empty
    whitener: np.ndarray  # for each draw, the lines of L⁻¹ up to the diagonal, or empty
    local: np.ndarray  # each row's part in the log of its neighbourhood's stretch, or empty


class Scratch(NamedTuple):
    row: np.ndarray
    query: np.ndarray
    across: np.ndarray  # the covariances of the query with the training rows
    search: Search
    near: np.ndarray  # the neighbours' points
    noise: np.ndarray  # and their variances
    factor: np.ndarray
    white: np.ndarray  # L⁻¹k and L⁻¹y, among the neighbours
    point: np.ndarray
    sums: np.ndarray


def new_scratch(solver: Solver) -> Scratch:
    lines, count = len(solver.tree.points), min(NEIGHBOURS, solver.tree.size - 1)
    point, sums = scratch(solver.tree.points)
    return Scratch(
        np.empty(len(solver.fills), np.float32),
        point.copy(),
        np.empty(solver.alpha.shape[1]),
        new_search(solver.tree, count),
        np.empty((lines, count), np.float32),
        np.empty(count),
        np.empty((count, count)),
        np.empty((2, count)),
        point,
        sums,
    )


def krige(
    solver: Solver, rows: np.ndarray, without: np.ndarray | None = None, work: Scratch | None = None
) -> np.ndarray:
    """Rows x 4 x `VARIANTS`. Each variant has another draw of the parameters, and other fills.

    `without` names, for each row, a training row that its neighbours leave out.
    """
    out = np.empty((len(rows), 4, VARIANTS))
    without = np.full(len(rows), -1) if without is None else without
    _krige(solver, rows, without, work or new_scratch(solver), out)
    return out


@kernel
def _krige(
    solver: Solver, rows: np.ndarray, without: np.ndarray, work: Scratch, out: np.ndarray
) -> None:
    numbers = len(solver.knots)
    for i in range(len(rows)):
        distinct, found = len(solver.parameters), (0.0, 0.0, 0.0, 0.0)
        for variant in range(VARIANTS):
            if variant < distinct:
                for j in range(len(work.row)):
                    missing = math.isnan(rows[i, j])
                    work.row[j] = solver.fills[j, variant] if missing else rows[i, j]
                    distinct = VARIANTS if missing else distinct
                locate(work.row, solver.knots, work.query)
                draw = variant % len(solver.parameters)
                c = unpack(solver.parameters[draw], numbers, len(work.row) - numbers)
                found = _at_query(solver, c, draw, without[i], work)
            for k in range(4):
                out[i, k, variant] = found[k]


@inner
def _at_query(
    solver: Solver, c: Covariance, draw: int, without: int, work: Scratch
) -> tuple[float, float, float, float]:
    mean = explained = stretch = 0.0
    if len(solver.local) or not solver.whitener.size:
        find_nearest(solver.tree, work.query, without, work.search)
        for row in work.search.rows[: len(solver.local)]:
            stretch += solver.local[row] / len(work.search.rows)
    if not solver.whitener.size:
        _whiten_among_neighbours(solver, c, work)
        mean, explained = dot(work.white[0], work.white[1]), dot(work.white[0], work.white[0])
    if len(work.across):
        covariances(c, work.query, solver.tree.points, work.across, work.sums)
        mean = dot(work.across, solver.alpha[draw])
    if solver.whitener.size:
        for i in range(len(work.across)):
            start = i * (i + 1) // 2
            explained += squared(dot(solver.whitener[draw][start : start + i + 1], work.across))
    # A new batch's offset is noise, since no more rows would tell it.
    between = c.own[-1] if solver.batched and work.query[-1] == NEW_BATCH else 0.0
    variance = shrunk(max(prior_variance(c, work.query) - explained - between, 0.0), solver.shrink)
    factor = noise_factor(solver.noise_terms, solver.noise_slopes[draw], work.query)
    return mean, variance, solver.floor + factor * c.amplitudes[NOISE] + between, math.exp(stretch)


@inline
def shrunk(variance: Any, shrink: float) -> Any:
    """All the rows say more than the neighbours do, but not where the variance is the target's."""
    return variance * shrink ** np.maximum(1 - variance, 0)


@inner
def _whiten_among_neighbours(solver: Solver, c: Covariance, work: Scratch) -> None:
    """Cholesky's method, line by line: for so small a matrix, calling LAPACK would cost more."""
    rows, factor, across, targets = work.search.rows, work.factor, work.white[0], work.white[1]
    for j in range(len(work.near)):
        for k in range(len(rows)):
            work.near[j, k] = solver.tree.points[j, rows[k]]
    for k in range(len(rows)):
        work.noise[k] = solver.variances[rows[k]]
    fill_matrix(c, work.noise, work.near, factor, work.point, work.sums)
    covariances(c, work.query, work.near, across, work.sums)
    for i in range(len(rows)):
        line, least = factor[i], 1e-12 * factor[i, i]
        for k in range(i):
            line[k] = (line[k] - dot(line[:k], factor[k])) * factor[k, k]
        line[i] = 1 / math.sqrt(max(line[i] - dot(line[:i], line), least))  # kept as its inverse
        across[i] = (across[i] - dot(line[:i], across)) * line[i]
        targets[i] = (solver.targets[rows[i]] - dot(line[:i], targets)) * line[i]


def interpolation(solver: Solver, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's neighbours, and their weights in its mean, under the first draw."""
    work = new_scratch(solver)
    rows = np.empty((points.shape[1], len(work.search.rows)), np.int64)
    weights = np.empty(rows.shape)
    _interpolate(solver, np.ascontiguousarray(points.T), work, rows, weights)
    return rows, weights


@kernel
def _interpolate(
    solver: Solver, queries: np.ndarray, work: Scratch, rows: np.ndarray, weights: np.ndarray
) -> None:
    numbers = len(solver.knots)
    c = unpack(solver.parameters[0], numbers, len(work.row) - numbers)
    for i in range(len(queries)):
        copy(queries[i], work.query)
        find_nearest(solver.tree, work.query, -1, work.search)
        _whiten_among_neighbours(solver, c, work)
        copy(work.search.rows, rows[i])
        for k in range(rows.shape[1] - 1, -1, -1):
            rest = work.white[0, k]
            for later in range(k + 1, rows.shape[1]):
                rest -= work.factor[later, k] * weights[i, later]
            weights[i, k] = rest * work.factor[k, k]
