"""From a table to its answers, for each type of target."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import credband
from credband.errors import InputError
from credband.model import storage
from tests import mutations
from tests.model.test_documented_format import documented_cdf
from tests.problems import weighted

QUICK = {"target": "y", "effort": "quick", "holdout": 0}
LINEAR = QUICK | {"family": "linear"}
CUTS = np.array([-np.inf, -1.5, -1, 0.8, 1.2, np.inf])
SIZES = {"count": {"exposure": "n"}, "k of n": {"trials": "n"}}
KINDS = ["count", "k of n", "yes/no", "rating", "zeros"]


def simulate(kind, rows, seed=0, shift=0.0):
    """A table, and each row's true mean."""
    rng = np.random.default_rng(seed)
    a, n = rng.uniform(-1.5, 1.5, rows), rng.integers(1, 20, rows)
    lot = rng.integers(8, size=rows)
    f = 1.2 * a + (shift[lot] if np.ndim(shift) else shift)
    p, rate = special.expit(f), 0.3 * n * np.exp(f / 2)
    y, mean = {
        "count": (rng.poisson(rate * rng.gamma(4, 0.25, rows)), rate),
        "k of n": (rng.binomial(n, rng.beta(9 * p, 9 * (1 - p))), n * p),
        "yes/no": (1 * (rng.random(rows) < p), p),
        "rating": (
            np.digitize(f + rng.normal(size=rows), CUTS),
            special.ndtr(f[:, None] - CUTS).sum(1),
        ),
        "zeros": ((rng.random(rows) < p) * rng.lognormal(4, 0.5, rows), p * np.exp(4.125)),
    }[kind]
    columns = {"a": a, "y": y} | ({"n": n} if kind in SIZES else {})
    return pd.DataFrame(columns | ({"lot": lot} if np.ndim(shift) else {})), mean


def fit(kind, table, **choices):
    return credband.train(table, **QUICK | SIZES.get(kind, {}) | choices)


@cache
def blend(kind):
    """Of all three families, on lots that differ."""
    table, _ = simulate(kind, 100, shift=np.linspace(-0.8, 0.8, 8))
    with weighted(0.25, 0.5, 0.25):
        return fit(kind, table, group="lot", family="blend", hidden=4, iterations=300)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "way",
    [{"family": "linear"}, {"family": "gp"}, {"hidden": 4}, {"method": "vi", "hidden": 4}],
    ids=["linear", "gp", "mclmc", "vi"],
)
def test_every_family_finds_the_truth(kind, way):
    (table, _), (test, mean) = simulate(kind, 250), simulate(kind, 600, 1)
    model = fit(kind, table, noise="constant", **way)
    types = {"k of n": "binary", "yes/no": "binary", "rating": "ordinal", "zeros": "continuous"}
    assert model.describe()["recipe"]["target_type"] == types.get(kind, kind)
    assert np.std(model.predict(test).mean - mean) < 0.3 * mean.std()
    scores = model.evaluate(test)
    assert scores["coverage"]["0.5"] == pytest.approx(0.5, abs=0.07)
    assert scores["coverage"]["0.95"] == pytest.approx(0.95, abs=0.03)


def test_agess_draws_a_rates_known_posterior():
    """With a column that says nothing, it is all but Gamma(the counts, the exposure)."""
    table = pd.DataFrame({"a": [0, 1] * 20, "n": 2.0, "y": np.repeat([0, 1, 2, 1, 1] * 4, 2)})
    for way in {"family": "linear"}, {"method": "agess", "hidden": 2}:
        model = fit("count", table.assign(id=range(40)), noise="constant", **way)
        draws = model.predict([{"a": 0, "n": 1}, {"a": 1, "n": 1}]).mean_draws.mean(1)
        assert draws.mean() == pytest.approx(0.5, rel=0.05)
        assert draws.std() == pytest.approx(stats.gamma(40, scale=1 / 80).std(), rel=0.25)


@pytest.mark.parametrize("kind", KINDS)
def test_all_answers_are_of_one_distribution(kind):
    rows = simulate(kind, 6, 2)[0]
    found = blend(kind).predict(rows)
    samples, ninth = found.sample(30_000, seed=0), found.quantile(0.9)
    np.testing.assert_allclose(samples.mean(0), found.mean, atol=0.03 * found.std.max())
    if kind != "count":  # a new lot's has so long a tail that a sample misses its deviation
        np.testing.assert_allclose(samples.std(0), found.std, rtol=0.12)
    np.testing.assert_allclose(found.std, np.hypot(found.noise_std, found.model_std))
    np.testing.assert_allclose((samples <= ninth).mean(0), found.cdf(ninth), atol=0.01)
    np.testing.assert_allclose((samples == 0).mean(0), found.pmf(0), atol=0.012)
    np.testing.assert_allclose(found.cdf(1) + found.exceedance(1), 1)
    lower, upper = found.mean_interval(0.9)
    assert (lower < found.mean).all() and (found.mean < upper).all()
    if kind != "zeros":
        k = np.arange(3000 if kind == "count" else 30)[:, None]
        assert found.pmf(samples[:50]).all() and found.pmf(np.array(found.interval())).all()
        np.testing.assert_allclose((k * found.pmf(k)).sum(0), found.mean, rtol=5e-3)
        variance = (np.square(k - found.mean) * found.pmf(k)).sum(0)
        np.testing.assert_allclose(variance**0.5, found.std, rtol=0.15)
        steps = np.square(found.cdf(k) - (rows.y.to_numpy() <= k)).sum(0)
        assert blend(kind).evaluate(rows)["crps"] == pytest.approx(steps.mean(), rel=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_has_the_same_answer_alone_in_a_batch_and_from_a_file(kind, tmp_path):
    rows, asked = simulate(kind, 70, 2)[0], {"quantiles": [0.1, 0.9999], "thresholds": [1, 300]}
    blend(kind).save(tmp_path / "m.joblib")
    together = blend(kind).predict(rows).to_frame(**asked)[-3:]
    for model in credband.load(tmp_path / "m.joblib"), pickle.loads(pickle.dumps(blend(kind))):
        alone = pd.concat(
            [model.predict(rows[at : at + 1]).to_frame(**asked) for at in (67, 68, 69)]
        )
        pd.testing.assert_frame_equal(together, alone, check_exact=True)


@pytest.mark.parametrize("kind", KINDS)
def test_the_documented_code_reads_it(kind, tmp_path):
    for model in blend(kind), blend(kind).calibrate(simulate(kind, 80, 3, shift=0.5)[0]):
        model.save(tmp_path / "m.joblib")
        for row in {"a": 0.3, "n": 7, "lot": "2"}, {"a": None, "n": 7}:
            y = model.predict([row]).quantile(0.9)[0] - (kind == "yes/no") - (kind == "rating")
            expected = documented_cdf()(tmp_path / "m.joblib", row, y)
            assert model.predict([row]).cdf(y)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_refused_or_works(kind, tmp_path):
    model = fit(kind, simulate(kind, 40)[0], family="linear", draws=8)
    model.calibrate(simulate(kind, 60, 3)[0]).save(tmp_path / "sound.joblib")
    content, _ = storage.read(tmp_path / "sound.joblib")
    assert content["target"] or content["gate"]
    outcomes = mutations.run(tmp_path / "sound.joblib", mutations.damage_content, 40, tmp_path)
    assert outcomes.keys() == {"refused", "works"}


@pytest.mark.parametrize("kind", KINDS)
def test_calibrating_corrects_a_drift(kind):
    (recent, _), (later, mean) = simulate(kind, 400, 3, shift=1), simulate(kind, 400, 4, shift=1)
    model = fit(kind, simulate(kind, 250)[0], family="linear")
    before, after = (each.predict(later).mean.mean() for each in (model, model.calibrate(recent)))
    assert abs(after - mean.mean()) < abs(before - mean.mean()) / 3
    assert model.calibrate(recent).describe()["calibration"] == {"rows": 400, "levels": []}


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize("family", ["linear", "gp"])
def test_a_new_batch_gets_the_average_over_batches(kind, family):
    table, mean = simulate(kind, 300, shift=np.linspace(-2, 2, 8))
    model = fit(kind, table, family=family, group="lot", noise="constant", effort="normal")
    known, new = model.predict(table), model.predict(table.drop(columns="lot"))
    assert np.std(known.mean - mean) < 0.35 * mean.std()
    assert np.median(new.mean_draws.mean(1)) == pytest.approx(mean.mean(), rel=0.3)
    assert new.noise_std.mean() > 1.05 * known.noise_std.mean()


@pytest.mark.parametrize("family", ["linear", "gp"])
def test_a_table_of_frequencies_counts_in_full(family):
    table = pd.DataFrame({"a": np.repeat(range(6), 2), "y": [0, 1] * 6, "n": [90, 10] * 6})
    found = credband.train(table, weight="n", family=family, **QUICK).predict(table)
    assert found.mean == pytest.approx(0.1, abs=0.01)
    assert found.model_std.mean() == pytest.approx(np.sqrt(0.09 / 600), rel=0.8)


def test_the_mean_is_proportional_to_the_exposure():
    found = blend("count").predict([{"a": 0.5, "n": n} for n in (0, 3, 6, 6e6)])
    assert found.mean[0] == 0 and found.pmf(0)[0] == 1 and not any(found.warnings)
    assert found.mean[2] == 2 * found.mean[1] == pytest.approx(found.mean[3] / 1e6)


def test_overdispersion_may_vary_by_row():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=300)
    table = pd.DataFrame({"a": a, "y": rng.poisson(6 * np.where(a, rng.gamma(1, 1, 300), 1))})
    for family in "linear", "gp":
        found = credband.train(table, target_type="count", family=family, **QUICK).predict(
            [[0], [1]]
        )
        np.testing.assert_allclose(found.noise_std, np.sqrt([6, 42]), rtol=0.25)


def test_uneven_cut_points_are_learned():
    model = fit("rating", simulate("rating", 1500)[0], family="linear", noise="constant")
    (found,) = model.predict([{"a": 0.5}]).probabilities
    assert list(found) == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(list(found.values()), np.diff(special.ndtr(CUTS - 0.6)), atol=0.025)


@pytest.mark.parametrize("kind", ["count", "yes/no"])
def test_the_baseline_is_a_glm(kind):
    scores = fit(kind, simulate(kind, 150)[0], family="linear", holdout=0.3).scores
    assert scores["baseline"] == "a GLM"
    assert scores["ridge_crps"] == pytest.approx(scores["crps"], rel=0.1)


@pytest.mark.parametrize(
    ("size", "told"),
    [(None, "no value"), (-1, "-1"), (2.5, "2.5"), (1e9, "1000000000")],
)
def test_a_request_needs_sound_trials(size, told):
    rows = [{"a": 0, "n": 3}, {"a": 0, "n": size}]
    for given in rows, pd.DataFrame(rows):
        with pytest.raises(InputError, match=f"'n' needs the trials.*row 2 has {told}") as error:
            blend("k of n").predict(given)
        assert error.value.loc == ("rows", 1, "n")


def classical(table, target, size, terms, inverse_link, variance):
    """A GLM by Fisher scoring: each row's mean, and its standard error."""
    x = np.column_stack([np.ones(len(table)), pd.get_dummies(table[terms], drop_first=True)])
    x, y, n, slopes = x.astype(float), table[target], table[size].to_numpy(), np.zeros(x.shape[1])
    for _ in range(200):
        rate = inverse_link(x @ slopes)
        covariance = np.linalg.inv(x.T * (n * variance(rate)) @ x)
        slopes += 0.3 * covariance @ x.T @ (y - n * rate)
    return n * rate, n * variance(rate) * np.sqrt((x @ covariance * x).sum(1))


@pytest.mark.parametrize(
    ("name", "target", "size", "terms"),
    [
        ("menarche", "Menarche", "Total", ["Age"]),
        ("ships", "incidents", "service", ["type", "year", "period"]),
        ("car-claims", "Claims", "Holders", ["District", "Group", "Age"]),
    ],
)
def test_the_linear_family_agrees_with_the_classical_fit(data, name, target, size, terms):
    path, is_count = data / "tables" / f"{name}.csv", name != "menarche"
    labels, role = terms if is_count else [], "exposure" if is_count else "trials"
    model = credband.train(
        path, target=target, family="linear", holdout=0, categorical=labels, **{role: size}
    )
    table = pd.read_csv(path, dtype=dict.fromkeys(labels, str)).query(f"{size} > 0")
    link = (np.exp, lambda rate: rate) if is_count else (special.expit, lambda p: p * (1 - p))
    mean, error = classical(table, target, size, terms, *link)
    gaps = np.abs(model.predict(table).mean - mean) / error
    assert np.sqrt(np.mean(gaps**2)) < 1
