from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest

import credband
from tests.problems import weighted

READER = Path(__file__).parents[2] / "examples" / "read_model_file.py"


def documented_cdf():
    return run_path(str(READER))["cdf"]


def assert_same(model, changes, path):
    model.save(path)
    row = model.describe()["example"] | changes
    for p in 0.1, 0.5, 0.9:
        y = model.predict([row]).quantile(p)[0]
        assert documented_cdf()(path, row, y) == pytest.approx(p, abs=1e-4)


@pytest.mark.parametrize(
    "changes",
    [{}, {"colour": "jet", "age": None}, {"colour": "new", "hour": None}, {"day": "2026-05-02"}],
)
def test_the_documented_code_reads_every_kind_of_column(shop_model, changes, tmp_path):
    assert_same(shop_model, changes, tmp_path / "model.joblib")


@pytest.mark.parametrize(
    "choices",
    [
        {"likelihood": "student_t", "noise": "constant", "activation": "relu"},
        {"likelihood": "mixture", "transform": "log1p"},
        {"likelihood": "normal", "noise": 0.3},
    ],
)
def test_the_documented_code_reads_every_likelihood(table, choices, tmp_path):
    model = credband.train(
        table, target="y", family="network", iterations=100, draws=40, holdout=0, **choices
    )
    assert_same(model, {"a": 9.0 if "transform" in choices else 3.0}, tmp_path / "model.joblib")


@pytest.mark.parametrize("changes", [{}, {"colour": "jet", "age": None}, {"colour": "new"}])
def test_the_documented_code_reads_a_blend(blend, changes, tmp_path):
    assert_same(blend, changes, tmp_path / "model.joblib")


@pytest.mark.parametrize(("rows", "most_solved"), [(30, 4000), (600, 4000), (600, 0)])
def test_the_documented_code_reads_a_process_of_any_length(
    rows, most_solved, monkeypatch, tmp_path
):
    monkeypatch.setattr("credband.families.gp.fit.MOST_SOLVED", most_solved)
    a, b, noise = np.random.default_rng(0).normal(size=(3, rows))
    table = pd.DataFrame({"a": a, "b": b, "y": np.sin(a) + b + 0.1 * np.exp(b) * noise})
    model = credband.train(table, target="y", family="gp", holdout=0)
    for changes in {"a": 0.3}, {"a": None}:
        assert_same(model, changes, tmp_path / "model.joblib")


@pytest.mark.parametrize("changes", [{}, {"lot": "3"}, {"lot": "new"}])
def test_the_documented_code_reads_batches_limits_and_bounds(changes, table, tmp_path):
    rows = table[:60].assign(lot=table.index[:60] % 6, over=table.y > 12, error=table.c / 5)
    choices = {"group": "lot", "censored": "over", "sigma": "error", "bounds": "0,30"}
    with weighted(0.25, 0.5, 0.25):
        model = credband.train(rows, target="y", iterations=50, chains=2, holdout=0, **choices)
    assert_same(model, changes, tmp_path / "model.joblib")


def test_the_documented_code_reads_a_calibrated_model(blend, shop, tmp_path):
    assert_same(blend.calibrate(shop.assign(y=2 * shop.y)), {}, tmp_path / "model.joblib")


@pytest.mark.parametrize("changes", [{}, {"a": None}, {"a": 0.01, "b": 50.0, "c": 0.5}])
def test_the_documented_code_reads_a_quadratic_surface_with_a_tail(changes, table, tmp_path, brief):
    rows = table.assign(y=table.y + 9 * table.a * table.c)
    rows.loc[0] = 0, 50, 0.5, 900
    with weighted(0, 0.25, 0.75):
        model = credband.train(rows, target="y", effort="quick", holdout=0)
    assert model.ensemble.tail and len(model.ensemble.lead.posterior.products)
    assert_same(model, changes, tmp_path / "model.joblib")
