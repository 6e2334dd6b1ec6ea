"""Adaptive generalised elliptical slice sampling (Marco and Tokdar). It needs no gradient.

The target is written as a reference distribution q times the rest. A step slices the rest along
an ellipse through x and a draw from q, while q adapts to the draws so far.
"""

import math
from typing import NamedTuple

import numpy as np

from credband.compiling import inline, inner
from credband.inference.ellipse import Ellipse, absorb, colour, overwrite, whiten
from credband.inference.target import (
    Chain,
    Meter,
    Target,
    keep_if_due,
    sampling_loop,
    stopped,
    tick,
)
from credband.loops import copy, dot
from credband.recipe import AgessSettings

FEWEST_TO_SWEEP = 10
OPENING_SWEEPS = 0.05  # of burn-in
COLLAPSED = 1e-12  # a bracket this narrow, in radians, can only be rounding error


class Plan(NamedTuple):
    freedom: float  # infinite for a Gaussian ellipse
    fixed_share: float
    sweep_share: float
    opening_sweeps: int
    burn_in: int
    head_start: int  # how many draws the initial ellipse counts for


class State(NamedTuple):
    x: np.ndarray
    initial: Ellipse
    live: Ellipse
    background: Ellipse
    proposal: np.ndarray
    white_x: np.ndarray
    white_z: np.ndarray
    z: np.ndarray  # relative to the centre
    order: np.ndarray
    stalls: np.ndarray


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
    plan = Plan(
        freedom=settings.degrees_of_freedom if settings.ellipse == "student_t" else math.inf,
        fixed_share=settings.fixed_share,
        sweep_share=settings.sweep_share if sweeps else 0.0,
        opening_sweeps=int(min(OPENING_SWEEPS, settings.sweep_share) * burn_in) if sweeps else 0,
        burn_in=burn_in,
        head_start=head_start,
    )
    proposal, white_x, white_z, z = np.zeros((4, size))
    ellipses = initial, initial.copy(), initial.copy()
    stalls = np.zeros(1, np.int64)
    state = State(start.copy(), *ellipses, proposal, white_x, white_z, z, np.arange(size), stalls)
    kept, trace = np.zeros((draws, size)), np.zeros(iterations)
    _run(target, state, plan, kept, trace, rng, meter)
    return Chain(kept, trace, int(stalls[0]))


@sampling_loop
def _run(
    target: Target,
    state: State,
    plan: Plan,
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
    state: State,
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
    state.stalls[0] += 1
    return log_p


@inner
def _sweep(
    target: Target, state: State, freedom: float, rng: np.random.Generator, meter: Meter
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
                state.stalls[0] += collapsed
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
