from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credband


@pytest.fixture(scope="module")
def table():
    """A line, seen from -3 to -1 and from 1 to 3."""
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 3, 200) * rng.choice([-1, 1], 200)
    return pd.DataFrame({"a": a, "y": 2 * a + 0.1 * rng.standard_normal(200)})


@pytest.fixture(scope="module")
def model(table):
    return credband.train(table, target="y", effort="quick", holdout=0)


@pytest.fixture(scope="module")
def bare(model):
    return replace(model, _posterior=replace(model._posterior, gaps=model._posterior.gaps[:0]))


def test_training_rows_get_no_added_doubt(model, bare, table):
    assert_array_equal(model.predict(table).std, bare.predict(table).std)


def test_doubt_grows_away_from_the_rows_and_leaves_the_mean_alone(model, bare):
    rows = [[2.0], [0.7], [0.0], [4.0], [6.0], [12.0]]
    doubt = model.predict(rows).model_std
    assert (np.diff(doubt[:3]) > 0).all() and (np.diff(doubt[3:]) > 0).all()
    assert_allclose(model.predict(rows).mean, bare.predict(rows).mean, atol=1e-3)


def test_intervals_hold_the_line_where_the_network_goes_flat(model):
    a = np.array([-30.0, -6.0, 6.0, 30.0])
    lower, upper = model.predict(a[:, None]).interval()
    assert ((lower < 2 * a) & (2 * a < upper)).all()


def test_behind_a_log_the_doubt_does_not_run_away_with_the_mean(table):
    prices = table.assign(y=np.exp(0.1 * table.y))
    model = credband.train(prices, target="y", transform="log", effort="quick", holdout=0)
    far = model.predict([[-30.0]])
    assert far.model_std > 0.3 * far.mean
    assert far.mean < 1.5 * far.quantile(0.5)
