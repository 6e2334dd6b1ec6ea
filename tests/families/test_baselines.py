import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error

from credband.families.baselines import PLAIN_NETWORK, RIDGE
from credband.families.linear.ridge import Ridge
from credband.recipe import Recipe
from tests.problems import baseline, problem_of


def fitted(which, frame, **choices):
    return baseline(which, frame, Recipe(target="y", **choices))


def linear_table(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(5, 3, (rows, columns))
    y = 7 + x[:, :3].sum(1) + 4 * rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(("columns", "most"), [(8, 4.5), (90, 6.5)], ids=["tall", "wide"])
def test_ridge_is_a_linear_model_whose_intervals_hold(columns, most):
    frame = linear_table(1060, columns)
    model = fitted(RIDGE, frame[:60])
    scores = model.evaluate(frame[60:])
    assert model.describe()["family"]["weights"]["linear"] == 1
    assert scores["rmse"] < most and scores["coverage"]["0.9"] == pytest.approx(0.9, abs=0.07)


def test_ridge_recovers_a_long_tables_line_without_copying_it():
    frame = linear_table(100_000, 30)
    problem = problem_of(frame)
    tracemalloc.start()
    Ridge.of(problem.inputs, problem.observed, problem.floor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < problem.inputs.nbytes
    prediction = fitted(RIDGE, frame).predict(frame[:100])
    assert prediction.mean == pytest.approx(7 + frame.values[:100, :3].sum(1), abs=0.3)
    assert prediction.std == pytest.approx(4, rel=0.01)


def test_the_plain_network_learns_a_curve_and_its_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    frame = pd.DataFrame({"x": x, "y": 100 + 10 * x**2 + rng.normal(size=1000)})
    prediction = fitted(PLAIN_NETWORK, frame).predict(frame)
    assert mean_squared_error(100 + 10 * x**2, prediction.mean) < 0.2
    assert prediction.std == pytest.approx(1, rel=0.25)
