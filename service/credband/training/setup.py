"""A dataset and a recipe become a problem in numbers, whose draws become a model."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from credband.errors import InputError
from credband.features.encoder import Encoder
from credband.features.inputs import CODE, EQUALS, NO_LABEL_CODE
from credband.gp.fitting import ProcessProblem
from credband.model.families import Families
from credband.model.fitted import Model, families_of, load
from credband.model.row_digests import digest_rows, remember
from credband.network.density import NetworkProblem
from credband.network.layout import Layout
from credband.network.noise import Noise, mean_outputs
from credband.network.posterior import NetworkPosterior, find_fills
from credband.observations import Observations
from credband.predictive.likelihoods import LIKELIHOODS, NORMAL, SHAPES, VARIANCE
from credband.predictive.transforms import WIDEST_LOG, Transform, fit_transform
from credband.recipe import Recipe, ResolvedRecipe
from credband.training import defaults
from credband.training.dataset import Dataset

LEAST_VARIANCE = 1e-12  # float32 resolves nothing finer in a standardised target
LEAST_SPAN, MOST_SPAN = 1e-100, 1e100  # of the target, whose variance must stay a float64
PART_ROWS = 8192


class Setup(NamedTuple):
    problem: NetworkProblem
    process: ProcessProblem
    encoder: Encoder
    recipe: ResolvedRecipe
    asked: Recipe
    digests: np.ndarray
    rows: int
    """With any copies, which are part of the table though they count once."""

    def posterior(self, draws: ArrayLike) -> NetworkPosterior:
        draws, problem = np.asarray(draws, np.float32), self.problem
        if not np.isfinite(draws).all():
            raise InputError("The fit diverged. Try the defaults, or a lower learning rate.")
        transform, fills = self.process.transform, self.process.fills[: self.encoder.width]
        return NetworkPosterior(draws, problem.layout, problem.noise, transform, fills)

    def model(self, families: Families, *record: Any) -> Model:
        """`record` is the scores, the diagnostics and the traces, if there are any."""
        return Model(
            self.encoder, families, self.recipe, self.asked, self.rows, self.digests, *record
        )


def set_up(
    data: Dataset, asked: Recipe, weight: float = 0.0, share: float = 1.0, /, **chosen: object
) -> Setup:
    """`chosen` settles what `asked` leaves to the data. `defaults.resolve` explains the rest."""
    y = data.observed.values
    if np.ptp(y) == 0:
        raise InputError(f"The target {asked.target!r} is constant: there is nothing to predict.")
    encoder = data.encoder(asked)
    facts = {
        "family": defaults.family_of(asked),
        "target": data.survey.target,
        "columns": data.survey.headless_names,
        "nonnegative": is_nonnegative(data, asked),
    }
    recipe = defaults.resolve(
        asked.model_copy(update=facts | chosen), len(data), encoder.width, weight, share
    )
    transform = _transform(y, recipe)
    inputs, observed = _inputs(encoder, data), data.observed.mapped(transform.forward)
    digests, fills = (
        remember(digest_rows(inputs, observed.values)),
        find_fills(inputs, encoder.inputs[:, 0]),
    )
    functions = encoder.inputs[:, 1]
    np.copyto(
        inputs, np.where(functions == CODE, NO_LABEL_CODE, fills.mean(1)), where=np.isnan(inputs)
    )
    observed = replace(observed, side=_sides(data.observed, recipe))
    if encoder.batch:
        observed = replace(observed, batch=encoder.batches(data.frame))
        inputs = np.column_stack([inputs, observed.batch.astype(np.float32)])
        fills, functions = np.vstack([fills, 0 * fills[:1]]), np.append(functions, CODE)
    noise = _noise(recipe, transform, y)
    layout = _layout(recipe, encoder, noise)
    given = _median_start(recipe, layout, encoder.names)
    problem = NetworkProblem(
        inputs[:, : encoder.width], observed, data.splitter, layout, noise, recipe, given
    )
    numbers = np.flatnonzero(~np.isin(functions, (EQUALS, CODE)))
    labels = np.flatnonzero(functions == CODE)
    kind = recipe.noise if isinstance(recipe.noise, str) else "fixed"
    floor = noise.floor * (1 if noise.learned else VARIANCE[noise.shape])
    process = ProcessProblem(inputs, observed, numbers, labels, fills, transform, floor, kind)
    rows = len(data) + (data.screening.copies if data.screening else 0)
    return Setup(problem, process, encoder, recipe, asked, digests, rows)


def is_nonnegative(data: Dataset, asked: Recipe) -> bool:
    """Bounds say all that there is to say of the low end, if they name one."""
    if asked.nonnegative is not None:
        return asked.nonnegative
    low = asked.bounds and asked.bounds[0]
    return not data.survey.has_negatives if low is None else low >= 0


def _sides(observed: Observations, recipe: Recipe) -> np.ndarray:
    """A model's mass beyond a bound lies on it. So to the model, a value on a bound is a limit."""
    if not recipe.bounds:
        return observed.side
    low, high = (observed.values == bound for bound in recipe.bounds)
    return np.select([observed.side != 0, low, high], [observed.side, -1, 1]).astype(np.int8)


def _inputs(encoder: Encoder, data: Dataset) -> np.ndarray:
    inputs = np.empty((len(data), len(encoder.inputs)), np.float32)
    for start in range(0, len(inputs), PART_ROWS):
        part = slice(start, start + PART_ROWS)
        inputs[part], _ = encoder.inputs_of(encoder.values(data.subset(part).frame))
    return inputs


def _transform(y: np.ndarray, recipe: ResolvedRecipe) -> Transform:
    name, lowest = recipe.transform, y.min()
    if name in ("log", "log1p"):
        if lowest < 0 or (lowest == 0 and name == "log"):
            other = "log1p" if lowest == 0 else "none"
            raise InputError(
                f"The target has {lowest:g}, which has no log. Give --transform {other}."
            )
        if LIKELIHOODS[recipe.likelihood].shape != SHAPES[NORMAL]:  # a heavier tail has none
            raise InputError(
                f"Behind a log, {recipe.likelihood} has no mean. Give --likelihood mixture."
            )
    if recipe.nonnegative and lowest < 0:
        raise InputError(f"The target has {lowest:g}, so it cannot be nonnegative.")
    if not LEAST_SPAN < np.ptp(y / 2) < MOST_SPAN:
        raise InputError("The target's values are too large or too small. Change their units.")
    transform = fit_transform(y, name, recipe.nonnegative, recipe.scale_target)
    low, high = recipe.bounds or (None, None)
    least = transform.least if low is None else max(low, transform.least)
    return transform._replace(least=least, most=transform.most if high is None else high)


def _layout(recipe: ResolvedRecipe, encoder: Encoder, noise: Noise) -> Layout:
    inputs, batches = encoder.width, len(encoder.batch.labels) if encoder.batch else 0
    before = {"varying": (inputs, *recipe.noise_hidden), "constant": (0,)}.get(
        str(recipe.noise), ()
    )
    mean = (inputs, *recipe.hidden, mean_outputs(noise))
    return Layout(mean, (*before, noise.components), recipe.activation, batches)


def _noise(recipe: ResolvedRecipe, transform: Transform, y: np.ndarray) -> Noise:
    likelihood = LIKELIHOODS[recipe.likelihood]
    shape, components = SHAPES.index(likelihood.shape), likelihood.components(len(y))
    low, high = transform.forward(np.array([y.min(), y.max()])).tolist()
    widest = min((high - low) / 2, WIDEST_LOG / transform.spread) if transform.log else high - low
    slope = math.exp(transform.log_slope(np.median(y, keepdims=True))[0])  # at a typical row
    if isinstance(recipe.noise, str):
        floor, learned = (slope * recipe.resolution) ** 2 / 12, 1.0
    else:
        floor, learned = (slope * recipe.noise) ** 2 / VARIANCE[shape], 0.0
    return Noise(shape, components, max(floor, LEAST_VARIANCE), learned, widest, high)


def _median_start(recipe: ResolvedRecipe, layout: Layout, features: list[str]) -> np.ndarray | None:
    """The mean network's weights, at their posterior median in the model that the recipe names."""
    path = recipe.start.median_of
    if path is None:
        return None
    other = load(path)
    if not (network := families_of(other).network):
        raise InputError(f"{path} has no network to start from.")
    theirs = network.layout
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
