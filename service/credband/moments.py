"""Each draw's mean and variance at a row, in the target's units, in closed form."""

import math

import numpy as np

from credband.compiling import inline, inner, kernel
from credband.elementary import exp, expm1
from credband.mixture import Mixtures
from credband.shapes import NORMAL, VARIANCE, cdf_and_kernel, tail_moments
from credband.simd import (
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
from credband.transforms import Transform, forward

NEGLIGIBLE_BEYOND = (7.0, 1e4)  # in scales, for each shape: no cut this far off shows in float32
LARGEST_EXPONENT = 40.0  # its square must fit float32 too


@kernel
def moments_by_draw(
    mixtures: Mixtures, transform: Transform, lines: np.ndarray, out: np.ndarray
) -> None:
    """`out` is 2 x rows x draws, for the means and the variances."""
    for row in range(out.shape[1]):
        origin, unit = row_moments(mixtures, transform, row, lines)
        for draw in range(out.shape[2]):
            out[0, row, draw] = max(origin + unit * lines[0, draw], transform.least)
            out[1, row, draw] = unit * unit * lines[1, draw]


@inner
def row_moments(
    mixtures: Mixtures, transform: Transform, row: int, lines: np.ndarray
) -> tuple[float, float]:
    """Write the draws' means and variances to the two float32 `lines`.

    They are measured from the `origin` and in the `unit` that it returns, to keep their precision.
    """
    size, draws = mixtures.weight.shape[1], lines.shape[1]
    start, stop = row * size, (row + 1) * size
    weighted = splat(0.0)
    for at in range(start, stop, LANES):
        weighted = fma(load(mixtures.weight, at), load(mixtures.location, at), weighted)
    middle = total(weighted)
    origin, unit = transform.centre + transform.spread * middle, transform.spread
    if transform.log:
        unit = math.exp(min(origin, 300.0))
        origin = unit - transform.offset
    edge = max(forward(transform, transform.least) - middle, -1e15)

    for draw in range(0, draws, LANES):
        share = mean = squares = splat(0.0)
        for at in range(start + draw, stop, draws):  # Welford's update, over the components
            location, scale = load(mixtures.location, at) - middle, 1 / load(mixtures.sharpness, at)
            if transform.log:
                first, second = _behind_log(transform, location, scale, edge)
            else:
                first, second = _cut_off(mixtures.shape, location, scale, edge)
            weight = maximum(load(mixtures.weight, at), 1e-30)
            gap, before = first - mean, share
            share = share + weight
            mean = fma(gap, weight / share, mean)
            squares = fma(weight, fma(gap * gap, before / share, second), squares)
        store(lines, draw, mean)
        store(lines, draws + draw, squares / share)
    return origin, unit


@inline
def _cut_off(shape: int, location: Vector, scale: Vector, edge: float) -> tuple[Vector, Vector]:
    """The mean and variance of max(component, edge), from the smaller side's moments."""
    above = location - edge
    if largest(0.0 - above / scale) < -NEGLIGIBLE_BEYOND[shape]:
        return location, VARIANCE[shape] * scale * scale
    distance = minimum(magnitude(above) / scale, NEGLIGIBLE_BEYOND[-1])
    first, second = tail_moments(shape, distance)
    lifted = VARIANCE[shape] - second - first * fma(distance, 2.0, first)
    variance = where_positive(above, lifted, maximum(second - first * first, 0.0))
    return fma(first, scale, maximum(location, edge)), variance * scale * scale


@inline
def _behind_log(
    transform: Transform, location: Vector, scale: Vector, edge: float
) -> tuple[Vector, Vector]:
    """The mean less 1, and the variance, of a log-normal that is cut off below the edge."""
    sigma = scale * transform.spread
    square = minimum(sigma * sigma, 0.5 * LARGEST_EXPONENT)
    power = minimum(fma(square, 0.5, location * transform.spread), 0.75 * LARGEST_EXPONENT)
    mean, excess = exp(power), expm1(square)
    if transform.offset == 0:
        return expm1(power), mean * mean * excess
    z, floor = (edge - location) / scale, math.exp(min(edge * transform.spread, LARGEST_EXPONENT))
    mass = cdf_and_kernel(NORMAL, z)[0]
    first = mean * cdf_and_kernel(NORMAL, z - sigma)[0]
    second = mean * mean * (excess + 1.0) * cdf_and_kernel(NORMAL, z - 2 * sigma)[0]
    lift = floor * mass - first
    change = floor * floor * mass - second - lift * fma(mean, 2.0, lift)
    return expm1(power) + lift, maximum(fma(mean * mean, excess, change), 0.0)
