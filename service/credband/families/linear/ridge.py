"""Ridge regression's posterior in closed form, with its penalty integrated over a grid.

The formulas are the conjugate ones (Bishop: "Pattern recognition and machine learning", 3.5).
Like most tools, it takes a limit for a value and knows of no batches.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from credband.families.interface import Fit, Job, Problem, Run
from credband.families.linear.posterior import NO_PRODUCTS, LinearPosterior
from credband.families.network.layout import Layout
from credband.families.network.noise import Noise
from credband.families.network.posterior import NetworkPosterior
from credband.observations import Observations
from credband.predictive.likelihoods import NORMAL

LOG_PENALTIES = np.linspace(-20, 12, 65)
PENALTY_STD = 4.0  # of the normal prior on its log
PART_ROWS = 4096
DRAWS = 128


class Ridge(NamedTuple):
    """All that it needs of the rows, however many they are."""

    rows: float
    means: np.ndarray
    """Of the terms, and then of the target."""
    products: np.ndarray
    """Of the centred terms and target, summed over the rows."""
    spectrum: np.ndarray
    axes: np.ndarray
    pull: np.ndarray
    """Xᵀy, along the axes."""
    squares: np.ndarray
    """For each penalty, the least penalised sum of squares."""

    @classmethod
    def of(cls, terms: np.ndarray, observed: Observations, floor: float) -> Self:
        products = np.zeros((terms.shape[1] + 2,) * 2)
        for start in range(0, len(terms), PART_ROWS):
            part = slice(start, start + PART_ROWS)
            weight = observed.weight[part]
            z = np.column_stack([np.ones(len(weight)), terms[part], observed.values[part]])
            products += z.T @ (weight[:, None] * z)
        count, means = products[0, 0], products[0, 1:] / products[0, 0]
        centred = products[1:, 1:] - count * np.outer(means, means)
        spectrum, axes = np.linalg.eigh(centred[:-1, :-1])
        spectrum, pull = np.maximum(spectrum, 0), centred[-1, :-1] @ axes
        explained = (pull**2 / (spectrum + np.exp(LOG_PENALTIES)[:, None])).sum(1)
        squares = np.maximum(centred[-1, -1] - explained, count * floor)
        return cls(count, means, centred, spectrum, axes, pull, squares)

    @property
    def freedom(self) -> float:
        return float(max(self.rows - 1, 3))

    def sample(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """A line for each draw: the slopes, the intercept, and the noise's log precision."""
        freedom, penalties = self.freedom, np.exp(LOG_PENALTIES)[:, None]
        volume = np.log1p(self.spectrum / penalties).sum(1)
        deviance = volume + freedom * np.log(self.squares) + (LOG_PENALTIES / PENALTY_STD) ** 2
        chosen = rng.choice(len(penalties), draws, p=softmax(-deviance / 2))
        variance = self.squares[chosen] / rng.chisquare(freedom, draws)
        precision = self.spectrum + penalties[chosen]
        along = rng.normal(self.pull / precision, np.sqrt(variance[:, None] / precision))
        slopes = along @ self.axes.T
        level = rng.normal(self.means[-1], np.sqrt(variance / self.rows))
        return np.column_stack([slopes, level - slopes @ self.means[:-1], -np.log(variance)])


class RidgeBaseline:
    """A straight line with one level of noise: what any model has to beat."""

    def cost(self, problem: Problem, run: Run) -> list[float]:
        return [len(problem) * problem.encoder.width**2 / 4]

    def job(self, problem: Problem, run: Run) -> Job:
        return Job([], lambda _: Fit(self._posterior(problem), {"noise": "constant"}))

    def _posterior(self, problem: Problem) -> LinearPosterior:
        width, rng = problem.encoder.width, np.random.default_rng(problem.recipe.seed)
        ridge = Ridge.of(problem.inputs[:, :width], problem.observed, problem.floor)
        draws = ridge.sample(DRAWS, rng)
        known = np.average(np.square(problem.observed.sigma), weights=problem.observed.weight)
        draws[:, -1] = -np.log(np.maximum(np.exp(-draws[:, -1]) - known, problem.floor))
        layout, noise = Layout((width, 1), (0, 1), "tanh"), Noise(NORMAL, 1, problem.floor, 1.0)
        stored = draws[None].astype(np.float32), layout, noise
        layer = NetworkPosterior(*stored, problem.transform, problem.fills[:width])
        return LinearPosterior(layer, NO_PRODUCTS)
