"""AGESS in vectorised NumPy, on any log density: the yardstick for the compiled sampler."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from credband.inference.agess import OPENING_SWEEPS, AgessSettings

SETTINGS = AgessSettings()
FREEDOM = SETTINGS.degrees_of_freedom


def sample(log_density, x: np.ndarray, iterations: int, rng: np.random.Generator) -> None:
    size, x = len(x), x.copy()
    centre, covariance = np.zeros(size), np.eye(size)
    live = initial = centre, np.eye(size)
    log_p, next_update, updates = log_density(x), 2, 2
    opening_sweeps = int(OPENING_SWEEPS * SETTINGS.burn_in * iterations)
    for i in range(1, iterations + 1):
        choice = rng.random()
        if i <= opening_sweeps or choice < SETTINGS.sweep_share:
            for j in rng.permutation(size):
                one = slice(j, j + 1)
                log_p = step(log_density, x, one, live[0][one], live[1][one, one], log_p, rng)
        else:
            ellipse = initial if choice > 1 - SETTINGS.fixed_share else live
            log_p = step(log_density, x, slice(None), *ellipse, log_p, rng)
        if i >= 2:
            weight, offset = i ** -max(2 / 3, 1 - size ** (-1 / 3)), x - centre
            covariance += weight * (np.outer(offset, offset) - covariance)
            centre = centre + weight * offset
        if i == next_update:
            live, updates = (centre, np.linalg.cholesky(covariance)), updates + 1
            next_update += int(math.sqrt(updates))


def step(log_density, x, part, centre, lower, log_p, rng) -> float:
    """Move `x[part]` in place."""
    size, offset = len(centre), x[part] - centre
    white = offset / lower[0] if size == 1 else solve_triangular(lower, offset, lower=True)
    xx = white @ white
    fresh = rng.standard_normal(size) * math.sqrt((FREEDOM + xx) / rng.chisquare(FREEDOM + size))
    z, xz, zz = lower @ fresh, white @ fresh, fresh @ fresh

    def log_q(distance: float) -> float:
        return -0.5 * (FREEDOM + size) * math.log1p(distance / FREEDOM)

    level, angle = log_p - log_q(xx) - rng.standard_exponential(), 2 * math.pi * rng.random()
    low, high = angle - 2 * math.pi, angle
    while True:
        cos, sin = math.cos(angle), math.sin(angle)
        x[part] = centre + offset * cos + z * sin
        log_p = log_density(x)
        if log_p - log_q(xx * cos * cos + 2 * xz * cos * sin + zz * sin * sin) > level:
            return log_p
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = rng.uniform(low, high)
