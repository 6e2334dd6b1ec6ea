import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from credband.evaluation.scores import LEVELS, coverage_band, crps, score
from credband.observations import Observations
from tests import reference
from tests.networks import NETWORKS, humps, predict


def integrated_crps(exact, y):
    """The definition, ∫ (F(t) - [t ≥ y])² dt, for one row."""
    below = y - np.linspace(300, 0, 3001) ** 2 / 300
    above = y + np.linspace(0, 300, 3001) ** 2 / 300
    left = integrate.simpson(exact.cdf(below[:, None])[:, 0] ** 2, x=below)
    return left + integrate.simpson(exact.exceedance(above[:, None])[:, 0] ** 2, x=above)


def test_scores_of_a_normal_forecast_match_their_closed_forms():
    y = np.r_[np.random.default_rng(0).normal(21, 3, 200), -40, 90]
    forecast, normal = predict(humps([0, 0], [0.5, 0.5]), np.zeros((202, 1))), stats.norm(20, 2)
    z = (y - 20) / 2
    exact = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert_allclose(crps(forecast, Observations.of(y)), exact, rtol=1e-4)
    scores = score((forecast, Observations.of(y)))
    assert scores["rows"] == 202
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((y - 20) ** 2)))
    assert scores["nll"] == pytest.approx(-normal.logpdf(y).mean(), rel=1e-5)
    assert scores["crps"] == pytest.approx(exact.mean(), rel=1e-4)
    for level in LEVELS:
        lower, upper = normal.interval(level)
        assert scores["coverage"][str(level)] == np.mean((lower <= y) & (y <= upper))
        assert scores["width"][str(level)] == pytest.approx(upper - lower, rel=1e-5)


@pytest.mark.parametrize("name", ["default", "student t", "mixture"])
def test_crps_of_a_mixture_matches_its_integral(name):
    posterior, (inputs, _) = NETWORKS[name].posterior(12), NETWORKS[name].table(4)
    exact, y = reference.predictive(posterior, inputs), np.array([20.0, 14.0, 31.0, -30.0])
    expected = [integrated_crps(exact.row(row), value) for row, value in enumerate(y)]
    assert_allclose(crps(predict(posterior, inputs), Observations.of(y)), expected, rtol=2e-3)


@pytest.mark.parametrize("y", [10.0, 16.0, 20.0, 24.5])
def test_crps_stays_close_where_quantiles_jump_between_humps(y):
    posterior, row = humps([-1, 1, 1], [0.1, 0.1, 0.2]), np.zeros((1, 1))
    expected = integrated_crps(reference.predictive(posterior, row), y)
    assert crps(predict(posterior, row), Observations.of(np.array([y])))[0] == pytest.approx(
        expected, rel=0.01
    )


def test_scoring_one_row():
    scores = score(
        (predict(humps([0, 0], [0.5, 0.5]), np.zeros((1, 1))), Observations.of(np.array([22.0])))
    )
    assert scores["rmse"] == pytest.approx(2)
    assert (scores["coverage"]["0.6"], scores["coverage"]["0.7"]) == (0, 1)


@pytest.mark.parametrize("rows", [1, 7, 62, 5000])
def test_the_coverage_band_is_the_binomials(rows):
    for level in LEVELS:
        assert_allclose(coverage_band(level, rows) * rows, stats.binom.interval(0.95, rows, level))


def test_scores_of_a_mixture_match_a_calculation_in_scipy():
    rng, humped = np.random.default_rng(0), humps([-1, 1, 1], [0.1, 0.1, 0.2])
    parts = stats.norm([[16], [24], [24]], [[0.4], [0.4], [0.8]])
    y = parts.rvs((3, 100), rng).ravel()
    scores = score((predict(humped, np.zeros((300, 1))), Observations.of(y)))
    place = parts.cdf(y).mean(0)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((y - 64 / 3) ** 2)))
    assert scores["nll"] == pytest.approx(-np.log(parts.pdf(y).mean(0)).mean(), rel=1e-5)
    for level in LEVELS:
        assert scores["coverage"][str(level)] == np.mean(np.abs(place - 0.5) <= level / 2)


def test_limits_errors_and_weights_are_scored_as_what_they_are():
    forecast = predict(humps([0, 0], [0.5, 0.5]), np.zeros((4000, 1)))  # N(20, 2²)
    y, sigma = np.random.default_rng(0).normal(20, 2, 4000), np.linspace(0, 6, 4000)
    limited = Observations.of(y.clip(19, 21), censoring=(y > 21) * 1 - (y < 19))
    scores, middle = score((forecast, limited)), y[limited.censoring == 0]
    tails = np.sum(limited.censoring != 0) * stats.norm.logcdf(-0.5)
    assert scores["nll"] == pytest.approx(-(tails + stats.norm.logpdf(middle, 20, 2).sum()) / 4000)
    assert_allclose(list(scores["coverage"].values()), LEVELS, atol=0.01)

    blurred = Observations.of(y + sigma * np.random.default_rng(1).normal(size=4000), sigma=sigma)
    scores, expected = score((forecast, blurred)), stats.norm(20, np.hypot(2, sigma))
    assert scores["nll"] == pytest.approx(-expected.logpdf(blurred.values).mean(), rel=1e-5)
    assert_allclose(list(scores["coverage"].values()), LEVELS, atol=0.025)

    weighted = score((forecast, Observations.of(y, weight=np.where(y > 20, 1, 1e-9))))
    assert weighted["rmse"] == pytest.approx(np.sqrt(np.mean((y[y > 20] - 20) ** 2)), rel=1e-5)
    assert weighted["effective_rows"] == np.sum(y > 20)
    for size in 1e-200, 1e200:
        scaled = score((forecast, Observations.of(y, weight=np.where(y > 20, 1, 1e-9) * size)))
        assert scaled["effective_rows"] == weighted["effective_rows"]
