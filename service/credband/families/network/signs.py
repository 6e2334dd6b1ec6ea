"""A mean that is monotone by construction, through the signs of its weights.

A weight with a sign is that sign times the size of its parameter, so any sampler will do. An input
with a direction then moves every hidden unit one way, and later layers keep that way (Sill).
"""

import numpy as np

from credband.families.interface import Problem
from credband.families.network.layout import Layout, weights_and_biases
from credband.features.inputs import ASINH, LINEAR, ZERO
from credband.predictive.transforms import UNBOUNDED
from credband.targets.densities import INTERVAL

FREE = np.nan  # any other entry is a weight's sign: 1, -1, or 0 for a weight that must be zero


def input_signs(problem: Problem) -> np.ndarray:
    """For each input. A date's cycles can keep no direction, so they get no weight."""
    column, function = problem.encoder.inputs[: problem.encoder.width, :2].T
    ways = np.array([problem.directions.get(problem.encoder.names[int(at)], FREE) for at in column])
    return np.select([np.isin(function, (LINEAR, ASINH)), function == ZERO], [ways, FREE], 0 * ways)


def weight_signs(problem: Problem, layout: Layout) -> np.ndarray:
    """For each weight, or empty if all are free. Inputs past the encoder's are free."""
    if not problem.directions:
        return np.empty(0)
    signs, inputs = np.full(layout.weights, FREE), input_signs(problem)[:, None]
    first, *later = (weights_and_biases(layer, signs)[0] for layer in layout.mean_layers)
    first[: len(inputs)] = inputs
    for weights in later:
        weights[:] = 1.0
    if _noise_moves_the_mean(problem) and layout.noise[0] and len(layout.noise_layers):
        weights_and_biases(layout.noise_layers[0], signs)[0][:] = 0 * inputs
    return signs


def folded(draws: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """With the weights in place of their parameters."""
    weights = draws[..., : len(signs)]
    weights = np.where(np.isnan(signs), weights, signs * np.abs(weights))
    return np.concatenate([weights, draws[..., len(signs) :]], -1, dtype=draws.dtype)


def _noise_moves_the_mean(problem: Problem) -> bool:
    """It does behind a log, beside a bound, and among cut points."""
    bounded = problem.transform.bounds != (-UNBOUNDED, UNBOUNDED)
    return bounded or problem.observed.link.kind == INTERVAL
