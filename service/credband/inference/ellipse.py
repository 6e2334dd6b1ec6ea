"""AGESS's reference distribution: a centre and a triangular scale, and its linear algebra."""

import math
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import kernel


class Ellipse(NamedTuple):
    """Σ = LLᵀ, with Lᵀ in `upper` so that every loop below runs along memory."""

    centre: np.ndarray
    upper: np.ndarray

    def copy(self) -> "Ellipse":
        return Ellipse(self.centre.copy(), self.upper.copy())


def from_curvature(centre: np.ndarray, curvature: np.ndarray) -> Ellipse:
    """The ellipse whose Σ is the inverse of `curvature`."""
    # Factoring the reversed matrix yields the inverse's Cholesky factor directly.
    reversed_factor = np.linalg.cholesky(curvature[::-1, ::-1])
    upper = np.triu(np.linalg.inv(reversed_factor)[::-1, ::-1])
    return Ellipse(centre.copy(), np.ascontiguousarray(upper))


@kernel
def whiten(ellipse: Ellipse, x: np.ndarray, out: np.ndarray) -> None:
    """out = L⁻¹(x - μ)."""
    for j in range(len(x)):
        out[j] = x[j] - ellipse.centre[j]
    for j in range(len(x)):
        solved = out[j] / ellipse.upper[j, j]
        out[j] = solved
        column, rest = ellipse.upper[j][j + 1 :], out[j + 1 :]
        for k in range(len(rest)):
            rest[k] -= solved * column[k]


@kernel
def colour(ellipse: Ellipse, white: np.ndarray, out: np.ndarray) -> None:
    """out = L·white."""
    for j in range(len(out)):
        out[j] = 0.0
    for j in range(len(out)):
        column, rest, amount = ellipse.upper[j][j:], out[j:], white[j]
        for k in range(len(rest)):
            rest[k] += amount * column[k]


@kernel
def absorb(ellipse: Ellipse, x: np.ndarray, weight: float, scratch: np.ndarray) -> None:
    """Σ ← (1 - w)Σ + w(x - μ)(x - μ)ᵀ by Givens rotations, and then μ ← (1 - w)μ + wx."""
    kept = math.sqrt(1 - weight)
    for j in range(len(x)):
        offset = x[j] - ellipse.centre[j]
        scratch[j] = math.sqrt(weight) * offset
        ellipse.centre[j] += weight * offset
    for j in range(len(x)):
        column, rest = ellipse.upper[j][j:], scratch[j:]
        length = math.hypot(kept * column[0], rest[0])
        cos, sin = kept * column[0] / length, rest[0] / length
        for k in range(len(rest)):
            old, new = kept * column[k], rest[k]
            column[k] = cos * old + sin * new
            rest[k] = cos * new - sin * old


@kernel
def overwrite(ellipse: Ellipse, source: Ellipse) -> None:
    for j in range(len(source.centre)):
        ellipse.centre[j] = source.centre[j]
        column, new = ellipse.upper[j][j:], source.upper[j][j:]
        for k in range(len(column)):
            column[k] = new[k]
