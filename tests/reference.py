"""The model in plain float64 NumPy and SciPy, sharing no code with the kernels that it checks.

Log densities drop the same constants as the kernels: 2π terms, and a component's peak density.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, special, stats

SHAPES = (stats.norm(), stats.t(4))
LEAST_RATE = 1e-4
WIDE_STD = 10.0


def split(widths, x, start=0):
    """A network's (weights, biases) as views of x, and the index at which it ends."""
    layers = []
    for fan_in, fan_out in pairwise(widths):
        middle, stop = start + fan_in * fan_out, start + (fan_in + 1) * fan_out
        layers.append((x[start:middle].reshape(fan_in, fan_out), x[middle:stop]))
        start = stop
    return layers, start


def networks(layout, x):
    """The mean network, the noise network, and the log precisions that follow them."""
    mean, stop = split(layout.mean, x)
    noise, stop = split(layout.noise, x, stop)
    return mean, noise, x[stop + layout.batches :]


def offsets(layout, x):
    return x[layout.weights :][: layout.batches]


def forward(layers, activation, inputs):
    """Each layer's input, and then the output."""
    values = [inputs[:, : len(layers[0][0])]]
    for depth, (weights, biases) in enumerate(layers, start=1):
        value = values[-1] @ weights + biases
        if depth < len(layers):
            value = np.tanh(value) if activation == "tanh" else np.maximum(value, 0)
        values.append(value)
    return values


def backward(layers, activation, values, slope, gradients):
    for (weights, _), value, (by_weight, by_bias) in reversed(
        list(zip(layers, values[:-1], gradients, strict=True))
    ):
        by_weight += value.T @ slope
        by_bias += slope.sum(0)
        slope = slope @ weights.T * (1 - value**2 if activation == "tanh" else value > 0)


def components(layout, likelihood, x, inputs):
    """Log weights, locations and squared scales (rows x components), and both networks' units."""
    mean, noise, _ = networks(layout, x)
    count = likelihood.components
    mean_units = forward(mean, layout.activation, inputs)
    noise_units = forward(noise, layout.activation, inputs) if noise else [0.0]
    location, logit = mean_units[-1][:, :count], mean_units[-1][:, count:]
    log_weight = special.log_softmax(logit, 1) if count > 1 else 0.0
    square = likelihood.floor + likelihood.learned * np.exp(-noise_units[-1])
    return log_weight, location, square, (mean_units, noise_units)


def log_likelihood(layout, likelihood, x, inputs, y, gradient=None, **known):
    """`known` has any of the observations' other fields. It adds its gradient to `gradient`."""
    log_weight, location, square, units = components(layout, likelihood, x, inputs)
    side, sigma, weight = (
        np.reshape(known.get(name, usual), (-1, 1))
        for name, usual in {"censoring": 0, "sigma": 0, "weight": 1}.items()
    )
    shape, learned = SHAPES[likelihood.shape], square - likelihood.floor
    square = square + sigma**2 / (2 if likelihood.shape else 1)
    residual = (y - offsets(layout, x)[known["batch"]] if layout.batches else y)[:, None] - location
    z2 = residual**2 / square
    kernel = -2.5 * np.log1p(z2 / 4) if likelihood.shape else -0.5 * z2
    terms, pull = kernel - 0.5 * np.log(square), 5 / (4 + z2) if likelihood.shape else 1.0
    by_location, by_sharpness = pull * residual / square, 1 - pull * z2
    if side.any():
        z = -side * residual / np.sqrt(square)
        hazard = np.exp(shape.logpdf(z) - shape.logcdf(z))
        terms = np.where(side, shape.logcdf(z), terms)
        by_location = np.where(side, hazard * side / np.sqrt(square), by_location)
        by_sharpness = np.where(side, hazard * z, by_sharpness)
    terms = terms + log_weight
    by_row = special.logsumexp(terms, 1, keepdims=True) if likelihood.components > 1 else terms
    if gradient is not None:
        share = weight * np.exp(terms - by_row)
        by_mean, by_noise = share * by_location, share * 0.5 * by_sharpness * learned / square
        if layout.batches:
            np.add.at(offsets(layout, gradient), known["batch"], by_mean.sum(1))
        if likelihood.components > 1:
            by_mean = np.hstack([by_mean, share - weight * np.exp(log_weight)])
        both = networks(layout, x)[:2], units, (by_mean, by_noise), networks(layout, gradient)[:2]
        for layers, values, slope, out in zip(*both, strict=True):
            backward(layers, layout.activation, values, slope, out)
    return (weight * by_row).sum()


class _PriorSum:
    """Adds up the prior's terms and their gradient, handing out log precisions in order."""

    def __init__(self, logs, by_log):
        self.logs, self.by_log, self.used, self.value = logs, by_log, 0, 0.0

    def gamma(self, log, shape, rate):
        """Adds the density of `log` when exp(log) is Gamma, and returns its slope."""
        self.value += shape * (math.log(rate) + log) - rate * math.exp(log) - math.lgamma(shape)
        return shape - rate * math.exp(log)

    def precision(self, shape, rate):
        index, self.used = self.used, self.used + 1
        self.by_log[index] += self.gamma(self.logs[index], shape, rate)
        return index

    def normal(self, values, by_value, factor, index=None):
        precision = factor if index is None else factor * math.exp(self.logs[index])
        squares = precision * np.vdot(values, values)
        self.value += 0.5 * (values.size * math.log(precision) - squares)
        if by_value is not None:
            by_value -= precision * values
            if index is not None:
                self.by_log[index] += 0.5 * (values.size - squares)

    def relevance(self, weights, by_weight, shape=1):
        top = self.precision(shape, 1)
        excess = math.exp(self.logs[top])
        rate = LEAST_RATE + excess
        for i, line in enumerate(weights):
            index = self.precision(shape, rate)
            self.by_log[top] += (shape / rate - math.exp(self.logs[index])) * excess
            self.normal(line, None if by_weight is None else by_weight[i], 1.0, index)


def log_prior(layout, settings, x, gradient=None):
    """Adds its gradient to `gradient`, if there is one."""
    mean, noise, logs = networks(layout, x)
    unwanted = [(None, None)] * len(mean), [(None, None)] * len(noise), np.zeros(len(logs))
    by_mean, by_noise, by_log = unwanted if gradient is None else networks(layout, gradient)
    prior = _PriorSum(logs, by_log)
    for layers, slopes in ((mean, by_mean), (noise, by_noise)):
        for depth, (weights, biases) in enumerate(layers):
            by_weight, by_bias = slopes[depth]
            wide = layers is noise and depth == len(layers) - 1 and settings.noise == "wide"
            if not weights.size and not wide:
                slope = [prior.gamma(log, settings.shape, settings.rate) for log in biases]
                if by_bias is not None:
                    by_bias += slope
                continue
            prior.normal(biases, by_bias, (WIDE_STD if wide else settings.bias_std) ** -2)
            if layers is mean and settings.weight_std:
                prior.normal(weights, by_weight, settings.weight_std**-2)
            elif depth == 0 and weights.size and settings.relevance:
                prior.relevance(weights, by_weight)
            elif wide:
                prior.normal(weights, by_weight, 1.0)
            else:
                index = prior.precision(settings.shape, settings.rate)
                prior.normal(weights, by_weight, len(weights) if depth else 1.0, index)
    if layout.batches:
        by_offset = None if gradient is None else offsets(layout, gradient)[None]
        prior.relevance(offsets(layout, x)[None], by_offset, shape=0.5)
    assert prior.used == len(logs)
    return prior.value


def log_density(layout, likelihood, settings, x, inputs, y, gradient=None, **known):
    fit = log_likelihood(layout, likelihood, x, inputs, y, gradient, **known)
    return fit + log_prior(layout, settings, x, gradient)


@dataclass
class Predictive:
    """Arrays are rows x draws x components, in the target's units. A draw's weights sum to 1."""

    shape: object
    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray

    @property
    def draw_means(self):
        return (self.weight * self.location).sum(2)

    @property
    def mean(self):
        return self.draw_means.mean(1)

    @property
    def model_std(self):
        return self.draw_means.std(1)

    @property
    def noise_std(self):
        apart = (self.location - self.draw_means[..., None]) ** 2
        return np.sqrt((self.weight * (self.shape.var() * self.scale**2 + apart)).sum(2).mean(1))

    def cdf(self, y):
        return (self.weight * self.shape.cdf(self._residual(y))).sum(-1).mean(-1)

    def exceedance(self, y):
        return (self.weight * self.shape.sf(self._residual(y))).sum(-1).mean(-1)

    def logpdf(self, y):
        terms = self.shape.logpdf(self._residual(y)) + np.log(self.weight / self.scale)
        return special.logsumexp(terms, (-2, -1)) - np.log(self.weight.shape[1])

    def row(self, index):
        arrays = self.weight, self.location, self.scale
        return Predictive(self.shape, *(array[index : index + 1] for array in arrays))

    def quantile(self, p):
        return np.array([self.row(index)._root(p) for index in range(len(self.weight))])

    def _root(self, p):
        each = self.location + self.scale * self.shape.ppf(p)
        return optimize.brentq(lambda y: self.cdf(y)[0] - p, each.min() - 1, each.max() + 1)

    def _residual(self, y):
        return (np.asarray(y)[..., None, None] - self.location) / self.scale


def predictive(posterior, inputs):
    draws = posterior.draws.reshape(-1, posterior.draws.shape[-1]).astype(float)
    each = [components(posterior.layout, posterior.noise, x, inputs)[:3] for x in draws]
    log_weight, location, square = np.stack([np.broadcast_arrays(*one) for one in each], 2)
    centre, spread = posterior.transform.centre, posterior.transform.spread
    shape = SHAPES[posterior.noise.shape]
    return Predictive(shape, np.exp(log_weight), centre + spread * location, spread * square**0.5)
