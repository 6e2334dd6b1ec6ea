"""Student's t with four degrees of freedom.

That is heavy enough to ignore outliers, with a finite variance and a CDF that needs only a root.
"""

from credband.jit.compiler import inline
from credband.jit.elementary import log
from credband.jit.simd import Vector, fma, sqrt
from credband.predictive.likelihoods.records import Likelihood, Shape

FREEDOM = 4


@inline
def _log_kernel(square: Vector) -> tuple[Vector, Vector]:
    return -2.5 * log(fma(square, 0.25, 1.0)), 5.0 / (square + 4.0)


@inline
def _tail_and_kernel(z: Vector, distance: Vector) -> tuple[Vector, Vector, Vector]:
    radius = sqrt(fma(distance, distance, 4.0))
    gap = 4.0 / (radius * (radius + distance))  # 1 - distance / radius, without cancellation
    tail, cosine = 0.25 * gap * gap * (3.0 - gap), 0.5 * gap * (radius + distance)
    return tail, (cosine * cosine) * (cosine * cosine) * cosine, 1.25 * z * (cosine * cosine)


@inline
def _tail_ratio(distance: Vector) -> Vector:
    tail, kernel, _ = _tail_and_kernel(distance, distance)
    return tail / kernel


@inline
def _tail_integrals(distance: Vector, tail: Vector, density: Vector) -> tuple[Vector, Vector]:
    first = density * (fma(distance, distance, 4.0) * (1 / 3))
    return first, fma(1.5 * distance, first, 2.0 * tail)


SHAPE = Shape(
    variance=2.0,
    peak_density=3 / 8,
    negligible_beyond=1e4,
    log_kernel=_log_kernel,
    tail_and_kernel=_tail_and_kernel,
    tail_ratio=_tail_ratio,
    tail_integrals=_tail_integrals,
    sample=lambda rng, size: rng.standard_t(FREEDOM, size),
)
LIKELIHOOD = Likelihood(SHAPE, lambda rows: 1, "allows for outliers")
