"""LAPACK's Cholesky routines, for kernels. SciPy's own wrappers would hold the GIL.

A matrix is square, float64 and C-contiguous. Only its lower triangle is read and written.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from credband.jit.compiler import inline

UPPER, NOT_UNIT, ONE, SIZE, FAILED = range(0, 40, 8)  # where in `new_call`'s bytes each lies


def _routine(name: str, pointers: int) -> Any:
    """By name, since a kernel that held an address could not be cached."""
    add_symbol(f"credband_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"credband_{name}", types.void(*[types.intp] * pointers))


_potrf, _potri = _routine("dpotrf", 5), _routine("dpotri", 5)
_potrs, _trtri = _routine("dpotrs", 8), _routine("dtrtri", 6)


def new_call(size: int) -> np.ndarray:
    """Fortran takes even its options by address. Its upper triangle is our lower one."""
    return np.array([ord("U"), ord("N"), 1, size, 0], np.int64)


@inline
def cholesky(matrix: np.ndarray, call: np.ndarray) -> bool:
    """K becomes L, unless rounding leaves it singular."""
    at = np.intp(call.ctypes.data)
    _potrf(at + UPPER, at + SIZE, matrix.ctypes.data, at + SIZE, at + FAILED)
    return call[-1] == 0


@inline
def solve(factor: np.ndarray, vector: np.ndarray, call: np.ndarray) -> None:
    """y becomes K⁻¹y."""
    at, matrix, y = np.intp(call.ctypes.data), factor.ctypes.data, vector.ctypes.data
    _potrs(at + UPPER, at + SIZE, at + ONE, matrix, at + SIZE, y, at + SIZE, at + FAILED)


@inline
def invert(factor: np.ndarray, call: np.ndarray) -> None:
    """L becomes K⁻¹."""
    at = np.intp(call.ctypes.data)
    _potri(at + UPPER, at + SIZE, factor.ctypes.data, at + SIZE, at + FAILED)


@inline
def invert_factor(factor: np.ndarray, call: np.ndarray) -> None:
    """L becomes L⁻¹."""
    at = np.intp(call.ctypes.data)
    _trtri(at + UPPER, at + NOT_UNIT, at + SIZE, factor.ctypes.data, at + SIZE, at + FAILED)
