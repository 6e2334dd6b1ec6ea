"""Draws that are whole functions, so that they say how errors at different rows go together.

A prior function of random Fourier features, less what its values at the training rows predict of
it, is a posterior function (Wilson and others: "Pathwise conditioning of Gaussian processes").
"""

from functools import cached_property

import numpy as np

from credband.families.gp import covariance
from credband.families.gp.covariance import LINEAR, NOISE, QUADRATIC, ROUGH, SMOOTH
from credband.families.gp.kriging import Solver, interpolation
from credband.observations import NEW_BATCH

FEATURES = 256  # of the smooth part, and as many of the rough
MOST_SOLVED = 1500  # rows: a longer table conditions on each point's neighbours alone
CODES = 1021  # labels and training rows this far apart share their random numbers


class Paths:
    def __init__(self, solver: Solver, count: int) -> None:
        numbers, rng = len(solver.knots), np.random.default_rng(0)
        typical = np.exp(np.log(solver.parameters).mean(0))
        c = covariance.unpack(typical, numbers, len(solver.fills) - numbers)
        self._solver, self._numbers, self._covariance = solver, numbers, c
        # Noise that varies stays as under the first draw.
        change = 0.0 if len(solver.noise_terms) else typical[NOISE] - solver.parameters[0, NOISE]
        self._variances = np.maximum(solver.variances + change, solver.floor)
        # A Matérn 5/2's frequencies are Student's t.
        mixing = np.sqrt(5 / rng.chisquare(5, FEATURES))
        self._smooth = (
            np.sqrt(c.smooth[:numbers, None]) * rng.normal(size=(numbers, FEATURES)) * mixing
        )
        self._rough = c.rough[:numbers, None] * rng.standard_cauchy((numbers, FEATURES))
        self._phase, size = rng.uniform(0, 2 * np.pi, 2 * FEATURES), (CODES, FEATURES)
        self._labels = []
        for smooth, rough, own in zip(c.smooth[numbers:], c.rough[numbers:], c.own, strict=True):
            cut = rng.uniform(0, 2 * np.pi, size) * (rng.exponential(size=FEATURES) < rough)
            phases = np.hstack([np.sqrt(smooth) * rng.normal(size=size) * mixing, cut])
            self._labels.append(
                (phases.astype(np.float32), np.sqrt(own) * rng.normal(size=(CODES, count)))
            )
        heights = np.repeat(np.sqrt(2 * c.amplitudes[[SMOOTH, ROUGH]] / FEATURES), FEATURES)
        self._heights = heights[:, None] * rng.normal(size=(2 * FEATURES, count))
        self._slopes, self._level = rng.normal(size=(3, numbers, count)), rng.normal(size=count)
        self._noise = rng.normal(size=(CODES, count))
        if solver.batched:
            self._labels[-1][1][NEW_BATCH] = 0.0

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Points x paths, with a mean square of 1 at each point."""
        long = self._solver.tree.size > MOST_SOLVED
        left = self._prior(points) - (self._from_neighbours if long else self._from_all)(points)
        return left / np.sqrt(np.square(left).mean(1, keepdims=True) + 1e-300)

    def _from_all(self, points: np.ndarray) -> np.ndarray:
        tree, sums = self._solver.tree, covariance.scratch(points)[1]
        across, queries = np.empty((points.shape[1], tree.size)), np.ascontiguousarray(points.T)
        covariance.fill_across(self._covariance, queries, tree.points, across, sums)
        return across @ self._solved

    def _from_neighbours(self, points: np.ndarray) -> np.ndarray:
        rows, weights = interpolation(self._solver, points)
        needed, place = np.unique(rows, return_inverse=True)
        spread = np.zeros((len(rows), len(needed)))
        np.put_along_axis(spread, place.reshape(rows.shape), weights, 1)
        return spread @ self._measured(needed)

    @cached_property
    def _solved(self) -> np.ndarray:
        points, size = self._solver.tree.points, self._solver.tree.size
        matrix, work = np.zeros((size, size)), covariance.scratch(points)
        covariance.fill_matrix(self._covariance, self._variances, points, matrix, *work)
        return np.linalg.solve(
            np.tril(matrix) + np.tril(matrix, -1).T, self._measured(np.r_[:size])
        )

    def _measured(self, rows: np.ndarray) -> np.ndarray:
        noise = np.sqrt(self._variances[rows, None]) * self._noise[rows % CODES]
        return self._prior(self._solver.tree.points[:, rows]) + noise

    def _prior(self, points: np.ndarray) -> np.ndarray:
        x, ranks, codes = np.split(points.T.astype(float), [self._numbers, 2 * self._numbers], 1)
        angles = np.hstack([x @ self._smooth, ranks @ self._rough])
        slope, left, right = x @ self._slopes
        values = self._level + np.sqrt(self._covariance.amplitudes[LINEAR]) * slope
        values += np.sqrt(self._covariance.amplitudes[QUADRATIC]) * left * right
        for (phases, effects), code in zip(self._labels, codes.T.astype(int) % CODES, strict=True):
            angles += phases[code]
            values += effects[code]
        return values + np.cos(angles + self._phase) @ self._heights
