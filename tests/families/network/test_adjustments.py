from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credband
from credband.families.network.adjustments import sharpen, without_strays
from credband.families.network.fit import gather
from credband.families.network.layout import Layout
from credband.families.network.noise import Noise
from credband.families.network.posterior import NetworkPosterior
from credband.features.inputs import FILLS
from credband.inference.interface import Chain
from credband.observations import Observations
from credband.predictive.transforms import Transform
from tests.networks import network_of, with_network
from tests.problems import network_problem, problem_of


@pytest.fixture(scope="module")
def line():
    """A line, seen from -3 to -1 and from 1 to 3."""
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 3, 200) * rng.choice([-1, 1], 200)
    return pd.DataFrame({"a": a, "y": 2 * a + 0.1 * rng.standard_normal(200)})


@pytest.fixture(scope="module")
def model(line):
    return credband.train(line, target="y", family="network", effort="quick", holdout=0)


@pytest.fixture(scope="module")
def bare(model):
    return with_network(model, gaps=network_of(model).gaps[:0])


def test_training_rows_get_no_added_doubt(model, bare, line):
    assert_array_equal(model.predict(line).std, bare.predict(line).std)


def test_doubt_grows_away_from_the_rows_and_leaves_the_mean_alone(model, bare):
    rows = [[2.0], [0.7], [0.0], [4.0], [6.0], [12.0]]
    doubt = model.predict(rows).model_std
    assert (np.diff(doubt[:3]) > 0).all() and (np.diff(doubt[3:]) > 0).all()
    assert_allclose(model.predict(rows).mean, bare.predict(rows).mean, atol=1e-3)


def test_intervals_hold_the_line_where_the_network_goes_flat(model):
    a = np.array([-30.0, -6.0, 6.0, 30.0])
    lower, upper = model.predict(a[:, None]).interval()
    assert ((lower < 2 * a) & (2 * a < upper)).all()


def test_behind_a_log_the_doubt_does_not_run_away_with_the_mean(line):
    prices = line.assign(y=np.exp(0.1 * line.y))
    model = credband.train(
        prices, target="y", transform="log", family="network", effort="quick", holdout=0
    )
    far = model.predict([[-30.0]])
    assert far.model_std > 0.3 * far.mean
    assert far.mean < 1.5 * far.quantile(0.5)


@pytest.mark.parametrize(("stated_noise", "share"), [(1.0, 1.0), (0.5, 1.0), (2.0, 0.25)])
def test_only_noise_that_is_clearly_too_wide_is_scaled(table, stated_noise, share):
    problem = problem_of(table, hidden=(), noise="constant", likelihood="normal")
    noise = Observations.of(np.random.default_rng(1).standard_normal(200))
    network = replace(network_problem(problem), observed=noise)
    flat = Chain([[0, 0, 0, 0, -2 * np.log(stated_noise)]] * 2, None)
    posterior = sharpen(gather([flat], network, problem.transform, problem.fills), network)
    assert posterior.noise.learned == pytest.approx(share, abs=0.06)


def test_a_fit_to_a_noiseless_table_is_sharpened_and_still_covers():
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, 3000))
    exact = pd.DataFrame({"a": a, "b": b, "y": np.sin(3 * a) * np.cos(2 * b)})
    settings = {"hidden": 12, "likelihood": "normal", "iterations": 1500, "holdout": 0}
    model = credband.train(exact[:2000], target="y", **settings)
    assert network_of(model).noise.learned < 0.8
    assert model.evaluate(exact[2000:])["coverage"]["0.95"] > 0.92


def test_a_light_component_far_away_does_not_drag_the_others_with_it():
    layout, noise = Layout((1, 4), (0, 2), "tanh"), Noise(0, 2, 1e-6, 1.0, 2.0, 1e12, 1.0)
    draws = np.tile(np.float32([0, 0, 0, 0, 0.5, -1e4, 3, 0, 0, 0]), (1, 2, 1))
    fills, light = np.zeros((1, FILLS), np.float32), 1 / (1 + np.exp(3))
    posterior = NetworkPosterior(draws, layout, noise, Transform(0.0, 1.0), fills)
    means, _ = posterior.predictive(np.zeros((1, 1), np.float32)).by_draw
    assert_allclose(means, 0.5 - light * (1 + 2 * light), rtol=1e-4)


def test_a_chain_that_has_run_off_is_replaced_and_sound_ones_are_not(line, model):
    network, problem = network_of(model), network_problem(problem_of(line, likelihood="normal"))
    assert_array_equal(without_strays(network, problem).draws, network.draws)
    draws = network.draws.copy()
    draws[0, :, network.layout.mean_layers[-1]["offset"] : network.layout.mean_weights] += 50
    mended = without_strays(replace(network, draws=draws), problem).draws
    assert_array_equal(mended[:-1], draws[1:])
