from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special

import credband
from credband.families.interface import Run
from credband.families.linear import fit, gibbs
from credband.families.linear.ridge import LOG_PENALTIES, PENALTY_STD, Ridge
from credband.families.network.prior import BLOCK, GAMMA, Prior
from credband.inference.interface import unwatched
from credband.observations import Observations
from tests.problems import problem_of


def response(x):
    a, b, c = np.transpose(x)
    return 70 + 4 * a + 2 * b - 3 * c - 5 * a * a - 4 * b * b - 2 * c * c + 3 * a * b


def measured(x, rng):
    return pd.DataFrame(x, columns=list("abc")).assign(y=response(x) + rng.normal(size=len(x)))


def test_a_quadratic_surface_wins_a_designed_experiment():
    rng, axial = np.random.default_rng(1), 1.682 * np.vstack([np.eye(3), -np.eye(3)])
    design = np.vstack([list(product([-1, 1], repeat=3)), axial, np.zeros((6, 3))])
    model = credband.train(measured(design, rng), target="y", holdout=0)
    scores = model.evaluate(measured(rng.uniform(-1, 1, (200, 3)), rng))
    assert model.describe()["family"]["weights"]["linear"] > 0.5
    assert scores["rmse"] < 1.5 and scores["width"]["0.95"] < 8


def test_a_plain_trend_is_won_and_carried_on():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 50)
    model = credband.train(pd.DataFrame({"x": x, "y": 5 + 2 * x + rng.normal(size=50)}), target="y")
    assert model.describe()["family"]["weights"]["linear"] > 0.5
    assert model.predict([[-10], [20]]).mean == pytest.approx([-15, 45], abs=2.5)


def test_shrinkage_finds_two_slopes_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(540, 50))).add_prefix("x")
    table = x.assign(y=4 * x.x0 - 3 * x.x1 + rng.normal(size=540))
    scores = credband.train(table[:40], target="y", family="linear", holdout=0).evaluate(table[40:])
    assert scores["rmse"] < 1.7 and scores["coverage"]["0.95"] > 0.88


def test_its_chains_find_the_posterior_that_quadrature_does():
    """One slope under fixed noise. With its precision integrated out, its prior is Student's t."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=12)
    problem = problem_of(pd.DataFrame({"x": x, "y": 0.5 * x + rng.normal(size=12)}), noise=1.0)
    problem = replace(problem, recipe=problem.recipe.model_copy(update={"effort": "thorough"}))
    tasks, finish = fit.Linear(False, "normal", 1.0).job(problem, Run())
    slopes = finish([task(unwatched()) for task in tasks]).posterior.draws[..., 0].ravel()

    grid, scale = np.linspace(-2, 2, 801), np.linspace(5e-3, 5, 1000)[:, None]
    rate = 1e-6 + scale**2
    prior = (np.exp(-(scale**2) / 2) * rate / (rate + grid**2 / 2) ** 1.5).sum(0)
    misses = problem.observed.values - grid[:, None] * problem.inputs[:, 0]
    weight = special.softmax(np.log(prior) - np.square(misses).sum(1) / (2 * problem.floor))
    mean = weight @ grid
    std = np.sqrt(weight @ np.square(grid - mean))
    assert (slopes.mean(), slopes.std()) == pytest.approx((mean, std), abs=0.15 * std)


def test_ridge_draws_from_the_posterior_that_plain_linear_algebra_gives():
    rng = np.random.default_rng(0)
    x, weight = rng.normal(1, 1, (15, 3)), rng.uniform(0.5, 2, 15)
    y = x @ [1, 0, -1] + rng.normal(size=15)
    slopes = Ridge.of(x, Observations.of(y, weight=weight), 0.0).sample(40_000, rng)[:, :3]

    root = np.sqrt(weight)
    x, y = root[:, None] * (x - np.average(x, 0, weight)), root * (y - np.average(y, 0, weight))
    logs, means, freedom = [], [], weight.sum() - 1
    for log_penalty in LOG_PENALTIES:
        marginal = np.eye(15) + x @ x.T / np.exp(log_penalty)
        fit = np.linalg.slogdet(marginal)[1] + freedom * np.log(y @ np.linalg.solve(marginal, y))
        logs.append(-fit / 2 - (log_penalty / PENALTY_STD) ** 2 / 2)
        means.append(np.linalg.solve(x.T @ x + np.exp(log_penalty) * np.eye(3), x.T @ y))
    np.testing.assert_allclose(slopes.mean(0), special.softmax(logs) @ means, atol=0.01)


def test_gibbs_passes_find_the_posterior_of_two_correlated_slopes():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(12, 2)) @ [[1, 0.8], [0, 0.6]]
    ridge = Ridge.of(terms, Observations.of(terms @ [1, -1] + rng.normal(size=12)), 1e-9)
    prior = Prior(np.array([(0, 2, 4.0, -1)], BLOCK), np.empty(0, GAMMA), 2, 2)
    line, slopes, draws = gibbs.Line(ridge.products, ridge.freedom, 1e-9, 1, 1), np.zeros(2), []
    for _ in range(3000):
        gibbs.redraw(line, prior, slopes, np.zeros(2), 3, rng)
        draws.append(slopes.copy())
    grid = np.array([[a, b, -1] for a, b in product(np.linspace(-3, 3, 121), repeat=2)])
    squares, grid = (grid @ ridge.products * grid).sum(1), grid[:, :2]
    share = special.softmax(-ridge.freedom / 2 * np.log(squares) - 2 * np.square(grid).sum(1))
    np.testing.assert_allclose(np.mean(draws, 0), share @ grid, atol=0.025)
    np.testing.assert_allclose(
        np.cov(draws, rowvar=False), np.cov(grid.T, aweights=share), atol=0.012
    )


def test_products_leave_out_what_adds_nothing():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=60), "on": rng.integers(2, size=60), "y": rng.normal(size=60)}
    problem = problem_of(pd.DataFrame(columns).assign(label=list("abc") * 20))
    pairs = {(0, 0), (0, 1), *product((0, 1), (2, 3, 4))}
    assert set(map(tuple, fit._products(problem).tolist())) == pairs
