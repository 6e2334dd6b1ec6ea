import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import credband
from credband.errors import InputError
from tests.inference.known import assert_standard_normal


def shifted_normal(x):
    return -0.5 * ((x[0] - 3) ** 2 + (2 * x[1]) ** 2)


@pytest.mark.parametrize(
    ("function", "ellipse"), [(shifted_normal, "student_t"), (njit(shifted_normal), "gaussian")]
)
def test_python_and_numba_functions(function, ellipse):
    chain = credband.agess(function, [0, 0], 6000, ellipse=ellipse)
    assert_standard_normal((chain.draws - [3, 0]) * [1, 2])
    assert_allclose(chain.log_density[3000:], shifted_normal(chain.draws.T))


@pytest.mark.parametrize("outside", [-np.inf, np.nan, np.inf])
def test_draws_stay_where_the_density_is_finite(outside):
    draws = credband.agess(lambda x: -x[0] if x[0] > 0 else outside, 1.0, 6000).draws
    assert draws.min() > 0
    assert_standard_normal(stats.norm.isf(np.exp(-draws)))


def test_a_first_guess_reaches_a_far_and_narrow_distribution_at_once():
    guess = {"centre": 1e4, "covariance": 1e-8 * np.eye(2), "burn_in": 0.0}
    chain = credband.agess(lambda x: -0.5e8 * np.sum((x - 1e4) ** 2), [1e4, 1e4], 3000, **guess)
    assert_standard_normal((chain.draws - 1e4) * 1e4)


def test_a_collapsed_bracket_stays_put_and_is_counted():
    start = np.linspace(0.1, 1, 10)
    calls = iter([0.0, 0.0])  # the check of x0, and the first level
    chain = credband.agess(lambda x: next(calls, -np.inf), start, 60)
    assert chain.failed_steps >= 60
    assert (chain.draws == start).all()


def test_a_function_may_change_its_argument():
    def scribbling(x):
        value, x[:] = shifted_normal(x), 0
        return value

    chains = [credband.agess(function, [1, 1], 50) for function in (scribbling, shifted_normal)]
    assert_array_equal(chains[0].draws, chains[1].draws)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"x0": []}, "x0"),
        ({"x0": [0, np.nan]}, "x0"),
        ({"x0": [[0, 0]]}, "x0"),
        ({"x0": ["a", "b"]}, "x0"),
        ({"log_density": lambda x: -np.inf}, "not finite at x0"),
        ({"log_density": lambda x: -x * x}, "one number"),
        ({"log_density": lambda x: None}, "one number"),
        ({"iterations": 0}, "iterations"),
        ({"iterations": 2.5}, "iterations"),
        ({"seed": -1}, "seed"),
        ({"burn_in": 1}, "burn_in"),
        ({"ellipse": "round"}, "ellipse"),
        ({"centre": [1, 2, 3]}, "centre"),
        ({"covariance": np.eye(3)}, "covariance"),
        ({"covariance": [[1, 2], [2, 1]]}, "covariance"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "covariance"),
    ],
)
def test_bad_input_is_refused_by_name(bad, cause):
    with pytest.raises(InputError, match=cause):
        credband.agess(**{"log_density": shifted_normal, "x0": [0, 0], "iterations": 10} | bad)


def test_a_whole_float_counts_iterations():
    assert credband.agess(shifted_normal, [0, 0], 1e2).draws.shape == (50, 2)
