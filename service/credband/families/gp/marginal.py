"""The marginal likelihood of normal measurements, and its gradient by the log parameters.

The formulas are those of Rasmussen and Williams: "Gaussian processes for machine learning", 5.4.
"""

import math
from typing import NamedTuple

import numpy as np

from credband.families.gp.covariance import NOISE, Covariance, add_slopes, fill_matrix, unpack
from credband.families.gp.noise import MOST_LOG_FACTOR
from credband.jit import lapack
from credband.jit.compiler import compiled_methods, copy, dot, inline, inner, kernel, squared

LARGEST = 69  # of a parameter, whose exponential must fit float32


class Rows(NamedTuple):
    """A row's noise has the variance `share * (known + learned) + slack`."""

    points: np.ndarray
    numbers: int
    targets: np.ndarray
    share: np.ndarray
    known: np.ndarray
    slack: np.ndarray
    spare: np.ndarray  # a density to the power of a weight is a wider one, times the std to this
    design: np.ndarray  # the noise's terms x rows, each in the unit of its slope


class Solution(NamedTuple):
    """What the kernels find, and their scratch."""

    matrix: np.ndarray
    alpha: np.ndarray  # K⁻¹y
    learned: np.ndarray
    by_row: np.ndarray
    natural: np.ndarray
    point: np.ndarray
    sums: np.ndarray
    call: np.ndarray


@compiled_methods("log_density", "log_density_along")
class Posterior(NamedTuple):
    """Under normal priors, as a target for a compiled sampler."""

    rows: Rows
    found: Solution
    centre: np.ndarray
    std: np.ndarray

    def log_density(self, x: np.ndarray) -> float:
        squares = 0.0
        for j in range(len(x)):
            if abs(x[j]) > LARGEST:
                return -math.inf
            squares += squared((x[j] - self.centre[j]) / self.std[j])
        return log_likelihood(self.rows, x, self.found) - 0.5 * squares

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        return self.log_density(x)


@kernel
def log_likelihood(rows: Rows, x: np.ndarray, found: Solution) -> float:
    """It leaves L in the matrix. If rounding makes K singular, it is minus infinity."""
    learned, variances, first = found.learned, found.by_row, len(x) - len(rows.design)
    for j in range(len(x)):
        found.natural[j] = math.exp(x[j])
    for i in range(len(learned)):
        learned[i] = 0.0
    for term in range(len(rows.design)):
        slope, line = math.sinh(x[first + term]), rows.design[term]
        for i in range(len(learned)):
            learned[i] += slope * line[i]
    value = 0.0
    for i in range(len(learned)):
        learned[i] = math.exp(x[NOISE] + min(max(learned[i], -MOST_LOG_FACTOR), MOST_LOG_FACTOR))
        variances[i] = rows.share[i] * (rows.known[i] + learned[i]) + rows.slack[i]
        value += 0.5 * rows.spare[i] * math.log(rows.known[i] + learned[i])

    c = _covariance(rows, found.natural)
    fill_matrix(c, variances, rows.points, found.matrix, found.point, found.sums)
    if not lapack.cholesky(found.matrix, found.call):
        return -math.inf
    copy(rows.targets, found.alpha)
    lapack.solve(found.matrix, found.alpha, found.call)
    for i in range(len(learned)):
        value -= math.log(found.matrix[i, i])
    return value - 0.5 * dot(rows.targets, found.alpha)


@kernel
def add_gradient(
    rows: Rows, x: np.ndarray, found: Solution, by_noise: np.ndarray, out: np.ndarray
) -> None:
    """After `log_likelihood`, into zeros. `by_noise` has any further slopes by each row's noise."""
    pull, alpha, by_log_noise = found.matrix, found.alpha, found.by_row
    lapack.invert(pull, found.call)
    out[NOISE] = 0.0
    for i in range(len(alpha)):
        line = pull[i][: i + 1]
        for k in range(len(line)):
            line[k] = alpha[i] * alpha[k] - line[k]
        line[i] *= 0.5
        own = rows.share[i] * line[i] + 0.5 * rows.spare[i] / (rows.known[i] + found.learned[i])
        by_log_noise[i] = (own + by_noise[i]) * found.learned[i]
    c, slopes = _covariance(rows, found.natural), _covariance(rows, out)
    add_slopes(c, rows.points, pull, slopes, found.point, found.sums)
    first = len(x) - len(rows.design)
    for j in range(first):
        out[j] *= found.natural[j]
    for slope in by_log_noise:
        out[NOISE] += slope
    for term in range(len(rows.design)):
        out[first + term] = dot(rows.design[term], by_log_noise) * math.cosh(x[first + term])


@kernel
def whiten(found: Solution) -> None:
    """After `log_likelihood`: the matrix becomes L⁻¹, and `by_row` the diagonal of K⁻¹."""
    lapack.invert_factor(found.matrix, found.call)
    for i in range(len(found.matrix)):
        found.by_row[i] = 0.0
        _add_squares(found.matrix[i], i + 1, found.by_row)


@inner
def _add_squares(line: np.ndarray, count: int, sums: np.ndarray) -> None:
    for k in range(count):
        sums[k] += line[k] * line[k]
    for k in range(count, len(line)):
        line[k] = 0.0


@inline
def _covariance(rows: Rows, parameters: np.ndarray) -> Covariance:
    return unpack(parameters, rows.numbers, len(rows.points) - 2 * rows.numbers)
