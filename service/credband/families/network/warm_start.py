"""A good place for a chain to start: the mean network, fitted by Adam under one noise level.

Two things matter. Fitting the noise network too would let the noise explain the signal away. And
the level comes from rows set aside: on a wide table the training residuals go to zero. Limits,
known errors and batches are left to the sampler.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from credband.families.network.density import Density, NetworkProblem
from credband.families.network.layout import Layout, weights_and_biases
from credband.families.network.noise import Noise
from credband.families.network.prior import make_prior
from credband.inference import METHODS
from credband.inference.adam import Adam, climb, cosine_decay, new_adam
from credband.inference.interface import Meter, tick
from credband.jit.compiler import copy, inline, kernel
from credband.observations import Observations
from credband.predictive.likelihoods import NORMAL
from credband.recipe import ChainRecipe

EPOCHS = 300
USUAL_STEPS = (2000, 40_000)  # the fewest and the most
MOST_SEARCHED = 12_000  # steps: on a longer table, the rest are better spent on polishing
FEWEST_STEPS = 600  # before a short chain
MOST_ROWS_UNPOLISHED = 16_000
POLISH_RATE = 0.01
GIBBS_EVERY = 50
RATE = 0.02
BATCH_ROWS = 1024
CHECK_EVERY = 10
SHARE_ASIDE = 0.1
MOST_ROWS_KEPT = 65_536  # each chain copies them; polishing then sees all rows
MOST_ROWS_ASIDE = 4096
LEAST_ERROR = 1e-8


class Search(NamedTuple):
    x: np.ndarray
    best: np.ndarray
    grad: np.ndarray
    adam: Adam
    level: int  # where x keeps the log precision
    steps: int


def random_start(problem: NetworkProblem, rng: np.random.Generator) -> np.ndarray:
    """Weights from N(0, 1 / fan-in); biases and log precisions at zero."""
    x = np.zeros(problem.prior.parameters)
    for layer in problem.layout.layers:
        weights, _ = weights_and_biases(layer, x)
        weights[:] = rng.standard_normal(weights.shape) / math.sqrt(max(len(weights), 1))
    return x


def count_steps(recipe: ChainRecipe, rows: int, weights: int) -> int:
    """A start is worth at most half of its chain's work."""
    batches = max(rows / BATCH_ROWS, 1)
    chain = METHODS[recipe.method].cost(recipe, rows, weights) * batches
    return int(min(np.clip(EPOCHS * batches, *USUAL_STEPS), max(chain / 2, FEWEST_STEPS)))


def start_work(recipe: ChainRecipe, rows: int, weights: int) -> int:
    """In rows that a gradient passes over."""
    passes = 2 if rows > MOST_ROWS_UNPOLISHED else 1
    return passes * count_steps(recipe, rows, weights) * min(rows, BATCH_ROWS)


def warm_start(problem: NetworkProblem, rng: np.random.Generator, meter: Meter) -> np.ndarray:
    layout, rows = problem.layout, len(problem.observed)
    steps, polished = count_steps(problem.recipe, rows, layout.weights), rows > MOST_ROWS_UNPOLISHED
    searched = min(steps, MOST_SEARCHED)
    steps = min(2 * steps - searched, USUAL_STEPS[1]) * polished
    first, then = (meter.part(each / (searched + steps)) for each in (searched, steps))
    weight = problem.observed.weight
    one_level = Layout((*layout.mean[:-1], 1), (0, 1), layout.activation)
    plain = replace(
        problem,
        observed=Observations.of(problem.observed.values, weight=weight / weight.mean()),
        layout=one_level,
        prior=make_prior(one_level, problem.recipe.prior),
        noise=Noise(NORMAL, 1, 0.0, 1.0),
        signs=problem.signs[: layout.mean_weights],
    )
    used = np.arange(0, rows, -(-rows // MOST_ROWS_KEPT))
    kept, aside = (used[part] for part in problem.splitter.subset(used).hold_out(SHARE_ASIDE, rng))
    level = plain.layout.weights - 1
    x = random_start(plain, rng)
    search = Search(x, x.copy(), np.zeros_like(x), new_adam(level), level, searched)
    fitted, checked = (plain.density(kept), plain.density(rng.permutation(aside)[:MOST_ROWS_ASIDE]))
    error = _search(fitted, checked, search, max(problem.noise.floor, LEAST_ERROR), rng, first)

    start = random_start(problem, rng)
    _adopt(problem, start, plain.layout, search.best, error)
    if polished:
        adam = new_adam(problem.prior.weights)
        _polish(problem.density(), start, np.zeros_like(start), adam, steps, rng, then)
    return start


def _adopt(
    problem: NetworkProblem, x: np.ndarray, plain: Layout, best: np.ndarray, error: float
) -> None:
    """Put the plain network into x. A mixture's components start as copies, a little apart."""
    layout, count = problem.layout, problem.noise.components
    hidden = layout.mean_layers[-1]["offset"]
    x[:hidden] = best[:hidden]
    weights, biases = weights_and_biases(layout.mean_layers[-1], x)
    found_weights, found_bias = weights_and_biases(plain.mean_layers[-1], best)
    apart = (np.arange(count) - (count - 1) / 2) * math.sqrt(error) / count
    weights[:] = 0.0
    weights[:, :count], biases[:count] = found_weights, found_bias + apart
    if len(layout.noise_layers):
        weights, biases = weights_and_biases(layout.noise_layers[-1], x)
        weights[:], biases[:] = 0.0, -math.log(error)


@kernel
def _search(
    fitted: Density,
    checked: Density,
    search: Search,
    least_error: float,
    rng: np.random.Generator,
    meter: Meter,
) -> float:
    x, lowest = search.x, math.inf
    for step in range(search.steps):
        if step % CHECK_EVERY == 0:
            error = max(_mean_squared_error(checked, x, search.level), least_error)
            x[search.level] = -math.log(error)
            if error <= lowest:
                lowest = error
                copy(x, search.best)
        fitted.batch_gradient(x, search.grad, BATCH_ROWS, rng)
        climb(search.adam, x, search.grad, step, RATE * cosine_decay(step, search.steps))
        if not tick(meter, search.steps):
            break
    return lowest


@kernel
def _polish(
    density: Density,
    x: np.ndarray,
    gradient: np.ndarray,
    adam: Adam,
    steps: int,
    rng: np.random.Generator,
    meter: Meter,
) -> None:
    """Fit the whole model by mini-batches, on a table too long to overfit or to pass over often."""
    for step in range(steps):
        if step % GIBBS_EVERY == 0:
            density.redraw_precisions(x, rng)
        density.batch_gradient(x, gradient, BATCH_ROWS, rng)
        climb(adam, x, gradient, step, POLISH_RATE * min(step / 100, 1) * cosine_decay(step, steps))
        if not tick(meter, steps):
            break


@inline
def _mean_squared_error(density: Density, x: np.ndarray, level: int) -> float:
    x[level] = 0.0  # at unit noise, the log likelihood is minus half the squared error
    return -2 * density.log_likelihood(x) / density.rows.size
