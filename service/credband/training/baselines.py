"""What a Bayesian network has to beat. Each baseline is a `Model` with one set of weights.

Like most tools, they take a limit for a value and know of no batches.
"""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from credband.inference.interface import unwatched
from credband.model.families import Families
from credband.model.fitted import Model
from credband.network.warm_start import warm_start
from credband.observations import Observations, Splitter
from credband.recipe import Recipe, StartSettings
from credband.training.dataset import Dataset
from credband.training.setup import Setup, set_up

PENALTIES = np.logspace(-4, 4, 17)
FOLDS = (2, 10)  # the fewest and the most
ORDERED_FOLDS = (1, 5)  # with more, the first fits would have too few rows to resemble the last
PART_ROWS = 4096


def ridge(data: Dataset, asked: Recipe) -> Model:
    """A linear model whose penalty and constant noise both come from cross-validation."""
    setup = _with_constant_noise(data, asked.model_copy(update={"hidden": ()}))
    problem, rng = setup.problem, np.random.default_rng(asked.seed)
    with threadpool_limits(1):  # on a busy machine, BLAS threads make small products far slower
        line, error = _best_line(problem.inputs, problem.observed, problem.splitter, rng)
    error -= np.average(np.square(problem.observed.sigma), weights=problem.observed.weight)
    return _point_model(setup, np.append(line, -math.log(max(error, problem.noise.floor))))


def plain_network(data: Dataset, asked: Recipe) -> Model:
    """The mean network fitted by Adam and stopped early: the start of the recipe's first chain."""
    setup = _with_constant_noise(data, asked)
    rng = np.random.default_rng(np.random.SeedSequence(asked.seed).spawn(1)[0])
    return _point_model(setup, warm_start(setup.problem, rng, unwatched()))


def _with_constant_noise(data: Dataset, asked: Recipe) -> Setup:
    plain = {
        "family": "network",
        "noise": "constant",
        "scale_target": True,
        "start": StartSettings(),
        "draws": None,
    }
    asked = asked.model_copy(update={"group": None})
    return set_up(data, asked, likelihood="normal", transform="none", nonnegative=False, **plain)


def _point_model(setup: Setup, weights: np.ndarray) -> Model:
    draws = np.tile(weights, (1, 2, 1))  # a posterior needs two
    return setup.model(Families(setup.posterior(draws)))


def _best_line(
    x: np.ndarray, y: Observations, splitter: Splitter, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The slopes and intercept under the best penalty, and their cross-validated squared error."""
    if x.shape[1] > len(x):  # the slopes lie in the span of the rows, which is the smaller space
        basis, coordinates = np.linalg.qr(x.T.astype(float))
        line, error = _best_line(coordinates.T, y, splitter, rng)
        return np.append(basis @ line[:-1], line[-1]), error
    count = np.clip(splitter.most_folds, *(ORDERED_FOLDS if splitter.ordered else FOLDS))
    squares, checked = np.zeros(len(PENALTIES)), 0.0
    for kept, held in splitter.folds(count, rng):
        squares += _squared_errors(_lines(_products(x, y, kept)), _products(x, y, held))
        checked += y.weight[held].sum()
    lines = _lines(_products(x, y, np.arange(len(y))))
    return lines[:, squares.argmin()], squares.min() / checked


def _products(x: np.ndarray, y: Observations, rows: np.ndarray) -> np.ndarray:
    """Z'Z for Z = [x, 1, y]: all that ridge needs of these rows, however many they are."""
    products = np.zeros((x.shape[1] + 2, x.shape[1] + 2))
    for start in range(0, len(rows), PART_ROWS):
        part = rows[start : start + PART_ROWS]
        z = np.column_stack([x[part], np.ones(len(part)), y.values[part]])
        z *= np.sqrt(y.weight[part, None])
        products += z.T @ z
    return products


def _lines(products: np.ndarray) -> np.ndarray:
    """A column for each penalty: the slopes, and then the intercept, which is not penalised."""
    count, sums = products[-2, -2], products[-2]
    mean = sums / count
    centred = products - np.outer(sums, mean)
    spectrum, axes = np.linalg.eigh(centred[:-2, :-2])
    slopes = axes @ ((centred[-1, :-2] @ axes)[:, None] / (spectrum[:, None] + PENALTIES))
    return np.vstack([slopes, mean[-1] - mean[:-2] @ slopes])


def _squared_errors(lines: np.ndarray, products: np.ndarray) -> np.ndarray:
    residual = np.vstack([lines, -np.ones(len(PENALTIES))])  # Z @ residual is the line minus y
    return (residual * (products @ residual)).sum(0)
