"""The likelihoods: a file for each name in `recipe.LikelihoodName`.

Kernels and model files know a shape by its position in `SHAPES`.
"""

from importlib import import_module
from typing import Any, get_args

from credband.jit.compiler import inline
from credband.jit.elementary import exp, log
from credband.jit.simd import Vector, magnitude, maximum, minimum, where_positive
from credband.predictive.likelihoods.records import Likelihood
from credband.recipe import LikelihoodName

LIKELIHOODS: dict[str, Likelihood] = {
    name: import_module(f"{__name__}.{name}").LIKELIHOOD for name in get_args(LikelihoodName)
}
SHAPES = tuple(dict.fromkeys(likelihood.shape for likelihood in LIKELIHOODS.values()))
NORMAL = SHAPES.index(LIKELIHOODS["normal"].shape)
VARIANCE = tuple(float(shape.variance) for shape in SHAPES)
PEAK_DENSITY = tuple(float(shape.peak_density) for shape in SHAPES)
NEGLIGIBLE_BEYOND = tuple(float(shape.negligible_beyond) for shape in SHAPES)


def has_mean_behind_log(name: str) -> bool:
    """A tail that is heavier than a normal's has none."""
    return LIKELIHOODS[name].shape == SHAPES[NORMAL]


def _switch(name: str, position: int = 0) -> Any:
    """`SHAPES[shape].name(*arguments)` as a chain of branches, which numba can inline and cache."""
    function = getattr(SHAPES[position], name)

    def last(shape: int, arguments: tuple[Vector, ...]) -> Any:
        return function(*arguments)

    def branch(shape: int, arguments: tuple[Vector, ...]) -> Any:
        return function(*arguments) if shape == position else later(shape, arguments)

    later: Any = _switch(name, position + 1) if SHAPES[position + 1 :] else None
    link = branch if later else last
    link.__qualname__ = f"{name}_{position}"  # or the links would share one symbol
    return inline(link)


_log_kernel, _tail_and_kernel, _tail_ratio, _tail_integrals = map(
    _switch, ("log_kernel", "tail_and_kernel", "tail_ratio", "tail_integrals")
)


@inline
def log_kernel(shape: int, square: Vector) -> tuple[Vector, Vector]:
    """The log of density over peak density at z² = `square`, and -2 times its slope in z²."""
    return _log_kernel(shape, (square,))


@inline
def cdf_and_kernel(shape: int, z: Vector) -> tuple[Vector, Vector, Vector]:
    """P(Z ≤ z), accurate in the lower tail; density over peak density; and -d log density / dz."""
    tail, kernel, fall = _tail_and_kernel(shape, (z, minimum(magnitude(z), 1e9)))
    return where_positive(z, 1.0 - tail, tail), kernel, fall


@inline
def log_cdf(shape: int, z: Vector) -> tuple[Vector, Vector]:
    """log P(Z ≤ z), however far out, and its slope."""
    distance = minimum(magnitude(z), 1e6)
    log_height, ratio = log_kernel(shape, distance * distance)[0], _tail_ratio(shape, (distance,))
    height = exp(maximum(log_height, -60.0))  # short of slow subnormals
    share = where_positive(z, 1.0 - height * ratio, ratio)
    slope = where_positive(z, height, 1.0) * PEAK_DENSITY[shape] / share
    return log(share) + where_positive(z, 0.0, log_height), slope


@inline
def tail_moments(shape: int, distance: Vector) -> tuple[Vector, Vector]:
    """The mean and the mean square of max(Z - distance, 0)."""
    beyond, kernel, _ = cdf_and_kernel(shape, 0.0 - distance)
    first, second = _tail_integrals(shape, (distance, beyond, PEAK_DENSITY[shape] * kernel))
    return first - distance * beyond, second - distance * (2.0 * first - distance * beyond)
