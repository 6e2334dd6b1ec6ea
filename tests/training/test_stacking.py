import numpy as np
import pandas as pd
import pytest
from scipy import stats

import credband
from credband.training import selection
from credband.training.stacking import LEVELS, Forecast, losses, stack
from tests.problems import weighted

QUICK = {"target": "y", "effort": "quick", "holdout": 0}


def normal(y, mean, std):
    errors = stats.norm.ppf(LEVELS, mean, std).T - y[:, None]
    return Forecast(errors, stats.norm.logpdf(y, mean, std), np.ones(len(y)))


def test_a_mixtures_loss_is_that_of_its_pooled_quantiles_and_densities():
    y = np.random.default_rng(0).normal(size=50)
    a, b = normal(y, -1, 1), normal(y, 1, 2)
    pooled = np.hstack([a.errors, b.errors, b.errors, b.errors])
    crps = np.abs(pooled).mean() - np.abs(pooled[:, None] - pooled[:, :, None]).mean() / 2
    nll = -np.log(0.25 * np.exp(a.log_density) + 0.75 * np.exp(b.log_density)).mean()
    assert losses([a, b], np.array([[0.25, 0.75]])) == pytest.approx(
        50 * (2 * np.log(crps) + nll) / 3
    )


def test_the_weights_are_the_shares_of_a_true_mixture():
    rng = np.random.default_rng(0)
    y = rng.normal(np.where(rng.random(2000) < 0.25, -3, 3))
    forecasts = [normal(y, -3, 1), normal(y, 0, 1), normal(y, 3, 1)]
    assert stack(forecasts, [1, 1, 1]).tolist() == [0.25, 0, 0.75]


@pytest.mark.parametrize(("rows", "least", "most"), [(20, 0.5, 1), (2000, 0, 0)])
def test_the_prior_matters_on_few_rows_and_fades_on_many(rows, least, most):
    y = stats.norm.ppf((np.arange(rows) + 0.5) / rows)
    assert least <= stack([normal(y, 0, 1), normal(y, 0.4, 1)], [1, 4])[1] <= most


def test_only_parts_with_weight_are_fitted_stored_and_described(table, monkeypatch):
    monkeypatch.delattr("credband.families.network.fit.diagnose")  # which a full fit would call
    with weighted(0, 0.25, 0.75):
        model = credband.train(table, **QUICK)
    about = model.describe()
    assert [part["family"] for part in model.ensemble.to_plain()["parts"]] == ["linear", "gp"]
    assert about["family"]["weights"] == {"network": 0, "gp": 0.25, "linear": 0.75}
    assert "network" not in about["family"]["summary"] and about["recipe"]["hidden"] is None
    assert model.draws is model.ensemble.parts[0].posterior.draws


@pytest.mark.parametrize("asked", [{"method": "vi"}, {"hidden": 3}, {"noise": 0.5}])
def test_a_recipe_for_a_particular_network_gets_it_alone(table, asked):
    about = credband.train(table, iterations=20, **asked, **QUICK).describe()
    assert (about["recipe"]["family"], about["family"]["stored_rows"]) == ("network", 0)


def test_a_short_table_gets_cross_validated_scores(table):
    scores = credband.train(table[:20], target="y", family="linear", effort="quick").scores
    assert (scores["rows"], scores["folds"]) == (20, 5)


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
    rows, members = shop[:20], blend.ensemble.posterior.members
    inputs, y = blend.encoder.encode(rows).inputs, rows[["y"]].to_numpy()
    expected = [0.5, 0.25, 0.25] @ np.array(
        [each.predictive(inputs).cdf(y)[:, 0] for each in members]
    )
    np.testing.assert_allclose(blend.predict(rows).cdf(rows.y), expected, atol=1e-5)


def test_a_blend_answers_the_same_alone_in_a_batch_and_from_its_file(blend, shop, tmp_path):
    rows = shop[:70].assign(colour=["red", None, "new", "tan", "Blue"] * 14)
    blend.save(tmp_path / "blend.joblib")
    together = credband.load(tmp_path / "blend.joblib").predict(rows).to_frame([0.5], [0.1], [20])
    alone = pd.concat(
        blend.predict(rows[i : i + 1]).to_frame([0.5], [0.1], [20]) for i in range(70)
    )
    pd.testing.assert_frame_equal(together, alone, check_exact=True)


def test_an_idle_component_does_not_rule_the_noise(shop):
    asked = {"family": "network", "likelihood": "mixture", "transform": "log", "effort": "quick"}
    prediction = credband.train(shop, target="y", missing=-200, holdout=0, **asked).predict(shop)
    assert np.median(prediction.noise_std / prediction.mean) == pytest.approx(0.1, rel=0.3)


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
    assert [part.family for part in shop_model.ensemble.parts] == ["network"]
    shown = blend.describe()["family"].keys()
    assert shown == {"weights", "parts", "stored_rows", "has_mass", "summary"}
    assert blend.describe()["family"]["stored_rows"] == 300


@pytest.mark.parametrize("split", [{"group": "day"}, {"order_by": "day"}])
def test_no_day_helps_to_weigh_its_own_rows(split, monkeypatch):
    rng, seen = np.random.default_rng(0), []
    rows = pd.DataFrame({"day": np.arange(120) // 6, "x": rng.normal(size=120)})
    cross_validate = selection.cross_validate

    def watched(learners, folds, *rest):
        seen.extend(folds)
        return cross_validate(learners, folds, *rest)

    monkeypatch.setattr(selection, "cross_validate", watched)
    credband.train(rows.assign(y=rows.x + rng.normal(size=120)), family="linear", **split, **QUICK)
    assert len(seen) >= 3
    for kept, held in ((set(rows.day[kept]), set(rows.day[held])) for kept, held in seen):
        assert not kept & held and ("group" in split or max(kept) < min(held))
