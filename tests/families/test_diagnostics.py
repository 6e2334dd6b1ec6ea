import arviz
import numpy as np
import pytest
from scipy.signal import lfilter

from credband.evaluation.findings import low_coverage, no_gain
from credband.families.diagnostics import block_means, chain_warnings, ess, r_hat

SCORES = {"rows": 200, "rmse": 1.0, "crps": 0.5, "ridge_rmse": 2.0, "ridge_crps": 1.0}


def codes(found):
    return [warning["code"] for warning in found]


@pytest.mark.parametrize("chains", [1, 2, 8])
def test_a_climb_must_be_material_and_beyond_the_wander(chains):
    level, ramp = np.random.default_rng(0).normal(0, 1, (chains, 400)), np.linspace(0, 100, 400)
    fits = np.zeros(chains)
    assert codes(chain_warnings(level + ramp, fits, 300)) == ["still_climbing"]
    assert not codes(chain_warnings(level - ramp, fits, 300))
    assert not codes(chain_warnings(100 * level + ramp, fits, 300))
    assert not codes(chain_warnings(level + ramp, fits, 30_000))


@pytest.mark.parametrize(
    ("levels", "fits", "expected"),
    [
        ([0, 10, -400], [0, 0, -1.3], ["stuck_chain"]),
        ([0, -400], [0, -1.3], ["stuck_chain"]),
        ([0, 10, -150], [0, 0, -0.5], []),
        ([0, 10, 400], [0, 0, 1.3], []),
        ([0, 10, -400], [0, 0, 0], []),  # apart in the prior alone
    ],
)
def test_a_chain_is_stuck_far_below_the_rest(levels, fits, expected):
    settled = np.random.default_rng(0).normal(levels, 1, (400, len(levels))).T
    assert codes(chain_warnings(settled, np.array(fits), 300)) == expected


@pytest.mark.parametrize(
    ("rows", "half", "most", "expected"),
    [
        (200, 0.5, 0.85, True),
        (200, 0.3, 0.95, True),
        (200, 0.1, 0.5, True),
        (20, 0.35, 0.85, False),  # could be chance
        (10_000, 0.46, 0.93, False),  # no chance, but no harm
        (200, 0.9, 1.0, False),
    ],
)
def test_low_coverage_must_be_material_and_significant(rows, half, most, expected):
    scores = {**SCORES, "rows": rows, "coverage": {"0.5": half, "0.95": most}}
    assert bool(low_coverage(scores)) == expected


def test_better_error_bars_alone_are_a_gain_over_ridge():
    scores = {**SCORES, "rmse": 2.1, "coverage": {"0.5": 0.5, "0.95": 0.95}}
    assert not codes(no_gain(scores))
    assert codes(no_gain({**scores, "crps": 1.1})) == ["no_gain"]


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
