from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from credband.families.gp import covariance, fit, kriging, neighbours
from credband.families.gp.evidence import Evidence
from credband.families.gp.fit import GpProblem, fit_gp
from credband.families.interface import Run
from credband.inference.interface import unwatched
from credband.observations import Observations
from credband.predictive.transforms import Transform
from tests.families.gp import reference
from tests.networks import predict

SHAPES = [(3, 2), (1, 0), (0, 2), (11, 1)]  # how many numbers, and how many labels


def made_up(rows, numbers, labels, seed=0):
    rng = np.random.default_rng(seed)
    inputs = np.hstack([rng.normal(size=(rows, numbers)), rng.integers(0, 6, (rows, labels))])
    y = np.sin(2 * inputs[:, 0]) + 0.3 * inputs[:, -1] + 0.2 * rng.normal(size=rows)
    return inputs.astype(np.float32), y


def evidence_of(rows, numbers, labels, noise="constant", **known):
    inputs, y = made_up(rows, numbers, labels)
    points = covariance.as_points(inputs, covariance.find_knots(inputs[:, :numbers]))
    evidence = Evidence.of(points, Observations.of(y, **known), numbers, 1e-3, noise)
    return evidence, evidence.prior[0] + np.random.default_rng(1).normal(
        size=len(evidence.prior[0])
    )


def fitted(rows, numbers=3, labels=2, noise="constant"):
    inputs, y = made_up(rows, numbers, labels)
    columns, fills = np.arange(numbers + labels), np.resize(inputs, (128, numbers + labels)).T
    parts = columns[:numbers], columns[numbers:], fills, Transform(0.0, 1.0), 1e-6, noise
    return fit_gp(GpProblem(inputs, Observations.of(y), *parts), 0, Run(), unwatched())[0]


def exactly(process, new, draw=0, rows=slice(None)):
    points, asked = (covariance.as_points(each, process.knots).T for each in (process.rows, new))
    model = np.exp(process.draws[0, draw].astype(float)), len(process.knots), process.floor
    return reference.conditioned(*model, points[rows], process.targets[rows], asked)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [2, 45, 300])
@pytest.mark.parametrize("field", ["sigma", "weight"])
def test_the_evidence_and_its_gradient_match_the_reference(rows, shape, field):
    evidence, x = evidence_of(rows, *shape, "varying", **{field: np.linspace(0.1, 2, rows)})
    gradient, expected = np.empty_like(x), reference.log_posterior(evidence, x)
    assert evidence.target.log_density(x) == pytest.approx(expected, rel=1e-6)
    assert evidence.gradient(x, gradient) == pytest.approx(expected, rel=1e-6)
    for step in 1e-5 * np.random.default_rng(0).normal(size=(4, len(x))):
        ahead, behind = (reference.log_posterior(evidence, x + way * step) for way in (1, -1))
        assert gradient @ step == pytest.approx((ahead - behind) / 2, rel=1e-4, abs=1e-8)


def test_ranks_are_mid_ranks():
    numbers = np.array([[5.0], [1], [1], [2]])
    knots = covariance.find_knots(numbers)
    ranks = covariance.as_points(np.vstack([numbers, [[3.5], [-9], [9]]]), knots)[1]
    np.testing.assert_allclose(ranks / 3, [7 / 8, 1 / 4, 1 / 4, 5 / 8, 3 / 4, 1 / 4, 7 / 8])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_nearest_rows_are_those_that_a_full_search_finds(shape):
    process = fitted(1500, *shape)
    points, numbers = process.solver.tree.points[:, :1500], shape[0]
    asked = covariance.as_points(made_up(15, *shape, seed=1)[0], process.knots)
    for point, found in zip(asked.T, kriging.interpolation(process.solver, asked)[0], strict=True):
        apart = np.abs(points - point[:, None]).astype(float)
        apart[:numbers] **= 2
        apart[2 * numbers :] = apart[2 * numbers :] > 0
        distance = neighbours.metric_of(process.covariance) @ apart
        assert len(set(found)) == 32
        np.testing.assert_allclose(distance[found], np.sort(distance)[:32], rtol=1e-4)


def test_a_short_table_is_solved_exactly_for_each_draw():
    process, new = fitted(60), made_up(20, 3, 2, seed=1)[0]
    found = kriging.krige(process.solver, new)
    assert len(np.unique(process.draws[0], axis=0)) == kriging.VARIANTS
    for draw in range(kriging.VARIANTS):
        mean, matrix = exactly(process, new, draw)
        np.testing.assert_allclose(found[:, kriging.MEAN, draw], mean, atol=1e-5)
        np.testing.assert_allclose(found[:, kriging.VARIANCE, draw], matrix.diagonal(), atol=1e-5)


@pytest.mark.parametrize("most_solved", [4000, 0])
def test_a_long_table_is_solved_among_the_neighbours(most_solved, monkeypatch):
    monkeypatch.setattr(fit, "MOST_SOLVED", most_solved)
    process, new = fitted(700), made_up(10, 3, 2, seed=1)[0]
    found = kriging.krige(process.solver._replace(shrink=1.0), new)[:, :, 0]
    near, weights = kriging.interpolation(process.solver, covariance.as_points(new, process.knots))
    for row, answer in enumerate(found):
        (mean,), ((variance,),) = exactly(process, new[[row]], rows=near[row])
        assert weights[row] @ process.targets[near[row]] == pytest.approx(mean, abs=1e-6)
        mean = exactly(process, new[[row]])[0][0] if most_solved else mean
        assert answer[[kriging.MEAN, kriging.VARIANCE]] == pytest.approx([mean, variance], abs=1e-6)


def test_a_prediction_is_the_mixture_over_the_parameters_draws():
    process, new = fitted(40), made_up(6, 3, 2, seed=1)[0]
    each = [exactly(process, new, draw) for draw in range(kriging.VARIANTS)]
    means = process.centre + process.spread * np.array([mean for mean, _ in each])
    latent = process.spread**2 * np.array([matrix.diagonal() for _, matrix in each])
    noise = process.spread**2 * (np.exp(process.draws[0, :, [4]].T) + process.floor)
    prediction = predict(process, new)
    np.testing.assert_allclose(prediction.mean, means.mean(0), atol=1e-4)
    np.testing.assert_allclose(prediction.noise_std, np.sqrt(noise.mean()), rtol=1e-4)
    np.testing.assert_allclose(prediction.model_std**2, latent.mean(0) + means.var(0), rtol=0.1)
    below = stats.norm.cdf(prediction.quantile(0.9), means, np.sqrt(latent + noise)).mean(0)
    np.testing.assert_allclose(below, 0.9, atol=1e-4)


@pytest.mark.parametrize("log_spread", [0.1, 2, 5, 20])
def test_behind_a_log_a_light_wide_part_of_the_errors_cannot_rule_the_mean(log_spread):
    transform, errors = Transform(0.0, log_spread, True), [[0.9, -0.1, 0.4], [0.1, 0.9, 2.8]]
    process = replace(fitted(60), transform=transform, errors=np.array(errors))
    new = made_up(50, 3, 2, seed=1)[0]
    largest = transform.inverse(process.centre + process.spread * process.targets.max())
    marginal = process.predictive(new).marginal
    log_root_mean_square = (
        log_spread * marginal.location + (log_spread / marginal.inverse_scale) ** 2
    )
    assert log_root_mean_square.max() < np.log(10.01 * largest)
    widths = 1 / marginal.inverse_scale.reshape(len(new), 2, -1)
    assert np.allclose(widths[:, 1] / widths[:, 0], 7) == (log_spread == 0.1)


@pytest.mark.parametrize("most_solved", [1500, 0])
def test_joint_draws_have_the_posteriors_correlations(most_solved, monkeypatch):
    monkeypatch.setattr("credband.families.gp.paths.MOST_SOLVED", most_solved)
    process, new = fitted(210, 2, 1), made_up(8, 2, 1, seed=1)[0]
    new = np.vstack([new, new + np.float32([0.05, 0, 0]), new + np.float32([0, 0.4, 0])])
    matrix = exactly(process, new)[1]
    expected = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    found = np.corrcoef(process.predictive(new, joint=True).by_draw[0])
    assert np.abs(found - expected).mean() < 0.08
    assert np.abs(np.diag(found - expected, 8)).mean() < 0.08 < np.diag(expected, 8).min()


def test_agess_finds_the_posterior_that_importance_sampling_does():
    evidence, _ = evidence_of(8, 1, 0)
    rng, (centre, std) = np.random.default_rng(0), evidence.prior
    proposed, density = rng.normal(centre, std, (10_000, len(centre))), evidence.target.log_density
    logs = [density(x) + 0.5 * np.square((x - centre) / std).sum() for x in proposed]
    weight = special.softmax(logs)
    mean = weight @ proposed
    spread = np.sqrt(weight @ np.square(proposed - mean))
    best = fit.optimise(evidence, rng, None, 80, 8, unwatched()).draws[0]
    draws = np.vstack(
        [fit.sample_parameters(evidence, best, 1200, rng, unwatched()).draws for _ in range(16)]
    )
    np.testing.assert_allclose((draws.mean(0) - mean) / spread, 0, atol=0.3)
    np.testing.assert_allclose(draws.std(0) / spread, 1, atol=0.3)
    assert np.abs((centre - mean) / spread).max() > 0.3 or np.abs(std / spread - 1).max() > 0.3


def test_the_noise_at_new_rows_is_that_of_the_reference():
    posterior, new = fitted(60, noise="varying"), made_up(20, 3, 2, seed=1)[0]
    found, points = kriging.krige(posterior.solver, new), covariance.as_points(new, posterior.knots)
    for draw, x in enumerate(posterior.draws[0].astype(float)):
        expected = reference.learned_noise(x, posterior.noise_terms, points) + posterior.floor
        np.testing.assert_allclose(found[:, kriging.NOISE_VARIANCE, draw], expected, rtol=1e-5)
        assert np.ptp(expected) > 0


def test_a_new_label_is_less_certain_than_a_known_one():
    process = fitted(150, 1, 1)
    known, new = predict(process, [[0, 2], [0, -1]]).model_std
    assert new > 3 * known


def test_the_stand_ins_for_limits_give_the_posterior_that_rejection_sampling_does():
    side = np.array([0, 1, 0, -1, 0, 1, 0, 0, -1, 0])
    evidence, x = evidence_of(10, 1, 0, censoring=side)
    matrix = reference.measured(np.exp(x), 1, evidence.floor, evidence.points.T)
    y, exact, limits = evidence.observed.values, np.flatnonzero(side == 0), np.flatnonzero(side)
    gain = np.linalg.solve(matrix[np.ix_(exact, exact)], matrix[np.ix_(exact, limits)]).T
    left = matrix[np.ix_(limits, limits)] - gain @ matrix[np.ix_(exact, limits)]
    drawn = np.random.default_rng(0).multivariate_normal(gain @ y[exact], left, 400_000)
    drawn = drawn[(side[limits] * (drawn - y[limits]) > 0).all(1)]

    evidence.settle(x, 20)
    gain = np.linalg.solve(matrix + np.diag(evidence.slack), matrix[:, limits]).T
    std = np.sqrt(np.diag(matrix[np.ix_(limits, limits)] - gain @ matrix[:, limits]))
    np.testing.assert_allclose((gain @ evidence.targets - drawn.mean(0)) / std, 0, atol=0.05)
    np.testing.assert_allclose(std, drawn.std(0), rtol=0.06)
