import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from credband.errors import InputError
from credband.model.prediction import PART_ROWS, summarise
from credband.predictive.questions import Questions
from tests import reference
from tests.networks import HEAVY, LEARNED, NETWORKS, humps, predict

PROBABILITIES = np.array([1e-20, 1e-9, 1e-4, 0.025, 0.3, 0.5, 0.51, 0.9, 0.999, 1 - 1e-12])[:, None]
ONE_ROW = np.zeros((1, 1))


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    return NETWORKS[request.param]


@pytest.fixture(scope="module")
def pair(network):
    """Our prediction and the reference's, for numbers of rows and draws that need padding."""
    posterior, (inputs, _) = network.posterior(37), network.table(11)
    return predict(posterior, inputs), reference.predictive(posterior, inputs)


@pytest.fixture(scope="module")
def prediction():
    network = NETWORKS["default"]
    return predict(network.posterior(4), network.table(3)[0])


def numbers(prediction):
    summary = summarise(prediction, Questions((0.5, 0.95), (0.1,), (21.0,)))
    arrays = [value for value in vars(summary).values() if isinstance(value, np.ndarray)]
    return np.column_stack([*arrays, prediction.logpdf(19.0), prediction.cdf(19.0)])


def assert_inverts(exact, p, y, slack):
    """The exact quantile of a probability within 0.01% of p lies within `slack` of y."""
    lower = p <= 0.5
    tail = np.where(lower, p, 1 - p)
    least = np.where(lower, exact.cdf(y - slack), exact.exceedance(y + slack))
    most = np.where(lower, exact.cdf(y + slack), exact.exceedance(y - slack))
    assert (least / tail).max() < 1 + 1e-4
    assert (most / tail).min() > 1 - 1e-4


def test_moments(pair):
    ours, exact = pair
    for name in ("mean", "noise_std", "model_std"):
        assert_allclose(getattr(ours, name), getattr(exact, name), rtol=1e-5)
    assert_allclose(ours.std, np.hypot(exact.noise_std, exact.model_std), rtol=1e-5)


def test_both_intervals(pair):
    ours, exact = pair
    assert_allclose(ours.interval(0.9), [exact.quantile(0.05), exact.quantile(0.95)], atol=1e-4)
    assert_allclose(ours.mean_interval(0.9), np.quantile(exact.draw_means, [0.05, 0.95], 1), 1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_bounds_for_the_mean_among_tied_and_wild_draws(seed):
    rng = np.random.default_rng(seed)
    locations = rng.choice(rng.standard_cauchy(rng.integers(1, 40)), rng.integers(2, 70))
    levels = np.array([1e-9, 0.3, 0.5, 0.95, 1 - 1e-9])
    summary = summarise(
        predict(humps(locations, np.ones_like(locations)), ONE_ROW), Questions(tuple(levels))
    )
    exact = np.quantile(20 + 4 * locations, [(1 - levels) / 2, (1 + levels) / 2])
    assert_allclose([summary.mean_lower[0], summary.mean_upper[0]], exact, rtol=1e-5, atol=1e-4)


def test_a_summary_agrees_with_the_single_questions(pair):
    ours = pair[0]
    summary = summarise(ours, Questions((0.8,), (0.1, 0.7), (21.0,)))
    assert_allclose(summary.quantiles.T, ours.quantile([[0.1], [0.7]]), rtol=1e-6)
    assert_allclose(summary.exceedance[:, 0], ours.exceedance(21.0), rtol=1e-6)


def test_quantiles_far_into_both_tails(pair):
    ours, exact = pair
    assert_inverts(exact, PROBABILITIES, ours.quantile(PROBABILITIES), 1e-5)


def test_cdf_exceedance_and_density(pair):
    ours, exact = pair
    y = exact.mean + ours.std * np.array([-8, -2, 0, 0.3, 3, 8])[:, None]
    assert_allclose(ours.cdf(y), exact.cdf(y), rtol=2e-4, atol=1e-30)
    assert_allclose(ours.exceedance(y), exact.exceedance(y), rtol=2e-4, atol=1e-30)
    assert_allclose(ours.logpdf(y), exact.logpdf(y), rtol=1e-5)
    assert_allclose(ours.logpdf(1e4), exact.logpdf(1e4), rtol=1e-5)
    assert_allclose(ours.cdf([[-np.inf], [np.inf]]).T, [[0, 1]] * len(ours), atol=1e-6)


@pytest.mark.parametrize("likelihood", [LEARNED, HEAVY._replace(floor=1e-12)], ids=["normal", "t"])
@pytest.mark.parametrize("seed", range(20))
def test_quantiles_of_narrow_humps_far_apart(likelihood, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 12)
    locations = rng.normal(size=count) * 10 ** rng.uniform(-1, 2)
    posterior = humps(locations, 10 ** rng.uniform(-4, 1, count), likelihood)
    p = np.sort(np.r_[PROBABILITIES[:, 0], np.linspace(0.001, 0.999, 300)])[:, None]
    y = predict(posterior, ONE_ROW).quantile(p)
    assert_inverts(reference.predictive(posterior, ONE_ROW), p, y, 1e-6 * np.abs(y - 20))
    assert (np.diff(y[:, 0]) >= -1e-6 * np.abs(y[1:, 0] - 20)).all()


def test_one_vast_draw_does_not_carry_a_bound_past_the_others():
    posterior = humps(np.r_[1e6, np.zeros(19)], np.r_[1e9, np.ones(19)])
    p = np.linspace(0.0249, 0.0251, 41)[:, None]
    y = predict(posterior, ONE_ROW).quantile(p)
    assert_inverts(reference.predictive(posterior, ONE_ROW), p, y, 1e-5)


def test_intervals_are_nested(pair):
    summary = summarise(pair[0], Questions((0.001, *np.linspace(0.01, 0.99, 99), 1 - 1e-9)))
    for lower, upper in ((summary.lower, summary.upper), (summary.mean_lower, summary.mean_upper)):
        assert (np.diff(np.hstack([lower[:, ::-1], upper])) >= 0).all()


def test_samples_follow_the_distribution_and_their_seed(pair):
    ours, exact = pair
    samples = ours.sample(4000, seed=0)
    assert samples.shape == (4000, len(ours))
    assert stats.kstest(exact.row(5).cdf(samples[:, 5:6])[:, 0], "uniform").pvalue > 1e-3
    assert_array_equal(samples, ours.sample(4000, seed=0))


def test_a_line_of_samples_comes_from_one_draw():
    posterior = humps([-1, 1], [0.01, 0.01])
    high = predict(posterior, np.zeros((PART_ROWS + 3, 1))).sample(50, seed=0) > 20
    assert set(high.mean(1)) == {0, 1}


def test_a_row_has_the_same_bits_alone_and_in_a_batch(network):
    posterior, (inputs, _) = network.posterior(37), network.table(PART_ROWS + 9)
    batch = numbers(predict(posterior, inputs))
    for row in (0, 7, 8, PART_ROWS - 1, PART_ROWS + 8):
        assert_array_equal(numbers(predict(posterior, inputs[[row]]))[0], batch[row])


@pytest.mark.parametrize("size", [1e2, 1e4, 1e6, 1e12])
def test_huge_inputs_give_finite_answers(network, size):
    ours = predict(network.posterior(20), size * network.table(30)[0])
    assert np.isfinite(numbers(ours)).all()
    assert np.isfinite(ours.sample(5, seed=0)).all()
    assert np.less_equal(*ours.interval()).all()


@pytest.mark.parametrize("level", [0, 1, -0.5, 95, np.nan, np.inf, "0.9", None])
@pytest.mark.parametrize("question", ["interval", "mean_interval", "quantile"])
def test_a_bad_level_is_refused(prediction, question, level):
    with pytest.raises(InputError, match="above 0 and below 1"):
        getattr(prediction, question)(level)


@pytest.mark.parametrize("y", [np.nan, "high", None, [1.0, 2.0]])
def test_a_bad_value_is_refused(prediction, y):
    with pytest.raises(InputError, match="each of the 3 rows"):
        prediction.cdf(y)


@pytest.mark.parametrize("threshold", [np.nan, np.inf, "high", None])
def test_a_bad_threshold_is_refused(prediction, threshold):
    with pytest.raises(InputError, match="finite numbers"):
        summarise(prediction, Questions(thresholds=(threshold,)))


@pytest.mark.parametrize("count", [0, -1, 2.5])
def test_a_bad_number_of_samples_is_refused(prediction, count):
    with pytest.raises(InputError, match="at least one sample"):
        prediction.sample(count)


def test_bounds_are_ordered_at_any_level(network):
    ours = predict(network.posterior(37), network.table(200)[0])
    for level in 1e-5, 1e-7, 1e-12:
        assert np.less_equal(*ours.interval(level)).all()
        assert np.less_equal(*ours.mean_interval(level)).all()


def test_two_models_sampled_with_one_seed_are_independent():
    first, second = (predict(humps([0, at], [1, 1]), ONE_ROW).sample(4000, 0) for at in (1, 2))
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.05
