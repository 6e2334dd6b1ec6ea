"""How does the default do on ten tables of counts, yes/no outcomes and ratings?

    python benchmarks/discrete.py

Each tool gives P(y ≤ k) at every whole k, and is scored by the ranked probability score.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegressionCV, PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section
from protocol import data_folder
from strong_peers import one_hot

MOST_CLASSES = 5  # the peers take a target with more values for a count
FOLDS = KFold(5, shuffle=True, random_state=0)


def ours(x: pd.DataFrame, y: np.ndarray, rows: pd.DataFrame, k: np.ndarray) -> np.ndarray:
    model = credband.train(x.assign(_target=y), target="_target", holdout=0, progress=False)
    return model.predict(rows).cdf(k[:, None]).T


def glm(x: pd.DataFrame, y: np.ndarray, rows: pd.DataFrame, k: np.ndarray) -> np.ndarray:
    inputs, new = map(one_hot(x), (x, rows))
    if len(np.unique(y)) > MOST_CLASSES:
        penalties = {"alpha": np.geomspace(1e-3, 100, 11)}
        best = GridSearchCV(PoissonRegressor(max_iter=500), penalties, cv=FOLDS).fit(inputs, y)
        held_out = cross_val_predict(best.best_estimator_, inputs, y, cv=FOLDS)
        return _scattered(y, held_out, best.predict(new), k)

    def at_most(labels: np.ndarray) -> np.ndarray:
        fitted = LogisticRegressionCV(Cs=np.geomspace(0.01, 100, 9), cv=3, scoring="neg_log_loss")
        return fitted.fit(inputs, labels).predict_proba(new)[:, 1]

    return _by_cut(at_most, y, k, len(rows))


def catboost(x: pd.DataFrame, y: np.ndarray, rows: pd.DataFrame, k: np.ndarray) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    labels = list(x.select_dtypes(exclude="number"))
    settings = {"iterations": 2000, "learning_rate": 0.04, "cat_features": labels}
    settings |= {"thread_count": 1, "verbose": False, "allow_writing_files": False}

    def bagged(kind: Any, y: np.ndarray, **more: str) -> Iterator[tuple[Any, np.ndarray]]:
        for kept, held in FOLDS.split(x):
            check = {"eval_set": (x.iloc[held], y[held]), "early_stopping_rounds": 50}
            yield kind(**settings, **more).fit(x.iloc[kept], y[kept], **check), held

    if len(np.unique(y)) > MOST_CLASSES:
        held_out, means = np.empty(len(y)), []
        for model, held in bagged(CatBoostRegressor, y / y.mean(), loss_function="Poisson"):
            held_out[held] = y.mean() * model.predict(x.iloc[held])
            means.append(y.mean() * model.predict(rows))
        return _scattered(y, held_out, np.mean(means, 0), k)

    def at_most(labels: np.ndarray) -> np.ndarray:
        return np.mean(
            [m.predict_proba(rows)[:, 1] for m, _ in bagged(CatBoostClassifier, labels)], 0
        )

    return _by_cut(at_most, y, k, len(rows))


def _by_cut(
    at_most: Callable[[np.ndarray], np.ndarray], y: np.ndarray, k: np.ndarray, rows: int
) -> np.ndarray:
    """A classifier for each cut that has a few rows on both sides. Other cuts get their share."""
    sides = [(y <= cut).astype(int) for cut in k]
    found = [
        at_most(each) if 5 <= each.sum() <= len(y) - 5 else np.full(rows, each.mean())
        for each in sides
    ]
    return np.sort(found, 0).T


def _scattered(y: np.ndarray, held_out: np.ndarray, means: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Negative binomial, with the shape that suits the out-of-fold means."""

    def around(mean: np.ndarray, log_shape: float) -> Any:
        return stats.nbinom(math.exp(log_shape), 1 / (1 + mean * math.exp(-log_shape)))

    best = optimize.minimize_scalar(lambda s: -around(held_out, s).logpmf(y).sum(), bounds=(-5, 8))
    return around(means[:, None], best.x).cdf(k)


TOOLS = {"credband": ours, "GLM": glm, "CatBoost": catboost}


def measure(tool: str, table: pd.DataFrame) -> tuple[float, float]:
    """On the wide suite's folds: the score, and the CPU seconds of one fold."""
    x, y, scores = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float), []
    k, started = np.arange(3 * y.max() + 1), time.process_time()
    for fold in range(min(5, math.ceil(2000 / len(y)))):
        test = np.arange(len(y)) % 5 == fold
        cdf = TOOLS[tool](x[~test], y[~test], x[test], k)
        scores.append(np.square(cdf - (y[test, None] <= k)).sum(1))
    return np.concatenate(scores).mean(), (time.process_time() - started) / len(scores)


def lines() -> Iterator[dict[str, str]]:
    tables = [pd.read_csv(path) for path in sorted((data_folder() / "discrete").glob("*.csv"))]
    measure("credband", tables[0][:30])  # compiling is not part of a fit
    scores, seconds = np.array([[measure(tool, table) for tool in TOOLS] for table in tables]).T
    for tool, ratios, costs in zip(TOOLS, scores / scores[1:].min(0), seconds, strict=True):
        yield {
            "Tool": tool,
            "Geometric mean": f"{stats.gmean(ratios):.3f}",
            "Worst table": f"{ratios.max():.3f}",
            "Tables won": str((ratios <= 1).sum()),
            "CPU s": f"{costs.sum():.0f}",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        replace_section("benchmarks.md", "discrete", markdown(lines()))
