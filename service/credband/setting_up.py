"""A dataset and a recipe become a problem in numbers, whose draws become a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from credband import defaults
from credband.dataset import Dataset
from credband.errors import InputError
from credband.layout import Layout
from credband.likelihoods import Likelihood, mean_outputs
from credband.model import Model, load
from credband.posterior import Posterior
from credband.problem import Problem
from credband.recipe import Recipe
from credband.row_digests import remember
from credband.shapes import NORMAL, STUDENT_T, VARIANCE
from credband.tables.columns import fit_encoder
from credband.tables.encoding import Encoder
from credband.transforms import Transform

LEAST_VARIANCE = 1e-12  # float32 resolves nothing finer in a standardised target


class Setup(NamedTuple):
    problem: Problem
    encoder: Encoder
    transform: Transform
    asked: Recipe

    def model(self, draws: ArrayLike) -> Model:
        draws = np.asarray(draws, np.float32)
        if not np.isfinite(draws).all():
            raise InputError("The fit diverged. Try the defaults, or a lower learning rate.")
        problem = self.problem
        posterior = Posterior(draws, problem.layout, problem.likelihood, self.transform)
        rows, digests = len(problem.targets), remember(problem.inputs, problem.targets)
        return Model(
            self.encoder, posterior, problem.recipe, self.asked, rows, _row_digests=digests
        )


def set_up(data: Dataset, asked: Recipe, **chosen: object) -> Setup:
    """`chosen` settles what `asked` leaves to the data. The rest takes its plainest form."""
    if np.ptp(data.y) == 0:
        raise InputError(f"The target {asked.target!r} is constant: there is nothing to predict.")
    encoder = fit_encoder(data.frame, asked)
    recipe = defaults.complete(asked.model_copy(update=chosen), len(data.y), encoder.width)
    transform = _transform(data.y, recipe)
    inputs, targets = encoder.encode(data.frame).inputs, transform.forward(data.y)
    likelihood = _likelihood(recipe, transform, targets)
    layout = _layout(recipe, encoder.width, likelihood)
    given = _median_start(recipe, layout, encoder.names)
    problem = Problem(inputs, targets, data.splitter, layout, likelihood, recipe, given)
    return Setup(problem, encoder, transform, asked)


def _transform(y: np.ndarray, recipe: Recipe) -> Transform:
    if not recipe.scale_target:
        return Transform(0.0, 1.0)
    return Transform(float(y.mean()), float(y.std(ddof=1)))


def _layout(recipe: Recipe, inputs: int, likelihood: Likelihood) -> Layout:
    before = {"varying": (inputs, *(recipe.noise_hidden or ())), "constant": (0,)}
    noise = (*before.get(str(recipe.noise), ()), likelihood.components)
    mean = (inputs, *(recipe.hidden or ()), mean_outputs(likelihood))
    return Layout(mean, noise, recipe.activation)


def _likelihood(recipe: Recipe, transform: Transform, targets: np.ndarray) -> Likelihood:
    shape = STUDENT_T if recipe.likelihood == "student_t" else NORMAL
    components = defaults.components(len(targets)) if recipe.likelihood == "mixture" else 1
    if not isinstance(recipe.noise, str):
        fixed = (recipe.noise / transform.spread) ** 2 / VARIANCE[shape]
        return Likelihood(shape, components, max(fixed, LEAST_VARIANCE), 0.0)
    rounding = ((recipe.resolution or 0) / transform.spread) ** 2 / 12
    return Likelihood(shape, components, max(rounding, LEAST_VARIANCE), 1.0, float(np.ptp(targets)))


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
