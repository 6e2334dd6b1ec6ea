"""Neal's hierarchical prior: normal blocks of weights, whose precisions have Gamma priors.

Precisions are sampled as logarithms, and follow the weights in a draw.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from credband.families.network.layout import LINEAR, Layout
from credband.jit.compiler import dot, inline, inner
from credband.recipe import PriorSettings

NONE = -1
WIDE_STD = 10.0
LEAST_RATE = 1e-4  # keeps the precisions of unused inputs finite

# Weights `start` to `stop` have precision `factor`, times exp(x[parent]) if they have a parent.
BLOCK = np.dtype([("start", "i8"), ("stop", "i8"), ("factor", "f8"), ("parent", "i8")])
# exp(x[index]) is Gamma(shape, rate); with a parent, the rate is LEAST_RATE + exp(x[parent]).
GAMMA = np.dtype(
    [("index", "i8"), ("shape", "f8"), ("rate", "f8"), ("parent", "i8"), ("log_gamma", "f8")]
)


class Prior(NamedTuple):
    blocks: np.ndarray
    gammas: np.ndarray
    weights: int
    parameters: int


class PriorBuilder:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.blocks: list[tuple[int, int, float, int]] = []
        self.gammas: list[tuple[int, float, float, int, float]] = []
        self.parameters = layout.weights + layout.batches

    def normal(self, start: int, count: int, factor: float, parent: int = NONE) -> None:
        self.blocks.append((start, start + count, factor, parent))

    def gamma(self, index: int, shape: float, rate: float, parent: int = NONE) -> None:
        self.gammas.append((index, shape, rate, parent, math.lgamma(shape)))

    def new_precision(self, shape: float, rate: float, parent: int = NONE) -> int:
        self.gamma(self.parameters, shape, rate, parent)
        self.parameters += 1
        return self.parameters - 1

    def finished(self) -> Prior:
        """With the prior of any batches' offsets, whose standard deviation is half-Cauchy."""
        weights, batches = self.layout.weights, self.layout.batches
        if batches:
            precision = self.new_precision(0.5, 1.0, self.new_precision(0.5, 1.0))
            self.normal(weights, batches, 1.0, precision)
        blocks, gammas = np.array(self.blocks, BLOCK), np.array(self.gammas, GAMMA)
        return Prior(blocks, gammas, weights + batches, self.parameters)


def make_prior(layout: Layout, settings: PriorSettings) -> Prior:
    prior = PriorBuilder(layout)
    for position, layer in enumerate(layout.layers):
        fan_in, fan_out, offset, source, _, kind = layer.item()
        in_noise = position >= len(layout.mean_layers)
        sets_noise = in_noise and kind == LINEAR
        wide = sets_noise and settings.noise == "wide"
        count = fan_in * fan_out
        if fan_in == 0:
            pass
        elif settings.weight_std and not in_noise:
            prior.normal(offset, count, settings.weight_std**-2)
        elif source == 0 and settings.relevance:
            rate = prior.new_precision(1.0, 1.0)
            for start in range(offset, offset + count, fan_out):
                prior.normal(start, fan_out, 1.0, prior.new_precision(1.0, 1.0, rate))
        elif wide:
            prior.normal(offset, count, 1.0)
        else:
            precision = prior.new_precision(settings.shape, settings.rate)
            prior.normal(offset, count, fan_in if source else 1.0, precision)
        if fan_in == 0 and not wide:
            for bias in range(offset, offset + fan_out):
                prior.gamma(bias, settings.shape, settings.rate)
        else:
            prior.normal(offset + count, fan_out, (WIDE_STD if wide else settings.bias_std) ** -2)
    return prior.finished()


@inline
def _log_precision(block: Any, x: np.ndarray) -> float:
    return math.log(block.factor) + (0.0 if block.parent == NONE else x[block.parent])


@inline
def _rate(gamma: Any, x: np.ndarray) -> float:
    return gamma.rate if gamma.parent == NONE else LEAST_RATE + math.exp(x[gamma.parent])


@inner
def log_prior(prior: Prior, x: np.ndarray, gradient: np.ndarray) -> float:
    """The log prior, less its 2π terms. Adds its gradient to `gradient`, unless that is empty."""
    wanted = len(gradient) > 0
    value = 0.0
    for b in range(len(prior.blocks)):
        block = prior.blocks[b]
        weights = x[block.start : block.stop]
        log_precision = _log_precision(block, x)
        precision = math.exp(log_precision)
        squares = precision * dot(weights, weights)
        value += 0.5 * (len(weights) * log_precision - squares)
        if wanted:
            slopes = gradient[block.start : block.stop]
            for i in range(len(weights)):
                slopes[i] -= precision * weights[i]
            if block.parent != NONE:
                gradient[block.parent] += 0.5 * (len(weights) - squares)
    for g in range(len(prior.gammas)):
        gamma = prior.gammas[g]
        rate, precision = _rate(gamma, x), math.exp(x[gamma.index])
        value += gamma.shape * (math.log(rate) + x[gamma.index]) - rate * precision
        value -= gamma.log_gamma
        if wanted:
            gradient[gamma.index] += gamma.shape - rate * precision
            if gamma.parent != NONE:
                gradient[gamma.parent] += (gamma.shape / rate - precision) * (rate - LEAST_RATE)
    return value


@inner
def prior_curvature(prior: Prior, x: np.ndarray, out: np.ndarray) -> None:
    """The expected curvature of the log prior along each coordinate."""
    for g in range(len(prior.gammas)):
        gamma = prior.gammas[g]
        out[gamma.index] = gamma.shape
        if gamma.parent != NONE:
            out[gamma.parent] += gamma.shape
    for b in range(len(prior.blocks)):
        block = prior.blocks[b]
        precision = math.exp(_log_precision(block, x))
        for i in range(block.start, block.stop):
            out[i] = precision
        if block.parent != NONE:
            out[block.parent] += 0.5 * (block.stop - block.start)


@inner
def redraw_precisions(prior: Prior, x: np.ndarray, rng: np.random.Generator) -> None:
    """A Gibbs pass: each precision from its Gamma conditional, children before their parents."""
    for g in range(len(prior.gammas) - 1, -1, -1):
        gamma = prior.gammas[g]
        if gamma.index < prior.weights:
            continue
        shape, rate, least = gamma.shape, _rate(gamma, x), 0.0
        for b in range(len(prior.blocks)):
            block = prior.blocks[b]
            if block.parent == gamma.index:
                shape += 0.5 * (block.stop - block.start)
                weights = x[block.start : block.stop]
                rate += 0.5 * block.factor * dot(weights, weights)
        for c in range(g + 1, len(prior.gammas)):
            child = prior.gammas[c]
            if child.parent == gamma.index:
                shape = shape + child.shape
                rate = rate + math.exp(x[child.index])
                least = LEAST_RATE
        # A rate's conditional is cut off below LEAST_RATE: staying put there is a Metropolis step.
        drawn = rng.standard_gamma(shape) / rate
        if drawn > least:
            x[gamma.index] = math.log(drawn - least)
