from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import credband
from credband.decisions import explanation
from credband.features.background import draw_background


def test_values_are_the_average_gain_over_all_orders(model, table):
    row, background = table.to_numpy()[7, :3], model.encoder.background
    expected = np.zeros(3)
    for order in permutations(range(3)):
        mixed = background.copy()
        for feature in order:
            before = model.predict(mixed).mean.mean()
            mixed[:, feature] = row[feature]
            expected[feature] += (model.predict(mixed).mean.mean() - before) / 6
    assert_allclose(model.explain(table[7:8]).values[0], expected, atol=1e-5)


@pytest.mark.parametrize("features", [1, 6, 7, 30, 300])
def test_every_design_is_exact_for_interactions_of_two(features):
    rng = np.random.default_rng(0)
    pairs, row = rng.normal(size=(features, features)), rng.normal(size=features)
    masks, used, weights = explanation.design(features, 32)
    background = rng.normal(size=(used.max() + 1, features))
    points = np.where(masks, row, background[used])
    expected = ((row - background) * ((row + background) @ (pairs + pairs.T)) / 2).mean(0)
    assert_allclose(weights @ ((points @ pairs) * points).sum(1), expected, atol=1e-8)
    assert len(points) < 2 * explanation.MOST_POINTS


def test_values_find_the_known_parts(fitted, lab):
    found = fitted.explain(lab[:10])
    frame, (lower, upper) = found.to_frame(), found.interval()
    assert_allclose(frame.layers, 0.2 * (lab.layers[:10] - lab.layers.mean()), atol=0.15)
    assert frame.idle.abs().max() < 0.1 and found.base == pytest.approx(lab.y.mean(), abs=0.2)
    assert (lower <= found.values).all() and (found.values <= upper).all()
    assert frame["b b_upper_95"].tolist() == upper[:, 1].tolist() and "layers" in repr(found)


@pytest.mark.parametrize("source", ["blend", "1.joblib"])
def test_values_add_up_and_repeat_with_gaps_and_new_labels(source, blend, shop):
    model = (
        blend
        if source == "blend"
        else credband.load(Path(__file__).parents[1] / "formats" / source)
    )
    rows = shop[:4].assign(colour=["red", "mauve", None, "jet"], age=[1, None, 3, 4])
    found = model.explain(rows)
    assert_allclose(found.base + found.values.sum(1), model.predict(rows).mean, rtol=1e-9)
    assert_allclose(model.explain(rows[2:3]).values[0], found.values[2], rtol=1e-6)
    assert found.values[0, 1] > 0 and found.warnings == model.predict(rows).warnings


def test_a_known_batch_gets_its_own_value(lab):
    rows = lab.assign(lot=np.arange(150) // 10, y=lab.y + 3.0 * (np.arange(150) < 10))
    model = credband.train(rows, target="y", group="lot", family="gp", holdout=0)
    found = model.explain(rows[:2].assign(lot=[0, 99]))
    assert found.to_frame().lot.tolist() == pytest.approx([2.8, 0], abs=0.4)
    assert_allclose(found.base + found.values[0].sum(), model.predict(rows[:1]).mean[0])


def test_the_model_as_a_whole(fitted):
    importance = fitted.importance()
    assert (importance.index[0], importance.index[-1]) == ("a", "idle")
    assert importance.importance["a"] == pytest.approx(np.sqrt((5.5**2 + 0.75) / 12), rel=0.15)
    assert importance.lower_95["idle"] < 0.05 < importance.lower_95["kind"]
    effects = fitted.effects().set_index(["feature", "value"]).effect
    assert effects["kind", "steel"] - effects["kind", "tin"] == pytest.approx(1, abs=0.15)
    strongest = fitted.interactions().iloc[0]
    assert (strongest.feature, strongest.other) == ("a", "b b")
    assert strongest.strength == pytest.approx(3 / 12, rel=0.3)


def test_the_background_keeps_quantiles_and_correlations_but_no_row():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 4)) @ np.array(
        [[1, 1, 0, 0], [0, 0.3, 0, 0], [0, 0, 1, 0], [0, 0, 0, 9]]
    )
    background = draw_background(values, values[0])
    assert_allclose(background.std(0), values.std(0), rtol=0.1)
    assert np.corrcoef(background.T)[0, 1] > 0.85
    assert not pd.DataFrame(np.vstack([values, background])).duplicated().any()
