"""The Gaussian process in plain float64, sharing no code with the kernels that it checks."""

import numpy as np
from scipy import special, stats


def covariance(parameters, numbers, a, b):
    """Between two sets of points, each a line of numbers, ranks and codes."""
    columns = a.shape[1] - numbers
    (smooth, rough, linear, quadratic, _), p, q, own, _ = np.split(
        parameters, [5, 5 + columns, 5 + 2 * columns, 5 + 3 * columns - numbers]
    )
    apart = a[:, None].astype(float) - b
    differ = apart[..., 2 * numbers :] != 0
    s = np.sqrt(5 * np.concatenate([apart[..., :numbers] ** 2, 2 * differ], 2) @ p)
    cuts = np.concatenate([np.abs(apart[..., numbers : 2 * numbers]), differ], 2) @ q
    product = a[:, :numbers].astype(float) @ b[:, :numbers].T
    stationary = smooth * (1 + s + s * s / 3) * np.exp(-s) + rough * np.exp(-cuts)
    return stationary + 1 + linear * product + quadratic * product**2 + ~differ @ own


def measured(parameters, numbers, floor, points, weight=1):
    noise = (parameters[4] + floor) / weight * np.eye(len(points))
    return covariance(parameters, numbers, points, points) + noise


def learned_noise(x, terms, points):
    """Each point's variance. `points` has a column for each."""
    slopes, logs = 0.2 / np.sqrt(len(terms) or 1) * np.sinh(x[len(x) - len(terms) :]), x[4]
    for (line, kind), slope in zip(terms, slopes, strict=True):
        cells = points[line].astype(float)
        legendre = (
            np.sqrt(1 - 2 * kind) * special.eval_legendre(-kind, cells / 1.5 - 1) if kind < 0 else 0
        )
        logs = logs + slope * (legendre + 2 * (cells == kind) * (kind >= 0))
    return np.exp(logs)


def log_posterior(evidence, x):
    """Less the constants of the normal densities."""
    known, weight = evidence.floor + evidence.observed.sigma**2, evidence.observed.weight
    known = known + learned_noise(x, evidence.noise_terms, evidence.points) - np.exp(x[4])
    matrix = measured(np.exp(x), evidence.numbers, known, evidence.points.T, weight)
    fit = stats.multivariate_normal(cov=matrix).logpdf(evidence.targets)
    fit += 0.5 * (1 - weight) @ np.log(np.exp(x[4]) + known)
    centre, std = evidence.prior
    return fit + len(matrix) / 2 * np.log(2 * np.pi) - 0.5 * np.square((x - centre) / std).sum()


def conditioned(parameters, numbers, floor, points, targets, new):
    """The function's mean and covariance at the `new` points."""
    across = covariance(parameters, numbers, points, new)
    weights = np.linalg.solve(measured(parameters, numbers, floor, points), across)
    return targets @ weights, covariance(parameters, numbers, new, new) - across.T @ weights
