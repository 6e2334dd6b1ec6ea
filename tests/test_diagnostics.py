import arviz
import numpy as np
import pytest
from scipy.signal import lfilter

from credband.diagnostics import block_means, ess, r_hat

DISTORTIONS = {
    "none": lambda x: x,
    "one chain apart": lambda x: x + 3 * (np.arange(len(x)) == 0)[:, None],
    "one chain wide": lambda x: x * (1 + 4 * (np.arange(len(x)) == 0))[:, None],
    "drift": lambda x: x + np.linspace(0, 4, x.shape[1]),
    "heavy tails": lambda x: np.sinh(2 * np.tanh(x / 9) * 9),
    "ties": lambda x: np.round(4 * x),
}


def autoregressive(chains, draws, memory):
    noise = np.random.default_rng(draws).standard_normal((chains, draws))
    return lfilter([1], [1, -memory], noise)


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("memory", [-0.7, 0, 0.95])
def test_r_hat_and_ess_agree_with_arviz(distortion, memory):
    for shape in [(2, 4), (3, 7), (4, 10), (4, 13), (8, 64), (2, 1001)]:
        chains = DISTORTIONS[distortion](autoregressive(*shape, memory))
        assert r_hat(chains) == pytest.approx(arviz.rhat(chains), rel=1e-9)
        assert ess(chains) == pytest.approx(arviz.ess(chains), rel=1e-9)


def test_one_chain_is_compared_with_itself():
    chain = autoregressive(1, 20_000, 0.5)
    assert ess(chain) == pytest.approx(20_000 / 3, rel=0.1)
    assert r_hat(chain) < 1.01 < r_hat(DISTORTIONS["drift"](chain))


@pytest.mark.parametrize("chains", [np.eye(3), np.ones((2, 9)), np.full((2, 9), -np.inf)])
def test_what_cannot_be_measured_is_nan(chains):
    assert np.isnan([r_hat(chains), ess(chains)]).all()


def test_blocks_cover_every_iteration():
    assert block_means(np.arange(7.0)[None], 3).tolist() == [[0.5, 2.5, 5]]
    assert block_means(np.arange(3.0)[None], 500).tolist() == [[0, 1, 2]]
