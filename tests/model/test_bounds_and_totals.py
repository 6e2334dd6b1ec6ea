import numpy as np
import pandas as pd
import pytest
from scipy import stats

import credband
from credband.errors import InputError
from credband.model import total
from tests import reference
from tests.networks import NETWORKS, predict
from tests.server.discrete import RECIPES, model_of, rows_of

LINE = {"target": "y", "holdout": 0, "noise": "constant", "likelihood": "normal"}


@pytest.mark.parametrize("name", ["default", "student t", "mixture"])
@pytest.mark.parametrize("p", [1e-4, 0.3, 0.99])
def test_each_draws_quantile_is_the_references(name, p):
    posterior, inputs = NETWORKS[name].posterior(21), NETWORKS[name].table(3)[0]
    found = posterior.predictive(np.ascontiguousarray(inputs, np.float32)).quantile_draws(p)
    true = reference.predictive(posterior, inputs)
    below = (true.weight * true.shape.cdf((found[..., None] - true.location) / true.scale)).sum(2)
    np.testing.assert_allclose(below, p, rtol=1e-3)
    bounds = predict(posterior, inputs).quantile_bounds(p, 0.75)
    np.testing.assert_array_equal(bounds, np.sort(found)[:, [5, 15]].T)


@pytest.mark.parametrize("name", ["count", "trials"])
@pytest.mark.parametrize("size", [0, 9, 3000])
@pytest.mark.parametrize("p", [0.05, 0.9])
def test_each_draws_count_is_scipys(name, size, p):
    model = model_of(name)
    found = model.ensemble.posterior.predictive(model.encoder.encode([[1, size]]).inputs)
    rate, shape, k = found.p[0, :8], found.shape[0, :8], np.arange(size + 1)[:, None]
    if name == "count":
        expected = stats.nbinom.ppf(p, shape, shape / (shape + rate))
    else:
        expected = (
            stats.betabinom.pmf(k, size, rate * shape, (1 - rate) * shape).cumsum(0) < p
        ).sum(0)
    np.testing.assert_allclose(found.quantile_draws(p)[0, :8], expected, atol=size > 9)


@pytest.mark.parametrize("name", RECIPES)
def test_every_types_bounds_hold_its_quantile_and_its_total_is_its_samples(name):
    found = model_of(name).predict(rows_of(name, 1, 45))
    lower, upper = found.quantile_bounds(0.8)
    assert (lower <= found.quantile(0.8)).all() and (found.quantile(0.8) <= upper).all()
    assert (lower < upper).any()
    summed, samples = found.total(), found.sample(8000, seed=0).sum(1)
    assert summed.mean == pytest.approx(found.mean.sum(), rel=1e-6)
    assert summed.std == pytest.approx(samples.std(), rel=0.05)
    ends = np.quantile(samples, [0.05, 0.95])
    np.testing.assert_allclose(summed.interval(0.9), ends, atol=1 + 0.15 * summed.std)


def test_a_line_gives_the_classical_bound_and_total(monkeypatch):
    rng = np.random.default_rng(0)
    x, noise = np.linspace(-1, 1, 20), rng.normal(size=20)
    model = credband.train(pd.DataFrame({"x": x, "y": 9 * x + noise}), family="linear", **LINE)
    std = np.std(noise - np.polyval(np.polyfit(x, noise, 1), x), ddof=2)
    factor = stats.nct.ppf(0.95, 18, stats.norm.ppf(0.95) * 20**0.5) / 20**0.5
    lower, _ = model.predict([[0]]).quantile_bounds(0.05, 0.95)
    assert noise.mean() - lower == pytest.approx(factor * std, rel=0.1)
    half = stats.t.ppf(0.975, 18) * std * np.sqrt(100 + 100**2 / 20)
    for simulated in total.SIMULATED_ROWS, 32:
        monkeypatch.setattr(total, "SIMULATED_ROWS", simulated)
        ends = model.predict(np.zeros((100, 1))).total().interval()
        assert np.ptp(ends) == pytest.approx(2 * half, rel=0.12)


def test_a_total_is_the_same_in_any_portions(blend, shop):
    summing = total.Summing(blend.ensemble.posterior)
    for rows in shop[:7], shop[7:20], shop[20:40]:
        summing.add(blend.encoder.encode(rows))
    whole, parts = blend.predict(shop[:40]).total(), summing.finish()
    assert (whole.rows, whole.mean, whole.interval()) == (40, parts.mean, parts.interval())


@pytest.mark.parametrize("family", ["linear", "gp"])
@pytest.mark.parametrize("is_count", [False, True])
def test_rows_of_one_new_batch_share_its_offset(family, is_count):
    rng = np.random.default_rng(0)
    x, lot = rng.normal(size=120), np.arange(120) % 20
    level = 0.1 * x + rng.normal(0, 0.4, 20)[lot]
    y = rng.poisson(30 * np.exp(level)) if is_count else rng.normal(level, 0.2)
    choices = {"target_type": "count", "likelihood": "auto"} if is_count else {"transform": "none"}
    table = pd.DataFrame({"x": x, "lot": lot, "y": y})
    model = credband.train(table, group="lot", family=family, effort="quick", **LINE | choices)
    rows, alone = pd.DataFrame({"x": np.zeros(50)}), model.predict([{"x": 0}])
    shared, apart, unnamed = (
        model.predict(rows.assign(lot=lots)).total()
        for lots in ("new", [f"new {at}" for at in range(50)], None)
    )
    assert shared.mean == apart.mean == pytest.approx(50 * alone.mean[0], rel=1e-5)
    assert shared.std == pytest.approx(0.9 * 50 * alone.std[0], rel=0.2)
    assert apart.std == pytest.approx(unnamed.std, rel=0.15) and apart.std < shared.std / 3


@pytest.mark.parametrize("confidence", [0.4, 1, 95, "high"])
def test_a_confidence_is_a_high_fraction(model, table, confidence):
    with pytest.raises(InputError, match="A confidence is from"):
        model.predict(table[:1]).quantile_bounds(0.05, confidence)
