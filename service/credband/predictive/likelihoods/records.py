"""What a likelihood's file states."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credband.jit.simd import Vector


class Shape(NamedTuple):
    """A symmetric distribution of the standardised residual z. Its kernels are `@inline`."""

    variance: float
    peak_density: float
    negligible_beyond: float
    """In scales: no bound this far off shows in a float32 mean or variance."""
    log_kernel: Callable[[Vector], tuple[Vector, Vector]]
    """Of z²: the log of density over peak density, and -2 times its slope in z²."""
    tail_and_kernel: Callable[[Vector, Vector], tuple[Vector, Vector, Vector]]
    """Of z and |z|: P(Z > |z|), density over peak density, and -d log density / dz."""
    tail_ratio: Callable[[Vector], Vector]
    """Of d ≥ 0: P(Z > d) over the kernel at d, which stays in range where both would underflow."""
    tail_integrals: Callable[[Vector, Vector, Vector], tuple[Vector, Vector]]
    """Of d ≥ 0, P(Z > d) and the density at d: the integrals of z and z² over the tail beyond d."""
    sample: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


class Likelihood(NamedTuple):
    shape: Shape
    components: Callable[[int], int]
    """For a table of this many rows."""
    description: str
    """It completes "The noise ..."."""
