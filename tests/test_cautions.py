import numpy as np
import pytest

from credband import cautions

SCORES = {"rows": 200, "rmse": 1.0, "crps": 0.5, "ridge_rmse": 2.0, "ridge_crps": 1.0}


def codes(found):
    return [caution["code"] for caution in found]


@pytest.mark.parametrize("chains", [1, 2, 8])
def test_a_climb_must_be_material_and_beyond_the_wander(chains):
    level, ramp = np.random.default_rng(0).normal(0, 1, (chains, 400)), np.linspace(0, 100, 400)
    fits = np.zeros(chains)
    assert codes(cautions.about_chains(level + ramp, fits, 300)) == ["still_climbing"]
    assert not codes(cautions.about_chains(level - ramp, fits, 300))
    assert not codes(cautions.about_chains(100 * level + ramp, fits, 300))
    assert not codes(cautions.about_chains(level + ramp, fits, 30_000))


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
    assert codes(cautions.about_chains(settled, np.array(fits), 300)) == expected


@pytest.mark.parametrize(
    ("rows", "half", "most", "expected"),
    [
        (200, 0.5, 0.85, ["low_coverage"]),
        (200, 0.3, 0.95, ["low_coverage"]),
        (200, 0.1, 0.5, ["low_coverage"]),
        (20, 0.35, 0.85, []),  # could be chance
        (10_000, 0.46, 0.93, []),  # no chance, but no harm
        (200, 0.9, 1.0, []),
    ],
)
def test_low_coverage_must_be_material_and_significant(rows, half, most, expected):
    scores = {**SCORES, "rows": rows, "coverage": {"0.5": half, "0.95": most}}
    assert codes(cautions.about_holdout(scores)) == expected


def test_better_error_bars_alone_are_a_gain_over_ridge():
    scores = {**SCORES, "rmse": 2.1, "coverage": {"0.5": 0.5, "0.95": 0.95}}
    assert not codes(cautions.about_holdout(scores))
    assert codes(cautions.about_holdout({**scores, "crps": 1.1})) == ["no_gain"]
