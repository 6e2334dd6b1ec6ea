"""A good place for a chain to start: the mean network, fitted by Adam under one noise level.

Two things matter. Fitting the noise network too would let the noise explain the signal away. And
the level comes from rows set aside: on a wide table the training residuals go to zero.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from credband.compiling import inline, kernel
from credband.density import Density
from credband.inference.adam import Adam, climb, cosine_decay, new_adam
from credband.inference.target import Meter, tick
from credband.layout import Layout, weights_and_biases
from credband.likelihoods import Likelihood
from credband.loops import copy
from credband.problem import Problem
from credband.shapes import NORMAL

STEPS = 2000
RATE = 0.02
BATCH_ROWS = 1024
CHECK_EVERY = 10
SHARE_ASIDE = 0.1
MOST_ROWS_ASIDE = 4096
LEAST_ERROR = 1e-8


class Search(NamedTuple):
    x: np.ndarray
    best: np.ndarray
    uphill: np.ndarray
    adam: Adam
    level: int  # where x keeps the log precision


def random_start(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Weights from N(0, 1 / fan-in); biases and log precisions at zero."""
    x = np.zeros(problem.prior.parameters)
    for layer in problem.layout.layers:
        weights, _ = weights_and_biases(layer, x)
        weights[:] = rng.standard_normal(weights.shape) / math.sqrt(max(len(weights), 1))
    return x


def warm_start(problem: Problem, rng: np.random.Generator, meter: Meter) -> np.ndarray:
    layout, floor = problem.layout, problem.likelihood.floor
    plain = replace(
        problem,
        layout=Layout(layout.mean, (0, 1), layout.activation),
        likelihood=Likelihood(NORMAL, 1, 0.0, 1.0),
    )
    kept, aside = problem.splitter.hold_out(SHARE_ASIDE, rng)
    level = plain.layout.weights - 1
    x = random_start(plain, rng)
    search = Search(x, x.copy(), np.zeros_like(x), new_adam(level), level)
    fitted, checked = plain.density(kept), plain.density(rng.permutation(aside)[:MOST_ROWS_ASIDE])
    error = _search(fitted, checked, search, max(floor, LEAST_ERROR), rng, meter)

    start = random_start(problem, rng)
    start[:level] = search.best[:level]
    if len(layout.noise_layers):
        weights, biases = weights_and_biases(layout.noise_layers[-1], start)
        weights[:], biases[:] = 0.0, -math.log(error)
    return start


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
    for step in range(STEPS):
        if step % CHECK_EVERY == 0:
            error = max(_mean_squared_error(checked, x, search.level), least_error)
            x[search.level] = -math.log(error)
            if error <= lowest:
                lowest = error
                copy(x, search.best)
        fitted.batch_gradient(x, search.uphill, BATCH_ROWS, rng)
        climb(search.adam, x, search.uphill, step, RATE * cosine_decay(step, STEPS))
        if not tick(meter, STEPS):
            break
    return lowest


@inline
def _mean_squared_error(density: Density, x: np.ndarray, level: int) -> float:
    x[level] = 0.0  # at unit noise, the log likelihood is minus half the squared error
    return -2 * density.log_likelihood(x) / density.rows.size
