"""Weights for predictive distributions, from how their mixtures score out of fold.

It follows Yao, Vehtari, Simpson and Gelman: "Using stacking to average Bayesian predictive
distributions". The loss joins the CRPS, which cares too little for a distribution's shape, with
the log score, which spikes can flatter. The weights have a Dirichlet prior, which matters on 20
rows and fades on 2,000.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from credband.evaluation.scores import log_score
from credband.model.ensemble import WEIGHT_STEPS
from credband.model.prediction import Prediction, as_measured
from credband.observations import Observations

LEVELS = (np.arange(16)[:, None] + 0.5) / 16
LOG_SCORE_SHARE = 1 / 3
PRECISE = 0.1  # of the targets' spread: a known error past this makes its row count for less
LEAST_WEIGHT = 0.2  # a lighter part would cost more than it adds


class Forecast(NamedTuple):
    """Predictive distributions, as far as the score of a mixture needs them."""

    errors: np.ndarray
    """Rows x quantiles, less the truth. Beyond a limit no error is known, so there it is 0."""
    log_density: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, prediction: Prediction, observed: Observations, spread: float) -> Self:
        """`spread` is that of all the table's targets."""
        prediction = as_measured(prediction, observed)
        errors = prediction.quantile(LEVELS) - observed.values
        # The least precise rows would rule the CRPS, though they tell candidates apart least.
        errors /= np.hypot(1, observed.sigma / (PRECISE * spread))
        errors[observed.censoring * errors > 0] = 0.0
        return cls(errors.T, log_score(prediction, observed), observed.weight)

    @classmethod
    def joined(cls, folds: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*folds, strict=True)))

    def behind_hurdle(self, y: np.ndarray, chance: np.ndarray) -> "Forecast":
        """This is of the values above zero, and each row has that `chance` of one."""
        among = 1 - (1 - LEVELS.T) / chance[:, None]
        picks = (among * len(LEVELS)).astype(int).clip(0, len(LEVELS) - 1)
        errors = np.where(among > 0, np.take_along_axis(self.errors, picks, 1), -y[:, None])
        log_density = np.where(y > 0, np.log(chance) + self.log_density, np.log1p(-chance))
        return Forecast(errors, log_density, self.weight)

    def at(self, rows: np.ndarray) -> "Forecast":
        return Forecast(*(array[rows] for array in self))


def losses(forecasts: Sequence[Forecast], weights: np.ndarray) -> np.ndarray:
    """Of the mixture under each line of `weights`, in units like a negative log likelihood's."""
    if not len(forecasts[0].weight):
        return np.zeros(len(weights))
    share = forecasts[0].weight / forecasts[0].weight.sum()
    errors = [forecast.errors for forecast in forecasts]
    # The CRPS is E|X - y| - E|X - X'| / 2, and so a quadratic in the weights.
    misses = [share @ np.abs(each).mean(1) for each in errors]
    apart = np.diag([share @ _mean_gap(each) for each in errors])
    for a, b in combinations(range(len(errors)), 2):
        pooled = share @ _mean_gap(np.hstack([errors[a], errors[b]]))
        apart[a, b] = apart[b, a] = 2 * pooled - (apart[a, a] + apart[b, b]) / 2
    crps = weights @ misses - (weights @ apart * weights).sum(1) / 2
    logs = np.array([forecast.log_density for forecast in forecasts])
    nll = -(logs.max(0) + np.log(weights @ np.exp(logs - logs.max(0)) + 1e-300)) @ share
    each_row = (1 - LOG_SCORE_SHARE) * np.log(np.maximum(crps, 1e-300)) + LOG_SCORE_SHARE * nll
    return each_row / np.square(share).sum()


def stack(forecasts: Sequence[Forecast], prior: Sequence[float]) -> np.ndarray:
    """The weights' posterior mean, in whole steps. `prior` has the Dirichlet's concentrations."""
    steps = _ways_to_share(len(prior))
    grid = steps / WEIGHT_STEPS
    log_prior = np.log(steps + 0.5) @ (np.array(prior) - 1)
    mean = softmax(log_prior - losses(forecasts, grid)) @ grid
    mean[mean < min(LEAST_WEIGHT, mean.max())] = 0.0
    return grid[np.square(grid - mean / mean.sum()).sum(1).argmin()]


def _mean_gap(values: np.ndarray) -> np.ndarray:
    """In each line, the mean distance between two values."""
    count = values.shape[1]
    return np.sort(values) @ np.arange(1 - count, count, 2) * (2 / count**2)


@cache
def _ways_to_share(parts: int) -> np.ndarray:
    picks = combinations_with_replacement(range(parts), WEIGHT_STEPS)
    return np.array([np.bincount(each, minlength=parts) for each in picks])
