from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import reference
from tests.networks import NETWORKS, STUDY_PRIOR, Network

each_network = pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)

# The test rows of the yacht tutorial in N. Marco's AdaptEllipticalSliceSampler.jl.
STUDY_TEST_ROWS = np.fromstring(
    "2 7 9 20 23 33 53 57 67 70 89 110 114 115 116 123 128 130 136 140 153 154 165 166 168 170 "
    "190 191 196 199 209 214 215 224 225 230 246 248 251 261 265 266 267 269 283 287 290 297 298 "
    "300",
    int,
    sep=" ",
)


@each_network
@pytest.mark.parametrize("rows", [1, 15, 16, 17, 128, 129, 300])
def test_value_and_gradient_match_the_reference(network, rows):
    table = network.table(rows)
    density = network.density(*table)
    for seed in range(2):  # the second call would see anything that the first left behind
        x = network.point(seed)
        gradient, expected = np.full_like(x, np.nan), np.zeros_like(x)
        value = network.reference_density(x, *table, expected)
        assert density.log_density(x) == pytest.approx(value, rel=1e-5, abs=1e-4)
        assert density.gradient(x, gradient) == pytest.approx(value, rel=1e-5, abs=1e-4)
        assert_allclose(gradient, expected, atol=1e-5 * np.abs(expected).max())
        fit = value - reference.log_prior(network.layout, network.settings, x)
        assert density.log_likelihood(x) == pytest.approx(fit, rel=1e-5, abs=1e-4)


@each_network
def test_gradient_matches_finite_differences(network):
    table, x = network.table(21), network.point()
    gradient = np.empty_like(x)
    network.density(*table).gradient(x, gradient)
    differences = [
        network.reference_density(x + step, *table) - network.reference_density(x - step, *table)
        for step in 1e-6 * np.eye(len(x))
    ]
    assert_allclose(gradient, np.divide(differences, 2e-6), atol=1e-5 * np.abs(gradient).max())


@pytest.mark.parametrize(
    ("noise", "parameters", "values"),
    [
        ((0, 1), 161, (-34.237330141, -32.974025234, -732.322816895)),
        ((6, 6, 1), 211, (-29.475757372, -34.125652276, -2150.084343367)),
    ],
)
def test_the_yacht_study_values(data, noise, parameters, values):
    table = np.loadtxt(data / "uci" / "yacht.csv", delimiter=",", skiprows=1)
    table = np.delete((table - table.mean(0)) / table.std(0, ddof=1), STUDY_TEST_ROWS, 0)
    inputs, y = table[:, :6], table[:, 6]
    network = Network((6, 8, 10, 1), noise, settings=STUDY_PRIOR)
    assert network.prior.parameters == parameters
    for constant, value in zip((0, 0.1, -0.3), values, strict=True):
        x = np.full(parameters, constant, float)
        assert network.reference_density(x, inputs, y) == pytest.approx(value, rel=1e-9)
        assert network.density(inputs, y).log_density(x) == pytest.approx(value, rel=3e-6)


@each_network
@pytest.mark.parametrize("keep_units", [False, True])
@pytest.mark.parametrize("rows", [40, 150])
def test_changing_one_coordinate_gives_what_a_full_pass_gives(network, keep_units, rows):
    table, x, rng = network.table(rows), network.point(), np.random.default_rng(0)
    density, plain = network.density(*table, keep_units), network.density(*table)
    density.log_density(x)
    for index in rng.permutation(len(x)):
        x[index] += 0.1 * rng.normal()
        assert density.log_density_along(x, index) == pytest.approx(plain.log_density(x), rel=1e-12)


def test_mini_batches_are_unbiased_even_with_a_short_last_tile():
    network, rng = NETWORKS["odd widths"], np.random.default_rng(0)
    density, x = network.density(*network.table(530)), network.point()
    full, estimates = np.empty(len(x) + 1), np.empty((2000, len(x) + 1))
    full[0] = density.gradient(x, full[1:])
    for estimate in estimates:
        estimate[0] = density.batch_gradient(x, estimate[1:], 200, rng)
    error = estimates.std(0) / np.sqrt(len(estimates))
    assert error[0] > 0.1
    assert (np.abs(estimates.mean(0) - full) < 4.5 * error + 1e-9).all()
    assert density.log_density(x) == pytest.approx(full[0], rel=1e-12)
    assert density.batch_gradient(x, estimates[0, 1:], 10_000, rng) == pytest.approx(full[0])


@each_network
def test_curvature_is_the_priors_plus_the_outer_products_of_the_rows_gradients(network):
    (inputs, y), x = network.table(140), network.point()
    density = network.density(inputs, y)
    by_row = np.zeros((140, len(x)))
    diagonal = np.empty_like(x)
    for row, out in enumerate(by_row):
        reference.log_likelihood(
            network.layout, network.likelihood, x, inputs[[row]], y[[row]], out
        )
    density.prior_curvature(x, diagonal)
    expected, curvature = np.diag(diagonal) + by_row.T @ by_row, density.curvature(x)
    assert_allclose(curvature, expected, atol=1e-5 * expected.max())
    assert np.linalg.eigvalsh(curvature).min() > 0


@each_network
def test_a_nan_parameter_never_gives_a_finite_density(network):
    density, x = network.density(*network.table(20)), network.point()
    for index in range(len(x)):
        assert np.isnan(density.log_density(np.where(np.arange(len(x)) == index, np.nan, x)))


def qualified(network, rows, fields):
    """A table, and these further fields of its observations. Some limits lie far in a tail."""
    (inputs, y), rng = network.table(rows), np.random.default_rng(1)
    known = {
        "censoring": rng.integers(-1, 2, rows),
        "sigma": rng.uniform(0, 2, rows) * (rng.random(rows) < 0.7),
        "weight": rng.uniform(0.1, 3, rows),
        "batch": rng.integers(0, 5, rows),
    }
    network = replace(network, batches=5 * ("batch" in fields))
    return network, (inputs, y * np.where(y > 1.5, 16, 1)), {name: known[name] for name in fields}


@each_network
@pytest.mark.parametrize(
    "fields", ["censoring", "sigma", "weight", "batch", "censoring sigma weight batch"]
)
def test_limits_errors_weights_and_batches_match_the_reference(network, fields):
    network, table, known = qualified(network, 150, fields.split())
    x, density = network.point(), network.density(*table, keep_units=True, **known)
    gradient, expected = np.full_like(x, np.nan), np.zeros_like(x)
    value = network.reference_density(x, *table, expected, **known)
    assert density.gradient(x, gradient) == pytest.approx(value, rel=2e-5)
    assert_allclose(gradient, expected, atol=3e-4 * np.abs(expected).max())  # far in a tail
    step = 1e-6 * np.random.default_rng(0).normal(size=len(x))
    ahead, behind = (network.reference_density(x + way * step, *table, **known) for way in (1, -1))
    assert expected @ step == pytest.approx((ahead - behind) / 2, rel=1e-4)
    x[density.moving - 1] += 0.5
    value = network.reference_density(x, *table, **known)
    assert density.log_density_along(x, density.moving - 1) == pytest.approx(value, rel=2e-5)
    assert np.linalg.eigvalsh(density.curvature(x)).min() > 0


def test_a_weight_of_two_is_a_row_given_twice():
    network = NETWORKS["mixture"]
    (inputs, y), x, twice = network.table(30), network.point(), np.r_[:30, :10]
    weighted = network.density(inputs, y, weight=np.bincount(twice))
    repeated = network.density(inputs[twice], y[twice])
    assert weighted.log_density(x) == pytest.approx(repeated.log_density(x), rel=1e-6)
