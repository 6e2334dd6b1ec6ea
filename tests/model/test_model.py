import json
import sys

import arviz
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credband
from credband.families.interface import Run
from credband.families.network.fit import Network
from credband.inference.interface import unwatched
from credband.support.progress import Progress
from tests.problems import problem_of


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_evaluate_counts_the_rows_that_were_trained_on(model_path, table, tmp_path):
    model, new = credband.load(model_path), table.assign(y=table.y + 1e-3)
    assert (model.evaluate(new)["trained_rows"], codes(model.evaluate(new))) == (0, [])
    mixed = table.assign(y=np.where(table.index < 30, table.y, new.y), extra="x").iloc[::-1, ::-1]
    mixed.to_csv(tmp_path / "mixed.csv", index=False, float_format="%.16e")
    scores = model.evaluate(tmp_path / "mixed.csv")
    assert (scores["trained_rows"], codes(scores)) == (30, ["trained_rows"])


def test_evaluate_warns_when_the_intervals_miss(model, table):
    assert codes(model.evaluate(table.assign(y=table.y + 2))) == ["biased", "low_coverage"]


def test_traces_and_diagnostics_survive_the_file(model, model_path):
    loaded = credband.load(model_path)
    assert (loaded.traces.shape, loaded.traces.dtype) == ((2, 300), np.float32)
    assert_array_equal(loaded.traces, model.traces)
    assert loaded.diagnostics == model.diagnostics
    assert loaded.diagnostics["burn_in"] == 0


def test_stored_diagnostics_are_those_of_arviz_on_the_export(table):
    rows = table.head(50)
    settings = {"method": "mclmc", "hidden": (4,), "chains": 3, "iterations": 400, "holdout": 0}
    model = credband.train(rows, target="y", **settings)
    exported, stored = model.to_arviz(rows), model.diagnostics
    assert_array_equal(exported.posterior["parameters"], model.draws)
    assert_allclose(exported.posterior["mean"].mean(("chain", "draw")), model.predict(rows).mean)
    r_hat, ess = (f(exported, var_names=["mean"])["mean"].values for f in (arviz.rhat, arviz.ess))
    assert stored["predictions"] == pytest.approx(
        {"rows": 50, "r_hat": np.median(r_hat), "ess": np.median(ess)}
        | {"worst_r_hat": r_hat.max(), "worst_ess": ess.min()}
    )
    settled = model.traces[:, 120:]
    mean, r_hat, ess = (float(f(settled)) for f in (np.mean, arviz.rhat, arviz.ess))
    expected = {"mean": mean, "r_hat": r_hat, "ess": ess}
    assert stored["log_density"] == pytest.approx(expected, rel=1e-3)


def test_to_arviz_names_the_package_that_it_needs(model, monkeypatch):
    assert list(model.to_arviz().posterior) == ["parameters"]
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(credband.CredbandError, match="pip install arviz"):
        model.to_arviz()


@pytest.mark.parametrize("method", ["agess", "vi", "mclmc"])
def test_a_run_cut_far_too_short_says_so_in_strict_json(table, method):
    notes, progress = [], Progress()
    progress.note = notes.append
    settings = {"method": method, "hidden": (4,), "chains": 1, "iterations": 10, "draws": 2}
    diagnostics = credband.train(table, target="y", progress=progress, **settings).diagnostics
    assert "too_short" in codes(diagnostics)
    assert notes[4:] == [f"Warning: {warning['message']}" for warning in diagnostics["warnings"]]
    assert json.loads(json.dumps(diagnostics, allow_nan=False))["predictions"]["r_hat"] is None


def test_a_cold_start_is_caught_still_climbing(table):
    settings = {"method": "vi", "start": {"weights": "random"}, "iterations": 1000, "holdout": 0}
    assert "still_climbing" in codes(credband.train(table, target="y", **settings).diagnostics)


def test_a_chain_that_learned_nothing_is_caught(table):
    tasks, finish = Network("normal").job(
        problem_of(table, hidden=4, chains=3, iterations=2000), Run()
    )
    chains = [task(unwatched()) for task in tasks]
    assert codes(finish(chains).sampling) == []
    chains[0].draws[:], chains[0].log_density[:] = 0, chains[1].log_density.mean() - 2 * len(table)
    assert codes(finish(chains).sampling) == ["stuck_chain"]


def test_divergences_reach_the_user(table):
    settings = {"hidden": (4,), "chains": 2, "iterations": 2000, "holdout": 0}
    untuned = {"burn_in": 0, "energy_variance": 1e-12}
    diagnostics = credband.train(table, target="y", mclmc=untuned, **settings).diagnostics
    assert diagnostics["divergences"] > 200 and "divergences" in codes(diagnostics)


def test_a_default_run_raises_no_warning(table):
    assert codes(credband.train(table, target="y", method="mclmc").diagnostics) == []


def test_a_tilde_is_the_home_folder(model, table, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    table.to_csv(tmp_path / "rows.csv", index=False)
    model.save("~/saved.joblib")
    assert (tmp_path / "saved.joblib").exists()
    assert credband.load("~/saved.joblib").evaluate("~/rows.csv")["rows"] == len(table)


def test_a_model_is_its_own_recipe_and_one_level_needs_no_list(model, table):
    assert credband.train(table, model).version == model.version
    assert "lower_90" in model.predict(table).to_frame(levels=0.9)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda table: credband.train(table, table.y), "BayesianRegressor"),
        (lambda table: credband.train(table, "y"), "give it as the target"),
        (lambda table: credband.suggest("model.joblib", table, 1), "credband.load"),
    ],
)
def test_a_natural_slip_gets_advice(table, slip, advice):
    with pytest.raises(credband.CredbandError, match=advice):
        slip(table)
