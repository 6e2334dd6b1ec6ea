"""Microcanonical Langevin Monte Carlo (Robnik and Seljak), with no Metropolis correction.

The state is a point and a direction of unit length. The gradient only ever turns the direction,
so a step has a known size however steep the target is. Burn-in tunes that size to a small error
in energy, and a scale for each coordinate. The prior's precisions move by Gibbs draws instead.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from credband.inference.interface import (
    Chain,
    Meter,
    Method,
    MethodSettings,
    SmoothTarget,
    keep_if_due,
    sampling_loop,
    tick,
)
from credband.jit.compiler import copy, dot, inner, squared
from credband.recipe import ChainRecipe, Share

FIRST_STEP_SIZE = 0.1
DIVERGENT = 1000.0  # times the squared energy error aimed for
SCALE_MEMORY = 200
REFRESH_EVERY = 10  # P normal draws at every step would rival the gradient's cost
GIBBS_EVERY = 50


class MclmcSettings(MethodSettings):
    energy_variance: PositiveFloat = Field(
        default=0.003,
        description="Squared energy error per step and weight. Smaller is less biased.",
    )
    decoherence: PositiveFloat = Field(
        default=200.0,
        description="Distance over which the direction is forgotten, in units of √weights.",
    )
    burn_in: Share = Field(
        default=0.3, description="Share of each chain that tunes and is dropped."
    )


class MclmcPlan(NamedTuple):
    energy_variance: float  # aimed for, over all coordinates
    decoherence: float  # the distance over which the direction is forgotten
    burn_in: int


class MclmcState(NamedTuple):
    x: np.ndarray
    grad: np.ndarray
    x_before: np.ndarray
    prior_precision: np.ndarray
    # These cover the moving coordinates alone.
    direction: np.ndarray
    scale: np.ndarray
    mean_square: np.ndarray
    pull: np.ndarray


def sample(
    target: SmoothTarget,
    start: np.ndarray,
    iterations: int,
    draws: int,
    settings: MclmcSettings,
    rng: np.random.Generator,
    meter: Meter,
) -> Chain:
    size = target.moving
    plan = MclmcPlan(
        energy_variance=settings.energy_variance * size,
        decoherence=settings.decoherence * math.sqrt(size),
        burn_in=int(settings.burn_in * iterations),
    )
    state = MclmcState(start.copy(), *np.zeros((3, len(start))), *np.zeros((4, size)))
    kept, trace = np.zeros((draws, len(start))), np.zeros(iterations)
    return Chain(kept, trace, _run(target, state, plan, kept, trace, rng, meter))


@sampling_loop
def _run(
    target: SmoothTarget,
    state: MclmcState,
    plan: MclmcPlan,
    draws: np.ndarray,
    trace: np.ndarray,
    rng: np.random.Generator,
    meter: Meter,
) -> int:
    x, step_size, undone = state.x, FIRST_STEP_SIZE, 0
    log_p = math.nan
    for i in range(len(trace)):
        tuning = i < plan.burn_in
        if i % GIBBS_EVERY == 0:
            target.redraw_precisions(x, rng)
            target.prior_curvature(x, state.prior_precision)
            log_p = target.gradient(x, state.grad)
        if tuning or i == 0:
            _tune_scales(state, i)
        if i % REFRESH_EVERY == 0:
            _refresh(state.direction, REFRESH_EVERY * step_size / plan.decoherence, rng)

        copy(x, state.x_before)
        kinetic = _turn(state, step_size / 2)
        for j in range(len(state.scale)):
            x[j] += step_size * state.scale[j] * state.direction[j]
        arrived = target.gradient(x, state.grad)
        kinetic += _turn(state, step_size / 2)

        excess = squared(kinetic - (arrived - log_p)) / plan.energy_variance
        if math.isfinite(excess) and excess < DIVERGENT:
            log_p = arrived
            step_size *= math.exp(0.01 * (1 - min(excess, 5.0))) if tuning else 1.0
        else:
            copy(state.x_before, x)
            log_p = target.gradient(x, state.grad)
            _refresh(state.direction, math.inf, rng)
            step_size *= 0.8 if tuning else 1.0
            undone += not tuning
        trace[i] = log_p
        keep_if_due(x, draws, i - plan.burn_in, len(trace) - plan.burn_in)
        if not tick(meter, len(trace)):
            break
    return undone


@inner
def _turn(state: MclmcState, time: float) -> float:
    """Turn the direction toward the scaled gradient. Returns the gain in kinetic energy."""
    direction, pull, freedom = state.direction, state.pull, max(len(state.pull) - 1, 1)
    for j in range(len(pull)):
        pull[j] = state.scale[j] * state.grad[j]
    strength = math.sqrt(dot(pull, pull)) + 1e-300
    along = dot(direction, pull) / strength
    delta = time * strength / freedom
    zeta = math.exp(-delta)
    toward = (1 - zeta) * (1 + zeta + along * (1 - zeta)) / strength
    for j in range(len(pull)):
        direction[j] = toward * pull[j] + 2 * zeta * direction[j]
    _normalise(direction)
    return freedom * (delta - math.log(2) + math.log(1 + along + (1 - along) * zeta * zeta))


@inner
def _refresh(direction: np.ndarray, time: float, rng: np.random.Generator) -> None:
    """Forget the direction in part, or wholly after an infinite `time`."""
    kept = math.exp(-time)
    fresh = math.sqrt((1 - kept * kept) / len(direction))
    for j in range(len(direction)):
        direction[j] = (kept * direction[j] if kept else 0.0) + fresh * rng.standard_normal()
    _normalise(direction)


@inner
def _normalise(direction: np.ndarray) -> None:
    inverse = 1 / math.sqrt(dot(direction, direction))
    for j in range(len(direction)):
        direction[j] *= inverse


@inner
def _tune_scales(state: MclmcState, step: int) -> None:
    """The mean squared gradient estimates the curvature along each coordinate."""
    weight = 1 / min(step + 1, SCALE_MEMORY)
    mean_square, gradient = state.mean_square, state.grad
    for j in range(len(mean_square)):
        mean_square[j] += weight * (gradient[j] * gradient[j] - mean_square[j])
    if step % REFRESH_EVERY == 0 or step < SCALE_MEMORY:
        for j in range(len(mean_square)):
            state.scale[j] = 1 / math.sqrt(mean_square[j] + state.prior_precision[j])


def _run_recipe(
    target: SmoothTarget,
    start: np.ndarray,
    recipe: ChainRecipe,
    rng: np.random.Generator,
    meter: Meter,
) -> Chain:
    return sample(target, start, *recipe.length, MclmcSettings(**recipe.mclmc), rng, meter)


METHOD = Method(
    run=_run_recipe,
    settings=MclmcSettings,
    chains=8,
    iterations=lambda gradients: gradients,
    cost=lambda recipe, rows, weights: recipe.iterations,
    hidden={0: (16,), 100: (16, 16), 4000: (24, 24, 24), 20_000: (32, 32, 32)},
    most_weights=200_000,
    faster="--method vi",
    variational=False,
    sweeps=False,
)
