from itertools import product

import numpy as np
import pandas as pd
import pytest

import credband
from credband.model.families import WEIGHTS
from credband.model.fitted import families_of
from credband.training import blending
from credband.training.blending import best_weight

QUICK = {"target": "y", "effort": "quick", "holdout": 0}


def response(x):
    a, b, c = np.transpose(x)
    return 70 + 4 * a + 2 * b - 3 * c - 5 * a * a - 4 * b * b - 2 * c * c + 3 * a * b


def measured(x, rng):
    return pd.DataFrame(x, columns=list("abc")).assign(y=response(x) + rng.normal(size=len(x)))


def central_composite(rng):
    axial = 1.682 * np.vstack([np.eye(3), -np.eye(3)])
    return measured(np.vstack([list(product([-1, 1], repeat=3)), axial, np.zeros((6, 3))]), rng)


def test_the_weight_goes_to_the_better_part_or_to_both():
    good, bad, level = np.full(500, 1.0), np.full(500, 8.0), np.zeros(500)
    assert best_weight(good, 3 * good, bad, level, level - 2) == 0
    assert best_weight(bad, 3 * good, good, level - 2, level) == 1
    assert best_weight(good, 0.8 * good, good, level, level) in WEIGHTS[7:10]


@pytest.mark.parametrize("asked", [{"method": "vi"}, {"hidden": 3}, {"noise": 0.5}])
def test_a_recipe_for_a_particular_network_gets_it_alone(table, asked):
    about = credband.train(table, iterations=20, **asked, **QUICK).describe()
    assert (about["recipe"]["family"], about["family"]["stored_rows"]) == ("network", 0)


def test_a_designed_experiment_gets_tight_intervals_and_cross_validated_scores():
    rng = np.random.default_rng(0)
    model = credband.train(central_composite(rng), target="y", effort="quick")
    scores = model.evaluate(measured(rng.uniform(-1, 1, (200, 3)), rng))
    assert scores["rmse"] < 2 and scores["width"]["0.95"] < 14
    assert (model.scores["rows"], model.scores["folds"]) == (20, 5)


def test_the_noise_agrees_with_replicates(data):
    model = credband.train(data / "faults" / "box-behnken.csv", target="y", holdout=0)
    assert model.predict([model.describe()["example"]]).noise_std[0] < 1.2


def test_hundreds_of_labels_are_each_learned():
    rng = np.random.default_rng(0)
    effect, site = rng.normal(0, 3, 400), np.resize(np.arange(400), 1600)
    x = rng.normal(size=1600)
    rows = pd.DataFrame({"site": [f"s{at}" for at in site], "x": x})
    rows["y"] = effect[site] + x + 0.3 * rng.normal(size=1600)
    model = credband.train(rows[:1200], **QUICK)
    assert model.evaluate(rows[1200:])["rmse"] < 0.5
    known, new = model.predict([{"site": "s7", "x": 0}, {"site": "elsewhere", "x": 0}]).std
    assert known < 0.6 and new > 2.5


def test_a_blend_is_the_mixture_of_its_parts(blend, shop):
    families, rows = families_of(blend), shop[:20]
    inputs, y = blend._encoder.encode(rows).inputs, rows[["y"]].to_numpy()
    parts = families.posterior.first, families.posterior.second
    first, second = (part.predictive(inputs).cdf(y)[:, 0] for part in parts)
    expected = (1 - families.weight) * first + families.weight * second
    np.testing.assert_allclose(blend.predict(rows).cdf(rows.y), expected, atol=1e-5)


def test_a_blend_answers_the_same_alone_in_a_batch_and_from_its_file(blend, shop, tmp_path):
    rows = shop[:70].assign(colour=["red", None, "new", "tan", "Blue"] * 14)
    blend.save(tmp_path / "blend.joblib")
    together = credband.load(tmp_path / "blend.joblib").predict(rows).to_frame([0.5], [0.1], [20])
    alone = pd.concat(
        blend.predict(rows[i : i + 1]).to_frame([0.5], [0.1], [20]) for i in range(70)
    )
    pd.testing.assert_frame_equal(together, alone, check_exact=True)


def test_a_blends_samples_moments_and_quantiles_agree(blend, shop):
    prediction = blend.predict(shop[:5])
    samples = prediction.sample(40_000, seed=0)
    np.testing.assert_allclose(samples.mean(0), prediction.mean, rtol=0.01)
    np.testing.assert_allclose(samples.std(0), prediction.std, rtol=0.08)
    np.testing.assert_allclose((samples <= prediction.quantile(0.9)).mean(0), 0.9, atol=0.01)


def test_a_blend_suggests_and_goes_to_arviz(blend, shop):
    assert len(credband.suggest(blend, shop.drop(columns="y"), 3, "maximise")) == 3
    means = blend.to_arviz(shop[:4]).posterior["mean"].mean(("chain", "draw"))
    np.testing.assert_allclose(means, blend.predict(shop[:4]).mean, rtol=0.02)


def test_a_network_file_holds_no_rows_and_no_description_shows_any(blend, shop_model):
    assert families_of(shop_model).to_plain()["process"] is None
    assert blend.describe()["family"].keys() == {"weights", "stored_rows", "summary"}
    assert blend.describe()["family"]["stored_rows"] == 300


@pytest.mark.parametrize("split", [{"group": "day"}, {"order_by": "day"}])
def test_no_day_helps_to_weigh_its_own_rows(split, monkeypatch):
    rng, seen = np.random.default_rng(0), []
    rows = pd.DataFrame({"day": np.arange(120) // 6, "x": rng.normal(size=120)})
    set_up, scores = blending.set_up, blending._scores
    monkeypatch.setattr(blending, "set_up", lambda d, *a, **k: seen.append(d) or set_up(d, *a, **k))
    monkeypatch.setattr(blending, "_scores", lambda m, held: seen.append(held) or scores(m, held))
    credband.train(rows.assign(y=rows.x + rng.normal(size=120)), iterations=20, **split, **QUICK)
    days = [set(part.frame.day) for part in seen]
    assert len(days) >= 4
    for kept, held in zip(days[: len(days) // 2], days[len(days) // 2 :], strict=True):
        assert not kept & held and ("group" in split or max(kept) < min(held))
