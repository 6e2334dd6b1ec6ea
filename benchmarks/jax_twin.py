"""Our model written in JAX, for JAX and NumPyro to be timed on."""

from itertools import pairwise

import jax.numpy as jnp

from credband.families.network.density import NetworkProblem
from credband.predictive.likelihoods import NORMAL


def log_density(problem: NetworkProblem):
    """The same likelihood under a plain normal prior, which costs JAX less than ours would."""
    layout, likelihood = problem.layout, problem.noise
    inputs, y = jnp.asarray(problem.inputs), jnp.asarray(problem.observed.values, jnp.float32)

    def network(widths, x):
        units = inputs
        for depth, (fan_in, fan_out) in enumerate(pairwise(widths)):
            weights, biases, x = jnp.split(x, [fan_in * fan_out, (fan_in + 1) * fan_out])
            units = (jnp.tanh(units) if depth else units) @ weights.reshape(fan_in, -1) + biases
        return units[:, 0], x

    def density(x):
        mean, rest = network(layout.mean, x)
        variance = likelihood.floor + jnp.exp(-network(layout.noise, rest)[0])
        square = (y - mean) ** 2 / variance
        kernel = -0.5 * square if likelihood.shape == NORMAL else -2.5 * jnp.log1p(square / 4)
        return jnp.sum(kernel - 0.5 * jnp.log(variance)) - 0.5 * x @ x

    return density
