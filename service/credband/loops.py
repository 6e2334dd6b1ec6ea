"""Two NumPy one-liners as loops, since numba's versions allocate or call BLAS."""

import numpy as np

from credband.compiling import inline


@inline
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    summed = 0.0
    for i in range(len(a)):
        summed += a[i] * b[i]
    return summed
