"""Gibbs passes over a line under plain normal noise. They find sparse slopes, which steps miss."""

import math
from typing import NamedTuple

import numpy as np

from credband.families.network.prior import Prior, prior_curvature, redraw_precisions
from credband.jit import lapack
from credband.jit.compiler import dot, kernel


class Line(NamedTuple):
    products: np.ndarray  # of the centred terms and target, summed over the rows
    freedom: float
    floor: float  # of the noise's variance
    outputs: int  # in a draw, each term has a slope for each of these
    copies: int  # of which the first so many are the line's


def redraw(
    line: Line,
    prior: Prior,
    slopes: np.ndarray,
    x: np.ndarray,
    passes: int,
    rng: np.random.Generator,
) -> float:
    """Move the `slopes`, and the prior's precisions in x. Returns the noise's variance."""
    size = len(slopes)
    scratch = np.empty((size, size)), np.empty_like(x), lapack.new_call(size)
    return _redraw(line, prior, slopes, x, passes, rng, *scratch)


@kernel
def _redraw(
    line: Line,
    prior: Prior,
    slopes: np.ndarray,
    x: np.ndarray,
    passes: int,
    rng: np.random.Generator,
    matrix: np.ndarray,
    precisions: np.ndarray,
    call: np.ndarray,
) -> float:
    products, variance = line.products, line.floor
    for _ in range(passes):
        squares = products[-1, -1]
        for i in range(len(slopes)):
            squares += slopes[i] * (dot(slopes, products[i]) - 2 * products[-1, i])
            for copy in range(line.copies):
                x[i * line.outputs + copy] = slopes[i]
        variance = max(squares / (2 * rng.standard_gamma(line.freedom / 2)), line.floor)
        redraw_precisions(prior, x, rng)
        prior_curvature(prior, x, precisions)
        for i in range(len(slopes)):
            for k in range(i + 1):
                matrix[i, k] = products[i, k] / variance
            # The jitter keeps collinear terms solvable where there is next to no noise.
            matrix[i, i] += 1e-12 * matrix[i, i] + precisions[i * line.outputs]
        if not (math.isfinite(variance) and lapack.cholesky(matrix, call)):
            break
        for i in range(len(slopes)):
            slopes[i] = rng.standard_normal()
        for i in range(len(slopes) - 1, -1, -1):
            slopes[i] = products[-1, i] / variance + dot(slopes[: i + 1], matrix[i])
        lapack.solve(matrix, slopes, call)
    return variance
