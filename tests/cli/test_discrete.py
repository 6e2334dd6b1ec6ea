import re
from dataclasses import replace

import numpy as np
import pytest

import credband
from credband.evaluation.findings import holdout_warnings, no_gain, no_skill
from credband.evaluation.scores import score_rows
from credband.model.lineage import schema_changes
from credband.model.tables import read_measured
from credband.recipe import Reading
from tests.cli.discrete import QUICK, RECIPES, model_of, rows_of

FLAGS = "--family=linear", "--effort=quick"
SAID = {
    "count": "a count: the mean is the expected count, in proportion to 'hours'.\n",
    "words": "binary (yes/no): the mean is the chance of 'pass'. For another type, give --target-t",
    "k of n": "binary (k of n, with n in 'tested'): the mean is the expected k.\n",
    "rating": "ordinal (5 values, from 1 to 5)",
    "zeros": "continuous, with exact zeros",
}


def scored(model, table):
    frame, observed, *_ = read_measured(model, table, Reading())
    return frame, score_rows((model.predict(frame), observed))


@pytest.mark.parametrize("kind", RECIPES)
def test_each_type_is_named_scored_and_calibrated_truthfully(run, kind):
    model_of(kind).save("m.joblib")
    rows_of(kind, 100, seed=1).to_csv("new.csv", index=False)
    about = run("inspect", "m.joblib").out
    assert f"The target is {SAID[kind]}" in about
    assert ("for ridge regression" if kind == "zeros" else "for a GLM") in about
    assert "In its" not in about and "nonnegative" not in about
    scores = run("evaluate", "m.joblib", "new.csv", "--by=line").out
    for text in about, scores:
        assert ("95%" in text) == ("only in part" in text) == (kind != "words")
    said = run("calibrate", "m.joblib", "new.csv", "--out=c.joblib")
    assert "no guarantee" in said.out and "need the guarantee" not in said.err
    assert "with no guarantee" in run("inspect", "c.joblib").out


def test_yes_no_scores_set_the_average_chance_beside_the_rate(run):
    model, rows = model_of("words"), rows_of("words", seed=1).assign(y="fail")
    model.save("m.joblib")
    rows.to_csv("new.csv", index=False)
    gap = 100 * model.predict(rows).mean.mean()
    assert f"{gap:.1f} percentage points above" in run("evaluate", "m.joblib", "new.csv").out


@pytest.mark.parametrize("kind", ["words", "count"])
def test_twice_too_many_of_a_rare_event_is_a_bias(kind):
    model, rng = model_of(kind), np.random.default_rng(0)
    rows = rows_of(kind, 1500).assign(heat=151.0, hours=1.0)
    rate = model.predict(rows).mean
    for times, expected in (1, []), (2, ["biased"]):
        y = 1 * (rng.random(1500) < times * rate)
        warnings = model.evaluate(rows.assign(y=y))["warnings"]
        assert [each["code"] for each in warnings if each["code"] != "trained_rows"] == expected
    assert "too low" in warnings[-1]["message"]
    assert f"true values {y.mean():.3g}." in warnings[-1]["message"]


def test_no_gain_names_the_baseline_and_needs_events():
    model, rows = model_of("words"), rows_of("words", seed=1)
    behind = model.scores | {"ridge_rmse": 0.01, "ridge_crps": 0.01}
    assert "no better than a GLM" in next(no_gain(behind))["message"]
    for table, expected in (rows, True), (rows.assign(y="fail"), False):
        warnings = holdout_warnings(model, *scored(model, table), behind)
        assert ("no_gain" in [each["code"] for each in warnings]) == expected


def test_chances_that_go_with_the_outcomes_have_skill_whatever_the_rmse():
    model, rows = model_of("words"), rows_of("words", seed=1)
    close = {"rmse": 0.99, "average_rmse": 1.0}
    assert not no_skill(close, scored(model, rows)[1])
    assert no_skill(close, scored(model, rows.assign(y=rows.y.to_numpy()[::-1]))[1])


def test_a_change_in_what_the_mean_is_changes_the_schema():
    def changes(old, **choices):
        new = credband.train(rows_of(old, 60), target="y", holdout=0, **QUICK, **choices)
        return " ".join(each["message"] for each in schema_changes(model_of(old), new))

    assert not changes("words", success="PASS") and not changes("count", exposure="hours")
    assert "counts 'fail' as 1, where the old one counts 'pass'" in changes("words", success="fail")
    assert "type count, where the old one has ordinal" in changes("rating", target_type="count")
    assert changes("count", target_type="count") == (
        "The new model has no exposure or trials, where the old one has 'hours' as its exposure."
    )


def test_several_targets_share_their_trials_and_a_misfit_is_named(run):
    rows = rows_of("k of n", 60)
    rows.assign(lost=rows.tested - rows.y).to_csv("two.csv", index=False)
    flags = "two.csv", "--target=y", "--trials=tested", "--holdout=0", *FLAGS
    assert run("train", *flags, "--target=lost").status == 0
    means = (credband.load(f"two-{name}.joblib").predict(rows).mean for name in ("y", "lost"))
    np.testing.assert_allclose(sum(means), rows.tested, rtol=0.1)
    status, _, err = run("train", *flags, "--target=heat")
    assert status == 2 and "The target 'heat'" in err


def test_compare_names_a_glm(run):
    rows_of("words", 80).to_csv("words.csv", index=False)
    out = run("compare", "words.csv", "--target=y", "--folds=2", *FLAGS, "--report=r.html").out
    assert "the baseline is a GLM" in out and "ridge" not in out


def test_the_help_groups_the_flags_of_a_target(run):
    panel = run("train", "--help").out.partition("What the target is")[2].partition("Directions")[0]
    assert re.findall(r"--[\w-]+", panel) == [
        "--target-type",
        "--exposure",
        "--trials",
        "--success",
        "--failed",
    ]


def test_a_search_tells_where_it_holds_the_exposure(run):
    model_of("count").save("m.joblib")
    hours = model_of("count").describe()["example"]["hours"]
    flags = "suggest", "m.joblib", "--count=1"
    assert f"'hours' is held at a typical {hours:g}." in run(*flags).err
    assert "held" not in run(*flags, "--fix=hours=2").err


def test_an_optimised_process_is_not_shown_as_sampled_nor_told_to_sample_longer(run):
    rows = rows_of("zeros", 250).assign(y=lambda rows: rows.heat + np.sin(rows.index))
    model = credband.train(rows, target="y", family="gp", holdout=0)
    model.save("gp.joblib")
    out = run("inspect", "gp.joblib").out
    assert "optimised, not sampled" in out and "--family linear or --family network" in out
    assert "Chains" not in out and "R-hat" not in out
    frame, found = scored(model, rows.assign(y=rows.y + 30))
    scores = {"rmse": 1, "ridge_rmse": 2}
    assert "--effort" not in next(holdout_warnings(model, frame, found, scores))["message"]
    parts = (model.ensemble.lead._replace(family="linear"),)
    other = replace(model, ensemble=replace(model.ensemble, parts=parts))
    assert "--effort thorough" in next(holdout_warnings(other, frame, found, scores))["message"]
