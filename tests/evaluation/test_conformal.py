import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import credband
from credband.errors import InputError
from credband.evaluation.conformal import conformal_rows, fit_calibration
from credband.model.prediction import outlines
from credband.schemas import LEVELS


def later(rows, seed=1):
    """Like `table`, but higher, steeper and with wide, skewed noise."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-2, 2, rows), rng.normal(50, 10, rows), rng.uniform(0, 1, rows)
    y = 20 + 6 * np.sin(a) + 0.2 * (b - 50) + 2 * rng.exponential(size=rows)
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y})


@pytest.fixture(scope="module")
def calibrated(model):
    return model.calibrate(later(200))


def error_cdf(calibration, errors):
    weight, location, scale = calibration.errors.T
    return stats.norm.cdf(errors[..., None], location, scale) @ weight


def test_it_corrects_the_centre_and_the_spread(model, calibrated):
    before, after = (each.evaluate(later(2000, 2)) for each in (model, calibrated))
    assert before["coverage"]["0.9"] < 0.1 < 0.85 < after["coverage"]["0.9"] < 0.97
    assert after["rmse"] < 2.4 and abs(after["bias"]) < 0.5 and not after["warnings"]


def test_it_is_the_documented_mixture(model, calibrated):
    rows, calibration = later(20, 3), calibrated.ensemble.calibration
    mean, std = outlines(model.predict(rows))
    z = model.ensemble.transform.forward(rows.y.to_numpy())
    wanted = error_cdf(calibration, (z - calibration.centre(mean)) / calibration.scale(mean, std))
    assert_allclose(calibrated.predict(rows).cdf(rows.y), wanted, atol=1e-4)


def test_it_is_one_coherent_distribution(calibrated):
    p = calibrated.predict(later(5, 3))
    lower, upper = np.transpose([p.interval(level) for level in LEVELS], (1, 0, 2))
    assert (np.diff(lower, axis=0) < 0).all() and (np.diff(upper, axis=0) > 0).all()
    assert_allclose(p.cdf(p.quantile(0.3)), 0.3, atol=1e-4)
    assert_allclose(np.hypot(p.noise_std, p.model_std), p.std, rtol=1e-4)
    samples = p.sample(400_000, seed=0)
    assert_allclose(samples.mean(0), p.mean, atol=0.06)
    assert_allclose(samples.std(0), p.std, rtol=0.05)


@pytest.mark.parametrize("count", [15, 30, 100, 600])
@pytest.mark.parametrize("noise", ["normal", "cauchy", "two values"])
def test_intervals_reach_the_order_statistics_that_the_guarantee_needs(count, noise):
    rng = np.random.default_rng(count)
    mean, std = rng.normal(size=count), rng.uniform(0.1, 0.3, count)
    z = {
        "normal": mean + 3 + rng.normal(size=count),
        "cauchy": rng.standard_cauchy(count),
        "two values": 1.0 * (rng.random(count) < 0.3),
    }[noise]
    found, n = fit_calibration(mean, std, z), conformal_rows(count)
    held = np.random.default_rng(0).permutation(count)[:n]
    ranks = np.sort(error_cdf(found, (z - found.centre(mean)) / found.scale(mean, std))[held])
    assert found.levels == [level for level in LEVELS if (n + 1) * (1 - level) / 2 > 0.999]
    for level in found.levels:
        k = int((n + 1) * (1 - level) / 2 + 1e-9)
        assert (1 - level) / 2 < ranks[k - 1] and ranks[-k] < (1 + level) / 2


def test_the_fewest_rows_for_each_level_are_those_of_the_runbook():
    def fewest(level):
        return next(n for n in range(15, 999) if (conformal_rows(n) + 1) * (1 - level) > 1.999)

    assert [fewest(level) for level in (0.8, 0.9, 0.95, 0.99)] == [15, 25, 48, 248]


def test_calibrating_again_starts_from_the_original(model, calibrated):
    again = calibrated.calibrate(later(50, 5))
    assert again.version == model.calibrate(later(50, 5)).version
    assert again.describe()["provenance"]["parent"] == model.version


def test_it_survives_its_file(calibrated, tmp_path):
    calibrated.save(tmp_path / "m.joblib")
    loaded, rows = credband.load(tmp_path / "m.joblib"), later(3)
    assert loaded.version == calibrated.version
    assert loaded.predict(rows).to_frame().equals(calibrated.predict(rows).to_frame())


def test_the_rows_that_calibrated_it_cannot_test_it(calibrated):
    assert calibrated.evaluate(later(200))["trained_rows"] == 200


def test_a_blend_behind_a_log_calibrates_and_still_decides(blend, shop):
    doubled = shop.assign(y=2 * shop.y)
    newer = blend.calibrate(doubled[:100])
    assert newer.evaluate(doubled[100:])["coverage"]["0.9"] > 0.8
    rows = [newer.describe()["example"]]
    parts = newer.explain(rows)
    assert parts.base + parts.values.sum() == pytest.approx(newer.predict(rows).mean[0], rel=1e-4)
    assert newer.predict(rows).mean == pytest.approx(2 * blend.predict(rows).mean, rel=0.1)


def test_unusable_rows_are_refused(model, table):
    rows = later(30)
    for given, reason in [
        (pd.concat([rows, table[:1]]), "trained on 1 of these rows"),
        (rows[:14], "needs 15"),
        (rows.assign(y=["<3", *map(str, rows.y[1:])]), "only a limit in 1"),
        (rows.assign(y=rows.y * 1e12), "units"),
    ]:
        with pytest.raises(InputError, match=reason):
            model.calibrate(given)
    floored = credband.train(table, target="y", family="linear", nonnegative=True, holdout=0)
    with pytest.raises(InputError, match="beyond what the model can predict"):
        floored.calibrate(rows.assign(y=rows.y - 25))


def test_the_refusal_of_training_rows_says_which_lines_to_skip(model, table, tmp_path):
    pd.concat([table[:1], later(30), table[1:2]]).to_csv(path := tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=r"or --skip 2,33\.$"):
        model.calibrate(path)
    assert model.calibrate(path, skip="2,33").version != model.version


def test_zeros_behind_a_log_known_errors_and_pasted_training_rows_are_refused(blend, shop, table):
    with pytest.raises(InputError, match="beyond what the model can predict in 1"):
        blend.calibrate(shop.assign(y=2 * shop.y * (shop.index > 0)))
    brief = {"hidden": 2, "iterations": 10, "chains": 1, "holdout": 0}
    pasted = credband.train(pd.concat([table] * 2), target="y", sigma="c", **brief)
    with pytest.raises(InputError, match="known errors"):
        pasted.calibrate(later(30))
    with pytest.raises(InputError, match="trained on 5 of"):
        pasted.calibrate(pd.concat([later(30), table[:5]]).drop(columns="c"))


def test_the_doubt_in_the_shift_and_the_slope_reaches_the_draws():
    def line(rows, level, slope, noise):
        x = rng.uniform(0, 10, rows)
        return pd.DataFrame({"x": x, "y": level + slope * x + noise * rng.normal(size=rows)})

    rng, contrasts, means = np.random.default_rng(0), 0, 0
    model = credband.train(line(200, 5, 2, 0.5), target="y", family="linear", holdout=0)
    for _ in range(40):
        later = model.calibrate(line(50, 15, 3, 2))
        (low,), (high,) = later.contrast([[2]], [[8]]).interval(0.95)
        (lower,), (upper,) = later.predict([[8]]).mean_interval(0.95)
        contrasts, means = contrasts + (low < 18 < high < 30), means + (30 < lower < 39 < upper)
    assert min(contrasts, means) >= 36
