"""On a Gaussian, the best mean-field fit has the same mean, and variances 1 / diag(precision)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from credband.inference import vi
from credband.inference.interface import unwatched
from credband.inference.vi import ViSettings
from tests.inference.known import correlated_gaussian, linear_regression


def fit(known, iterations, **settings):
    rng, settings = np.random.default_rng(0), ViSettings(spread=1, **settings)
    return vi.sample(known.target, known.start, iterations, 20_000, settings, rng, unwatched())


@pytest.mark.parametrize(
    ("problem", "iterations", "settings"),
    [
        (correlated_gaussian, 8000, {"learning_rate": 0.01}),
        (linear_regression, 40_000, {}),
        (linear_regression, 40_000, {"schedule": "step", "decay": 0.02}),
        (linear_regression, 100_000, {"batch_rows": 128}),
    ],
)
def test_the_fit_is_the_closed_form(problem, iterations, settings):
    known = problem()
    draws, std = fit(known, iterations, **settings).draws, np.diag(known.exact.precision) ** -0.5
    assert_allclose((draws.mean(0) - known.exact.mean) / std, 0, atol=0.2)
    assert_allclose(draws.std(0), std, rtol=0.08)


def test_the_elbo_ends_at_its_closed_form():
    known = linear_regression()
    elbo = fit(known, 40_000).log_density[-4000:]
    peak = known.target.log_density(known.exact.mean)
    best = peak - 0.5 * np.log(np.diag(known.exact.precision)).sum()
    assert elbo.mean() == pytest.approx(best, abs=5 * elbo.std() / np.sqrt(len(elbo)))
