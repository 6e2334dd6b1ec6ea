"""One fit: a dataset is encoded, the chains run, and their draws become a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from credband.chains import run_chains
from credband.convergence import diagnose, shorten
from credband.dataset import Dataset
from credband.defaults import complete
from credband.errors import InputError
from credband.inference.target import Chain
from credband.layout import Layout
from credband.likelihoods import Likelihood
from credband.model import Model, load
from credband.posterior import Posterior
from credband.problem import Problem
from credband.recipe import Recipe
from credband.row_digests import remember
from credband.shapes import NORMAL
from credband.tables.columns import fit_encoder
from credband.tables.encoding import Encoder
from credband.transforms import Transform

LEAST_VARIANCE = 1e-12  # float32 resolves nothing finer in a standardised target


class Fit(NamedTuple):
    model: Model
    chains: list[Chain]


class Setup(NamedTuple):
    """A dataset as a problem in numbers, and the way back to its own terms."""

    problem: Problem
    encoder: Encoder
    transform: Transform
    asked: Recipe

    def model(self, draws: np.ndarray) -> Model:
        draws = np.asarray(draws, np.float32)
        if not np.isfinite(draws).all():
            raise InputError("The fit diverged. Try the defaults, or a lower learning rate.")
        problem = self.problem
        posterior = Posterior(draws, problem.layout, problem.likelihood, self.transform)
        rows, digests = len(problem.targets), remember(problem.inputs, problem.targets)
        return Model(
            self.encoder, posterior, problem.recipe, self.asked, rows, _row_digests=digests
        )


def fit(data: Dataset, asked: Recipe, report: Callable[[float], None] = lambda done: None) -> Fit:
    """`report` hears the share of the work that is done."""
    setup = set_up(data, asked)
    chains = run_chains(setup.problem, report)
    model = setup.model(np.array([chain.draws for chain in chains]))
    log_density = np.array([chain.log_density for chain in chains])
    diagnostics = diagnose(log_density, model._posterior, setup.problem)
    return Fit(replace(model, diagnostics=diagnostics, _traces=shorten(log_density)), chains)


def set_up(data: Dataset, asked: Recipe) -> Setup:
    if np.ptp(data.y) == 0:
        raise InputError(f"The target {asked.target!r} is constant: there is nothing to predict.")
    encoder = fit_encoder(data.frame, asked)
    recipe = complete(asked, len(data.y), encoder.width)
    transform = _transform(data.y, recipe)
    layout, likelihood = _layout(recipe, encoder.width), _likelihood(recipe, transform)
    inputs, targets = encoder.encode(data.frame).inputs, transform.forward(data.y)
    given = _median_start(recipe, layout, encoder.names)
    problem = Problem(inputs, targets, data.splitter, layout, likelihood, recipe, given)
    return Setup(problem, encoder, transform, asked)


def _transform(y: np.ndarray, recipe: Recipe) -> Transform:
    if not recipe.scale_target:
        return Transform(0.0, 1.0)
    return Transform(float(y.mean()), float(y.std(ddof=1)))


def _layout(recipe: Recipe, inputs: int) -> Layout:
    noises = {"varying": (inputs, *(recipe.noise_hidden or ()), 1), "constant": (0, 1)}
    mean = (inputs, *(recipe.hidden or ()), 1)
    return Layout(mean, noises.get(str(recipe.noise), (1,)), recipe.activation)


def _likelihood(recipe: Recipe, transform: Transform) -> Likelihood:
    if isinstance(recipe.noise, str):
        return Likelihood(NORMAL, 1, LEAST_VARIANCE, 1.0)
    return Likelihood(NORMAL, 1, max((recipe.noise / transform.spread) ** 2, LEAST_VARIANCE), 0.0)


def _median_start(recipe: Recipe, layout: Layout, features: list[str]) -> np.ndarray | None:
    """The mean network's weights, at their posterior median in the model that the recipe names."""
    path = recipe.start.median_of
    if path is None:
        return None
    other = load(path)
    theirs = other._posterior.layout
    if len(other.draws) > 1:
        raise InputError(
            f"{path} has {len(other.draws)} chains, and a median across chains is no network at "
            "all. Start from a model with one chain, or retrain with `--recipe` set to this one."
        )
    if (theirs.mean, theirs.activation, other.features) != (
        layout.mean,
        layout.activation,
        features,
    ):
        raise InputError(f"To start from {path}, use its features, `hidden` and `activation`.")
    return np.median(other.draws[0, :, : layout.mean_weights].astype(float), axis=0)
