import numpy as np
import pytest
from scipy import stats

import credband
from credband.decisions import optimisation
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
        ({}, "one of --maximise"),
        ({"maximise": "kind"}, "a number is needed"),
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
