"""What a Bayesian network has to beat. Each baseline is a `Model` with one set of weights."""

import math

import numpy as np
from sklearn.linear_model import RidgeCV

from credband.dataset import Dataset
from credband.fitting import Setup, set_up
from credband.inference.target import unwatched
from credband.inference.warm_start import warm_start
from credband.model import Model
from credband.recipe import Recipe, StartSettings

PENALTIES = np.logspace(-4, 4, 17)


def ridge(data: Dataset, asked: Recipe) -> Model:
    """A linear model whose penalty and constant noise both come from leave-one-out errors."""
    setup = _with_constant_noise(data, asked.model_copy(update={"hidden": ()}))
    line = RidgeCV(PENALTIES).fit(setup.problem.inputs.astype(float), setup.problem.targets)
    log_precision = -math.log(max(-line.best_score_, setup.problem.likelihood.floor))
    return _point_model(setup, np.array([*line.coef_, line.intercept_, log_precision]))


def plain_network(data: Dataset, asked: Recipe) -> Model:
    """The mean network fitted by Adam and stopped early: the start of the recipe's first chain."""
    setup = _with_constant_noise(data, asked)
    rng = np.random.default_rng(np.random.SeedSequence(asked.seed).spawn(1)[0])
    return _point_model(setup, warm_start(setup.problem, rng, unwatched()))


def _with_constant_noise(data: Dataset, asked: Recipe) -> Setup:
    plain = {"noise": "constant", "scale_target": True, "start": StartSettings()}
    return set_up(data, asked.model_copy(update=plain))


def _point_model(setup: Setup, weights: np.ndarray) -> Model:
    return setup.model(np.tile(weights, (1, 2, 1)))  # a posterior needs two draws
