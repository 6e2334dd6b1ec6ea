"""The discrete likelihoods by SciPy, in float64."""

import numpy as np
from scipy import special, stats

from credband.targets.densities import BERNOULLI, BETA_BINOMIAL, NEGATIVE_BINOMIAL


def negative_binomial(mean, dispersion):
    return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))


def beta_binomial(trials, p, dispersion):
    return stats.betabinom(np.asarray(trials, int), p / dispersion, (1 - p) / dispersion)


def log_base(k):
    return special.xlogy(k, k) - k - special.gammaln(k + 1)


def log_mass(link, location, square, a, b):
    """Less the same constants as the kernel."""
    dispersion, p = link.spread**2 * square, special.expit(link.centre + link.spread * location)
    if link.kind == NEGATIVE_BINOMIAL:
        mean = b * np.exp(link.spread * location)
        return negative_binomial(mean, dispersion).logpmf(a) - log_base(a)
    if link.kind == BETA_BINOMIAL:
        constant = log_base(a) + log_base(b - a) - log_base(b)
        return beta_binomial(b, p, dispersion).logpmf(a) - constant
    if link.kind == BERNOULLI:
        return stats.bernoulli(p).logpmf(a)
    ends = np.array([a - location, b - location]) / np.sqrt(square)
    low, high = special.log_ndtr(np.where(ends.sum(0) > 0, -ends[::-1], ends))
    return high + np.log1p(-np.exp(low - high))


def slopes(link, location, square, a, b, step=1e-3):
    """By the location, and by the log of the square."""

    def at(shift, stretch):
        return log_mass(link, location + shift, square * np.exp(stretch), a, b)

    return np.array([at(step, 0) - at(-step, 0), at(0, step) - at(0, -step)]) / (2 * step)
