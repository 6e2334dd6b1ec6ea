"""The marginal likelihood of the covariance's parameters, and its gradient.

The formulas are those of Rasmussen and Williams: "Gaussian processes for machine learning", 5.4.
A censored row stands in as a measurement with a wide error, which expectation propagation finds
(their 3.6 and 5.5). Given those stand-ins, the usual gradient is that of the approximation.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import lapack

from credband.gp import covariance
from credband.gp.covariance import NOISE, Covariance
from credband.observations import NEW_BATCH, Observations

MOST_QUADRATIC = 8  # numbers: among more, that part mostly fits noise
OFF = -60.0  # the log of a part that is switched off
DAMPING = 0.5  # all stand-ins move at once, and would overshoot
LEAST_INFORMATION = 1e-6


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log posterior of the covariance's log parameters, on standardised targets."""

    points: np.ndarray
    observed: Observations
    numbers: int
    floor: float
    learns_noise: bool
    targets: np.ndarray
    """The values, or for a limit its stand-in's. `settle` changes these in place."""
    slack: np.ndarray
    """The variance of a stand-in's error, or 0."""

    @classmethod
    def of(
        cls, points: np.ndarray, observed: Observations, numbers: int, floor: float, learns: bool
    ) -> "Evidence":
        stand_ins = observed.values + 0.5 * observed.side, np.abs(observed.side).astype(float)
        return cls(points, observed, numbers, floor, learns, *stand_ins)

    @property
    def batched(self) -> bool:
        return bool(self.observed.batch[0] != NEW_BATCH)

    @cached_property
    def prior(self) -> np.ndarray:
        """The centres and the standard deviations of the normal priors."""
        columns, labels = len(self.points) - self.numbers, len(self.points) - 2 * self.numbers
        wide = math.log(columns - self.batched)
        quadratic = (-2 * wide - 3, 3) if self.numbers <= MOST_QUADRATIC else (OFF, 1)
        noise = (-3, 4) if self.learns_noise else (OFF, 1)
        smooth, rough = [(-wide - 2, 2.5)] * columns, [(-wide - 0.5, 1.5)] * columns
        own = [(-4, 2)] * labels
        if self.batched:  # a batch is a label with its own effect alone
            smooth[-1], rough[-1], own[-1] = (OFF, 1), (OFF, 1), (-1, 2)
        amplitudes = [(0, 2), (-3, 3), (-wide - 2, 2), quadratic, noise]
        return np.transpose([*amplitudes, *smooth, *rough, *own])

    def covariance(self, parameters: np.ndarray) -> Covariance:
        return covariance.unpack(parameters, self.numbers, len(self.points) - 2 * self.numbers)

    def on(self, rows: np.ndarray) -> "Evidence":
        by_row = {name: getattr(self, name)[rows] for name in ("observed", "targets", "slack")}
        return replace(self, points=self.points.take(rows, 1), **by_row)

    def variances(self, x: np.ndarray) -> np.ndarray:
        """Of each row's noise."""
        return self._measured(x) / self.observed.weight + self.slack

    def factor(self, x: np.ndarray) -> np.ndarray | None:
        """Lᵀ, in LAPACK's order, or None if rounding leaves the matrix singular."""
        matrix, c = np.zeros((len(self.targets),) * 2), self.covariance(np.exp(x))
        work = covariance.scratch(self.points)
        covariance.fill_matrix(c, self.variances(x), self.points, matrix, *work)
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        return None if failed else factor

    def log_density(self, x: np.ndarray) -> float:
        if np.abs(x).max() > 69 or (factor := self.factor(x)) is None:
            return -math.inf
        return self._value(x, factor, lapack.dpotrs(factor, self.targets)[0], 1.0)

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        return self.log_density(x)

    def gradient(self, x: np.ndarray, out: np.ndarray, times: float = 1.0) -> float:
        """Rows count this many `times`. Where the matrix is singular, it points to more noise."""
        out[:] = 0.0
        if (factor := self.factor(x)) is None:
            out[NOISE] = len(self.targets)
            return -math.inf
        alpha, natural = lapack.dpotrs(factor, self.targets)[0], np.exp(x)
        value = self._value(x, factor, alpha, times)
        pull = np.outer(alpha, alpha) - lapack.dpotri(factor, overwrite_c=True)[0].T
        pull.flat[:: len(pull) + 1] *= 0.5
        c, work = self.covariance(natural), covariance.scratch(self.points)
        covariance.add_slopes(c, self.points, pull, self.covariance(out), *work)
        weight = self.observed.weight
        out[NOISE] = np.sum(pull.diagonal() / weight + 0.5 * (1 - weight) / self._measured(x))
        out[:] = times * out * natural - (x - self.prior[0]) / self.prior[1] ** 2
        return value

    def settle(self, x: np.ndarray, sweeps: int) -> None:
        """Fit each limit's stand-in to what the other rows say of its row."""
        for _ in range(sweeps if self.observed.side.any() else 0):
            if (factor := self.factor(x)) is not None:
                alpha = lapack.dpotrs(factor, self.targets)[0]
                variance = 1 / lapack.dpotri(factor, overwrite_c=True)[0].diagonal()
                self.match(self.targets - alpha * variance, variance - self.slack)

    def match(self, mean: np.ndarray, variance: np.ndarray) -> None:
        """From each measurement's leave-one-out normal, by the moments of its truncation."""
        limits = self.observed.side != 0
        side, mean, slack = self.observed.side[limits], mean[limits], self.slack[limits]
        std = np.sqrt(np.maximum(variance[limits], self.floor))
        z = (side * (mean - self.observed.values[limits]) / std).clip(-100, None)
        hazard = math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2))
        information = np.maximum(hazard * (hazard + z), LEAST_INFORMATION)
        old, new = DAMPING / slack, (1 - DAMPING) * information / (1 - information) / std**2
        found = mean + side * std / (hazard + z)
        self.targets[limits] = (old * self.targets[limits] + new * found) / (old + new)
        self.slack[limits] = 1 / (old + new)

    def _measured(self, x: np.ndarray) -> np.ndarray:
        return math.exp(x[NOISE]) + self.floor + np.square(self.observed.sigma)

    def _value(self, x: np.ndarray, factor: np.ndarray, alpha: np.ndarray, times: float) -> float:
        fit = -0.5 * self.targets @ alpha - np.log(factor.diagonal()).sum()
        # A normal density to the power of a weight is a wider normal, times this.
        fit += 0.5 * (1 - self.observed.weight) @ np.log(self._measured(x))
        return times * fit - 0.5 * np.square((x - self.prior[0]) / self.prior[1]).sum()
