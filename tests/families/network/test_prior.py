import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests import reference
from tests.networks import FIXED, NETWORKS, STUDY_PRIOR, Network

RELEVANCE = Network((2, 3, 1), (1,), likelihood=FIXED)
SHARED = Network((2, 3, 1), (0, 1), settings=STUDY_PRIOR)


def exact_draws(count, rng):
    """Draws from `RELEVANCE`'s prior, from the top down: rate, precisions, weights."""
    excess = rng.exponential(size=(count, 1))
    first = rng.exponential(size=(count, 2)) / (reference.LEAST_RATE + excess)
    second = rng.gamma(2, 1 / 2, (count, 1))
    ones = np.ones((count, 1))
    precisions = np.hstack([first.repeat(3, 1), ones.repeat(3, 1), 3 * second.repeat(3, 1), ones])
    weights = rng.normal(size=precisions.shape) / np.sqrt(precisions)
    return np.hstack([weights, np.log(np.hstack([excess, first, second]))])


def redrawn(network, x, count):
    density, rng = network.density(*network.table(1)), np.random.default_rng(1)
    draws = np.tile(x, (count, 1))
    for draw in draws:
        density.redraw_precisions(draw, rng)
    return draws


def test_a_layers_precision_is_drawn_from_its_gamma_conditional():
    x = SHARED.point()
    draws, weights = redrawn(SHARED, x, 3000), SHARED.layout.weights
    assert (draws[:, :weights] == x[:weights]).all()  # the constant noise level among them
    layers, _, _ = reference.networks(SHARED.layout, x)
    for logs, (matrix, _), factor in zip(draws.T[weights:], layers, (1, 3), strict=True):
        law = stats.gamma(2 + matrix.size / 2, scale=1 / (2 + factor * np.sum(matrix**2) / 2))
        assert stats.kstest(np.exp(logs), law.cdf).pvalue > 1e-3


def test_a_gibbs_pass_moves_every_precision_and_leaves_the_prior_as_it_is():
    density, rng = RELEVANCE.density(*RELEVANCE.table(1)), np.random.default_rng(0)
    before, fresh = exact_draws(4000, rng), exact_draws(40_000, rng)
    after, weights = before.copy(), RELEVANCE.layout.weights
    for draw in after:
        density.redraw_precisions(draw, rng)
    assert_array_equal(after[:, :weights], before[:, :weights])
    assert (after != before)[:, weights:].mean() > 0.99

    def statistics(x):
        logs = x[:, weights:].T
        return [*logs, logs[0] + logs[1], logs[1] + np.log(x[:, 0] ** 2)]

    for ours, exact in zip(statistics(after), statistics(fresh), strict=True):
        assert stats.ks_2samp(ours, exact).pvalue > 1e-3


def test_the_rate_keeps_its_law_where_the_lower_limit_bites():
    density, rng = RELEVANCE.density(*RELEVANCE.table(1)), np.random.default_rng(0)
    x, top, rates = np.zeros(RELEVANCE.prior.parameters), RELEVANCE.layout.weights, []
    for _ in range(12_000):
        density.redraw_precisions(x, rng)
        rates.append(reference.LEAST_RATE + np.exp(x[top]))
    # Two inputs with three zero weights each: the rate's density is r⁻³ exp(-r) above the limit.
    law = stats.pareto(2, scale=reference.LEAST_RATE)
    assert stats.kstest(rates[200::40], law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["default", "odd widths", "fixed noise", "own prior"])
def test_curvature_along_a_weight_is_its_precision(name):
    network = NETWORKS[name]
    x, weights = network.point(), network.layout.weights
    curvature, slope = np.full_like(x, np.nan), np.zeros_like(x)
    network.density(*network.table(1)).prior_curvature(x, curvature)
    reference.log_prior(network.layout, network.settings, x, slope)
    assert_allclose(curvature[:weights], -slope[:weights] / x[:weights])
    assert (curvature > 0).all()
