"""A dataset and a recipe become a problem in numbers, whose draws become a model."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from credband import defaults
from credband.dataset import Dataset
from credband.errors import InputError
from credband.fills import find_fills
from credband.layout import Layout
from credband.likelihoods import Likelihood, mean_outputs
from credband.model import Model, load
from credband.posterior import Posterior
from credband.problem import Problem
from credband.recipe import Recipe
from credband.row_digests import remember
from credband.shapes import NORMAL, STUDENT_T, VARIANCE
from credband.tables.encoding import Encoder
from credband.transforms import Transform, fit_transform

LEAST_VARIANCE = 1e-12  # float32 resolves nothing finer in a standardised target
LEAST_SPAN, MOST_SPAN = 1e-100, 1e100  # of the target, whose variance must stay a float64
PART_ROWS = 8192
WIDEST_LOG = 3.0  # behind a log, a mean is exp(location + scale² / 2)


class Setup(NamedTuple):
    problem: Problem
    encoder: Encoder
    transform: Transform
    asked: Recipe
    fills: np.ndarray
    digests: np.ndarray

    def model(self, draws: ArrayLike) -> Model:
        draws = np.asarray(draws, np.float32)
        if not np.isfinite(draws).all():
            raise InputError("The fit diverged. Try the defaults, or a lower learning rate.")
        problem = self.problem
        posterior = Posterior(draws, problem.layout, problem.likelihood, self.transform, self.fills)
        recipes = problem.recipe, self.asked
        return Model(
            self.encoder, posterior, *recipes, len(problem.targets), _row_digests=self.digests
        )


def set_up(data: Dataset, asked: Recipe, **chosen: object) -> Setup:
    """`chosen` settles what `asked` leaves to the data. The rest takes its plainest form."""
    if np.ptp(data.y) == 0:
        raise InputError(f"The target {asked.target!r} is constant: there is nothing to predict.")
    encoder = data.encoder(asked)
    facts = {
        "target": data.survey.target,
        "columns": data.survey.headless_names,
        "nonnegative": is_nonnegative(data, asked),
    }
    recipe = defaults.complete(asked.model_copy(update=facts | chosen), len(data.y), encoder.width)
    transform = _transform(data.y, recipe)
    inputs, targets = _inputs(encoder, data), transform.forward(data.y)
    digests, fills = remember(inputs, targets), find_fills(inputs, encoder.inputs[:, 0])
    np.copyto(inputs, fills.mean(1), where=np.isnan(inputs))
    likelihood = _likelihood(recipe, transform, data.y)
    layout = _layout(recipe, encoder.width, likelihood)
    given = _median_start(recipe, layout, encoder.names)
    problem = Problem(inputs, targets, data.splitter, layout, likelihood, recipe, given)
    return Setup(problem, encoder, transform, asked, fills, digests)


def is_nonnegative(data: Dataset, asked: Recipe) -> bool:
    return not data.survey.has_negatives if asked.nonnegative is None else asked.nonnegative


def _inputs(encoder: Encoder, data: Dataset) -> np.ndarray:
    inputs = np.empty((len(data.y), encoder.width), np.float32)
    for start in range(0, len(inputs), PART_ROWS):
        part = slice(start, start + PART_ROWS)
        inputs[part], _ = encoder.inputs_of(encoder.values(data.subset(part).frame))
    return inputs


def _transform(y: np.ndarray, recipe: Recipe) -> Transform:
    name, lowest = recipe.transform, y.min()
    if name in ("log", "log1p"):
        if lowest < 0 or (lowest == 0 and name == "log"):
            other = "log1p" if lowest == 0 else "none"
            raise InputError(
                f"The target has {lowest:g}, which has no log. Give --transform {other}."
            )
        if recipe.likelihood == "student_t":
            raise InputError("Behind a log, student_t has no mean. Give --likelihood mixture.")
    if recipe.nonnegative and lowest < 0:
        raise InputError(f"The target has {lowest:g}, so it cannot be nonnegative.")
    if not LEAST_SPAN < np.ptp(y / 2) < MOST_SPAN:
        raise InputError("The target's values are too large or too small. Change their units.")
    return fit_transform(y, name, bool(recipe.nonnegative), recipe.scale_target)


def _layout(recipe: Recipe, inputs: int, likelihood: Likelihood) -> Layout:
    before = {"varying": (inputs, *(recipe.noise_hidden or ())), "constant": (0,)}
    noise = (*before.get(str(recipe.noise), ()), likelihood.components)
    mean = (inputs, *(recipe.hidden or ()), mean_outputs(likelihood))
    return Layout(mean, noise, recipe.activation)


def _likelihood(recipe: Recipe, transform: Transform, y: np.ndarray) -> Likelihood:
    shape = STUDENT_T if recipe.likelihood == "student_t" else NORMAL
    components = defaults.components(len(y)) if recipe.likelihood == "mixture" else 1
    low, high = transform.forward(np.array([y.min(), y.max()])).tolist()
    widest = min((high - low) / 2, WIDEST_LOG / transform.spread) if transform.log else high - low
    slope = math.exp(transform.log_slope(np.median(y, keepdims=True))[0])  # at a typical row
    if isinstance(recipe.noise, str):
        floor, learned = (slope * (recipe.resolution or 0)) ** 2 / 12, 1.0
    else:
        floor, learned = (slope * recipe.noise) ** 2 / VARIANCE[shape], 0.0
    return Likelihood(shape, components, max(floor, LEAST_VARIANCE), learned, widest, high)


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
