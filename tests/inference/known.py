"""Distributions whose moments are known, and the check of a sampler's draws against them."""

from dataclasses import dataclass

import numpy as np

from credband.recipe import PriorSettings
from tests.networks import FIXED, Network

BATCHES = 25
MOST_ERRORS = 5.0  # a t on 24 degrees of freedom passes it once in 24,000 times
LARGEST_ERROR = 0.15  # of a statistic with a spread near 1; a vaguer run proves nothing


class Smooth:
    """The rest of a target, from `log_density` and `slope`. Samplers run on it as plain Python."""

    def log_density_along(self, x, index):
        return self.log_density(x)

    def gradient(self, x, out):
        out[:] = self.slope(x)
        return self.log_density(x)

    def batch_gradient(self, x, out, rows, rng):
        return self.gradient(x, out)

    def prior_curvature(self, x, out):
        out[:] = 1.0

    def redraw_precisions(self, x, rng):
        """It has none."""


class Gaussian(Smooth):
    def __init__(self, mean, precision):
        self.mean, self.precision, self.moving = np.array(mean, float), precision, len(mean)

    def log_density(self, x):
        return 0.5 * (x - self.mean) @ self.slope(x)

    def slope(self, x):
        return self.precision @ (self.mean - x)

    def whiten(self, draws):
        return (draws - self.mean) @ np.linalg.cholesky(self.precision)


class Banana(Smooth):
    """x₀ is standard normal, and x₁ is normal around x₀² / 2 with unit variance."""

    moving = 2

    def log_density(self, x):
        return -0.5 * (x[0] ** 2 + (x[1] - x[0] ** 2 / 2) ** 2)

    def slope(self, x):
        gap = x[1] - x[0] ** 2 / 2
        return np.array([x[0] * (gap - 1), -gap])

    def whiten(self, draws):
        return np.column_stack([draws[:, 0], draws[:, 1] - draws[:, 0] ** 2 / 2])


@dataclass
class Known:
    """A target, and the `exact` distribution whose `whiten` makes its draws standard normal."""

    target: object
    exact: Smooth
    iterations: int

    @property
    def start(self):
        return np.zeros(self.exact.moving)


def correlated_gaussian():
    scales = np.array([0.5, 1.0, 2.0])
    covariance = 0.8 ** np.abs(np.subtract.outer(range(3), range(3))) * np.outer(scales, scales)
    gaussian = Gaussian([1.0, -2.0, 0.5], np.linalg.inv(covariance))
    return Known(gaussian, gaussian, 8000)


def banana():
    return Known(Banana(), Banana(), 12_000)


def linear_regression():
    """Our compiled density with no hidden layer and a fixed noise: its posterior is Gaussian."""
    network = Network((10, 1), (1,), likelihood=FIXED, settings=PriorSettings(weight_std=0.5))
    inputs, noise = network.table(200)
    inputs = inputs + 0.5 * inputs[:, :1] + 0.3
    y = inputs @ np.linspace(-1, 1, 10) + 0.5 + np.sqrt(FIXED.floor) * noise
    design = np.column_stack([inputs, np.ones(len(y))])
    precision = design.T @ design / FIXED.floor + np.diag([4.0] * 10 + [1.0])
    exact = Gaussian(np.linalg.solve(precision, design.T @ y / FIXED.floor), precision)
    return Known(network.density(inputs, y, keep_units=True), exact, 60_000)


def assert_standard_normal(white):
    """First and second moments, each within a few Monte Carlo errors (from batch means)."""
    first, second = np.triu_indices(white.shape[1])
    products = white[:, first] * white[:, second] - (first == second)
    statistics = np.column_stack([white, products, np.square(white).mean(1) - 1])
    means = np.array([batch.mean(0) for batch in np.array_split(statistics, BATCHES)])
    error = means.std(0, ddof=1) / np.sqrt(BATCHES)
    assert error.max() < LARGEST_ERROR, "the draws mix too slowly"
    assert (np.abs(means.mean(0)) / error).max() < MOST_ERRORS, "the draws are biased"
