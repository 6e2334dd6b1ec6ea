"""Every number of a reply in one kernel, from each draw's mean and variance in closed form."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import inline, inner, kernel, squared
from credband.jit.elementary import exp, expm1
from credband.jit.simd import (
    LANES,
    Vector,
    fma,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_positive,
)
from credband.predictive.likelihoods import (
    NEGLIGIBLE_BEYOND,
    NORMAL,
    VARIANCE,
    cdf_and_kernel,
    tail_moments,
)
from credband.predictive.mixtures import (
    Draws,
    Mixtures,
    normal_scores,
    outline_of,
    quantile_at,
    shape_at,
    tail_at,
)
from credband.predictive.questions import (
    BOUNDS,
    MEAN,
    MODEL_STD,
    NOISE_STD,
    STD,
    Questions,
    positions,
)
from credband.predictive.transforms import UNBOUNDED, Transform, forward, inverse, within

FARTHEST_BOUND = 1e4  # in scales
OPEN_END = 1e15
LARGEST_EXPONENT = 40.0  # its square must fit float32 too


class Tabulated(NamedTuple):
    """A line for each question, which ends in the positions of its answers."""

    tails: np.ndarray  # an interval's tail probability, its normal score, and the four bounds
    quantiles: np.ndarray  # the probability, its normal score, and the value
    thresholds: np.ndarray


@lru_cache(256)
def tabulate(questions: Questions) -> Tabulated:
    at = positions(questions)
    tails, p = (1 - np.array(questions.levels, float)) / 2, np.array(questions.quantiles, float)
    bounds = ([interval[end] for interval in at["intervals"]] for end in BOUNDS)
    return Tabulated(
        np.column_stack([tails, normal_scores(tails), *bounds]),
        np.column_stack([p, normal_scores(p), [each["value"] for each in at["quantiles"]]]),
        np.array([(e["threshold"], e["probability"]) for e in at["exceedance"]], float).reshape(
            -1, 2
        ),
    )


@kernel
def summarise_rows(
    marginal: Mixtures,
    mixtures: Mixtures,
    draws: Draws,
    transform: Transform,
    asked: Tabulated,
    lines: np.ndarray,
    table: np.ndarray,
) -> None:
    for row in range(len(table)):
        _about_draws(mixtures, draws, transform, row, asked.tails, lines, table[row])
        _about_measurements(marginal, transform, row, asked, table[row])


@inline
def _about_draws(
    mixtures: Mixtures,
    draws: Draws,
    transform: Transform,
    row: int,
    tails: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """The moments, and each level's bounds for the mean."""
    origin, unit = row_moments(mixtures, draws, transform, row, lines)
    size = lines.shape[1]
    means = variances = squares = splat(0.0)
    lowest = highest = splat(-np.inf)
    for at in range(0, size, LANES):
        means = fma(load(draws.share, at), load(lines, at), means)
        variances = fma(load(draws.share, at), load(lines, size + at), variances)
    mean, noise = total(means), total(variances)
    for at in range(0, size, LANES):
        value = load(lines, at)
        squares = fma(load(draws.share, at) * (value - mean), value - mean, squares)
        lowest, highest = maximum(lowest, 0.0 - value), maximum(highest, value)
    out[MEAN] = within(transform, origin + unit * mean)
    out[NOISE_STD], out[MODEL_STD] = unit * math.sqrt(noise), unit * math.sqrt(total(squares))
    out[STD] = math.hypot(out[NOISE_STD], out[MODEL_STD])

    for padding in range(draws.size, size):
        lines[0, padding] = np.inf
    low, high = -largest(lowest), largest(highest)
    for tail in tails:
        for side in range(2):
            bound = _among(lines[0], draws.size, abs(side - tail[0]), low, high)
            out[int(tail[4 + side])] = within(transform, origin + unit * bound)


@inline
def _about_measurements(
    mixtures: Mixtures, transform: Transform, row: int, asked: Tabulated, out: np.ndarray
) -> None:
    """Each level's interval, the quantiles, and the chances of exceeding the thresholds."""
    outline = outline_of(mixtures, row)
    for tail in asked.tails:
        low = quantile_at(mixtures, row, outline, 1.0, tail[0], tail[1])
        high = quantile_at(mixtures, row, outline, -1.0, tail[0], tail[1])
        # At a tiny level, the two lie closer together than the solver's tolerance.
        out[int(tail[2])] = inverse(transform, min(low, high))
        out[int(tail[3])] = inverse(transform, max(low, high))
    for quantile in asked.quantiles:
        z = quantile_at(mixtures, row, outline, 1.0, quantile[0], quantile[1])
        out[int(quantile[2])] = inverse(transform, z)
    for threshold in asked.thresholds:
        chance = tail_at(mixtures, row, -1.0, forward(transform, threshold[0]))
        out[int(threshold[1])] = (
            1 if threshold[0] < transform.least else chance * (threshold[0] < transform.most)
        )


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


@kernel
def moments_by_draw(
    mixtures: Mixtures, draws: Draws, transform: Transform, lines: np.ndarray, out: np.ndarray
) -> None:
    """`out` is 2 x rows x draws, for the means and the variances."""
    for row in range(out.shape[1]):
        origin, unit = row_moments(mixtures, draws, transform, row, lines)
        for draw in range(out.shape[2]):
            out[0, row, draw] = within(transform, origin + unit * lines[0, draw])
            out[1, row, draw] = unit * unit * lines[1, draw]


@inner
def row_moments(
    mixtures: Mixtures, draws: Draws, transform: Transform, row: int, lines: np.ndarray
) -> tuple[float, float]:
    """Write the draws' means and variances to the two float32 `lines`.

    They are measured from the `origin` and in the `unit` that it returns, to keep their precision.
    """
    size = mixtures.weight.shape[1]
    start, stop = row * size, (row + 1) * size
    weighted = splat(0.0)
    for at in range(start, stop, LANES):
        weighted = fma(load(mixtures.weight, at), load(mixtures.location, at), weighted)
    middle = total(weighted)
    origin, unit = transform.centre + transform.spread * middle, transform.spread
    if transform.log:
        unit = math.exp(min(origin, 300.0))
        origin = unit - transform.offset
    low = max(forward(transform, transform.least) - middle, -OPEN_END)
    high = min(forward(transform, transform.most) - middle, OPEN_END)
    high = high if transform.most < UNBOUNDED else OPEN_END

    for group in range(len(draws.groups)):
        begin, end, step = draws.groups[group, 0], draws.groups[group, 1], draws.groups[group, 2]
        share = mean = squares = splat(0.0)
        for at in range(start + begin, start + end, step):  # Welford's update
            location, scale = (
                load(mixtures.location, at) - middle,
                1 / load(mixtures.inverse_scale, at),
            )
            if transform.log:
                first, second = _behind_log(transform, location, scale, low, high)
            else:
                first, second = _clipped(shape_at(mixtures, row, at), location, scale, low, high)
            weight = maximum(load(mixtures.weight, at), 1e-30)
            gap, before = first - mean, share
            share = share + weight
            mean = fma(gap, weight / share, mean)
            squares = fma(weight, fma(gap * gap, before / share, second), squares)
        store(lines, group * LANES, mean)
        store(lines, lines.shape[1] + group * LANES, squares / share)
    return origin, unit


@inline
def _clipped(
    shape: int, location: Vector, scale: Vector, low: float, high: float
) -> tuple[Vector, Vector]:
    """The mean and variance of a component that is clipped at both ends: first at the nearer."""
    way = (
        where_positive(location - 0.5 * (low + high), -1.0, 1.0) if high < OPEN_END else splat(1.0)
    )
    near, far = where_positive(way, low, -high), where_positive(way, high, -low)
    mean, variance = _cut_off(shape, way * location, scale, near)
    if high == OPEN_END:
        return mean, variance
    first, second = tail_moments(shape, minimum((far - way * location) / scale, FARTHEST_BOUND))
    first = where_positive(FARTHEST_BOUND * scale - (far - way * location), first * scale, 0.0)
    variance -= fma(first, fma(far - mean, 2.0, first), second * scale * scale)
    return way * (mean - first), minimum(maximum(variance, 0.0), 0.25 * squared(high - low))


@inline
def _cut_off(shape: int, location: Vector, scale: Vector, edge: Vector) -> tuple[Vector, Vector]:
    """The mean and variance of max(component, edge), from the smaller side's moments."""
    above = location - edge
    if largest(0.0 - above / scale) < -NEGLIGIBLE_BEYOND[shape]:
        return location, VARIANCE[shape] * scale * scale
    distance = minimum(magnitude(above) / scale, FARTHEST_BOUND)
    first, second = tail_moments(shape, distance)
    lifted = VARIANCE[shape] - second - first * fma(distance, 2.0, first)
    variance = where_positive(above, lifted, maximum(second - first * first, 0.0))
    return fma(first, scale, maximum(location, edge)), variance * scale * scale


@inline
def _behind_log(
    transform: Transform, location: Vector, scale: Vector, low: float, high: float
) -> tuple[Vector, Vector]:
    """The mean less 1, and the variance, of a log-normal that is clipped at both ends."""
    sigma = scale * transform.spread
    square = minimum(sigma * sigma, 0.5 * LARGEST_EXPONENT)
    power = minimum(fma(square, 0.5, location * transform.spread), 0.75 * LARGEST_EXPONENT)
    mean, excess = exp(power), expm1(square)
    lift = change = splat(0.0)
    for edge, way in ((low, 1.0), (high, -1.0)):
        if transform.least + transform.offset > 0 if way > 0 else high < OPEN_END:
            z = (edge - location) / scale
            end = math.exp(min(edge * transform.spread, LARGEST_EXPONENT))
            mass = cdf_and_kernel(NORMAL, way * z)[0]
            first = mean * cdf_and_kernel(NORMAL, way * (z - sigma))[0]
            second = mean * mean * (excess + 1.0) * cdf_and_kernel(NORMAL, way * (z - 2 * sigma))[0]
            lift, change = lift + (end * mass - first), change + (end * end * mass - second)
    change -= lift * fma(mean, 2.0, lift)
    return expm1(power) + lift, maximum(fma(mean * mean, excess, change), 0.0)
