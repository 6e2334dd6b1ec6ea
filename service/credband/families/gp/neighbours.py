"""A point's nearest training rows, found exactly, in the metric that the covariance has learned.

The distance is the expected squared difference of the function, to first order. It is a sum over
the columns, so a block's bounding box gives a lower bound for its rows: most blocks are skipped.
"""

import math
from typing import NamedTuple

import numpy as np

from credband.families.gp.covariance import LINEAR, ROUGH, SMOOTH, Covariance
from credband.jit.compiler import inline, inner
from credband.jit.simd import LANES, Vector, fma, largest, load, maximum, minimum, splat, store

NEIGHBOURS = 32
BLOCK = 64


class Tree(NamedTuple):
    points: np.ndarray  # padded to whole blocks
    size: int
    metric: np.ndarray  # for each line of the points
    numbers: int
    lows: np.ndarray  # the corners of each block's box
    highs: np.ndarray


def metric_of(c: Covariance) -> np.ndarray:
    """The weight of each number's squared difference, each rank's difference, and each label's."""
    numbers, a, b = len(c.smooth) - len(c.own), c.amplitudes[SMOOTH], c.amplitudes[ROUGH]
    squares = 5 / 6 * a * c.smooth[:numbers] + c.amplitudes[LINEAR] / 2
    # Two labels are a whole step apart, where first order would overshoot.
    s = np.sqrt(10 * c.smooth[numbers:])
    labels = a * (1 - (1 + s + s * s / 3) * np.exp(-s)) - b * np.expm1(-c.rough[numbers:]) + c.own
    return np.concatenate([squares, b * c.rough[:numbers], labels])


def make_tree(points: np.ndarray, c: Covariance) -> Tree:
    lines, size = points.shape
    padded = _padded(points, BLOCK)
    blocks = padded.reshape(lines, -1, BLOCK)
    lows, highs = _padded(blocks.min(2), LANES), _padded(blocks.max(2), LANES)
    return Tree(
        padded, size, metric_of(c).astype(np.float32), len(c.smooth) - len(c.own), lows, highs
    )


def _padded(matrix: np.ndarray, multiple: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % multiple)], "edge"))


def tree_order(points: np.ndarray, c: Covariance) -> np.ndarray:
    """The order of a k-d tree's leaves, in which each block of rows lies close together."""
    numbers, metric = len(c.smooth) - len(c.own), metric_of(c)

    def order(rows: np.ndarray) -> np.ndarray:
        if len(rows) <= BLOCK:
            return rows
        spread = points[:, rows[:: len(rows) // 256 + 1]].std(1)
        spread[2 * numbers :] = 0.5 * (spread[2 * numbers :] > 0)
        spread[:numbers] **= 2
        rows = rows[np.argsort(points[np.argmax(metric * spread), rows], kind="stable")]
        half = BLOCK * math.ceil(len(rows) / BLOCK / 2)
        return np.concatenate([order(rows[:half]), order(rows[half:])])

    return order(np.arange(points.shape[1]))


@inline
def _distances(
    tree: Tree, point: np.ndarray, lows: np.ndarray, highs: np.ndarray, at: int
) -> Vector:
    """From the point to `LANES` boxes. A row is a box whose corners are the same."""
    squares = ranks = splat(0.0)
    line, numbers, metric = lows.shape[1], tree.numbers, tree.metric
    for j in range(numbers):
        apart = _outside(point[j], lows, highs, at + j * line)
        squares = fma(apart * metric[j], apart, squares)
        apart = _outside(point[numbers + j], lows, highs, at + (numbers + j) * line)
        ranks = fma(apart, metric[numbers + j], ranks)
    for j in range(2 * numbers, len(point)):
        ranks = fma(minimum(_outside(point[j], lows, highs, at + j * line), 1.0), metric[j], ranks)
    return squares + ranks


@inline
def _outside(x: float, lows: np.ndarray, highs: np.ndarray, at: int) -> Vector:
    return maximum(maximum(load(lows, at) - x, x - load(highs, at)), 0.0)


class Search(NamedTuple):
    """The result of `find_nearest`, nearest first, and its scratch."""

    rows: np.ndarray
    distance: np.ndarray
    to_boxes: np.ndarray
    to_rows: np.ndarray


def new_search(tree: Tree, count: int) -> Search:
    floats = (np.empty(size, np.float32) for size in (count, tree.lows.shape[1], LANES))
    return Search(np.zeros(count, np.int64), *floats)


@inner
def find_nearest(tree: Tree, point: np.ndarray, without: int, search: Search) -> None:
    """Row `without` is left out. Of rows equally near, the earlier comes first."""
    boxes, best, last = search.to_boxes, 0, len(search.rows) - 1
    for k in range(last + 1):
        search.distance[k], search.rows[k] = np.inf, 0
    for at in range(0, len(boxes), LANES):
        store(boxes, at, _distances(tree, point, tree.lows, tree.highs, at))
    blocks = tree.points.shape[1] // BLOCK
    for box in range(blocks):
        best = box if boxes[box] < boxes[best] else best
    for turn in range(2 * blocks):
        box = best ^ turn  # up the tree, so that the bound tightens early
        if box >= blocks or boxes[box] > search.distance[last]:
            continue
        for at in range(box * BLOCK, (box + 1) * BLOCK, LANES):
            found = _distances(tree, point, tree.points, tree.points, at)
            if -largest(0.0 - found) <= search.distance[last]:
                store(search.to_rows, 0, found)
                for row in range(at, min(at + LANES, tree.size)):
                    if search.to_rows[row - at] <= search.distance[last] and row != without:
                        _insert(search, row, search.to_rows[row - at])


@inner
def _insert(search: Search, row: int, distance: float) -> None:
    rows, known, at = search.rows, search.distance, len(search.rows)
    while at and (distance < known[at - 1] or (distance == known[at - 1] and row < rows[at - 1])):
        at -= 1
        if at + 1 < len(rows):
            known[at + 1], rows[at + 1] = known[at], rows[at]
    if at < len(rows):
        known[at], rows[at] = distance, row
