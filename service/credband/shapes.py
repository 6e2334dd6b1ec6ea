"""The shapes that a component can have, as functions of its standardised residual z.

Student's t has four degrees of freedom: heavy enough to ignore outliers, with a finite variance
and a CDF that needs only a square root.
"""

import math

from credband.compiling import inline
from credband.elementary import exp, log, normal_tail_ratio
from credband.simd import Vector, fma, magnitude, minimum, splat, sqrt, where_positive

NORMAL, STUDENT_T = range(2)
FREEDOM = 4
VARIANCE = (1.0, 2.0)
PEAK_DENSITY = (1 / math.sqrt(2 * math.pi), 3 / 8)


@inline
def log_kernel(shape: int, square: Vector) -> tuple[Vector, Vector]:
    """The log of density over peak density at z² = `square`, and -2 times its slope in z²."""
    if shape == NORMAL:
        return -0.5 * square, splat(1.0)
    return -2.5 * log(fma(square, 0.25, 1.0)), 5.0 / (square + 4.0)


@inline
def cdf_and_kernel(shape: int, z: Vector) -> tuple[Vector, Vector, Vector]:
    """P(Z ≤ z), accurate in the lower tail; density over peak density; and -d log density / dz."""
    distance = minimum(magnitude(z), 1e9)
    if shape == NORMAL:
        kernel = where_positive(distance - 12.5, 0.0, exp(-0.5 * minimum(z * z, 160.0)))
        tail = kernel * normal_tail_ratio(distance)
        fall = z
    else:
        radius = sqrt(fma(distance, distance, 4.0))
        gap = 4.0 / (radius * (radius + distance))  # 1 - distance / radius, without cancellation
        tail = 0.25 * gap * gap * (3.0 - gap)
        cosine = 2.0 / radius
        kernel = (cosine * cosine) * (cosine * cosine) * cosine
        fall = 1.25 * z * (cosine * cosine)
    return where_positive(z, 1.0 - tail, tail), kernel, fall


@inline
def tail_moments(shape: int, distance: Vector) -> tuple[Vector, Vector]:
    """The mean and the mean square of max(Z - distance, 0)."""
    beyond, kernel, _ = cdf_and_kernel(shape, 0.0 - distance)
    first = PEAK_DENSITY[shape] * kernel  # the integral of z over the tail; `second` is that of z²
    if shape == NORMAL:
        second = fma(distance, first, beyond)
    else:
        first *= fma(distance, distance, 4.0) * (1 / 3)
        second = fma(1.5 * distance, first, 2.0 * beyond)
    return first - distance * beyond, second - distance * (2.0 * first - distance * beyond)
