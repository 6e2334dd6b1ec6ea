"""The predictive distribution: for each row, a mixture over draws behind the target's transform."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import accumulate
from operator import xor
from typing import Any, Protocol

import numpy as np

from credband.jit.simd import LANES
from credband.predictive.likelihoods import SHAPES, VARIANCE
from credband.predictive.mixtures import (
    Draws,
    Mixtures,
    joined,
    log_densities,
    normal_scores,
    quantiles,
    quantiles_by_draw,
    tails,
)
from credband.predictive.questions import Questions
from credband.predictive.summary import moments_by_draw, summarise_rows, tabulate
from credband.predictive.transforms import Transform


@dataclass(frozen=True)
class Predictive:
    """Questions are one line of values, or a line for each row. Answers are rows x values."""

    marginal: Mixtures
    """Of a new measurement."""
    conditional: Mixtures
    """The same, draw by draw. A family that can integrate its draws out has a smoother marginal."""
    draws: Draws
    transform: Transform

    def summarise(self, questions: Questions, table: np.ndarray) -> None:
        """Write the answers to `table`, which has a line of `questions.width` for each row."""
        mixtures = self.marginal, self.conditional, self.draws
        summarise_rows(*mixtures, self.transform, tabulate(questions), self._lines(), table)

    def quantile(self, p: np.ndarray) -> np.ndarray:
        z = self._per_row(p)
        quantiles(self.marginal, z, self._per_row(normal_scores(p)), z)
        return self.transform.inverse(z)

    def quantile_draws(self, p: np.ndarray | float) -> np.ndarray:
        """Each draw's own quantile: rows x draws. `p` is one number, or has that shape."""
        levels, z = np.full((2, len(self.marginal.weight), self.draws.share.size), 0.5, np.float32)
        levels[:, : self.draws.size] = p
        quantiles_by_draw(self.conditional, self.draws, levels, z)
        return self.transform.inverse(z[:, : self.draws.size].astype(float))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.where(y < self.transform.most, self._tail(1.0, y), 1.0)

    def exceedance(self, y: np.ndarray) -> np.ndarray:
        return np.where(y < self.transform.most, self._tail(-1.0, y), 0.0)

    def at_least(self, y: np.ndarray) -> np.ndarray:
        """The exceedance, with any mass at the upper bound."""
        return np.where(y <= self.transform.most, self._tail(-1.0, y), 0.0)

    def pmf(self, y: np.ndarray) -> np.ndarray:
        """Only a bound has any mass of its own."""
        mass, least, most = self._per_row(np.zeros(y.shape)), *self.transform.bounds
        if (y == least).any():
            mass = np.where(y == least, self.cdf(y), mass)
        return np.where(y == most, self.at_least(y), mass) if (y == most).any() else mass

    def steps(self) -> np.ndarray:
        """Values within each row's range at which its CDF jumps."""
        return self._per_row(np.empty(0))

    def probabilities(self) -> list[dict[float, float]]:
        """For each row, every possible value with its chance, if they are few."""
        return [{} for _ in self.marginal.weight]

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        z = self._per_row(self.transform.forward(y))
        log_densities(self.marginal, z, z)
        density, least, most = z + self.transform.log_slope(y), *self.transform.bounds
        with np.errstate(divide="ignore"):  # the mass at a bound is a probability, not a density
            if (y <= least).any():
                density = np.where(y > least, density, np.log(self.cdf(y)))
            if (y >= most).any():
                density = np.where(y < most, density, np.log(self.at_least(y)))
        return density

    def widened(self, sigma: np.ndarray) -> "Predictive":
        """With an error of each row's own, on the transformed scale, added to the noise."""

        def widen(mixtures: Mixtures) -> Mixtures:
            added = np.square(sigma)[:, None] / np.repeat(np.take(VARIANCE, mixtures.shapes), LANES)
            square = mixtures.inverse_scale.astype(float) ** -2 + added
            return mixtures._replace(inverse_scale=(square**-0.5).astype(np.float32))

        return replace(self, marginal=widen(self.marginal), conditional=widen(self.conditional))

    def sample(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One measurement of each row under each of the given draws: draws x rows."""
        mixtures, (start, stop, step) = self.conditional, self.draws.groups[draws // LANES].T
        first, counts = start + draws % LANES, -((start - stop) // step)
        rows = np.arange(len(mixtures.weight))[:, None]
        at, left = first + 0 * rows, rng.random((len(rows), len(draws))) / self.draws.size
        for component in range(1, counts.max()):
            left -= mixtures.weight[rows, at]
            at = np.where((left > 0) & (component < counts), at + step, at)
        noise = np.choose(
            mixtures.shapes[at // LANES], [shape.sample(rng, at.shape) for shape in SHAPES]
        )
        return self.transform.inverse(
            (mixtures.location[rows, at] + noise / mixtures.inverse_scale[rows, at]).T
        )

    @cached_property
    def by_draw(self) -> np.ndarray:
        """E(y | draw) and Var(y | draw), as 2 x rows x draws."""
        both = np.empty((2, len(self.marginal.weight), self.draws.size))
        moments_by_draw(self.conditional, self.draws, self.transform, self._lines(), both)
        return both

    def _lines(self) -> np.ndarray:
        return np.empty((2, self.draws.share.size), np.float32)

    def _per_row(self, values: np.ndarray) -> np.ndarray:
        spread = np.empty((len(self.marginal.weight), values.shape[-1]))
        spread[:] = values
        return spread

    def _tail(self, side: float, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = self._per_row(self.transform.forward(y))
        tails(self.marginal, side, z, z)
        return np.where(y < self.transform.least, float(side < 0), z)


class Posterior(Protocol):
    """All that a prediction asks of a family of models."""

    @property
    def size(self) -> int:
        """How many draws it has."""

    @property
    def key(self) -> int:
        """A number that no other posterior is likely to have."""

    @property
    def transform(self) -> Transform: ...

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        """A row's components have the same bits alone as in any batch.

        Unless `joint`, a draw is right for each row but need not be one function across the rows.
        """


@dataclass(frozen=True, eq=False)
class Stack:
    """The union of posteriors' draws, so each weighs by its size. Sizes are whole vectors."""

    members: tuple[Posterior, ...]
    _layout: list[Any] = field(default_factory=list, init=False)

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def key(self) -> int:
        return reduce(xor, (member.key for member in self.members))

    @property
    def transform(self) -> Transform:
        return self.members[0].transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        parts = [member.predictive(inputs, joint) for member in self.members]
        if not self._layout:  # it is the same for all rows
            self._layout[:] = self._lay_out(parts)
        draws, weights, of_marginal, of_conditional = self._layout
        marginal = joined([part.marginal for part in parts], weights, of_marginal)
        conditional = joined([part.conditional for part in parts], weights, of_conditional)
        return Predictive(marginal, conditional, draws, self.transform)

    def _lay_out(self, parts: list[Predictive]) -> tuple[Any, ...]:
        starts = accumulate((part.conditional.weight.shape[1] for part in parts), initial=0)
        groups = np.vstack(
            [
                part.draws.groups + np.array([at, at, 0])
                for part, at in zip(parts, starts, strict=False)
            ]
        )
        return (
            Draws(self.size, np.full((len(groups), LANES), 1 / self.size, np.float32), groups),
            [part.draws.size / self.size for part in parts],
            np.concatenate([part.marginal.shapes for part in parts]),
            np.concatenate([part.conditional.shapes for part in parts]),
        )
