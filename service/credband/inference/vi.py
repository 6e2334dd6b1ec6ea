"""Mean-field variational inference: Adam on the reparameterised ELBO (Blundell and others)."""

import math
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from credband.inference.adam import Adam, climb, cosine_decay, new_adam
from credband.inference.interface import (
    Chain,
    Meter,
    Method,
    MethodSettings,
    SmoothTarget,
    sampling_loop,
    tick,
)
from credband.jit.compiler import inline
from credband.recipe import ChainRecipe


class ViSettings(MethodSettings):
    learning_rate: PositiveFloat = Field(default=0.003, description="Adam's first step size.")
    schedule: Literal["cosine", "step"] = Field(
        default="cosine", description="`step` multiplies the rate by `decay` halfway through."
    )
    decay: PositiveFloat = Field(default=0.3, description="The factor of the `step` schedule.")
    initial_std: PositiveFloat = Field(default=0.001, description="Each weight's first scale.")
    spread: PositiveFloat = Field(
        default=0.25,
        description="Share of the fitted scales that draws get. Learned noise has already "
        "absorbed their jitter, so 1 counts it twice.",
    )
    batch_rows: PositiveInt = Field(
        default=1024, description="Larger tables are fitted in mini-batches."
    )


class ViPlan(NamedTuple):
    rate: float
    cosine: bool
    decay: float
    batch_rows: int


class ViState(NamedTuple):
    """A Gaussian with independent coordinates, whose scales are the softplus of `raw_scale`."""

    mean: np.ndarray
    raw_scale: np.ndarray
    mean_adam: Adam
    scale_adam: Adam
    x: np.ndarray
    grad: np.ndarray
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
    state = ViState(start.copy(), raw_scale, new_adam(size), new_adam(size), *np.zeros((4, size)))
    cosine = settings.schedule == "cosine"
    plan = ViPlan(settings.learning_rate, cosine, settings.decay, settings.batch_rows)
    elbo = np.zeros(iterations)
    _run(target, state, plan, elbo, rng, meter)
    scale = settings.spread * np.logaddexp(0, state.raw_scale)
    return Chain(state.mean + scale * rng.standard_normal((draws, size)), elbo)


@sampling_loop
def _run(
    target: SmoothTarget,
    state: ViState,
    plan: ViPlan,
    elbo: np.ndarray,
    rng: np.random.Generator,
    meter: Meter,
) -> None:
    for step in range(len(elbo)):
        entropy = _draw(state, rng)
        elbo[step] = entropy + target.batch_gradient(state.x, state.grad, plan.batch_rows, rng)
        if math.isfinite(elbo[step]):
            slopes = state.by_raw_scale
            for i in range(len(slopes)):
                slopes[i] = slopes[i] * state.grad[i] + state.entropy_slope[i]
            rate = _rate(plan, step, len(elbo))
            climb(state.mean_adam, state.mean, state.grad, step, rate)
            climb(state.scale_adam, state.raw_scale, slopes, step, rate)
        if not tick(meter, len(elbo)):
            return


@inline
def _draw(state: ViState, rng: np.random.Generator) -> float:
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
def _rate(plan: ViPlan, step: int, steps: int) -> float:
    if plan.cosine:
        return plan.rate * cosine_decay(step, steps)
    return plan.rate * (plan.decay if 2 * step >= steps else 1.0)


def _run_recipe(
    target: SmoothTarget,
    start: np.ndarray,
    recipe: ChainRecipe,
    rng: np.random.Generator,
    meter: Meter,
) -> Chain:
    return sample(target, start, *recipe.length, ViSettings(**recipe.vi), rng, meter)


METHOD = Method(
    run=_run_recipe,
    settings=ViSettings,
    chains=4,
    iterations=lambda gradients: 12_000,
    cost=lambda recipe, rows, weights: recipe.iterations * min(1, recipe.vi["batch_rows"] / rows),
    # Narrow on short tables, since each weight's jitter is learned as noise.
    hidden={0: (16,), 500: (16, 16), 4000: (24, 24, 24), 20_000: (32, 32, 32)},
    most_weights=200_000,
    faster="fewer --iterations",
    variational=True,
    sweeps=False,
)
