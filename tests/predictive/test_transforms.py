"""Predictions behind a log, or cut off at zero, against numerical integrals of their CDF."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import credband
from credband.predictive.transforms import Transform
from tests import reference
from tests.networks import NETWORKS, predict

CASES = {
    "cut normal": ("default", Transform(0.5, 2.0, least=0.0)),
    "cut student t": ("student t", Transform(0.5, 2.0, least=0.0)),
    "cut mixture, mostly below": ("mixture", Transform(-2.0, 2.0, least=0.0)),
    "log": ("default", Transform(3.0, 0.4, True, 0.0, 0.0)),
    "log mixture": ("mixture", Transform(-9.0, 0.3, True, 0.0, 0.0)),
    "log with zeros": ("mixture", Transform(0.2, 0.4, True, 0.9, 0.0)),
}
QUICK = {"target": "y", "effort": "quick", "hidden": (6,), "holdout": 0}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """One row's prediction, and its exact survival function for y ≥ 0."""
    name, transform = CASES[request.param]
    posterior, (inputs, _) = NETWORKS[name].posterior(5, transform), NETWORKS[name].table(1)
    inner = reference.predictive(posterior, inputs)

    def survival(y):
        return inner.exceedance(np.log(y + transform.offset) if transform.log else y)[0]

    return predict(posterior, inputs), survival


def test_moments(case):
    ours, survival = case
    unit = ours.std[0]
    mean = unit * integrate.quad(lambda u: survival(u * unit), 0, np.inf)[0]
    square = unit**2 * integrate.quad(lambda u: 2 * u * survival(u * unit), 0, np.inf)[0]
    assert_allclose([ours.mean[0], ours.std[0]], [mean, np.sqrt(square - mean**2)], rtol=1e-4)


def test_quantiles_cdf_and_density(case):
    ours, survival = case
    y, h = ours.quantile(0.9)[0], 1e-4 * ours.std[0]
    assert_allclose([survival(y), ours.exceedance(y)[0], 1 - ours.cdf(y)[0]], 0.1, rtol=1e-4)
    assert_allclose(np.exp(ours.logpdf(y)), (survival(y - h) - survival(y + h)) / (2 * h), 1e-4)


def test_nothing_lies_below_zero(case):
    ours, survival = case
    assert min(ours.quantile(1e-9), ours.sample(500, 0).min(), ours.mean_interval()[0]) >= 0
    assert (ours.cdf(-1e-9), ours.exceedance(-1e-9), ours.logpdf(-1)) == (0, 1, -np.inf)
    assert_allclose(np.exp(ours.logpdf(0)), 1 - survival(1e-300), atol=1e-6)


def test_a_missing_input_is_filled_by_each_draw():
    network = NETWORKS["default"]
    posterior, (row, _) = network.posterior(21), network.table(1)
    means = [
        reference.predictive(replace(posterior, draws=draw[None, None]), filled).mean[0]
        for draw, fill in zip(posterior.draws[0], posterior.fills[2], strict=False)
        for filled in [np.where(np.arange(4) == 2, fill, row)]
    ]
    ours = predict(posterior, np.where(np.arange(4) == 2, np.nan, row))
    assert_allclose([ours.mean[0], ours.model_std[0]], [np.mean(means), np.std(means)], rtol=1e-5)


def prices(rows=300, seed=0):
    a, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame({"a": a, "y": np.exp(1 + a + 0.5 * noise)})


def test_prices_get_a_log_and_their_true_mean():
    model = credband.train(prices(), **QUICK)
    assert model.describe()["recipe"]["transform"] == "log"
    assert model.predict([[0.0]]).mean[0] == pytest.approx(np.exp(1 + 0.5**2 / 2), rel=0.1)


def test_an_idle_component_behind_a_log_does_not_rule_the_mean():
    table = prices(150).assign(y=lambda t: np.exp(2 * t.a + 0.03 * np.sin(999 * t.a)))
    model = credband.train(table, transform="log", likelihood="mixture", **QUICK)
    assert model.evaluate(table)["rmse"] < 0.1 * table.y.std()


def test_counts_get_no_negative_bound_and_finite_answers_far_away():
    counts = prices().assign(y=lambda t: np.random.default_rng(0).poisson(t.y / 3))
    model = credband.train(counts, **QUICK)
    answers = model.predict([[-1e300], [-3], [0], [30], [1e300], [None]]).to_frame([0.999999])
    numbers = answers.drop(columns="warnings").to_numpy()
    assert np.isfinite(numbers).all() and numbers.min() == 0
    assert model.evaluate(counts)["coverage"]["0.95"] > 0.93


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_the_targets_units_do_not_change_the_fit(table, factor, shift):
    asked = QUICK | {"likelihood": "normal"}  # the last digits could tip a close choice
    first = credband.train(table, **asked).predict(table)
    other = credband.train(table.assign(y=table.y * factor + shift), **asked).predict(table)
    assert np.abs(((other.mean - shift) / factor - first.mean) / first.std).max() < 0.2
    assert_allclose(other.std / factor, first.std, rtol=0.15)


def test_a_target_with_no_noise_gets_narrow_finite_intervals(table):
    exact = table.assign(y=np.sin(table.a))
    lower, upper = credband.train(exact, **QUICK).predict(exact).interval()
    assert (lower < upper).all() and np.median(upper - lower) < 0.03


@pytest.mark.parametrize(
    ("shift", "choices", "advice"),
    [
        (-5, {"transform": "log1p"}, "--transform none"),
        (-5, {"nonnegative": True}, "cannot be nonnegative"),
        (0, {"transform": "log", "likelihood": "student_t"}, "no mean"),
    ],
)
def test_an_impossible_scale_is_refused(shift, choices, advice):
    with pytest.raises(credband.CredbandError, match=advice):
        credband.train(prices().assign(y=lambda t: t.y + shift), **QUICK, **choices)


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("default", Transform(20.0, 4.0, least=18.0, most=23.0)),
        ("student t", Transform(20.0, 4.0, least=21.0, most=60.0)),
        ("student t", Transform(20.0, 4.0, most=15.0)),
        ("mixture", Transform(20.0, 4.0, least=0.0, most=19.0)),
        ("mixture", Transform(1.0, 0.5, True, least=0.0, most=3.0)),
        ("default", Transform(1.0, 0.5, True, 0.5, least=1.5, most=4.0)),
    ],
)
def test_bounds_clip_everything_alike(name, transform):
    network = NETWORKS[name]
    prediction = predict(network.posterior(20, transform), network.table(4)[0])
    opened = transform._replace(least=-transform.offset if transform.log else -1e300, most=1e300)
    p = (np.arange(20_000)[:, None] + 0.5) / 20_000
    free = predict(network.posterior(20, opened), network.table(4)[0])
    clipped = free.quantile(p).clip(transform.least, transform.most)
    np.testing.assert_allclose(prediction.quantile(p), clipped, rtol=1e-6)
    np.testing.assert_allclose(prediction.mean, clipped.mean(0), rtol=1e-3)
    np.testing.assert_allclose(prediction.std, clipped.std(0), rtol=0.05)
    assert transform.least <= (samples := prediction.sample(500, 0)).min()
    assert samples.max() == transform.most or not (clipped == transform.most).mean() > 0.01
    assert (prediction.cdf(transform.most) == 1).all()
    assert not prediction.to_frame(thresholds=[transform.most]).filter(like="exceed").any(axis=None)
    mass = np.exp(prediction.logpdf(transform.most))
    np.testing.assert_allclose(mass, free.exceedance(transform.most), rtol=1e-5)
