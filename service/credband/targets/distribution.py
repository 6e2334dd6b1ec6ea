"""Predictive distributions whose values have mass. They answer what a continuous one does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from credband.jit.simd import LANES, whole_vectors
from credband.predictive.questions import Questions, positions
from credband.targets.densities import LEAST_SHAPE, MOST_MEAN, MOST_SHAPE
from credband.targets.sums import Counts, counts_by_draw, first_pmfs, log_pmfs, sum_tails

TABULATED = 256  # counts, from 0
TABULATED_STDS = 8
MOST_LISTED = 100  # trials, whose every k is listed with its probability
STEPS_SCORED = 32
SAME = 1e-12  # relative: values this close differ only by how they were parsed
MOST_SEARCHES = 200


class MassPredictive(ABC):
    """Questions are one line of values, or a line for each row. Answers are rows x values."""

    @property
    @abstractmethod
    def by_draw(self) -> np.ndarray:
        """E(y | draw) and Var(y | draw), as 2 x rows x draws."""

    @abstractmethod
    def quantile(self, p: np.ndarray) -> np.ndarray:
        """The least value whose CDF reaches p."""

    @abstractmethod
    def quantile_draws(self, p: float) -> np.ndarray:
        """Each draw's own quantile: rows x draws."""

    @abstractmethod
    def logpdf(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One measurement of each row under each of the given draws: draws x rows."""

    @abstractmethod
    def _tails(self, y: np.ndarray) -> np.ndarray:
        """P(Y ≤ y), and then P(Y > y)."""

    def probabilities(self) -> list[dict[float, float]]:
        """For each row, every possible value with its chance, if they are few."""
        return [{} for _ in self.by_draw[0]]

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._tails(y)[0]

    def exceedance(self, y: np.ndarray) -> np.ndarray:
        return self._tails(y)[1]

    def at_least(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(self.exceedance(y) + self.pmf(y), 1)

    def pmf(self, y: np.ndarray) -> np.ndarray:
        return np.exp(self.logpdf(y))

    def summarise(self, questions: Questions, table: np.ndarray) -> None:
        """Write the answers to `table`, which has a line of `questions.width` for each row."""
        at, (means, variances) = positions(questions), self.by_draw
        noise, doubt = variances.mean(1), means.var(1)
        table[:, at["mean"]], table[:, at["std"]] = means.mean(1), np.sqrt(noise + doubt)
        table[:, at["noise_std"]], table[:, at["model_std"]] = np.sqrt(noise), np.sqrt(doubt)
        ends = [(1 + side * level) / 2 for level in questions.levels for side in (-1, 1)]
        bounds = [each[end] for each in at["intervals"] for end in ("lower", "upper")]
        if asked := [*ends, *questions.quantiles]:
            bounds += [each["value"] for each in at["quantiles"]]
            table[:, bounds] = self.quantile(np.array(asked, float))
        if ends:
            bounds = [each[end] for each in at["intervals"] for end in ("mean_lower", "mean_upper")]
            table[:, bounds] = np.quantile(means, ends, axis=1).T
        if questions.thresholds:
            chances = [each["probability"] for each in at["exceedance"]]
            table[:, chances] = self.exceedance(np.array(questions.thresholds, float))

    def _per_row(self, values: np.ndarray) -> np.ndarray:
        return np.array(np.broadcast_to(values, (self.by_draw.shape[1], values.shape[-1])), float)


def _cumulated(table: np.ndarray, rest: np.ndarray | float) -> np.ndarray:
    """At each edge of the table's entries: the mass below it, and then the mass above."""
    sums = np.zeros((2, len(table), table.shape[1] + 1))
    sums[0, :, 1:], sums[1, :, :-1] = table.cumsum(1), table[:, ::-1].cumsum(1)[:, ::-1]
    sums[1] += rest
    return sums / sums.sum(0)


@dataclass(frozen=True, eq=False)
class LevelPredictive(MassPredictive):
    """On a few values."""

    values: np.ndarray
    chances: np.ndarray
    """Rows x values x draws."""

    @cached_property
    def by_draw(self) -> np.ndarray:
        means = (self.chances * self.values[:, None]).sum(1)
        return np.array(
            [means, (self.chances * (self.values[:, None] - means[:, None]) ** 2).sum(1)]
        )

    def quantile(self, p: np.ndarray) -> np.ndarray:
        short = self._sums[0, :, None, 1:-1] < self._per_row(p)[:, :, None]
        return self.values[short.sum(2)]

    def quantile_draws(self, p: float) -> np.ndarray:
        return self.values[(self.chances.cumsum(1)[:, :-1] < p).sum(1)]

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        y = self._per_row(y)
        at = np.maximum(self._passed(y) - 1, 0)
        found = np.isclose(y, self.values[at], rtol=2 * SAME, atol=0)
        return np.where(found, np.log(np.take_along_axis(self._table, at, 1)), -np.inf)

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        left = rng.random((len(self.chances), len(draws)))
        at = np.zeros(left.shape, int)
        for level in range(len(self.values) - 1):
            left -= self.chances[:, level, draws]
            at += left > 0
        return self.values[at.T]

    def steps(self) -> np.ndarray:
        return self._per_row(self.values)

    def probabilities(self) -> list[dict[float, float]]:
        return [dict(zip(self.values.tolist(), line, strict=True)) for line in self._table.tolist()]

    def _tails(self, y: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self._sums, self._passed(self._per_row(y))[None], 2)

    def _passed(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.values - SAME * np.abs(self.values), y, side="right")

    @cached_property
    def _table(self) -> np.ndarray:
        return self.chances.mean(2)

    @cached_property
    def _sums(self) -> np.ndarray:
        return _cumulated(self._table, 0.0)


@dataclass(frozen=True, eq=False)
class CountPredictive(MassPredictive):
    """On the whole numbers from 0. A draw's mean is `trials` x `p`."""

    trials: np.ndarray | None
    p: np.ndarray
    q: np.ndarray
    shape: np.ndarray

    @classmethod
    def negative_binomial(cls, means: np.ndarray, dispersion: np.ndarray) -> Self:
        means = np.minimum(means, MOST_MEAN)
        return cls(None, means, means, 1 / dispersion.clip(1 / MOST_SHAPE, 1 / LEAST_SHAPE))

    @classmethod
    def beta_binomial(
        cls, trials: np.ndarray, p: np.ndarray, q: np.ndarray, dispersion: np.ndarray
    ) -> Self:
        return cls(trials, p, q, 1 / dispersion.clip(1 / MOST_SHAPE, 1 / LEAST_SHAPE))

    @cached_property
    def by_draw(self) -> np.ndarray:
        if self.trials is None:
            return np.array([self.p, self.p + self.p**2 / self.shape])
        n = self.trials[:, None]
        return np.array([n * self.p, n * self.p * self.q * (self.shape + n) / (self.shape + 1)])

    def quantile(self, p: np.ndarray) -> np.ndarray:
        p = self._per_row(p)
        found = (self._sums[0, :, None, 1:] < p[:, :, None]).sum(2).astype(float)
        if (beyond := found > self._last[:, None]).any():
            found[beyond] = self._search(np.nonzero(beyond)[0], p[beyond])
        return found

    def quantile_draws(self, p: float) -> np.ndarray:
        found = np.empty_like(self._counts.p)
        counts_by_draw(self._counts, float(p), found)
        return found[:, : self.p.shape[1]].astype(float)

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        y = self._per_row(y)
        possible = (y == y.round()) & (y >= 0) & (y <= self._most[:, None])
        logs = np.where(possible, y, 0.0)
        log_pmfs(self._counts, logs, logs)
        return np.where(possible, np.minimum(logs, 0) * (self._most[:, None] > 0), -np.inf)

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        p, q, shape = (each[:, draws].T for each in (self.p, self.q, self.shape))
        if self.trials is None:
            return rng.poisson(np.minimum(rng.gamma(shape, p / shape), 1e18)).astype(float)
        return rng.binomial(self.trials.astype(int), rng.beta(shape * p, shape * q)).astype(float)

    def steps(self) -> np.ndarray:
        """Only the first that have any mass. Later ones are small, or far out."""
        first = (self._sums[0, :, 1:] < 1e-4).sum(1, keepdims=True)
        return np.minimum(first + np.arange(STEPS_SCORED), self._last[:, None]).astype(float)

    def probabilities(self) -> list[dict[float, float]]:
        if self.trials is None:
            return super().probabilities()
        k = np.arange(min(self.trials.max(), MOST_LISTED) + 1)
        return [
            dict(zip(k[: int(n) + 1].tolist(), line, strict=False)) if n <= MOST_LISTED else {}
            for n, line in zip(self.trials, self.pmf(k).tolist(), strict=True)
        ]

    def _tails(self, y: np.ndarray) -> np.ndarray:
        k = np.floor(self._per_row(y)).clip(-1, self._most[:, None])
        beyond = k > self._last[:, None]
        found = np.take_along_axis(self._sums, np.where(beyond, 0, k + 1).astype(int)[None], 2)
        if beyond.any():
            pairs, place = np.unique(np.nonzero(beyond)[0] + 1j * k[beyond], return_inverse=True)
            found[:, beyond] = self._summed(pairs.real.astype(int), pairs.imag.copy())[:, place]
        return found

    def _summed(self, rows: np.ndarray, k: np.ndarray) -> np.ndarray:
        found, short = np.array([np.ones(len(k)), np.zeros(len(k))]), k < self._most[rows]
        tails = np.empty((2, short.sum()))
        sum_tails(self._counts, rows[short], k[short], tails)
        found[:, short] = tails / tails.sum(0)
        return found

    def _search(self, rows: np.ndarray, p: np.ndarray) -> np.ndarray:
        """Secants of the CDF's log odds against log k, within a bracket of whole numbers."""
        mean, std = self._outline[:, rows]
        wanted, width = np.log(p / (1 - p)), np.sqrt(np.log1p((std / mean) ** 2))
        # Cantelli's inequality gives the upper end.
        high = np.minimum(np.ceil(mean + std * np.sqrt(p / (1 - p))), self._most[rows])
        low, x = self._last[rows].astype(float), np.log(mean) + width * (wanted / 1.8 - width / 2)
        before, slope = np.full((2, len(p)), np.nan), 1.8 / width
        for step in range(MOST_SEARCHES):
            if not (at := np.flatnonzero(high - low > 1 + 1e-7 * high)).size:
                break
            guess = np.exp(x[at].clip(0, 50))
            trusted = (low[at] - 1 < guess) & (guess < high[at] + 1) & (step % 6 < 5)
            guess = np.where(trusted, guess, np.sqrt((low[at] + 1) * high[at]))
            k = guess.round().clip(low[at] + 1, high[at] - 1)
            below, above = np.log(self._summed(rows[at], k) + 1e-300)
            now = np.array([np.log(k), below - above - wanted[at]])
            low[at], high[at] = np.where(now[1] < 0, [k, high[at]], [low[at], k])
            secant = (now[1] - before[1, at]) / (now[0] - before[0, at])
            slope[at] = np.where(secant > 0, secant, slope[at])
            x[at], before[:, at] = now[0] - now[1] / slope[at], now
        return high

    @cached_property
    def _outline(self) -> np.ndarray:
        """Each row's mean and standard deviation."""
        means, variances = self.by_draw
        return np.array([means.mean(1), np.sqrt(variances.mean(1) + means.var(1))])

    @cached_property
    def _most(self) -> np.ndarray:
        return np.where(
            self._outline[0] > 0, 100 * MOST_MEAN if self.trials is None else self.trials, 0
        )

    @cached_property
    def _last(self) -> np.ndarray:
        """The highest count that is tabulated."""
        mean, std = self._outline
        reach = np.minimum(mean + TABULATED_STDS * (std + 1), TABULATED - 1)
        return np.minimum(reach, self._most).astype(int)

    @cached_property
    def _sums(self) -> np.ndarray:
        rows = np.arange(len(self.p))
        table, lanes = np.zeros((len(rows), TABULATED)), np.zeros(TABULATED * LANES, np.float32)
        first_pmfs(self._counts, self._last, lanes, table)
        return _cumulated(table, self._summed(rows, self._last.astype(float))[1, :, None])

    @cached_property
    def _counts(self) -> Counts:
        size = self.p.shape[1]
        lanes = np.arange(whole_vectors(size) * LANES)
        trials = np.ones(len(self.p)) if self.trials is None else self.trials
        parameters = (each[:, lanes % size] for each in (self.p, self.q, self.shape))
        arrays = trials, (lanes < size) / size, *parameters
        padded = (np.ascontiguousarray(each, np.float32) for each in arrays)
        return Counts(self.trials is not None, *padded)
