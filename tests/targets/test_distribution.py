import numpy as np
import pytest

from credband.targets.distribution import CountPredictive, LevelPredictive
from tests.targets import reference

P = np.array([1e-6, 0.001, 0.025, 0.3, 0.5, 0.9, 0.975, 0.9995, 1 - 1e-6])
WOBBLE = np.exp(0.2 * np.random.default_rng(0).normal(size=(1, 5)))


def assert_exact(found, cdf, exceedance, pmf):
    k = found.quantile(P)[0]
    assert (cdf(k) >= P - 1e-5).all() and (cdf(k - 1) <= P + 1e-5).all()
    for ours, theirs in (found.cdf, cdf), (found.exceedance, exceedance), (found.pmf, pmf):
        np.testing.assert_allclose(ours(k)[0], theirs(k), rtol=2e-4, atol=1e-15)
    np.testing.assert_array_equal(found.cdf(k + 0.5), found.cdf(k))
    assert not found.pmf(k + 0.5).any() and not found.cdf(np.array([-1.0])).any()


@pytest.mark.parametrize("mean", [1e-3, 0.5, 7, 90, 400, 1e5])
@pytest.mark.parametrize("dispersion", [1e-6, 0.01, 0.7, 6])
def test_a_mixture_of_negative_binomials(mean, dispersion):
    found = CountPredictive.negative_binomial(mean * WOBBLE, dispersion + 0 * WOBBLE)
    true = reference.negative_binomial(mean * WOBBLE.T, dispersion)
    assert_exact(found, *(lambda k, f=f: f(k).mean(0) for f in (true.cdf, true.sf, true.pmf)))
    np.testing.assert_allclose(found.by_draw[:, 0], [true.mean()[:, 0], true.var()[:, 0]], 1e-6)


@pytest.mark.parametrize("trials", [1, 5, 60, 900, 20_000])
@pytest.mark.parametrize("odds", [1e-4, 0.4, 30])
@pytest.mark.parametrize("dispersion", [1e-6, 0.02, 6])
def test_a_mixture_of_beta_binomials(trials, odds, dispersion):
    p = odds * WOBBLE / (1 + odds * WOBBLE)
    found = CountPredictive.beta_binomial(np.array([1.0 * trials]), p, 1 - p, dispersion + 0 * p)
    true = reference.beta_binomial(trials, p.T, dispersion)
    pmf = true.pmf(np.arange(-1, trials + 2)).mean(0)
    tables = pmf.cumsum()[:-1], pmf[::-1].cumsum()[::-1][1:], pmf
    assert_exact(found, *(lambda k, table=table: table[k.astype(int) + 1] for table in tables))
    assert found.cdf(np.array([trials, 1e300])).tolist() == [[1, 1]]
    assert not found.pmf(np.array([trials + 1.0])).any()
    np.testing.assert_allclose(found.by_draw[:, 0], [true.mean()[:, 0], true.var()[:, 0]], 1e-6)


def test_no_exposure_gives_no_count():
    found = CountPredictive.negative_binomial(0 * WOBBLE, WOBBLE)
    assert not found.quantile(P).any() and not found.by_draw.any()
    assert found.pmf(np.array([0.0, 1])).tolist() == [[1, 0]]
    assert found.exceedance(np.array([0.0])) == 0


LEVELS = LevelPredictive(np.array([0.1, 0.3, 5]), np.array([[[0.2, 0.4], [0.7, 0.3], [0.1, 0.3]]]))


def test_a_few_levels():
    y = np.array([0, 0.1, 0.2, 0.1 + 0.2, 4, 5, 9])
    np.testing.assert_allclose(LEVELS.pmf(y)[0], [0, 0.3, 0, 0.5, 0, 0.2, 0])
    np.testing.assert_allclose(LEVELS.cdf(y)[0], [0, 0.3, 0.3, 0.8, 0.8, 1, 1])
    np.testing.assert_allclose(LEVELS.at_least(y)[0], [1, 1, 0.7, 0.7, 0.2, 0.2, 0])
    assert LEVELS.quantile(np.array([0.29, 0.31, 0.79, 0.81])).tolist() == [[0.1, 0.3, 0.3, 5]]


@pytest.mark.parametrize(
    "found",
    [
        LEVELS,
        CountPredictive.negative_binomial(4 * WOBBLE, 0.5 * WOBBLE),
        CountPredictive.beta_binomial(np.array([12.0]), WOBBLE / 3, 1 - WOBBLE / 3, WOBBLE / 9),
    ],
)
def test_samples_follow_the_probabilities(found):
    draws = np.arange(40_000) % found.by_draw.shape[2]
    values, counts = np.unique(found.sample(draws, np.random.default_rng(0)), return_counts=True)
    np.testing.assert_allclose(counts / len(draws), found.pmf(values)[0], atol=0.008)
