"""One normal component."""

import math

from credband.jit.compiler import inline
from credband.jit.elementary import exp, normal_tail_ratio
from credband.jit.simd import Vector, fma, minimum, splat, where_positive
from credband.predictive.likelihoods.records import Likelihood, Shape


@inline
def _log_kernel(square: Vector) -> tuple[Vector, Vector]:
    return -0.5 * square, splat(1.0)


@inline
def _tail_and_kernel(z: Vector, distance: Vector) -> tuple[Vector, Vector, Vector]:
    kernel = where_positive(distance - 12.5, 0.0, exp(-0.5 * minimum(z * z, 160.0)))
    return kernel * normal_tail_ratio(distance), kernel, z


@inline
def _tail_integrals(distance: Vector, tail: Vector, density: Vector) -> tuple[Vector, Vector]:
    return density, fma(distance, density, tail)


SHAPE = Shape(
    variance=1.0,
    peak_density=1 / math.sqrt(2 * math.pi),
    negligible_beyond=7.0,
    log_kernel=_log_kernel,
    tail_and_kernel=_tail_and_kernel,
    tail_ratio=normal_tail_ratio,
    tail_integrals=_tail_integrals,
    sample=lambda rng, size: rng.standard_normal(size),
)
LIKELIHOOD = Likelihood(SHAPE, lambda rows: 1, "is bell-shaped")
