from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import credband
from credband.decisions import fronts, suggestion
from credband.decisions.acquisition import PENDING, most_improving, most_informative
from credband.decisions.goal import Goal
from credband.decisions.picking import Picker
from credband.decisions.space import Space
from credband.problem import SearchProblem


def test_picks_match_a_plain_gaussian_update():
    rng = np.random.default_rng(0)
    means, noise = rng.normal(size=(30, 6)) @ rng.normal(size=(6, 50)), rng.uniform(1, 3, 30)
    covariance, expected = np.cov(means, bias=True), []
    for _ in range(10):
        gain = np.square(covariance).sum(0) / (np.diag(covariance) + noise)
        gain[expected] = -1
        expected.append(pick := gain.argmax())
        line = covariance[pick]
        covariance = covariance - np.outer(line, line) / (line[pick] + noise[pick])
    assert (
        list(islice(most_informative([(means, noise)], np.ones(30), np.zeros(30)), 10)) == expected
    )


def test_each_pick_most_raises_the_expected_best():
    rng = np.random.default_rng(0)
    means, measured, expected = rng.normal(size=(30, 400)), rng.normal(size=(3, 400)), [4]
    for _ in range(5):
        best = [np.vstack([measured, means[[*expected, at]]]).max(0).mean() for at in range(30)]
        expected.append(np.argmax(best))
    rank = np.where(np.arange(30) == 4, PENDING, 0)
    assert (
        list(islice(most_improving(means, np.ones(means.shape), measured.max(0), rank), 5))
        == expected[1:]
    )


def test_candidates_that_cannot_beat_the_measured_come_in_order_of_their_means():
    means = np.arange(4.0)[:, None] + np.zeros(8)
    assert list(most_improving(means, np.ones((4, 8)), np.full(8, 9.0), np.zeros(4))) == [
        3,
        2,
        1,
        0,
    ]


def test_the_average_of_the_volumes_is_the_hypervolume():
    above = np.array([[3.0, 2, 1, 0.5, -1], [1, 2, 4, 0.5, 9]])[:, :, None] + np.zeros(512)
    assert fronts.volumes(above).max(0).mean() == pytest.approx(3 * 1 + 2 * 1 + 1 * 2, rel=1e-3)


def test_picks_keep_to_the_requirements_and_spread_along_a_front(process, lab):
    cost = lab.drop(columns="y").assign(cost=lab.a + 0.02 * lab.idle)
    models = [process, credband.train(cost, target="cost", family="linear", holdout=0)]
    rows = credband.suggest(models, count=3, maximise="y", require="cost < 0.5")
    assert 0.4 < rows.a[0] < 0.5 and rows.y_mean[0] > 15 and rows.probability[0] > 0.5
    rows = credband.suggest(models, count=6, maximise="y", minimise="cost")
    assert rows.y_mean.min() > 12 and rows.a.min() < 0.3 and rows.a.max() > 0.7
    assert rows["b b"].median() > 0.9
    rows = credband.suggest(models, require=["y > 15", "cost < 0.52"])
    assert rows.probability[0] > 0.8


@pytest.mark.parametrize("family", ["gp", "linear"])
def test_settings_that_were_tried_come_last_and_are_marked(family):
    grid = pd.DataFrame([(a, k) for a in range(1, 7) for k in "xyz"], columns=["a", "kind"])
    table = grid.assign(y=np.sqrt(grid.a + 0.3) + (grid.kind == "y"))[3:]
    table.loc[16, "y"] = np.nan
    model = credband.train(table, target="y", family=family, holdout=0)
    rows = credband.suggest(model, count=5, goal="maximise", vary={"a": (1, 6)})
    assert rows.a[:3].tolist() == [1, 1, 1] and (rows.a[3], rows.kind[3]) == (6, "y")
    assert rows.warnings.str.contains("already_tried").tolist() == [False] * 3 + [True] * 2
    assert len(model.runs.blank_rows) == (family == "gp")


def test_a_model_with_no_rows_starts_from_its_best_measured_value(network, lab):
    space = Space([network], problem := SearchProblem(maximise="y"))
    picker = Picker(
        Goal(problem, space, {"y": network}), network.encoder.values(lab), np.empty((0, 5))
    )
    assert picker._best[0] * picker._span + picker._floor == pytest.approx(lab.y.max())


def test_the_stored_rows_are_the_training_rows(blend, shop):
    stored, values = blend.ensemble.stored_rows(blend.encoder), blend.encoder.values(shop)
    np.testing.assert_allclose(np.sort(stored[:, :5], 0), np.sort(values[:, :5], 0), rtol=1e-3)


@pytest.mark.parametrize("goal", ["learn", "maximise"])
def test_with_no_candidates_it_searches_the_space_and_allows_for_pending_rows(fitted, goal):
    space = {
        "goal": goal,
        "fix": {"idle": 0.5},
        "where": "a + b b <= 1.2",
        "vary": {"layers": (2, 5)},
    }
    first = credband.suggest(fitted, count=3, **space)
    assert (first.a + first["b b"]).max() < 1.2 + 1e-12 and first.layers.between(2, 5).all()
    assert first.equals(credband.suggest(fitted, count=3, **space))
    assert goal == "learn" or (first.kind[0], first.layers[0], first.a[0] > 0.85) == (
        "steel",
        5,
        True,
    )
    later = credband.suggest(fitted, count=3, pending=first, **space)
    assert not pd.concat([first, later]).duplicated(fitted.features).any()


def test_picks_from_a_space_are_no_near_copies(process):
    fixed = {"idle": 0.5, "kind": "tin", "layers": 4}
    rows = credband.suggest(process, count=5, maximise="y", fix=fixed)[["a", "b b"]]
    assert pdist(rows, "chebyshev").min() > 0.048 and rows.min(axis=None) > 0.7


def test_a_space_narrows_the_candidates(process, lab):
    chosen = credband.suggest(process, lab, 5, "maximise", fix={"kind": "tin"}, where="a < 0.5")
    assert set(chosen.kind) == {"tin"} and chosen.a.max() < 0.5
    with pytest.raises(credband.CredbandError, match="No candidate"):
        credband.suggest(process, lab, 5, where="a > 5")


@pytest.fixture(scope="module")
def candidates():
    a = np.repeat(np.linspace(-1.9, 1.9, 20), 2)
    return pd.DataFrame({"a": a, "b": 50.0, "c": 0.5}, [f"mix {i}" for i in range(40)])


@pytest.mark.parametrize(("goal", "side"), [("maximise", 1), ("minimise", -1)])
def test_a_search_picks_distinct_rows_near_the_best(model, candidates, goal, side, monkeypatch):
    monkeypatch.setattr(suggestion, "SHORTLIST", 30)
    chosen = credband.suggest(model, candidates, 4, goal)
    assert (side * chosen.a > 1).all() and chosen.a.is_unique
    assert chosen.a.equals(candidates.a[chosen.index])
    assert chosen["mean"].tolist() == model.predict(chosen).mean.tolist()


def test_learning_goes_where_no_row_was_but_not_to_a_gap(model, candidates):
    extra = pd.DataFrame({"a": [None, 4.0], "b": 50.0, "c": 0.5}, ["gap", "far"])
    chosen = credband.suggest(model, pd.concat([candidates, extra]), 5)
    assert chosen.index[0] == "far" and "gap" not in chosen.index


@pytest.mark.parametrize(
    ("arguments", "cause"), [((0,), "whole number"), ((41,), "only 40"), ((1, "best"), "goal")]
)
def test_a_bad_request_is_refused(model, candidates, arguments, cause):
    with pytest.raises(credband.CredbandError, match=cause):
        credband.suggest(model, candidates, *arguments)


def test_a_fixed_batch_narrows_the_candidates_or_is_theirs(lab):
    table = lab[["a", "kind", "y"]][:40]
    quick = {"family": "linear", "effort": "quick", "holdout": 0}
    model = credband.train(table, target="y", group="kind", **quick)
    assert set(credband.suggest(model, table, 4, fix={"kind": "Tin"}).kind) == {"tin"}
    rows = credband.suggest(model, table[["a"]], 2, fix={"kind": "steel"})
    np.testing.assert_allclose(rows["mean"], model.predict(rows[["a"]].assign(kind="steel")).mean)
    with pytest.raises(credband.CredbandError, match="one label"):
        credband.suggest(model, table[["a"]], fix={"kind": ["tin", "steel"]})
