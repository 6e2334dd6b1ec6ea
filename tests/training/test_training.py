import time
from threading import Event

import numpy as np
import pandas as pd
import pytest

import credband
from credband.recipe import MethodName
from credband.support.progress import Progress

QUICK = {"target": "y", "hidden": (4,), "chains": 3, "iterations": 40, "holdout": 0}
METHODS = MethodName.__args__


def widening(rows, seed):
    """A curve whose noise grows tenfold along `a`, and that noise."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, rows))
    noise = 0.05 * 10 ** ((a + 1) / 2)
    y = np.sin(3 * a) + b * b + noise * rng.standard_normal(rows)
    return pd.DataFrame({"a": a, "b": b, "y": y}), noise


@pytest.mark.parametrize("method", METHODS)
def test_learned_noise_tracks_the_truth(method):
    model = credband.train(
        widening(800, 0)[0], target="y", method=method, family="network", holdout=0, chains=2
    )
    new, noise = widening(2000, 1)
    assert np.corrcoef(model.predict(new).noise_std, noise)[0, 1] > 0.9
    assert 0.87 <= model.evaluate(new)["coverage"]["0.9"] <= 0.94


@pytest.mark.parametrize("method", METHODS)
def test_draws_depend_on_the_seed_and_not_on_the_cores(table, method, monkeypatch):
    on_all = credband.train(table, method=method, **QUICK).draws
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert np.array_equal(credband.train(table, method=method, **QUICK).draws, on_all)
    assert not np.array_equal(credband.train(table, method=method, seed=1, **QUICK).draws, on_all)


def test_fixed_and_constant_noise(table):
    fixed = credband.train(table, method="vi", noise=0.25, **QUICK).predict(table)
    np.testing.assert_allclose(fixed.noise_std, 0.25, rtol=1e-5)
    constant = credband.train(table, method="vi", noise="constant", **QUICK).predict(table)
    assert np.ptp(constant.noise_std) == 0


def test_an_interrupt_stops_every_chain(table, monkeypatch):
    started, stopped = Event(), Event()

    def endless(given, problem, rng, meter):
        started.set()
        for _ in range(3000):
            if meter.stop[0]:
                stopped.set()
                return
            time.sleep(0.01)

    class Impatient(Progress):
        def update(self, stage, fraction):
            if started.is_set():
                raise KeyboardInterrupt

    monkeypatch.setattr("credband.families.network.fit.run_chain", endless)
    with pytest.raises(KeyboardInterrupt):
        credband.train(table, progress=Impatient(), **QUICK)
    assert stopped.wait(20)


def test_a_model_file_is_a_recipe_whose_defaults_are_chosen_anew(table, tmp_path):
    credband.train(table, method="vi", **QUICK).save(tmp_path / "old.joblib")
    again = credband.train(table, tmp_path / "old.joblib", method="mclmc", chains=2)
    recipe = again.describe()["recipe"]
    assert (recipe["hidden"], recipe["iterations"], recipe["draws"]) == ([4], 40, 56)


def test_a_chain_starts_from_the_median_of_a_single_chain(table, tmp_path, model_path):
    settings = {**QUICK, "method": "vi", "chains": 1}
    first = credband.train(table, **settings)
    first.save(tmp_path / "first.joblib")
    start = {"weights": "zeros", "median_of": str(tmp_path / "first.joblib")}
    still = credband.train(table, start=start, vi={"learning_rate": 1e-9}, **settings)
    median = np.median(first.draws[0], 0)
    np.testing.assert_allclose(still.draws[0].mean(0)[:21], median[:21], atol=1e-3)
    with pytest.raises(credband.CredbandError, match="2 chains"):
        credband.train(table, start={"median_of": str(model_path)}, **settings)


def test_the_latest_rows_are_the_ones_held_out(table):
    drifting = table.assign(day=np.arange(200), y=table.y + 100 * (np.arange(200) >= 160))
    settings = {**QUICK, "method": "vi", "holdout": 0.2, "drop": ["day"]}
    scores = credband.train(drifting, order_by="day", **settings).scores
    assert scores["rows"] == 40
    assert scores["coverage"]["0.95"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda t: t.head(3), "Too few rows"), (lambda t: t.assign(y=1.0), "constant")],
)
def test_hopeless_tables_are_refused(table, change, cause):
    with pytest.raises(credband.CredbandError, match=cause):
        credband.train(change(table), **QUICK)


def test_a_holdout_that_leaves_too_few_rows_is_named_as_the_cause(table):
    with pytest.raises(credband.CredbandError, match=r"--holdout 0.99 leaves 1 of the 10 rows"):
        credband.train(table.head(10), target="y", holdout=0.99)
