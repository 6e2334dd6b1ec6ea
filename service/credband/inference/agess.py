"""Adaptive generalised elliptical slice sampling (Marco and Tokdar). It needs no gradient.

The target is written as a reference distribution q times the rest. A step slices the rest along
an ellipse through x and a draw from q, while q adapts to the draws so far.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt, PositiveFloat

from credband.errors import InputError
from credband.inference import mclmc
from credband.inference.ellipse import Ellipse, absorb, colour, from_curvature, overwrite, whiten
from credband.inference.interface import (
    Chain,
    Meter,
    Method,
    MethodSettings,
    SmoothTarget,
    Target,
    keep_if_due,
    sampling_loop,
    stopped,
    tick,
    unwatched,
)
from credband.inference.mclmc import MclmcSettings
from credband.jit.compiler import copy, dot, inline, inner
from credband.recipe import ChainRecipe, Recipe, Share

WARM_UP_SHARE = 0.8  # of an MCLMC chain, before AGESS takes over
HEAD_START = 10  # draws per parameter that a warm start's ellipse counts for, so that it lasts
FEWEST_TO_SWEEP = 10
OPENING_SWEEPS = 0.05  # of burn-in
COLLAPSED = 1e-12  # a bracket this narrow, in radians, can only be rounding error


class AgessSettings(MethodSettings):
    ellipse: Literal["student_t", "gaussian"] = Field(
        default="student_t", description="The distribution that proposals are drawn from."
    )
    degrees_of_freedom: PositiveFloat = Field(default=6.0, description="Of a Student-t ellipse.")
    fixed_share: Share = Field(default=0.05, description="Share of steps with the initial ellipse.")
    sweep_share: Share = Field(
        default=0.05, description="Share of coordinate-by-coordinate sweeps."
    )
    burn_in: Share = Field(default=0.5, description="Share of each chain that is dropped.")
    warm_up: NonNegativeInt | None = Field(
        default=None,
        le=10**8,
        description="Gradient steps that bring a warm start into the posterior's bulk.",
    )

    def resolved(self, gradients: float) -> Self:
        default = {"warm_up": int(WARM_UP_SHARE * gradients)}
        return self.model_copy(update=default) if self.warm_up is None else self


class AgessPlan(NamedTuple):
    freedom: float  # infinite for a Gaussian ellipse
    fixed_share: float
    sweep_share: float
    opening_sweeps: int
    burn_in: int
    head_start: int  # how many draws the initial ellipse counts for


class AgessState(NamedTuple):
    x: np.ndarray
    initial: Ellipse
    live: Ellipse
    background: Ellipse
    proposal: np.ndarray
    white_x: np.ndarray
    white_z: np.ndarray
    z: np.ndarray  # relative to the centre
    order: np.ndarray
    failed_steps: np.ndarray


def sample(
    target: Target,
    start: np.ndarray,
    initial: Ellipse,
    iterations: int,
    draws: int,
    settings: AgessSettings,
    rng: np.random.Generator,
    meter: Meter,
    head_start: int = 0,
) -> Chain:
    size = len(start)
    burn_in = int(settings.burn_in * iterations)
    sweeps = size >= FEWEST_TO_SWEEP and settings.sweep_share > 0
    plan = AgessPlan(
        freedom=settings.degrees_of_freedom if settings.ellipse == "student_t" else math.inf,
        fixed_share=settings.fixed_share,
        sweep_share=settings.sweep_share if sweeps else 0.0,
        opening_sweeps=int(min(OPENING_SWEEPS, settings.sweep_share) * burn_in) if sweeps else 0,
        burn_in=burn_in,
        head_start=head_start,
    )
    proposal, white_x, white_z, z = np.zeros((4, size))
    ellipses = initial, initial.copy(), initial.copy()
    failed_steps = np.zeros(1, np.int64)
    state = AgessState(
        start.copy(), *ellipses, proposal, white_x, white_z, z, np.arange(size), failed_steps
    )
    kept, trace = np.zeros((draws, size)), np.zeros(iterations)
    _run(target, state, plan, kept, trace, rng, meter)
    return Chain(kept, trace, int(failed_steps[0]))


@sampling_loop
def _run(
    target: Target,
    state: AgessState,
    plan: AgessPlan,
    draws: np.ndarray,
    trace: np.ndarray,
    rng: np.random.Generator,
    meter: Meter,
) -> None:
    forgetting = max(2 / 3, 1 - len(state.x) ** (-1 / 3))
    next_update, updates = 2, 2
    log_p = target.log_density(state.x)
    for i in range(1, len(trace) + 1):
        choice = rng.random()
        if i <= plan.opening_sweeps or choice < plan.sweep_share:
            log_p = _sweep(target, state, plan.freedom, rng, meter)
        else:
            ellipse = state.initial if choice > 1 - plan.fixed_share else state.live
            log_p = _step(target, state, ellipse, log_p, plan.freedom, rng)
        if i >= 2:
            absorb(state.background, state.x, (i + plan.head_start) ** -forgetting, state.z)
        if i == next_update:
            overwrite(state.live, state.background)
            updates += 1
            next_update += int(math.sqrt(updates))
        trace[i - 1] = log_p
        keep_if_due(state.x, draws, i - 1 - plan.burn_in, len(trace) - plan.burn_in)
        if not tick(meter, len(trace)):
            return


@inner
def _step(
    target: Target,
    state: AgessState,
    ellipse: Ellipse,
    log_p: float,
    freedom: float,
    rng: np.random.Generator,
) -> float:
    x, z, centre, size = state.x, state.z, ellipse.centre, len(state.x)
    whiten(ellipse, x, state.white_x)
    xx = dot(state.white_x, state.white_x)
    spread = _spread(xx, size, freedom, rng)
    for j in range(size):
        state.white_z[j] = spread * rng.standard_normal()
    colour(ellipse, state.white_z, z)
    xz, zz = dot(state.white_x, state.white_z), dot(state.white_z, state.white_z)
    level = log_p - _log_q(xx, size, freedom) - rng.standard_exponential()
    angle = 2 * math.pi * rng.random()
    low, high = angle - 2 * math.pi, angle
    while high - low > COLLAPSED:
        cos, sin = math.cos(angle), math.sin(angle)
        for j in range(size):
            state.proposal[j] = centre[j] + (x[j] - centre[j]) * cos + z[j] * sin
        proposed = target.log_density(state.proposal)
        distance = xx * cos * cos + 2 * xz * cos * sin + zz * sin * sin
        if level < proposed - _log_q(distance, size, freedom) < math.inf:
            copy(state.proposal, x)
            return proposed
        low, high, angle = _shrink(low, high, angle, rng)
    state.failed_steps[0] += 1
    return log_p


@inner
def _sweep(
    target: Target, state: AgessState, freedom: float, rng: np.random.Generator, meter: Meter
) -> float:
    """The same step in one dimension, for each coordinate in random order."""
    x, order = state.x, state.order
    log_p = target.log_density(x)
    for turn in range(len(x)):
        if stopped(meter):
            break
        other = turn + int(rng.random() * (len(x) - turn))
        order[turn], order[other] = order[other], order[turn]
        j = order[turn]
        before, centre, scale = x[j], state.live.centre[j], state.live.upper[j, j]
        white_x = (before - centre) / scale
        white_z = _spread(white_x * white_x, 1, freedom, rng) * rng.standard_normal()
        level = log_p - _log_q(white_x * white_x, 1, freedom) - rng.standard_exponential()
        angle = 2 * math.pi * rng.random()
        low, high = angle - 2 * math.pi, angle
        while True:
            collapsed = high - low <= COLLAPSED
            white = white_x * math.cos(angle) + white_z * math.sin(angle)
            x[j] = before if collapsed else centre + scale * white
            log_p = target.log_density_along(x, j)
            if collapsed or level < log_p - _log_q(white * white, 1, freedom) < math.inf:
                state.failed_steps[0] += collapsed
                break
            low, high, angle = _shrink(low, high, angle, rng)
    return log_p


@inline
def _shrink(
    low: float, high: float, angle: float, rng: np.random.Generator
) -> tuple[float, float, float]:
    low, high = (angle, high) if angle < 0 else (low, angle)
    return low, high, low + (high - low) * rng.random()


@inline
def _log_q(distance: float, size: int, freedom: float) -> float:
    """The reference's log density at squared Mahalanobis `distance`."""
    if freedom == math.inf:
        return -0.5 * distance
    return -0.5 * (freedom + size) * math.log1p(distance / freedom)


@inner
def _spread(distance: float, size: int, freedom: float, rng: np.random.Generator) -> float:
    """The scale of z given x, when both come from one Student-t."""
    if freedom == math.inf:
        return 1.0
    return math.sqrt((freedom + distance) / (2 * rng.standard_gamma((freedom + size) / 2)))


def _run_recipe(
    target: SmoothTarget,
    start: np.ndarray,
    recipe: ChainRecipe,
    rng: np.random.Generator,
    meter: Meter,
) -> Chain:
    """A warm start is first brought into the posterior's bulk, whose curvature sets the ellipse."""
    settings = AgessSettings(**recipe.agess)
    if recipe.start.weights != "warm":
        unit = Ellipse(np.zeros(len(start)), np.eye(len(start)))
        return sample(target, start, unit, *recipe.length, settings, rng, meter)
    if steps := settings.warm_up:
        tuning = MclmcSettings(**recipe.mclmc)
        start = mclmc.sample(target, start, steps, 1, tuning, rng, meter.part(0.2)).draws[0]
        meter = meter.part(0.8)
    initial, head_start = from_curvature(start, target.curvature(start)), HEAD_START * len(start)
    return sample(target, start, initial, *recipe.length, settings, rng, meter, head_start)


METHOD = Method(
    run=_run_recipe,
    settings=AgessSettings,
    chains=8,
    iterations=lambda gradients: 400,
    cost=lambda recipe, _, weights: (
        recipe.iterations * (3 + weights / 10) + recipe.agess["warm_up"]
    ),
    hidden={0: (16,), 100: (16, 16)},  # its cost grows with the square of the weights
    most_weights=6000,  # each running chain holds three square float64 matrices: 0.9 GB
    faster="--method mclmc",
    variational=False,
    sweeps=True,
)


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
    recipe = Recipe.checked({"target": "", "iterations": iterations, "seed": seed})
    settings = AgessSettings.checked({"ellipse": ellipse, "burn_in": burn_in}, "agess")
    target, start = _Function(log_density), _start(x0)
    first = np.asarray(log_density(start.copy()))
    if first.ndim or first.dtype.kind not in "fiu":
        raise InputError(f"The log density must return one number, not {first.tolist()!r}.")
    if not np.isfinite(first):
        raise InputError("The log density is not finite at x0. Start where it is.")
    iterations = int(iterations)
    draws = iterations - int(settings.burn_in * iterations)
    initial, rng = _first_guess(len(start), centre, covariance), np.random.default_rng(recipe.seed)
    return sample(target, start, initial, iterations, draws, settings, rng, unwatched())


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
