"""Mean-field variational inference: Adam on the reparameterised ELBO (Blundell and others)."""

import math
from typing import NamedTuple

import numpy as np

from credband.compiling import inline
from credband.inference.adam import Adam, climb, cosine_decay, new_adam
from credband.inference.target import Chain, Meter, SmoothTarget, sampling_loop, tick
from credband.recipe import ViSettings


class Plan(NamedTuple):
    rate: float
    cosine: bool
    decay: float
    batch_rows: int


class State(NamedTuple):
    """A Gaussian with independent coordinates, whose scales are the softplus of `raw_scale`."""

    mean: np.ndarray
    raw_scale: np.ndarray
    mean_adam: Adam
    scale_adam: Adam
    x: np.ndarray
    uphill: np.ndarray
    by_raw_scale: np.ndarray
    entropy_slope: np.ndarray


def sample(
    target: SmoothTarget,
    start: np.ndarray,
    iterations: int,
    draws: int,
    settings: ViSettings,
    rng: np.random.Generator,
    meter: Meter,
) -> Chain:
    size = len(start)
    raw_scale = np.full(size, math.log(math.expm1(settings.initial_std)))
    state = State(start.copy(), raw_scale, new_adam(size), new_adam(size), *np.zeros((4, size)))
    cosine = settings.schedule == "cosine"
    plan = Plan(settings.learning_rate, cosine, settings.decay, settings.batch_rows)
    elbo = np.zeros(iterations)
    _run(target, state, plan, elbo, rng, meter)
    scale = settings.spread * np.logaddexp(0, state.raw_scale)
    return Chain(state.mean + scale * rng.standard_normal((draws, size)), elbo)


@sampling_loop
def _run(
    target: SmoothTarget,
    state: State,
    plan: Plan,
    elbo: np.ndarray,
    rng: np.random.Generator,
    meter: Meter,
) -> None:
    for step in range(len(elbo)):
        entropy = _draw(state, rng)
        elbo[step] = entropy + target.batch_gradient(state.x, state.uphill, plan.batch_rows, rng)
        if math.isfinite(elbo[step]):
            slopes = state.by_raw_scale
            for i in range(len(slopes)):
                slopes[i] = slopes[i] * state.uphill[i] + state.entropy_slope[i]
            rate = _rate(plan, step, len(elbo))
            climb(state.mean_adam, state.mean, state.uphill, step, rate)
            climb(state.scale_adam, state.raw_scale, slopes, step, rate)
        if not tick(meter, len(elbo)):
            return


@inline
def _draw(state: State, rng: np.random.Generator) -> float:
    """Draw x, note its and the entropy's slopes in the raw scales, and return the entropy."""
    entropy = 0.5 * len(state.x)  # less the 2π terms, which the log density leaves out too
    for i in range(len(state.x)):
        grown = math.exp(min(state.raw_scale[i], 700.0))
        scale, slope = math.log1p(grown), grown / (1 + grown)
        noise = rng.standard_normal()
        state.x[i] = state.mean[i] + scale * noise
        state.by_raw_scale[i] = slope * noise
        state.entropy_slope[i] = slope / scale
        entropy += math.log(scale)
    return entropy


@inline
def _rate(plan: Plan, step: int, steps: int) -> float:
    if plan.cosine:
        return plan.rate * cosine_decay(step, steps)
    return plan.rate * (plan.decay if 2 * step >= steps else 1.0)
