"""`credband.agess`: the same sampler that fits our networks, on any log density."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from credband.errors import InputError
from credband.inference.agess import sample
from credband.inference.ellipse import Ellipse
from credband.inference.target import Chain, unwatched
from credband.recipe import make_recipe


@dataclass(frozen=True)
class _Function:
    function: Callable[[np.ndarray], float]

    def log_density(self, x: np.ndarray) -> float:
        return float(self.function(x.copy()))  # a copy, which the function may keep or change

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        return self.log_density(x)


def agess(
    log_density: Callable[[np.ndarray], float],
    x0: ArrayLike,
    iterations: int = 20_000,
    seed: int = 0,
    *,
    centre: ArrayLike = 0.0,
    covariance: ArrayLike | None = None,
    ellipse: Literal["student_t", "gaussian"] = "student_t",
    burn_in: float = 0.5,
) -> Chain:
    """Sample from a log density (a Python or numba function of a vector), starting at `x0`.

    `centre` and `covariance` are a first guess at the distribution, by default 0 and the identity.
    The result's `draws` are the iterations after burn-in; its `log_density` covers them all.

    >>> chain = agess(lambda x: -0.5 * x @ x, [0.0, 0.0], iterations=1000)
    >>> chain.draws.shape
    (500, 2)
    """
    choices = {"iterations": iterations, "seed": seed}
    recipe = make_recipe({"target": "", "agess": {"ellipse": ellipse, "burn_in": burn_in}}, choices)
    target, start = _Function(log_density), _start(x0)
    first = np.asarray(log_density(start.copy()))
    if first.ndim or first.dtype.kind not in "fiu":
        raise InputError(f"The log density must return one number, not {first.tolist()!r}.")
    if not np.isfinite(first):
        raise InputError("The log density is not finite at x0. Start where it is.")
    iterations = int(iterations)
    draws = iterations - int(recipe.agess.burn_in * iterations)
    initial, rng = _first_guess(len(start), centre, covariance), np.random.default_rng(recipe.seed)
    return sample(target, start, initial, iterations, draws, recipe.agess, rng, unwatched())


def _start(x0: ArrayLike) -> np.ndarray:
    with suppress(TypeError, ValueError):
        start = np.array(x0, float, ndmin=1)
        if start.ndim == 1 and start.size and np.isfinite(start).all():
            return start
    raise InputError("x0 must be a vector of finite numbers.")


def _first_guess(size: int, centre: ArrayLike, covariance: ArrayLike | None) -> Ellipse:
    with suppress(TypeError, ValueError, np.linalg.LinAlgError):
        given = np.eye(size) if covariance is None else covariance
        matrix = np.asarray_chkfinite(given, float).reshape(size, size)
        middle = np.broadcast_to(np.asarray_chkfinite(centre, float), size)
        if np.abs(matrix - matrix.T).max() <= 1e-6 * matrix.max():  # Cholesky reads one half alone
            return Ellipse(middle.copy(), np.linalg.cholesky(matrix).T.copy())
    raise InputError(
        f"centre needs {size} numbers, and covariance a symmetric, positive definite "
        f"{size} x {size} matrix."
    )
