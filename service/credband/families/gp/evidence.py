"""The marginal likelihood of the covariance's parameters, and its gradient.

The formulas are those of Rasmussen and Williams: "Gaussian processes for machine learning", 5.4.
A censored row stands in as a measurement with a wide error, which expectation propagation finds
(their 3.6 and 5.5). Given those stand-ins, the usual gradient is that of the approximation.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special
from scipy.linalg import lapack

from credband.families.gp import covariance, noise
from credband.families.gp.covariance import NOISE, Covariance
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
    noise_terms: np.ndarray
    noise_design: np.ndarray
    """Those terms x rows."""
    targets: np.ndarray
    """The values, or for a limit its stand-in's. `settle` changes these in place."""
    slack: np.ndarray
    """The variance of a stand-in's error, or 0."""
    cavity: np.ndarray
    """Behind a link, what the other rows say of each row's function: means, then variances."""
    dense: bool = False
    """Whether the prior takes every column to matter, and the noise to be small."""

    @classmethod
    def of(
        cls, points: np.ndarray, observed: Observations, numbers: int, floor: float, kind: str
    ) -> Self:
        """The `kind` of noise is varying, constant or fixed."""
        labels = len(points) - 2 * numbers - (observed.batch[0] != NEW_BATCH)
        terms = noise.noise_terms(points, numbers, labels) if kind == "varying" else noise.NO_TERMS
        design = np.array([noise.term_at(points[line], kind) for line, kind in terms], float)
        by_term = terms, design.reshape(len(terms), len(observed))
        stand_ins = (
            observed.values + 0.5 * observed.censoring,
            np.abs(observed.censoring).astype(float),
            np.repeat([[0.0], [1.0]], len(observed), 1),
        )
        return cls(points, observed, numbers, floor, kind != "fixed", *by_term, *stand_ins)

    @property
    def batched(self) -> bool:
        return bool(self.observed.batch[0] != NEW_BATCH)

    @property
    def has_stand_ins(self) -> bool:
        return bool(self.observed.censoring.any())

    @cached_property
    def prior(self) -> np.ndarray:
        """The centres and the standard deviations of the normal priors."""
        columns, labels = len(self.points) - self.numbers, len(self.points) - 2 * self.numbers
        wide = math.log(columns - self.batched)
        quadratic = (-2 * wide - 3, 3) if self.numbers <= MOST_QUADRATIC else (OFF, 1)
        rate, level = ((-wide + 0.5, 1), (-5.0, 2)) if self.dense else ((-wide - 2, 2.5), (-3, 4))
        level = level if self.learns_noise else (OFF, 1)
        smooth, rough = [rate] * columns, [(-wide - 0.5, 1.5)] * columns
        own = [(-4, 2)] * labels
        if self.batched:  # a batch is a label with its own effect alone
            smooth[-1], rough[-1], own[-1] = (OFF, 1), (OFF, 1), (-1, 2)
        slopes = [(0, noise.PRIOR_STD)] * len(self.noise_terms)
        amplitudes = [(0, 2), (-3, 3), (-wide - 2, 2), quadratic, level]
        return np.transpose([*amplitudes, *smooth, *rough, *own, *slopes])

    def covariance(self, parameters: np.ndarray) -> Covariance:
        return covariance.unpack(parameters, self.numbers, len(self.points) - 2 * self.numbers)

    def on(self, rows: np.ndarray) -> "Evidence":
        by_row = {name: getattr(self, name)[rows] for name in ("observed", "targets", "slack")}
        by_column = {
            name: getattr(self, name).take(rows, 1) for name in ("points", "noise_design", "cavity")
        }
        return replace(self, **by_row, **by_column)

    def variances(self, x: np.ndarray) -> np.ndarray:
        """Of each row's noise."""
        return self.measured(x) / self.observed.weight + self.slack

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
        by_variance = self._by_variance(x, pull.diagonal())
        by_log_variance, first = by_variance * self._learned(x), len(x) - len(self.noise_terms)
        out *= natural
        out[NOISE] = by_log_variance.sum()
        out[first:] = self.noise_design @ by_log_variance * np.cosh(x[first:])
        out[first:] *= noise.slope_unit(len(self.noise_terms))
        out[:] = times * out - (x - self.prior[0]) / self.prior[1] ** 2
        return value

    def settle(self, x: np.ndarray, sweeps: int) -> None:
        """Fit each limit's stand-in to what the other rows say of its row."""
        limits = np.flatnonzero(self.observed.censoring)
        if not len(limits) or (factor := self.factor(x)) is None:
            return
        # Given the exact rows, the limits' rows are a small normal, which every sweep can reuse.
        picks = np.zeros((len(self.targets), len(limits)), order="F")
        picks[limits, range(len(limits))] = 1.0
        lines = lapack.dpotrs(factor, picks, overwrite_b=True)[0]
        given = np.linalg.inv(lines[limits])
        centre = self.targets[limits] - given @ (self.targets @ lines)
        given -= np.diag(self.slack[limits])
        for _ in range(sweeps):
            targets, slack = self.targets[limits], self.slack[limits]
            precision = np.linalg.inv(given + np.diag(slack))
            variance = 1 / precision.diagonal()
            self.match(targets - variance * (precision @ (targets - centre)), variance - slack)

    def propagate(self, x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        """One sweep, from what the other rows say of the function at each row."""
        limits = self.observed.censoring != 0
        self.match(mean[limits], (variance + self.variances(x) - self.slack)[limits])

    def match(self, mean: np.ndarray, variance: np.ndarray) -> None:
        """From each limit's leave-one-out normal, by the moments of its truncation."""
        limits = self.observed.censoring != 0
        side, slack = self.observed.censoring[limits], self.slack[limits]
        std = np.sqrt(np.maximum(variance, self.floor))
        z = (side * (mean - self.observed.values[limits]) / std).clip(-100, None)
        hazard = math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2))
        information = np.maximum(hazard * (hazard + z), LEAST_INFORMATION)
        old, new = DAMPING / slack, (1 - DAMPING) * information / (1 - information) / std**2
        found = mean + side * std / (hazard + z)
        self.targets[limits] = (old * self.targets[limits] + new * found) / (old + new)
        self.slack[limits] = 1 / (old + new)

    def measured(self, x: np.ndarray) -> np.ndarray:
        """The variance of one measurement at each row."""
        return self._learned(x) + self.floor + np.square(self.observed.sigma)

    def _learned(self, x: np.ndarray) -> np.ndarray:
        logs = noise.slopes_of(x[len(x) - len(self.noise_terms) :]) @ self.noise_design
        return np.exp(x[NOISE] + logs.clip(-noise.MOST_LOG_FACTOR, noise.MOST_LOG_FACTOR))

    def _value(self, x: np.ndarray, factor: np.ndarray, alpha: np.ndarray, times: float) -> float:
        fit = -0.5 * self.targets @ alpha - np.log(factor.diagonal()).sum()
        fit += self._beside_stand_ins(x)
        return times * fit - 0.5 * np.square((x - self.prior[0]) / self.prior[1]).sum()

    def _beside_stand_ins(self, x: np.ndarray) -> float:
        """A normal density to the power of a weight is a wider normal, times this."""
        return 0.5 * (1 - self.observed.weight) @ np.log(self.measured(x))

    def _by_variance(self, x: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The slope by each row's `measured`, from that by the matrix's diagonal."""
        weight = self.observed.weight
        return pull / weight + 0.5 * (1 - weight) / self.measured(x)
