"""One harness for every sampler. A new one needs a line in `EXACT` or in `SAMPLERS`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from credband.inference import agess, mclmc, vi
from credband.inference.agess import AgessSettings
from credband.inference.ellipse import Ellipse
from credband.inference.interface import unwatched
from credband.inference.mclmc import MclmcSettings
from credband.inference.vi import ViSettings
from tests.inference.known import (
    Gaussian,
    assert_standard_normal,
    banana,
    correlated_gaussian,
    linear_regression,
)


def sampler(sample, settings):
    return lambda target, start, iterations, draws, rng, meter: sample(
        target, start, iterations, draws, settings, rng, meter
    )


def agess_from_a_sphere(target, start, *rest):
    return agess.sample(target, start, Ellipse(np.zeros(len(start)), np.eye(len(start))), *rest)


EXACT = {
    "agess": sampler(agess_from_a_sphere, AgessSettings()),
    "gaussian agess": sampler(agess_from_a_sphere, AgessSettings(ellipse="gaussian")),
}
SAMPLERS = EXACT | {
    "vi": sampler(vi.sample, ViSettings()),
    "mclmc": sampler(mclmc.sample, MclmcSettings()),
}
PROBLEMS = [correlated_gaussian, banana, linear_regression]


def run(sample, known, iterations, draws, seed=0, meter=None):
    rng = np.random.default_rng(seed)
    return sample(known.target, known.start, iterations, draws, rng, meter or unwatched())


def check(sample, known):
    chain = run(sample, known, known.iterations, known.iterations // 2)
    assert_standard_normal(known.exact.whiten(chain.draws))


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("name", EXACT)
def test_draws_have_the_known_moments(name, problem):
    check(EXACT[name], problem())


def test_mclmc_with_short_steps_has_the_known_moments():
    careful = MclmcSettings(energy_variance=1e-5, decoherence=2)
    check(sampler(mclmc.sample, careful), linear_regression())


def test_mclmc_at_its_defaults_has_a_small_bias():
    """Chains are pooled, as in a fit: each tunes its own step, and has its own bias."""
    known = linear_regression()
    chains = [run(SAMPLERS["mclmc"], known, 40_000, 10_000, seed).draws for seed in range(16)]
    white = known.exact.whiten(np.concatenate(chains))
    assert np.abs(white.mean(0)).max() < 0.02
    assert np.sqrt(np.square(white).mean()) == pytest.approx(1, abs=0.03)


def test_sweeps_alone_have_the_known_moments():
    check(sampler(agess_from_a_sphere, AgessSettings(sweep_share=0.999)), linear_regression())


def test_a_sampler_that_forgets_its_reference_distribution_fails(monkeypatch):
    monkeypatch.setattr(agess, "_log_q", lambda *_: 0.0)
    with pytest.raises(AssertionError, match="the draws"):
        check(EXACT["agess"], correlated_gaussian())


def test_a_sampler_whose_spread_is_a_fifth_too_wide_fails():
    known = correlated_gaussian()
    known.target = Gaussian(known.exact.mean, known.exact.precision / 1.2**2)
    with pytest.raises(AssertionError, match="biased"):
        check(EXACT["agess"], known)


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_seed_alone_decides_the_draws(name):
    first, again, other = (run(SAMPLERS[name], linear_regression(), 300, 7, s) for s in (1, 1, 2))
    assert first.draws.shape == (7, 11)
    assert_array_equal(first.draws, again.draws)
    assert (first.draws != other.draws).all()


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_meter_counts_the_work_and_can_stop_it(name):
    finished, stopped = unwatched(), unwatched()
    stopped.stop[0] = 1
    for meter in (finished, stopped):
        run(SAMPLERS[name], linear_regression(), 300, 7, meter=meter)
    assert finished.done[0] == pytest.approx(1)
    assert stopped.done[0] < 0.01
