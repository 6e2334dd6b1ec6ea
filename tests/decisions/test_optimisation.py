from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import credband
from credband import report
from credband.decisions import optimisation
from credband.decisions.tolerances import _normal_sample
from tests.decisions.conftest import truth


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(optimisation, "GENERATIONS", 30)


def test_the_cheapest_rows_meet_the_requirement_in_truth(fitted):
    rows = credband.optimise(fitted, minimise="a", require="y > 15", where="layers <= 4")
    added = ["probability", "y_mean", "y_lower_95", "y_upper_95", "warnings"]
    assert list(rows) == fitted.features + added and len(rows.drop_duplicates()) == 5
    assert rows.a.is_monotonic_increasing and rows.a[0] == pytest.approx(0.53, abs=0.06)
    assert rows.probability.tolist() == fitted.predict(rows).exceedance(15).tolist()
    assert rows.probability.min() >= 0.95 and stats.norm.sf(15, truth(rows), 0.2).mean() > 0.88
    assert set(rows.warnings) == {""} and rows.layers.max() == 4


def test_a_search_says_when_the_error_bars_failed_their_check(fitted):
    assert credband.optimise(fitted, maximise="y", count=1).attrs["notes"] == []
    unsound = replace(fitted, diagnostics={"warnings": [{"code": "low_coverage", "message": ""}]})
    (note,) = credband.optimise(unsound, maximise="y", count=1).attrs["notes"]
    assert "the error bars of 'y' failed" in note


def test_several_models_multiply_their_chances(process, lab):
    other = lab.drop(columns=["y", "idle"]).assign(cost=lab.a + 0.1 * lab.idle)[::-1]
    cost = credband.train(other.query("kind != 'steel'"), target="cost", family="gp", holdout=0)
    rows = credband.optimise(
        [process, cost], maximise="y - cost", require=["0.2<cost<0.6", "y>=13"], count=2
    )
    costs = cost.predict(rows)
    both = (costs.cdf(0.6) - costs.cdf(0.2)) * process.predict(rows).exceedance(13)
    np.testing.assert_allclose(rows.probability, both, atol=1e-5)
    assert "steel" not in set(rows.kind) and 0.4 < rows.cost_mean[0] < 0.6


def test_a_match_hits_the_value(process):
    assert credband.optimise(process, match={"Y": 14}).y_mean[0] == pytest.approx(14, abs=0.05)


def test_a_match_that_is_out_of_reach_says_so(process):
    near, far = (credband.optimise(process, match={"y": y}, count=1) for y in (14, 21))
    assert (near.warnings[0], near.probability[0]) == ("", 1)
    assert far.warnings[0] == "requirements_not_met" and far.probability[0] < 0.01


def test_two_objectives_give_the_front_from_end_to_end(process):
    fixed = {"idle": 0.5, "b b": 0.8, "layers": 4}
    rows = credband.optimise(process, maximise="y", minimise="2*a", count=7, fix=fixed)
    assert set(rows.kind) == {"steel"} and rows["2*a"].tolist() == (2 * rows.a).tolist()
    np.testing.assert_allclose(rows.a, np.linspace(rows.a[0], rows.a[6], 7), atol=0.03)
    assert rows.a[0] > 0.9 and rows.a[6] < 0.1
    ax = report.plot_front(rows)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("2*a", "y")
    assert ax.lines[0].get_ydata().tolist() == rows.y_mean.tolist()


def test_requirements_alone_give_the_likeliest_rows(process):
    rows = credband.optimise(process, require="13.5 < y < 14.5")
    assert rows.probability.is_monotonic_decreasing and rows.probability[0] > 0.95
    assert truth(rows)[0] == pytest.approx(14, abs=0.15)


def test_a_recipe_with_tolerances_survives_its_errors(process):
    fixed = {"idle": 0.5, "kind": "tin", "layers": 4, "b b": 0.6}
    asked = {"minimise": "a", "require": "y > 14", "fix": fixed, "count": 1}
    rows = credband.optimise(process, tolerance={"a": "10%", "b b": 0.1}, **asked)
    errors = np.random.default_rng(0).normal(size=(2, 2000))
    dosed = rows.loc[[0] * 2000].reset_index(drop=True)
    dosed = dosed.assign(a=dosed.a * (1 + 0.1 * errors[0]), **{"b b": 0.6 + 0.1 * errors[1]})
    assert rows.probability[0] == pytest.approx(0.95, abs=0.005)
    assert process.predict(dosed).exceedance(14).mean() == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("inputs", [1, 3, 8, 24])
def test_the_errors_sample_has_a_normals_tails(inputs):
    points, weights = _normal_sample(inputs)
    np.testing.assert_allclose(points.T * weights @ points, np.eye(inputs), atol=1e-9)
    ways = np.random.default_rng(0).normal(size=(inputs, 200))
    along = points @ (ways / np.linalg.norm(ways, axis=0))
    beyond = weights @ stats.norm.sf(1.645 * 1.25**0.5, along, 0.5)
    assert beyond.mean() == pytest.approx(0.05, abs=0.006) and beyond.min() > 0.015


def test_if_nothing_meets_the_requirement_the_nearest_are_marked(process):
    rows = credband.optimise(process, minimise="a", require="y > 40")
    assert set(rows.warnings) == {"requirements_not_met"} and rows.y_mean[0] > 18


def test_it_stays_among_the_data_unless_it_is_told_otherwise(lab):
    tied = lab.assign(idle=1 - lab.a + 0.02 * lab.idle)
    model = credband.train(tied, target="y", family="gp", holdout=0)
    rows = credband.optimise(model, maximise="a + idle")
    assert (rows.a + rows.idle).max() < 1.3 and set(rows.warnings) == {""}
    forced = credband.optimise(model, maximise="y", where="a + idle >= 1.8")
    assert set(forced.warnings) == {"unusual_combination"}
    wider = credband.optimise(model, maximise="layers", vary={"layers": (1, 12)})
    assert (wider.layers[0], wider.warnings[0]) == (12, "out_of_range: layers")


def test_a_space_of_one_row_gives_that_row(process):
    assert len(credband.optimise(process, maximise="y", fix=process.describe()["example"])) == 1


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "Give --maximise"),
        ({"maximise": "kind"}, "a number is needed"),
        ({"maximise": "a/0"}, "no value in any row"),
        ({"maximise": ["a", "y"], "match": "y=3"}, "two to trade off"),
        ({"maximise": "y", "tolerance": {"kind": 1}}, "Only a number"),
        ({"maximise": "y", "tolerance": {"a": "-2%"}}, "such as 3 or 2%"),
        ({"maximise": "3"}, "names no target"),
        ({"match": "y"}, "strength=40"),
        ({"maximise": "y", "require": "a > 1"}, "Features go in --where"),
        ({"maximise": "y", "require": "y = 1"}, "one side of < or >"),
        ({"maximise": "y", "confidence": 95}, "fraction"),
        ({"maximise": "y", "count": 0}, "whole number"),
    ],
)
def test_a_bad_request_is_refused(process, asked, cause):
    with pytest.raises(credband.CredbandError, match=cause):
        credband.optimise(process, **asked)


@pytest.fixture(scope="module")
def chiller():
    """Its y is its temperature, and runs above 10 degrees fail."""
    temp = np.linspace(-20, 20, 41)
    y = pd.Series(temp + 0.1 * np.random.default_rng(0).normal(size=41), dtype=object)
    table = pd.DataFrame({"temp": temp, "y": y.mask(temp > 10, "FAILED")})
    return credband.train(table, target="y", family="linear", effort="quick", holdout=0)


def test_a_setting_of_zero_errs_both_ways_if_the_feature_can_be_negative(chiller):
    rows = credband.optimise(chiller, require="y > -1", fix={"temp": 0}, tolerance={"temp": 1})
    assert rows.probability[0] == pytest.approx(stats.norm.cdf(1), abs=0.05)


def test_errors_that_make_a_run_fail_count_against_it(chiller):
    rows = credband.optimise(chiller, require="y > -99", fix={"temp": 5}, tolerance={"temp": 10})
    assert rows.probability[0] == pytest.approx(stats.norm.cdf(0.55), abs=0.05)


def test_a_front_says_when_no_row_hits_its_match(chiller):
    for wanted, warning in (0, ""), (500, "requirements_not_met"):
        rows = credband.optimise(chiller, match={"y": wanted}, minimise="temp", count=3)
        assert rows.warnings.tolist() == [warning] * 3
