import numpy as np
import pytest
from scipy import special

from credband.families.gp import covariance
from credband.families.gp.propagation import LatentEvidence
from credband.observations import Link, Observations
from credband.targets.densities import (
    BERNOULLI,
    BETA_BINOMIAL,
    INTERVAL,
    NEGATIVE_BINOMIAL,
    log_masses,
)
from tests import reference as networks
from tests.families.gp import reference as processes
from tests.networks import Network
from tests.targets import reference

LINKS = {
    "count": Link(NEGATIVE_BINOMIAL, 0.0, 0.8),
    "k of n": Link(BETA_BINOMIAL, -0.7, 2.0),
    "yes/no": Link(BERNOULLI, -0.7, 2.0),
    "ordinal": Link(INTERVAL),
}
each_link = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


def outcomes(link, rows, largest=30):
    rng = np.random.default_rng(0)
    size = np.exp(rng.uniform(0, np.log(largest), rows)).round()
    if link.kind == NEGATIVE_BINOMIAL:
        return np.column_stack([rng.poisson(size * rng.gamma(2, 0.5, rows)), size]).astype(float)
    if link.kind == INTERVAL:
        cuts, at = np.array([-1e5, -1.25, 0, 0.125, 1.5, 1e5]), rng.integers(5, size=rows)
        return np.column_stack([cuts[at], cuts[at + 1]])
    size = size if link.kind == BETA_BINOMIAL else np.ones(rows)
    return np.column_stack([rng.binomial(size.astype(int), rng.beta(1, 2, rows)), size])


@each_link
@pytest.mark.parametrize("largest", [5, 1e6])
def test_values_and_slopes_are_scipys(link, largest):
    rng = np.random.default_rng(1)
    given = (
        rng.normal(0, 1.5, 999),
        np.exp(rng.uniform(-7, 2, 999)),
        *outcomes(link, 999, largest).T,
    )
    found = log_masses(link, *given)
    np.testing.assert_allclose(found[0], reference.log_mass(link, *given), rtol=2e-5, atol=2e-5)
    np.testing.assert_allclose(found[1:], reference.slopes(link, *given), rtol=2e-3, atol=2e-3)


@each_link
def test_wild_draws_give_finite_numbers(link):
    location, square = np.meshgrid([-1e9, -80, 0, 80, 1e9], [1e-8, 1, 1e30])
    given = location.reshape(-1, 1), square.reshape(-1, 1), *outcomes(link, 50, 1e7).T
    assert np.isfinite(log_masses(link, *given)).all()


@each_link
@pytest.mark.parametrize("batches", [0, 3])
def test_a_networks_density_and_gradient(link, batches):
    network, rng = Network((3, 5, 1), (3, 2, 1), batches=batches), np.random.default_rng(2)
    (inputs, y), x, outcome = network.table(150), network.point(), outcomes(link, 150)
    known = {"weight": rng.integers(1, 4, 150) / 2}
    known |= {"batch": rng.integers(batches, size=150)} if batches else {}

    def expected(x):
        _, location, square, _ = networks.components(network.layout, network.likelihood, x, inputs)
        offsets = networks.offsets(network.layout, x)[known["batch"]] if batches else 0
        logs = reference.log_mass(link, location[:, 0] + offsets, square[:, 0], *outcome.T)
        return known["weight"] @ logs + networks.log_prior(network.layout, network.settings, x)

    density, gradient = network.density(inputs, y, link=link, outcome=outcome, **known), 0 * x
    assert density.gradient(x, gradient) == pytest.approx(expected(x), rel=1e-5)
    steps = 1e-5 * np.eye(len(x))
    slopes = [(expected(x + step) - expected(x - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-3, atol=2e-3)


def latent_evidence(link, rows):
    numbers = np.random.default_rng(3).normal(size=(rows, 1))
    points = covariance.as_points(numbers, covariance.find_knots(numbers))
    observed = Observations.of(np.zeros(rows), link=link, outcome=outcomes(link, rows, 6))
    evidence = LatentEvidence.of(points, observed, 1, 1e-8, "varying")
    x = evidence.prior[0].copy()
    x[covariance.NOISE] = -1.0
    return evidence, x


def settled(evidence, x):
    for _ in range(30):
        evidence.settle(x, 1)
    return evidence


@each_link
def test_expectation_propagation_finds_the_posterior_that_importance_sampling_does(link):
    evidence, x = latent_evidence(link, 6)
    prior = processes.covariance(np.exp(x), 1, evidence.points.T, evidence.points.T)
    draws = np.random.default_rng(4).multivariate_normal(np.zeros(6), prior, 100_000)
    logs = reference.log_mass(link, draws, evidence.measured(x), *evidence.observed.outcome.T)
    share = special.softmax(logs.sum(1))
    gain = prior @ np.linalg.inv(prior + np.diag(settled(evidence, x).slack))
    std = np.sqrt(share @ np.square(draws - share @ draws))
    np.testing.assert_allclose((gain @ evidence.targets - share @ draws) / std, 0, atol=0.1)
    np.testing.assert_allclose(np.sqrt(np.diag(prior - gain @ prior)), std, rtol=0.1)


@each_link
def test_the_gradient_is_that_of_the_settled_evidence(link):
    (evidence, x), slopes = latent_evidence(link, 25), []
    for step in 0.02 * np.eye(len(x)):
        higher, lower = (settled(evidence, at).log_density(at) for at in (x + step, x - step))
        slopes.append((higher - lower) / 0.04)
    gradient = np.empty_like(x)
    settled(evidence, x).gradient(x, gradient)
    np.testing.assert_allclose(gradient, slopes, atol=0.02, rtol=0.02)
