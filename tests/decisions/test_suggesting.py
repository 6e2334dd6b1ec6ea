from itertools import islice

import numpy as np
import pandas as pd
import pytest

import credband
from credband.decisions import suggesting
from credband.decisions.suggesting import likeliest_best, most_informative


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
    assert list(islice(most_informative(means, noise, np.zeros(30)), 10)) == expected


def test_thompson_picks_a_row_as_often_as_it_is_the_best():
    means = np.array([[1.0, 1, 1, 0], [0, 0, 0, 1]])
    firsts = [
        next(likeliest_best(means, np.zeros(2), np.random.default_rng(s))) for s in range(400)
    ]
    assert np.mean(firsts) == pytest.approx(0.25, abs=0.07)


@pytest.fixture(scope="module")
def candidates():
    a = np.repeat(np.linspace(-1.9, 1.9, 20), 2)
    return pd.DataFrame({"a": a, "b": 50.0, "c": 0.5}, [f"mix {i}" for i in range(40)])


@pytest.mark.parametrize(("goal", "side"), [("maximise", 1), ("minimise", -1)])
def test_a_search_picks_distinct_rows_near_the_best(model, candidates, goal, side, monkeypatch):
    monkeypatch.setattr(suggesting, "SHORTLIST", 30)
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
