"""Elementary functions on vectors, each good to a few units in float32's last place."""

import math

from credband.jit.compiler import inline
from credband.jit.simd import (
    Vector,
    exponent,
    fma,
    magnitude,
    maximum,
    minimum,
    nearest_whole,
    power_of_two,
    where_positive,
)

# log 2 in two parts: the first has so few bits that its multiples are exact.
LOG_2_HEAD = 355 / 512
LOG_2_TAIL = math.log(2) - LOG_2_HEAD


@inline
def tanh(x: Vector) -> Vector:
    """A minimax rational function on [-8, 8], with relative error 1.5e-7."""
    x = minimum(maximum(x, -8.0), 8.0)
    s = x * x
    above = fma(fma(fma(s, 1.14283184e-5, 2.95101403e-3), s, 0.129256539), s, 0.999999854)
    below = fma(fma(fma(s, 2.4591773e-7, 2.38667793e-4), s, 2.38155142e-2), s, 0.462588694)
    return x * above / fma(below, s, 1.0)


@inline
def exp(x: Vector) -> Vector:
    """Saturates at e^±86, so that the result is never zero or infinite."""
    x = minimum(maximum(x, -86.0), 86.0)
    twos = nearest_whole(x * (1 / math.log(2)))
    r = fma(twos, -LOG_2_TAIL, fma(twos, -LOG_2_HEAD, x))
    series = fma(fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6), r, 0.5)
    return fma(fma(series, r, 1.0), r, 1.0) * power_of_two(twos)


@inline
def expm1(x: Vector) -> Vector:
    series = x * fma(fma(fma(fma(fma(x, 1 / 720, 1 / 120), x, 1 / 24), x, 1 / 6), x, 0.5), x, 1.0)
    return where_positive(magnitude(x) - 0.25, exp(x) - 1.0, series)


@inline
def log(x: Vector) -> Vector:
    """For positive x: the series of 2·artanh, on the mantissa scaled to lie around 1."""
    twos = minimum(exponent(x * math.sqrt(2)), 126.0)
    mantissa = x * power_of_two(0.0 - twos)
    t = (mantissa - 1.0) / (mantissa + 1.0)
    s = t * t
    series = fma(fma(fma(fma(s, 2 / 9, 2 / 7), s, 2 / 5), s, 2 / 3), s, 2.0)
    return fma(twos, math.log(2), t * series)


@inline
def normal_tail_ratio(z: Vector) -> Vector:
    """P(Z > z) / exp(-z²/2) for z ≥ 0: a minimax polynomial with relative error 1.5e-7."""
    t = 1.0 / fma(z, 0.3, 1.0)
    high = fma(fma(fma(t, 0.0356748465, -0.157203295), t, 0.206353733), t, -0.053683738)
    low = fma(fma(fma(high, t, 0.128561622), t, 0.0999135078), t, 0.120753952)
    return t * fma(low, t, 0.119629299)
