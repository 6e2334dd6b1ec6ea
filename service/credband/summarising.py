"""Every number of a reply, in one kernel, so that one row costs hardly more than its arithmetic."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from credband.compiling import inline, inner, kernel
from credband.ensemble import Ensemble, fill_mixtures
from credband.mixture import Mixtures, normal_scores, outline_of, quantile_at, tail_at
from credband.moments import row_moments
from credband.simd import LANES, fma, largest, load, maximum, splat, total, where_positive
from credband.transforms import forward, inverse

MOMENTS = 4


class Questions(NamedTuple):
    tails: np.ndarray  # a line for each level: its tail's probability, and that one's normal score
    quantiles: np.ndarray  # the same for each quantile
    thresholds: np.ndarray
    numbers: int  # that answer them, for each row


@lru_cache(256)
def ask(
    levels: tuple[float, ...], quantiles: tuple[float, ...], thresholds: tuple[float, ...]
) -> Questions:
    tails, p = (1 - np.array(levels, float)) / 2, np.array(quantiles, float)
    lines = (np.column_stack([each, normal_scores(each)]) for each in (tails, p))
    numbers = 4 * len(levels) + len(quantiles) + len(thresholds)
    return Questions(next(lines), next(lines), np.array(thresholds, float), numbers)


@kernel
def summarise_rows(
    ensemble: Ensemble,
    inputs: np.ndarray,
    questions: Questions,
    mixtures: Mixtures,
    tile: np.ndarray,
    doubts: np.ndarray,
    lines: np.ndarray,
    table: np.ndarray,
) -> None:
    for first in range(0, len(inputs), len(doubts)):
        part = inputs[first : first + len(doubts)]
        fill_mixtures(mixtures, ensemble, part, tile, doubts)
        for row in range(len(part)):
            _about_draws(ensemble, mixtures, row, questions, lines, table[first + row])
            _about_measurements(ensemble, mixtures, row, questions, table[first + row])


@inline
def _about_draws(
    ensemble: Ensemble,
    mixtures: Mixtures,
    row: int,
    questions: Questions,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """The moments, and each level's bounds for the mean."""
    origin, unit = row_moments(mixtures, ensemble.transform, row, lines)
    size, least = lines.shape[1], ensemble.transform.least
    means = variances = squares = splat(0.0)
    lowest = highest = splat(-np.inf)
    for at in range(0, size, LANES):
        means = fma(load(ensemble.share, at), load(lines, at), means)
        variances = fma(load(ensemble.share, at), load(lines, size + at), variances)
    mean, noise = total(means), total(variances)
    for at in range(0, size, LANES):
        value = load(lines, at)
        squares = fma(load(ensemble.share, at) * (value - mean), value - mean, squares)
        lowest, highest = maximum(lowest, 0.0 - value), maximum(highest, value)
    out[0] = max(origin + unit * mean, least)
    out[2], out[3] = unit * math.sqrt(noise), unit * math.sqrt(total(squares))
    out[1] = math.hypot(out[2], out[3])

    for padding in range(ensemble.draws, size):
        lines[0, padding] = np.inf
    low, high = -largest(lowest), largest(highest)
    for k in range(len(questions.tails)):
        for side in range(2):
            bound = _among(lines[0], ensemble.draws, abs(side - questions.tails[k, 0]), low, high)
            out[MOMENTS + 4 * k + 2 + side] = max(origin + unit * bound, least)


@inline
def _about_measurements(
    ensemble: Ensemble, mixtures: Mixtures, row: int, questions: Questions, out: np.ndarray
) -> None:
    """Each level's interval, the quantiles, and the chances of exceeding the thresholds."""
    transform, outline, at = ensemble.transform, outline_of(mixtures, row), MOMENTS
    for k in range(len(questions.tails)):
        tail, score = questions.tails[k, 0], questions.tails[k, 1]
        out[at] = inverse(transform, quantile_at(mixtures, row, outline, 1.0, tail, score))
        out[at + 1] = inverse(transform, quantile_at(mixtures, row, outline, -1.0, tail, score))
        at += 4
    for k in range(len(questions.quantiles)):
        p, score = questions.quantiles[k, 0], questions.quantiles[k, 1]
        out[at] = inverse(transform, quantile_at(mixtures, row, outline, 1.0, p, score))
        at += 1
    for y in questions.thresholds:
        out[at] = 1 if y < transform.least else tail_at(mixtures, row, -1.0, forward(transform, y))
        at += 1


@inner
def _among(values: np.ndarray, count: int, p: float, low: float, high: float) -> float:
    """The quantile of `count` values from `low` to `high`, as NumPy defines it.

    The rest of `values` is infinite. One pass counts the values above a cut, so a few bisections
    cost less than a sort.
    """
    rank = min(int(p * (count - 1)), count - 2)
    while low < high:
        cut = np.float32(0.5 * (low + high))
        cut = cut if cut < high else np.float32(low)
        above, under, over = splat(0.0), splat(-np.inf), splat(-np.inf)
        for at in range(0, len(values), LANES):
            value = load(values, at)
            above += where_positive(value - cut, 1.0, 0.0)
            under = maximum(under, where_positive(value - cut, -np.inf, value))
            over = maximum(over, where_positive(value - cut, 0.0 - value, -np.inf))
        surplus = len(values) - total(above) - (rank + 1)
        before, after = largest(under), -largest(over)
        if surplus == 0:
            return before + (p * (count - 1) - rank) * (after - before)
        low, high = (low, before) if surplus > 0 else (after, high)
    return low
