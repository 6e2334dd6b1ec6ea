import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from credband.recipe import Recipe
from credband.support.progress import Progress
from credband.training import holdout
from credband.training.comparison import Comparison, compare, line_up, variants

QUICK = {"method": "vi", "noise": "constant", "chains": 1, "iterations": 300, "draws": 16}


def scores(frame, folds=3, **choices):
    outcome = compare(frame, Recipe(target="y", **QUICK, **choices), folds, Progress())
    return {model["name"]: model for model in outcome.to_plain()["models"]}


def test_replicates_flatter_random_folds_and_group_removes_the_flattery(brief):
    """The target is pure noise, so no honest error is much below its spread."""
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(rng.normal(size=(24, 30))).add_prefix("x")
    frame = pd.concat([samples.assign(y=rng.normal(size=24), sample=range(24))] * 8)
    frame["y"] += rng.normal(0, 0.01, len(frame))  # or they would be equal rows
    flattered, honest = scores(frame, drop=("sample",)), scores(frame, group="sample")
    for name in ("ridge", "plain network", "vi, constant noise"):
        assert flattered[name]["rmse"] < 0.3 * frame.y.std()
        assert honest[name]["rmse"] > 0.8 * frame.y.std()


def test_every_model_meets_the_same_ordered_folds_and_sees_only_earlier_rows(table, monkeypatch):
    day = np.random.default_rng(0).integers(20, size=len(table))
    seen, fit_and_predict = {}, holdout._fit_and_predict

    def watched(fitter, data, fold, report):
        seen.setdefault(id(fitter), []).append([set(day[rows]) for rows in fold])
        return fit_and_predict(fitter, data, fold, report)

    monkeypatch.setattr(holdout, "_fit_and_predict", watched)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    scores(table.assign(day=day), order_by="day")
    ridge, plain, ours = seen.values()
    assert ridge == plain == ours and len(ridge) == 3
    assert all(max(kept) < min(held) for kept, held in ridge)


def test_the_line_up_is_every_method_and_noise_unless_one_is_named():
    def names(**choices):
        return list(line_up(Recipe(target="y", **choices)))

    assert names()[-3:] == ["Gaussian process", "linear", "blend"]
    assert names(family="gp")[2:] == ["Gaussian process"] and names(family="blend")[2:] == ["blend"]
    networks = {
        name: fitter.args[0] for name, fitter in list(line_up(Recipe(target="y")).items())[2:-3]
    }
    assert len(networks) == 6
    assert all(name == f"{r.method}, {r.noise} noise" for name, r in networks.items())
    assert names(method="agess")[2:] == ["agess, constant noise", "agess, varying noise"]
    assert names(method="vi", noise=0.5) == ["ridge", "plain network", "vi, noise 0.5"]


def test_no_model_starts_from_one_that_saw_the_held_out_rows():
    recipe = Recipe(target="y", start={"weights": "zeros", "median_of": "all-rows.joblib"})
    starts = {
        (f.args[-1].start.weights, f.args[-1].start.median_of) for f in line_up(recipe).values()
    }
    assert starts == {("zeros", None)}


def comparison_of(crps, target="y"):
    """With these scores on three folds, and the flags of the full line-up."""

    def folds(values):
        return [
            {"rows": n, "rmse": v, "nll": v, "crps": v, "seconds": n}
            | {"coverage": {"0.5": n == 30, "0.95": 1.0}}
            for n, v in zip((10, 20, 30), values, strict=True)
        ]

    scores = {name: folds(values) for name, values in crps.items()}
    return Comparison(target, 60, 3, scores, variants(Recipe(target="y")))


LOW, NEAR, HIGH = [1.0, 5.0, 9.0], [0.9, 5.3, 9.2], [3.0, 7.5, 11.0]
VI = "vi, varying noise"


@pytest.mark.parametrize(
    ("crps", "conclusion", "step"),
    [
        ({"linear": LOW, "blend": NEAR}, "Nothing clearly beats the default.", "Keep it"),
        (
            {VI: LOW, "blend": HIGH},
            "beats the default by 2.2 ± 0.17",
            "Train with --family network --method vi --noise varying.",
        ),
        (
            {"ridge": LOW, "linear": NEAR, "blend": HIGH},
            "'ridge' and 'linear' tie for the best CRPS, ahead of the default.",
            "Train with --family linear.",
        ),
        ({"ridge": LOW, "Gaussian process": HIGH}, "'ridge' has the best", "next best, train with"),
    ],
)
def test_the_verdict_is_one_conclusion_and_one_step(crps, conclusion, step):
    found = comparison_of(crps).verdict
    assert conclusion in found[0] and step in found[1]


def test_errors_are_standard_and_the_lead_is_paired():
    a, b, c = [1.0, 5.0, 9.0], [1.1, 5.3, 9.2], [4.0, 6.0, 9.0]
    outcome = comparison_of({"c": c, "b": b, "a": a})
    gap, gap_se = outcome.gap("b", "a")
    assert (outcome.ranked, gap) == (["a", "b", "c"], pytest.approx(0.2))
    assert gap / gap_se == pytest.approx(stats.ttest_rel(b, a).statistic)
    model = outcome.to_plain()["models"][2]
    assert (model["nll"], model["nll_se"]) == pytest.approx((5, stats.sem(a)))
    assert (model["coverage"], model["seconds"]) == ({"0.5": 0.5, "0.95": 1}, 20)


NO_COMPILING_ON_THE_CLOCK = """
import sys, time
from types import SimpleNamespace
from numba.core import event
from credband.jit import compiler
from credband.recipe import Recipe
from credband.support.progress import Progress
from credband.training import comparison
from tests.lengths import BRIEF, lengths

class Slow(event.Listener):
    def on_start(self, _):
        ticks.append(1)

    def on_end(self, _):
        pass

ticks = []
event.register("numba:compiler_lock", Slow())
compiler.time = SimpleNamespace(perf_counter=lambda: len(ticks) + time.perf_counter() / 1e6)
recipe = Recipe(target="y", hidden=(4, 3), chains=2, iterations=40, agess={"warm_up": 20})
with lengths(BRIEF):
    result = comparison.compare(sys.argv[1], recipe, 2, Progress()).to_plain()
assert ticks
assert [round(model["seconds"], 3) for model in result["models"]] == [0] * 11, result
"""


def test_no_kernel_is_compiled_or_loaded_on_a_models_clock(table, tmp_path, monkeypatch):
    """In a new process, with a clock that counts numba's work instead of seconds."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    table[:60].to_csv(tmp_path / "t.csv", index=False)
    subprocess.run(
        [sys.executable, "-c", NO_COMPILING_ON_THE_CLOCK, tmp_path / "t.csv"],
        check=True,
        cwd=Path(__file__).parents[2],
    )
