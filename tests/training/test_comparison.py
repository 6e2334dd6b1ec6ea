import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from credband.recipe import Recipe
from credband.support.progress import Progress
from credband.training import comparison
from credband.training.comparison import Comparison, compare, line_up
from credband.training.dataset import open_dataset

QUICK = {"method": "vi", "noise": "constant", "chains": 1, "iterations": 300, "draws": 16}


def scores(frame, folds=3, **choices):
    outcome = compare(frame, Recipe(target="y", **QUICK, **choices), folds, Progress())
    return {model["name"]: model for model in outcome.to_plain()["models"]}


def test_replicates_flatter_random_folds_and_group_removes_the_flattery():
    """The target is pure noise, so no honest error is much below its spread."""
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(rng.normal(size=(24, 30))).add_prefix("x")
    frame = pd.concat([samples.assign(y=rng.normal(size=24), sample=range(24))] * 8)
    frame["y"] += rng.normal(0, 0.01, len(frame))  # or they would be taken for copies
    flattered, honest = scores(frame, drop=("sample",)), scores(frame, group="sample")
    for name in ("ridge", "plain network", "vi, constant noise"):
        assert flattered[name]["rmse"] < 0.3 * frame.y.std()
        assert honest[name]["rmse"] > 0.8 * frame.y.std()


def test_every_model_meets_the_same_ordered_folds_and_sees_only_earlier_rows(table, monkeypatch):
    day = np.random.default_rng(0).integers(20, size=len(table))
    seen, run_trial = {}, comparison.run_trial

    def watched_trial(candidate, data, split):
        def watched_fit(kept, recipe):
            if "day" in kept.frame:  # not the rehearsal
                days = set(kept.frame.day), set(day[split[1]])
                seen.setdefault(candidate.name, []).append(days)
            return candidate.fit(kept, recipe)

        return run_trial(candidate._replace(fit=watched_fit), data, split)

    monkeypatch.setattr(comparison, "run_trial", watched_trial)
    scores(table.assign(day=day), order_by="day")
    assert seen["ridge"] == seen["plain network"] == seen["vi, constant noise"]
    assert len(seen["ridge"]) == 3
    assert all(max(kept) < min(held) for kept, held in seen["ridge"])


def test_the_line_up_is_every_method_and_noise_unless_one_is_named():
    def names(**choices):
        return [candidate.name for candidate in line_up(Recipe(target="y", **choices))]

    everything = line_up(Recipe(target="y"))[2:-2]
    assert (
        names()[-2:] == ["Gaussian process", "blend"] and names(family="gp")[2:] == names()[-2:-1]
    )
    assert len({(c.recipe.method, c.recipe.noise) for c in everything}) == 6
    assert all(c.name == f"{c.recipe.method}, {c.recipe.noise} noise" for c in everything)
    assert names(method="agess")[2:] == ["agess, constant noise", "agess, varying noise"]
    assert names(method="vi", noise=0.5) == ["ridge", "plain network", "vi, noise 0.5"]


def test_no_model_starts_from_one_that_saw_the_held_out_rows():
    recipe = Recipe(target="y", start={"weights": "zeros", "median_of": "all-rows.joblib"})
    starts = {(c.recipe.start.weights, c.recipe.start.median_of) for c in line_up(recipe)}
    assert starts == {("zeros", None)}


def test_errors_are_standard_and_the_lead_is_paired():
    def folds(values):
        return [
            {"rows": n, "rmse": v, "nll": v, "crps": v, "coverage": {"0.5": n == 30}, "seconds": n}
            for n, v in zip((10, 20, 30), values, strict=True)
        ]

    a, b, c = [1.0, 5.0, 9.0], [1.1, 5.3, 9.2], [4.0, 6.0, 9.0]
    outcome = Comparison("y", 60, 3, {"c": folds(c), "b": folds(b), "a": folds(a)})
    best, runner_up, gap, gap_se = outcome.lead
    assert (best, runner_up, gap) == ("a", "b", pytest.approx(0.2))
    assert gap / gap_se == pytest.approx(stats.ttest_rel(b, a).statistic)
    model = outcome.to_plain()["models"][2]
    assert (model["nll"], model["nll_se"]) == pytest.approx((5, stats.sem(a)))
    assert (model["coverage"], model["seconds"]) == ({"0.5": 0.5}, 20)


def test_a_trial_survives_pickling(table):
    recipe = Recipe(target="y", **QUICK)
    data, split = open_dataset(table, recipe), (np.arange(150), np.arange(150, 200))
    for candidate in line_up(recipe):
        task = partial(comparison.run_trial, candidate, data, split)
        assert pickle.loads(pickle.dumps(task))()["crps"] == task()["crps"]


NO_COMPILING_ON_THE_CLOCK = """
import sys
from types import SimpleNamespace
from numba.core import event
from credband.training import comparison
from credband.support.progress import Progress
from credband.recipe import Recipe

recipe = Recipe(target="y", hidden=(4, 3), chains=2, iterations=40, agess={"warm_up": 20})
with event.install_recorder("numba:compiler_lock") as compiling:
    comparison.time = SimpleNamespace(perf_counter=lambda: len(compiling.buffer))
    result = comparison.compare(sys.argv[1], recipe, 2, Progress()).to_plain()
assert compiling.buffer
assert [model["seconds"] for model in result["models"]] == [0] * 10, result
"""


def test_no_kernel_is_compiled_or_loaded_on_a_models_clock(table, tmp_path):
    """In a new process, with a clock that counts numba's work instead of seconds."""
    table.to_csv(tmp_path / "t.csv", index=False)
    subprocess.run(
        [sys.executable, "-c", NO_COMPILING_ON_THE_CLOCK, tmp_path / "t.csv"], check=True
    )
