import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import credband
from credband.errors import InputError
from tests.cli.discrete import RECIPES, chance, model_of, rows_of


@pytest.mark.parametrize("kind", RECIPES)
def test_explanations_and_contrasts_are_of_the_mean(kind):
    model, rows = model_of(kind), rows_of(kind, 3, seed=1)
    parts, means = model.explain(rows), model.predict(rows).mean
    assert_allclose(parts.base + parts.values.sum(1), means, rtol=1e-6)
    change = model.contrast(rows, hotter := rows.assign(heat=rows.heat + 5))
    assert_allclose(change.mean, model.predict(hotter).mean - means, rtol=1e-4)
    assert (change.probability > 0.95).all()
    importance = model.importance().importance
    assert importance["heat"] > 3 * importance["line"]
    assert np.isfinite(model.interactions().strength).all()


def test_the_effect_on_a_yes_no_target_is_a_change_of_its_chance():
    along = model_of("words").effects().query("feature == 'heat'")
    truth = chance(along.value.to_numpy(float))
    assert_allclose(along.effect - along.effect.mean(), truth - truth.mean(), atol=0.07)


@pytest.mark.parametrize(
    ("kind", "text", "values"),
    [
        ("count", "y<=2", [0, 1, 2]),
        ("count", "y<2", [0, 1]),
        ("count", "y<2.5", [0, 1, 2]),
        ("count", "y=0", [0]),
        ("count", "1<=y<3", [1, 2]),
        ("rating", "y>=4", [4, 5]),
        ("rating", "y>4", [5]),
        ("rating", "3=y", [3]),
        ("k of n", "7<y<=9", [8, 9]),
        ("words", "y>0", [1]),
        ("words", "y='Fail'", [0]),
        ("zeros", "y<=0", [0]),
        ("zeros", "y<0", []),
    ],
)
def test_a_requirement_is_exact_at_a_value_with_mass(kind, text, values):
    model = model_of(kind)
    found = credband.optimise(model, maximise="y", require=text, fix={"heat": 180, "line": "a"})
    expected = sum(model.predict(found).pmf(value) for value in values)
    assert_allclose(found.probability, expected, atol=1e-6)


def test_above_zero_leaves_out_the_zeros_and_at_least_zero_does_not():
    model, asked = model_of("zeros"), {"maximise": "y", "fix": {"heat": 180, "line": "a"}}
    above, any_ = (credband.optimise(model, require=text, **asked) for text in ("y>0", "y>=0"))
    assert_allclose([*above.probability, *any_.probability], [chance(180), 1], atol=0.08)


def test_a_count_is_matched_by_its_mean():
    found = credband.optimise(model_of("count"), match="y=2", fix={"hours": 10}, count=1)
    assert found.y_mean[0] == pytest.approx(2, abs=0.01)


def test_an_unknown_word_and_equality_without_mass_are_refused(network):
    with pytest.raises(InputError, match="'fail' or 'pass', and never 'good'"):
        credband.optimise(model_of("words"), maximise="y", require="y='good'")
    with pytest.raises(InputError, match="alone on one side"):
        credband.optimise(network, maximise="y", require="y=12")


@pytest.mark.parametrize(("kind", "size"), [("count", "hours"), ("k of n", "tested")])
def test_no_search_wins_by_the_exposure_or_the_trials(kind, size):
    model = model_of(kind)
    typical = model.describe()["example"][size]
    least = credband.optimise(model, minimise="y", count=2)
    most = credband.suggest(model, count=2, goal="maximise")
    assert {*least[size], *most[size]} == {typical}
    assert least.heat[0] < 153 and most.heat.iloc[0] > 197
    assert credband.suggest(model, fix={size: 7})[size].tolist() == [7]


def test_varied_trials_stay_whole_and_are_the_fewest_that_suffice():
    model, asked = model_of("k of n"), {"minimise": "tested", "fix": {"heat": 180, "line": "a"}}
    found = credband.optimise(model, require="y>=8", vary={"tested": (5, 40)}, count=1, **asked)
    assert found.tested.dtype.kind == "i"
    fewer = found.assign(tested=found.tested - 1)
    assert model.predict(fewer).exceedance(7) < 0.95 <= model.predict(found).exceedance(7)
    with pytest.raises(InputError, match="whole number"):
        credband.optimise(model, vary={"tested": (5.5, 40)}, **asked)


def test_candidates_compete_by_their_rates_but_teach_by_their_exposures():
    model = model_of("count")
    rows = pd.DataFrame({"heat": [170, 195, 170], "line": "a", "hours": [20, 1, 0]})
    for goal, expected in ("maximise", 1), ("learn", 0):
        assert credband.suggest(model, rows, goal=goal).index.tolist() == [expected]
    assert credband.suggest(model, rows, goal="maximise").hours.tolist() == [1]


def test_a_process_must_beat_its_own_rows_at_the_same_exposure():
    rows = rows_of("count", 60)
    model = credband.train(rows, target="y", exposure="hours", family="gp", holdout=0)
    assert credband.suggest(model, goal="maximise", fix={"hours": 3}).heat.iloc[0] > 190


def test_yes_no_suggestions_seek_the_chance_and_not_the_noise():
    for goal, low, high in ("maximise", 0.85, 1), ("minimise", 0, 0.15):
        assert (
            credband.suggest(model_of("words"), count=3, goal=goal)["mean"].between(low, high).all()
        )


def test_a_match_of_a_yes_no_target_is_of_its_chance(monkeypatch):
    monkeypatch.setattr("credband.decisions.optimisation.GENERATIONS", 5)
    model = model_of("words")
    row = credband.optimise(model, match={model.target: 0.7}, count=1).iloc[0]
    assert (row[f"{model.target}_mean"], row.warnings) == (pytest.approx(0.7, abs=0.01), "")
