"""Training drops no row, and forbids no value, on a guess."""

import warnings

import numpy as np
import pandas as pd
import pytest

import credband
from credband.observations import Observations
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.scales import EVERYTHING, ordinary_range

QUICK = {"target": "y", "effort": "quick", "holdout": 0}


def messages(model):
    return {each["code"]: each["message"] for each in model.diagnostics["warnings"]}


def replicated(settings, times=1, seed=0):
    """Each of some settings is measured several times, with noise 1."""
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.normal(size=(settings, 3)), times, 0)
    return pd.DataFrame(x, columns=list("abc")).assign(y=20 + 3 * x[:, 0] + rng.normal(size=len(x)))


@pytest.mark.parametrize("with_ids", [True, False])
def test_honest_equal_rows_keep_their_frequencies(with_ids):
    rng = np.random.default_rng(0)
    price = rng.choice([4.5, 7.25, 12.0, 18.5, 24.75, 31.0, 44.5], 300)
    orders = pd.DataFrame(
        {"price": price, "y": price * rng.choice([1, 1, 1, 1, 1, 1, 2, 2, 3, 4], 300)}
    )
    model = credband.train(orders.assign(id=range(300)) if with_ids else orders, **QUICK)
    assert model.predict(orders).mean.mean() == pytest.approx(orders.y.mean(), rel=0.12)
    assert (model.rows, "duplicates" in messages(model)) == (300, False)


def test_equal_rows_count_by_their_share_with_a_mean_weight_of_one():
    table = replicated(60)
    data = open_dataset(pd.concat([table, table[:15]]), Recipe(target="y"))
    np.testing.assert_allclose(data.observed.weight, [1.6] * 15 + [0.8] * 45)


def test_equal_rows_of_a_target_with_few_values_count_in_full():
    a, b, y = np.random.default_rng(0).integers(3, size=(3, 200))
    data = open_dataset(pd.DataFrame({"a": a, "b": b, "y": y}), Recipe(target="y"))
    assert len(data) == data.observed.weight.sum() == 200


def test_a_pasted_table_gives_the_model_and_the_scores_of_the_original():
    table, choices = replicated(50), QUICK | {"holdout": 0.5, "family": "linear"}
    once, twice = (credband.train(each, choices) for each in (table, pd.concat([table] * 2)))
    np.testing.assert_array_equal(twice.draws, once.draws)
    assert (twice.scores, twice.rows) == (once.scores, 100) and "duplicates" in messages(twice)


@pytest.mark.parametrize("slips", [[1e9], [-999], [999999, -999, 3e4]])
def test_slips_are_kept_and_named_and_leave_the_centre_alone(slips, tmp_path, brief):
    table, new = replicated(150), replicated(200, seed=1)
    slipped = table.copy()
    slipped.loc[5 : 4 + len(slips), "y"] = slips
    slipped.to_csv(tmp_path / "slips.csv", index=False)
    model = credband.train(tmp_path / "slips.csv", **QUICK)
    assert ("--skip 7." if len(slips) == 1 else "--skip 7,8,9.") in messages(model)["outlier"]
    levels = [[0.05], [0.5], [0.95]]
    found, usual = (
        m.predict(new).quantile(levels) for m in (model, credband.train(table, **QUICK))
    )
    assert np.quantile(np.abs(found - usual), 0.95) < 0.5
    assert np.median(model.predict(new).mean) == pytest.approx(slipped.y.mean(), rel=0.1)


@pytest.mark.parametrize("way", [{}, {"family": "network"}, {"method": "vi"}], ids=str)
def test_a_few_true_large_values_keep_their_chance_and_their_part_in_the_mean(way, brief):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = np.r_[26_000, 38_000, 47_000, np.exp(6 + 0.3 * x + 0.3 * rng.normal(size=300))[3:]]
    model = credband.train(pd.DataFrame({"x": x, "y": y}), **way, **QUICK)
    prediction = model.predict(rng.normal(size=(200, 1)))
    assert prediction.mean.mean() == pytest.approx(y.mean(), rel=0.15)
    assert prediction.exceedance(10_000).mean() == pytest.approx(0.01, rel=0.2)
    assert not way or model.describe()["family"]["stored_rows"] == 0


def test_a_tails_samples_moments_and_quantiles_agree_and_survive_the_file(tmp_path):
    table = replicated(40)
    table.loc[:1, "y"] = 200, 260
    credband.train(table, **QUICK).save(tmp_path / "m.joblib")
    model = credband.load(tmp_path / "m.joblib")
    prediction = model.predict(table[:4])
    samples = prediction.sample(200_000, seed=0)
    np.testing.assert_allclose(samples.mean(0), prediction.mean, rtol=0.02)
    np.testing.assert_allclose(samples.std(0), prediction.std, rtol=0.03)
    np.testing.assert_allclose((samples > 100).mean(0), prediction.exceedance(100), rtol=0.05)
    alone = [model.predict(table[at : at + 1]).std[0] for at in range(4)]
    np.testing.assert_array_equal(alone, prediction.std)
    later = model.calibrate(replicated(60, seed=1)).predict(table[2:4])
    np.testing.assert_allclose(later.exceedance(100), prediction.exceedance(100)[2:], rtol=0.01)


def test_a_lone_hit_is_allowed_for_at_its_own_setting_and_is_followed_up():
    grid = pd.MultiIndex.from_product([range(20, 70, 10), range(4, 9)], names=["temp", "ph"])
    screen = grid.to_frame(index=False).assign(y=np.random.default_rng(0).normal(2, 0.5, 25))
    screen.loc[17, "y"] = 80
    model = credband.train(screen, **QUICK)
    prediction = model.predict(screen)
    assert prediction.interval(0.95)[1][17] > 80 and prediction.quantile(0.5).max() < 4
    assert 17 in credband.suggest(model, screen.drop(columns="y"), 4, "maximise").index


@pytest.mark.parametrize("rows", [40, 300, 3000])
def test_far_values_that_a_column_explains_are_learned(rows, brief):
    table = replicated(rows).assign(trip=lambda t: (t.index < 3).astype(int))
    model = credband.train(table.assign(y=table.y + 100 * table.trip), **QUICK)
    off, on = model.predict([[0, 0, 0, 0], [0, 0, 0, 1]]).mean
    assert (off, on) == pytest.approx((20, 120), rel=0.05) and "outlier" not in messages(model)


@pytest.mark.parametrize("rows", [15, 200, 5000])
def test_a_normal_table_seldom_has_far_values(rows):
    tables = np.random.default_rng(0).normal(size=(300, rows))
    assert sum(ordinary_range(Observations.of(y)) != EVERYTHING for y in tables) <= 6


def test_a_margin_can_be_negative_though_none_was():
    rng = np.random.default_rng(0)
    price = rng.uniform(10, 30, 60)
    model = credband.train(
        pd.DataFrame({"price": price, "y": price - 8 + rng.normal(0, 0.3, 60)}), **QUICK
    )
    (lower,), (upper,) = model.predict([[4]]).interval()
    assert -8 < lower < -4 < upper < 0


@pytest.mark.parametrize(("clipped", "choices"), [(True, {}), (False, {"nonnegative": True})])
def test_a_pile_of_zeros_or_the_users_word_is_a_floor(clipped, choices):
    table = replicated(60)
    y = np.maximum(table.y - 19, 0) if clipped else table.y
    model = credband.train(table.assign(y=y), family="linear", **choices, **QUICK)
    assert model.predict([[-7 + 5 * clipped, 0, 0]]).quantile(0.01)[0] == 0


@pytest.mark.parametrize("family", ["auto", "gp", "linear"])
def test_each_row_has_its_own_noise_on_a_short_table(family):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 60)
    table = pd.DataFrame({"x": x, "y": 2 * x + (0.03 + 0.6 * x) * rng.normal(size=60)})
    quiet, noisy = credband.train(table, family=family, **QUICK).predict([[0.1], [0.9]]).noise_std
    assert quiet < 0.25 and 0.4 < noisy < 0.9


def test_a_limit_leaves_a_gaussian_process_its_varying_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 400)
    y = (np.sin(5 * x) + (0.03 + 0.6 * x) * rng.normal(size=400)).astype(object)
    y[0] = f">{y[0] - 0.1}"
    model = credband.train(pd.DataFrame({"x": x, "y": y}), family="gp", **QUICK)
    assert model.predict([[0.1], [0.9]]).noise_std == pytest.approx([0.09, 0.57], rel=0.35)


def test_a_tables_warnings_reach_python_and_an_honest_table_has_none():
    table, choices = replicated(30), {"family": "linear", "effort": "quick"}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        credband.train(table, target="y", holdout=0, **choices)
    with pytest.warns(credband.CredbandWarning, match="'id' is an identifier") as caught:
        credband.train(table.assign(id=range(30)), target="y", holdout=0, **choices)
    assert (caught[0].message.code, caught[0].filename) == ("set_aside", __file__)
    with pytest.warns(credband.CredbandWarning, match="gives the target away"):
        credband.BayesianRegressor(recipe=choices).fit(table, 2 * table.y.rename("twice"))


def test_limits_do_not_make_the_measured_values_look_far():
    rng = np.random.default_rng(3)
    x, y = rng.uniform(0, 10, 60), rng.lognormal(-3.55, 0.5, 60).round(3)
    table = pd.DataFrame({"x": x, "y": [value if value >= 0.05 else "<0.05" for value in y]})
    model = credband.train(table, **QUICK)
    assert "outlier" not in messages(model)
    below, at = model.predict([[5]]).cdf([[0.04], [0.05]])
    assert at == pytest.approx(np.mean(y < 0.05), abs=0.1)
    assert below > 0.25  # the rows say nothing of the shape there, but it is no spike at the limit


def test_a_rise_at_the_end_of_a_sweep_is_no_tail():
    y = np.r_[np.random.default_rng(0).normal(10, 0.5, 26), 40, 70, 100, 140]
    model = credband.train(pd.DataFrame({"heat": 5.0 * np.arange(30), "y": y}), **QUICK)
    np.testing.assert_allclose(model.predict([[50], [145]]).quantile(0.5), [10, 140], rtol=0.2)


@pytest.mark.parametrize("seed", range(2))
def test_a_straight_line_in_a_skewed_feature_is_found(seed):
    rng = np.random.default_rng(seed)
    km = rng.lognormal(3, 2, 80)
    table = pd.DataFrame({"km": km, "y": 20 + 2 * km + rng.normal(0, 5, 80)})
    model = credband.train(table, family="linear", **QUICK)
    assert model.predict([[2 * km.max()]]).mean == pytest.approx(20 + 4 * km.max(), rel=0.02)
    assert not messages(model)
