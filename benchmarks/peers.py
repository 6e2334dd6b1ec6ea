"""The tools that users pick today. Each is fitted by one function, which returns its scorer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.model_selection import train_test_split

import strong_peers

Scorer = Callable[[np.ndarray, np.ndarray], dict[str, float]]
MANY_ROWS = 5000
MAPIE_LEVELS = (0.2, 0.5, 0.7, 0.85, 0.95)


def fit_ngboost(x: np.ndarray, y: np.ndarray) -> Any:
    """As in its paper: pick the rounds on a fifth of the rows, then refit on all of them.

    Like the paper on its largest table, large tables get a higher rate and mini-batches.
    """
    from ngboost import NGBRegressor

    large = len(y) > MANY_ROWS
    settings = {"learning_rate": 0.05, "minibatch_frac": 0.5} if large else {"learning_rate": 0.01}
    settings |= {"verbose": False, "random_state": 0}
    kept_x, held_x, kept_y, held_y = train_test_split(x, y, test_size=0.2, random_state=0)
    trial = NGBRegressor(n_estimators=500 if large else 2000, **settings)
    trial.fit(kept_x, kept_y, held_x, held_y, early_stopping_rounds=100)
    return NGBRegressor(n_estimators=trial.best_val_loss_itr + 1, **settings).fit(x, y)


def ngboost(x: np.ndarray, y: np.ndarray) -> Scorer:
    model = fit_ngboost(x, y)
    return lambda x, y: _score_normal(y, **model.pred_dist(x).params)


def catboost(x: np.ndarray, y: np.ndarray) -> Scorer:
    """The wide suite's. It has quantiles, and no density."""
    forecast = strong_peers.catboost(pd.DataFrame(x).add_prefix("x"), y)

    def score(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        means = forecast(pd.DataFrame(x).add_prefix("x")).by_row(y).mean()
        return {**means, "nll": np.nan, "rmse": np.sqrt(means.square)}

    return score


def mapie(x: np.ndarray, y: np.ndarray) -> Scorer:
    """Conformalised quantile regression. It has no density, and its CRPS joins its quantiles."""
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    kept_x, held_x, kept_y, held_y = train_test_split(x, y, test_size=0.25, random_state=0)

    def quantile(p: float) -> Any:
        model = HistGradientBoostingRegressor(
            loss="quantile", quantile=p, max_iter=200, min_samples_leaf=10, random_state=0
        )
        return model.fit(kept_x, kept_y)

    median = quantile(0.5)
    models = {
        level: ConformalizedQuantileRegressor(
            [quantile((1 - level) / 2), quantile((1 + level) / 2), median], level, prefit=True
        ).conformalize(held_x, held_y)
        for level in MAPIE_LEVELS
    }

    def score(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        bounds = {level: model.predict_interval(x)[1][:, :, 0] for level, model in models.items()}
        held = {level: ((b[:, 0] <= y) & (y <= b[:, 1])).mean() for level, b in bounds.items()}
        known = np.sort([0.5, *((1 + side * level) / 2 for level in bounds for side in (-1, 1))])
        values = np.sort(np.column_stack([median.predict(x), *bounds.values()]), 1)
        p = (np.arange(200) + 0.5) / 200
        miss = y[:, None] - np.array([np.interp(p, known, row) for row in values])
        return {
            "nll": np.nan,
            "rmse": np.sqrt(np.mean(np.square(median.predict(x) - y))),
            "crps": 2 * np.maximum(p * miss, (p - 1) * miss).mean(),
            "cover_50": held[0.5],
            "cover_95": held[0.95],
        }

    return score


PEERS = {"NGBoost": ngboost, "CatBoost": catboost, "MAPIE": mapie}


def _score_normal(y: np.ndarray, loc: np.ndarray, scale: np.ndarray) -> dict[str, float]:
    z = (y - loc) / scale
    return {
        "nll": -norm.logpdf(y, loc, scale).mean(),
        "rmse": np.sqrt(np.mean(np.square(y - loc))),
        "crps": np.mean(scale * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)),
        "cover_50": np.mean(np.abs(z) <= norm.ppf(0.75)),
        "cover_95": np.mean(np.abs(z) <= norm.ppf(0.975)),
    }
