"""The log posterior of the covariance's parameters: their prior, and the rows' likelihood.

A censored row stands in as a measurement with a wide error, which expectation propagation finds
(Rasmussen and Williams, 3.6 and 5.5). Given those stand-ins, the usual gradient is that of the
approximation.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, special

from credband.families.gp import covariance, marginal, noise
from credband.families.gp.covariance import NOISE, Covariance
from credband.inference.interface import Target
from credband.jit import lapack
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
    """Those terms x rows, each in the unit of its slope."""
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
        by_term = terms, noise.slope_unit(len(terms)) * design.reshape(len(terms), len(observed))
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
    def stood_in(self) -> np.ndarray:
        """The rows that have stand-ins."""
        return np.flatnonzero(self.observed.censoring)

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

    @property
    def target(self) -> Target:
        """For a sampler, with the stand-ins as they are."""
        return marginal.Posterior(self._rows, self._solution, *np.ascontiguousarray(self.prior))

    def adopt(self, rows: np.ndarray, block: "Evidence") -> None:
        """Keep the stand-ins that a block of these rows has found."""
        self.targets[rows], self.slack[rows] = block.targets, block.slack
        self.cavity[:, rows] = block.cavity

    def whitened(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """K⁻¹y, L⁻¹ and the diagonal of K⁻¹, which the next call overwrites. None if singular."""
        found = self._solution
        if marginal.log_likelihood(self._rows, x, found) == -math.inf:
            return None
        marginal.whiten(found)
        return found.alpha, found.matrix, found.by_row

    def gradient(self, x: np.ndarray, out: np.ndarray, times: float = 1.0) -> float:
        """Rows count this many `times`. Where the matrix is singular, it points to more noise."""
        out[:] = 0.0
        if (value := self._value(x, times)) == -math.inf:
            out[NOISE] = len(self.targets)
            return value
        marginal.add_gradient(self._rows, x, self._solution, self._by_noise(x), out)
        centre, std = self.prior
        out[:] = times * out - (x - centre) / std**2
        return value

    def settle(self, x: np.ndarray, sweeps: int) -> None:
        """Fit each limit's stand-in to what the other rows say of its row."""
        limits = self.stood_in
        if not len(limits) or not (solved := self.whitened(x)):
            return
        # Given the exact rows, the limits' rows are a small normal, which every sweep can reuse.
        alpha, lines = solved[0], solved[1][:, limits]
        if (root := _inverse_root(lines.T @ lines)) is None:
            return
        given = root.T @ root
        centre = self.targets[limits] - given @ alpha[limits]
        given -= np.diag(self.slack[limits])
        for _ in range(sweeps):
            targets, slack = self.targets[limits], self.slack[limits]
            if (root := _inverse_root(given + np.diag(slack))) is None:
                return
            variance = 1 / np.einsum("ij,ij->j", root, root)
            self.match(targets - variance * (root @ (targets - centre) @ root), variance - slack)

    def propagate(self, x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        """One sweep, from what the other rows say of the function at each that is `stood_in`."""
        self.match(mean, variance + (self.variances(x) - self.slack)[self.stood_in])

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
        logs = np.sinh(x[len(x) - len(self.noise_terms) :]) @ self.noise_design
        logs = logs.clip(-noise.MOST_LOG_FACTOR, noise.MOST_LOG_FACTOR)
        return np.exp(x[NOISE] + logs) + self._rows.known

    @cached_property
    def _rows(self) -> marginal.Rows:
        weight, known = self.observed.weight, self.floor + np.square(self.observed.sigma)
        of_noise = 1 / weight, known, self.slack, 1.0 - weight, self.noise_design
        return marginal.Rows(self.points, self.numbers, self.targets, *of_noise)

    @cached_property
    def _solution(self) -> marginal.Solution:
        count, (point, sums) = len(self.targets), covariance.scratch(self.points)
        matrix, (alpha, learned, by_row) = np.empty((count, count)), np.empty((3, count))
        natural, call = np.empty(self.prior.shape[1]), lapack.new_call(count)
        return marginal.Solution(matrix, alpha, learned, by_row, natural, point, sums, call)

    def _value(self, x: np.ndarray, times: float) -> float:
        fit = marginal.log_likelihood(self._rows, x, self._solution) + self._beside_stand_ins(x)
        scores = (x - self.prior[0]) / self.prior[1]
        return times * fit - 0.5 * float(scores @ scores)

    def _beside_stand_ins(self, x: np.ndarray) -> float:
        """What the rows' likelihood has beyond that of normal measurements."""
        return 0.0

    def _by_noise(self, x: np.ndarray) -> np.ndarray:
        """Its slope by each row's `measured`."""
        return np.zeros(len(self.targets))


def _inverse_root(matrix: np.ndarray) -> np.ndarray | None:
    """L⁻¹, or None if rounding leaves the matrix singular."""
    factor, failed = linalg.lapack.dpotrf(matrix.T, overwrite_a=True)
    return None if failed else linalg.lapack.dtrtri(factor, overwrite_c=True)[0].T
