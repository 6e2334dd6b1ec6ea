import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, TimeSeriesSplit
from sklearn.preprocessing import scale

from credband.recipe import Recipe
from credband.training import baselines
from credband.training.baselines import PENALTIES, plain_network, ridge
from credband.training.dataset import open_dataset


def fitted(baseline, frame, **choices):
    recipe = Recipe(target="y", **choices)
    return baseline(open_dataset(frame, recipe), recipe)


def linear_table(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(5, 3, (rows, columns))
    y = 7 + x[:, :3].sum(1) + 4 * rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("columns", [8, 90], ids=["tall", "wide"])
@pytest.mark.parametrize(
    ("choices", "splits"),
    [
        ({"group": "day"}, list(LeaveOneGroupOut().split(range(60), groups=np.arange(60) // 10))),
        ({"order_by": "day", "drop": ("day",)}, TimeSeriesSplit(5)),
    ],
    ids=["grouped", "ordered"],
)
def test_ridge_is_scikit_learns_on_the_same_folds(columns, choices, splits):
    frame = linear_table(60, columns)
    x = scale(frame.drop(columns="y"))
    search = GridSearchCV(
        Ridge(), {"alpha": PENALTIES}, scoring="neg_mean_squared_error", cv=splits
    ).fit(x, frame.y)
    prediction = fitted(ridge, frame.assign(day=np.arange(60) // 10), **choices).predict(frame)
    assert prediction.mean == pytest.approx(search.predict(x), abs=1e-3)
    assert prediction.std == pytest.approx(np.sqrt(-search.best_score_), rel=1e-4)


def test_replicates_fool_ridges_noise_unless_they_are_grouped():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(rng.normal(size=(30, 40))).add_prefix("x")
    frame = pd.concat([samples.assign(y=rng.normal(size=30), sample=range(30))] * 4)
    frame["y"] += rng.normal(0, 0.01, len(frame))  # or they would be taken for copies
    fooled = fitted(ridge, frame, drop=("sample",)).predict(frame).std[0]
    honest = fitted(ridge, frame, group="sample").predict(frame).std[0]
    assert fooled < 0.1 and honest > 0.8 * frame.y.std()


def test_ridge_recovers_a_long_tables_line_without_copying_it(monkeypatch):
    frame, recipe = linear_table(100_000, 30), Recipe(target="y")
    data = open_dataset(frame, recipe)
    setup = baselines._with_constant_noise(data, recipe.model_copy(update={"hidden": ()}))
    monkeypatch.setattr(baselines, "set_up", lambda *_, **__: setup)  # encoding is not ridge's cost
    tracemalloc.start()
    model = ridge(data, recipe)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < setup.problem.inputs.nbytes
    prediction = model.predict(frame[:100])
    assert prediction.mean == pytest.approx(7 + frame.values[:100, :3].sum(1), abs=0.3)
    assert prediction.std == pytest.approx(4, rel=0.01)


def test_the_plain_network_learns_a_curve_and_its_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    frame = pd.DataFrame({"x": x, "y": 100 + 10 * x**2 + rng.normal(size=1000)})
    prediction = fitted(plain_network, frame).predict(frame)
    assert mean_squared_error(100 + 10 * x**2, prediction.mean) < 0.2
    assert prediction.std == pytest.approx(1, rel=0.25)
