"""Three strong ways to get error bars. Each returns a function from rows to a `Forecast`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold

PROBABILITIES = (np.arange(100) + 0.5) / 100
TUNING_ROWS = 800


class Forecast(NamedTuple):
    mean: np.ndarray
    quantiles: np.ndarray
    """Rows x `PROBABILITIES`."""

    def by_row(self, y: np.ndarray) -> pd.DataFrame:
        """The CRPS is twice the mean pinball loss.

        A value that several quantiles equal is in the 50% interval by the share of them that are.
        """
        miss, ends = y[:, None] - self.quantiles, self.quantiles.T
        quartiles = (ends[24] + ends[25]) / 2, (ends[74] + ends[75]) / 2
        below, at_most = (miss > 0).mean(1), (miss >= 0).mean(1)
        share = (at_most.clip(0.25, 0.75) - below.clip(0.25, 0.75)) / (at_most - below + 1e-300)
        inside = (quartiles[0] <= y) & (y <= quartiles[1])
        return pd.DataFrame(
            {
                "crps": 2 * np.maximum(PROBABILITIES * miss, (PROBABILITIES - 1) * miss).mean(1),
                "square": np.square(y - self.mean),
                "cover_50": np.where(at_most > below, share, inside),
                "cover_95": (ends[2] <= y) & (y <= ends[97]),
            }
        )


Forecaster = Callable[[pd.DataFrame], Forecast]


def catboost(x: pd.DataFrame, y: np.ndarray, **more: Any) -> Forecaster:
    """Five models, each stopped early on its own fifth of the rows, so that all rows are used.

    Their out-of-fold errors, scaled by a forest's estimate of their size, give the distribution.
    """
    from catboost import CatBoostRegressor

    labels, numeric = list(x.select_dtypes(exclude="number")), one_hot(x)
    settings = {"iterations": 3000, "cat_features": labels, "thread_count": 1, "verbose": False}
    settings |= more
    models, errors, x = [], np.empty(len(y)), x.fillna(dict.fromkeys(labels, ""))
    for kept, held in KFold(5, shuffle=True, random_state=0).split(x):
        model = CatBoostRegressor(**settings, learning_rate=0.08, allow_writing_files=False)
        model.fit(x.iloc[kept], y[kept], eval_set=(x.iloc[held], y[held]), early_stopping_rounds=50)
        errors[held] = y[held] - model.predict(x.iloc[held])
        models.append(model)
    bagging = {"bootstrap": True, "oob_score": True, "random_state": 0}
    sizes = ExtraTreesRegressor(100, min_samples_leaf=10, **bagging)
    sizes.fit(numeric(x), np.abs(errors))
    least = 0.05 * np.abs(errors).mean()
    shape = np.quantile(errors / (least + sizes.oob_prediction_), PROBABILITIES, method="weibull")

    def forecast(rows: pd.DataFrame) -> Forecast:
        rows = rows.fillna(dict.fromkeys(labels, ""))
        mean = np.mean([model.predict(rows) for model in models], 0)
        return Forecast(mean, mean[:, None] + np.outer(least + sizes.predict(numeric(rows)), shape))

    return forecast


def gaussian_process(x: pd.DataFrame, y: np.ndarray) -> Forecaster:
    """Matérn 5/2 with a length for each input, tuned by L-BFGS on at most 800 rows."""
    numeric, z = one_hot(x), (y - y.mean()) / y.std()
    inputs, tuning = numeric(x), np.random.default_rng(0).permutation(len(y))[:TUNING_ROWS]

    def matern(a: np.ndarray, b: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariances, and their slopes in the squared distance over -5/6."""
        s = np.sqrt(5) * cdist(a * np.exp(-logs[2:]), b * np.exp(-logs[2:]))
        decay = np.exp(logs[0] - s)
        return (1 + s + s * s / 3) * decay, (1 + s) * decay

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        a, t = inputs[tuning], z[tuning]
        k, slope = matern(a, a, logs)
        factor = linalg.cho_factor(k + np.exp(logs[1]) * np.eye(len(t)))
        alpha = linalg.cho_solve(factor, t)
        pull = np.outer(alpha, alpha) - linalg.cho_solve(factor, np.eye(len(t)))
        m, a = pull * slope, a * np.exp(-logs[2:])
        by_length = 5 / 3 * (m.sum(1) @ np.square(a) - ((m @ a) * a).sum(0))
        gradient = np.r_[0.5 * (pull * k).sum(), 0.5 * np.exp(logs[1]) * pull.trace(), by_length]
        return 0.5 * t @ alpha + np.log(factor[0].diagonal()).sum(), -gradient

    start = np.r_[0, -2, np.full(inputs.shape[1], 0.5 * np.log(inputs.shape[1]))]
    bounds = [(-5, 7), (-13, 1)] + [(-4, 8)] * inputs.shape[1]
    logs = optimize.minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
    factor = linalg.cholesky(
        matern(inputs, inputs, logs)[0] + np.exp(logs[1]) * np.eye(len(y)), True
    )

    def forecast(rows: pd.DataFrame) -> Forecast:
        white = linalg.solve_triangular(factor, matern(inputs, numeric(rows), logs)[0], lower=True)
        mean = y.mean() + y.std() * linalg.solve_triangular(factor, z, lower=True) @ white
        std = y.std() * np.sqrt(np.exp(logs[:2]).sum() - np.square(white).sum(0))
        return Forecast(mean, norm.ppf(PROBABILITIES, mean[:, None], std[:, None]))

    return forecast


def forest(x: pd.DataFrame, y: np.ndarray) -> Forecaster:
    from quantile_forest import ExtraTreesQuantileRegressor

    numeric = one_hot(x)
    trees = ExtraTreesQuantileRegressor(200, min_samples_leaf=2, random_state=0)
    trees.fit(numeric(x), y)
    return lambda rows: Forecast(
        trees.predict(numeric(rows), "mean"), trees.predict(numeric(rows), list(PROBABILITIES))
    )


def one_hot(x: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Numbers are standardised, with the mean in a gap. Labels become columns of 0 and 1."""
    numbers, columns = x.select_dtypes("number"), pd.get_dummies(x).columns
    mean, std = numbers.mean(), numbers.std().replace(0, 1)

    def numeric(rows: pd.DataFrame) -> np.ndarray:
        rows = rows.assign(**((rows[mean.index] - mean) / std).fillna(0))
        return pd.get_dummies(rows).reindex(columns=columns, fill_value=0).to_numpy(float)

    return numeric


STRONG_PEERS = {
    "CatBoost": catboost,
    "Gaussian process": gaussian_process,
    "Quantile forest": forest,
}
