"""Expectation propagation for a discrete target (Minka; Rasmussen and Williams, 3.6).

Every row stands in as a normal measurement of the latent function. Its moments come from a grid,
so any likelihood will do. The noise's parameters then belong to the likelihood, and not to the
covariance.
"""

import math
from functools import cached_property
from typing import Self

import numpy as np

from credband.families.gp.evidence import Evidence
from credband.families.gp.marginal import LARGEST, Rows
from credband.inference.interface import Target
from credband.observations import Observations
from credband.targets.densities import log_masses

NODES = np.linspace(-5, 5, 24)[:, None]  # in standard deviations of the function at a row
KEPT_SHARE = 0.25  # of the old stand-in: all move at once, and would overshoot
MOST_NARROWING = 9.0  # of a variance in one sweep, since the grid resolves nothing finer
PRECISIONS = (1e-4, 1e8)
SETTLED = 0.1  # a move of the function, in its standard deviations


class LatentEvidence(Evidence):
    @classmethod
    def of(
        cls, points: np.ndarray, observed: Observations, numbers: int, floor: float, kind: str
    ) -> Self:
        """With stand-ins that suit rows of which nothing else is known."""
        self = super().of(points, observed, numbers, floor, kind)
        x, around = self.prior[0], observed.values + np.array([[-0.01], [0.01]])
        slopes = self._masses(x, around)[1] * observed.weight
        self.slack[:] = 1 / ((slopes[0] - slopes[1]) / 0.02).clip(0.1, PRECISIONS[1])
        for _ in range(3):
            self._sweep(x)
        return self

    @property
    def stood_in(self) -> np.ndarray:
        return np.arange(len(self.targets))

    @property
    def target(self) -> Target:
        """The compiled one knows only the stand-ins, which say nothing of the noise."""
        return self if self.learns_noise else super().target

    def log_density(self, x: np.ndarray) -> float:
        return -math.inf if np.abs(x).max() > LARGEST else self._value(x, 1.0)

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        return self.log_density(x)

    def variances(self, x: np.ndarray) -> np.ndarray:
        return self.slack.copy()

    def settle(self, x: np.ndarray, sweeps: int) -> None:
        for _ in range(sweeps):
            if not (solved := self.whitened(x)):
                return
            alpha, variance = solved[0], 1 / solved[2]
            self.cavity[:] = self.targets - variance * alpha, variance - self.slack
            if self._sweep(x) < SETTLED:
                return

    def propagate(self, x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        self.cavity[:] = mean, variance
        self._sweep(x)

    @cached_property
    def _rows(self) -> Rows:
        nothing = np.zeros(len(self.targets))
        return super()._rows._replace(share=nothing, spare=nothing)

    def _sweep(self, x: np.ndarray) -> float:
        """Match the moments under each cavity. It returns how far the function moved."""
        self.cavity[1] = np.maximum(self.cavity[1], 1 / PRECISIONS[1])
        (mean, variance), (before, width) = self.cavity, self._marginal()
        nodes, share, *_ = self._tilted(x)
        centre = (share * nodes).sum(0)
        square = np.maximum((share * (nodes - centre) ** 2).sum(0), width**2 / MOST_NARROWING)
        precision = (1 / square - 1 / variance).clip(*PRECISIONS)
        pull = centre * precision + (centre - mean) / variance
        old = KEPT_SHARE / self.slack
        self.slack[:] = 1 / (old + (1 - KEPT_SHARE) * precision)
        self.targets[:] = self.slack * (old * self.targets + (1 - KEPT_SHARE) * pull)
        return float(np.sqrt(np.mean(np.square((centre - before) / width))))

    def _beside_stand_ins(self, x: np.ndarray) -> float:
        """Each row's true likelihood over its stand-in's, both averaged over the cavity."""
        if not self.learns_noise:
            return 0.0
        mean, variance = self.cavity[0], self.cavity[1] + self.slack
        stand_ins = -0.5 * (np.square(self.targets - mean) / variance + np.log(variance))
        return float((self._tilted(x)[2] - stand_ins).sum())

    def _by_noise(self, x: np.ndarray) -> np.ndarray:
        if not self.learns_noise:
            return super()._by_noise(x)
        _, share, _, slopes = self._tilted(x)
        return self.observed.weight * (share * slopes).sum(0) / self.measured(x)

    def _marginal(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.cavity
        share = variance / (variance + self.slack)
        return mean + share * (self.targets - mean), np.sqrt(share * self.slack)

    def _tilted(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of the cavity times the likelihood: nodes, their shares, the log of its integral, and
        the likelihood's slopes by the log of the noise."""
        (centre, width), (mean, variance) = self._marginal(), self.cavity
        nodes = centre + width * NODES
        value, _, slopes = self._masses(x, nodes)
        logs = self.observed.weight * value - np.square(nodes - mean) / (2 * variance)
        share = np.exp(logs - (highest := logs.max(0)))
        step = width * float(NODES[1, 0] - NODES[0, 0]) / np.sqrt(2 * math.pi * variance)
        return nodes, share / share.sum(0), highest + np.log(share.sum(0) * step), slopes

    def _masses(self, x: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        assert self.observed.outcome is not None
        return log_masses(self.observed.link, nodes, self.measured(x), *self.observed.outcome.T)
