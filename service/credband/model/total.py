"""The sum of one new measurement of each row, such as a portfolio's claims.

Each posterior draw is one function across the rows, so the model's doubt is shared and the noise
is not. The moments are exact, and the quantiles come from seeded simulation.
"""

from dataclasses import dataclass

import numpy as np

from credband.errors import InputError
from credband.features.encoder import Encoded
from credband.model.ensemble import AnyPosterior
from credband.predictive.questions import MEAN, Questions

SAMPLES = 4096
MOST_SURE = 0.999  # further out, a quantile would be no more than the farthest sample
PART_ROWS = 32
SIMULATED_ROWS = 4096  # the noise of any further rows adds up to a normal's


@dataclass(frozen=True, eq=False, repr=False)
class Total:
    """In the target's units."""

    rows: int
    mean: float
    std: float
    _samples: np.ndarray

    def quantile(self, p: float) -> float:
        """The value that the sum stays below with probability `p`."""
        check_total(Questions((), (p,)))
        return self._quantile(p)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central interval that holds the sum with probability `level`."""
        check_total(Questions((level,)))
        return self._quantile((1 - level) / 2), self._quantile((1 + level) / 2)

    def _quantile(self, p: float) -> float:
        return float(np.quantile(self._samples, p, method="inverted_cdf"))

    def __repr__(self) -> str:
        lower, upper = self.interval()
        span = f"{self.mean:.6g} (95%: {lower:.6g} to {upper:.6g})"
        return f"credband.Total of {self.rows:,} row(s): {span}"


def check_total(questions: Questions) -> None:
    questions.check()
    for key, asked in ("levels", questions.levels), ("quantiles", questions.quantiles):
        if any(p > MOST_SURE or (key == "quantiles" and 1 - p > MOST_SURE) for p in asked):
            raise InputError(
                f"A total comes from {SAMPLES:,} simulations, which resolve levels up to "
                f"{MOST_SURE}, and quantiles from {1 - MOST_SURE:g} to {MOST_SURE}.",
                (key,),
            )


class Summing:
    """It takes rows in any portions, in bounded memory, and gives the same total for all."""

    def __init__(self, posterior: AnyPosterior) -> None:
        self._posterior, self._rng = posterior, np.random.default_rng(posterior.key)
        self._draws = np.arange(SAMPLES) % posterior.size
        self._waiting: np.ndarray | None = None
        self._rows, self._mean, self._samples = 0, 0.0, np.zeros(SAMPLES)
        # Each draw's mean and variance: of the simulated rows, and of the others.
        self._moments = np.zeros((2, 2, posterior.size))

    def add(self, rows: Encoded) -> None:
        inputs = rows.inputs.copy()
        if rows.new_batches is not None:
            inputs[:, -1] = np.where(rows.new_batches, rows.new_batches, inputs[:, -1])
        inputs = inputs if self._waiting is None else np.vstack([self._waiting, inputs])
        whole = len(inputs) - len(inputs) % PART_ROWS
        for start in range(0, whole, PART_ROWS):
            self._take(inputs[start : start + PART_ROWS])
        self._waiting = inputs[whole:]

    def finish(self) -> Total:
        if self._waiting is not None and len(self._waiting):
            self._take(self._waiting)
        (means, variances), rest = self._moments.sum(0), self._moments[1][:, self._draws]
        samples = self._samples + rest[0] + np.sqrt(rest[1]) * self._rng.standard_normal(SAMPLES)
        return Total(
            self._rows, self._mean, float(np.sqrt(means.var() + variances.mean())), samples
        )

    def _take(self, inputs: np.ndarray) -> None:
        joint = self._posterior.predictive(inputs, joint=True)
        self._moments[int(self._rows >= SIMULATED_ROWS)] += joint.by_draw.sum(1)
        if self._rows < SIMULATED_ROWS:
            self._samples += joint.sample(self._draws, self._rng).sum(1)
        self._rows += len(inputs)
        self._mean += self._sum_of_means(inputs)

    def _sum_of_means(self, inputs: np.ndarray) -> float:
        """Those that the rows have alone, from which the joint draws' average is a little off."""
        asked = Questions(())
        table = np.empty((len(inputs), asked.width))
        self._posterior.predictive(inputs).summarise(asked, table)
        return float(table[:, MEAN].sum())
