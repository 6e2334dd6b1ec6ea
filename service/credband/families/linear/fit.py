"""The linear family's candidates, and their chains: AGESS, from a draw under plain noise.

Each slope has a Student-t prior, whose scale is learned for its group: the inputs, their products,
or the inputs' effects on the log of the noise. A few large slopes thus leave the rest near zero.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from credband.families.diagnostics import diagnose, shorten
from credband.families.interface import Fit, Job, Problem, Run
from credband.families.linear import gibbs
from credband.families.linear.posterior import (
    NO_PRODUCTS,
    NONE_STRAIGHTENED,
    LinearPosterior,
    terms_of,
)
from credband.families.linear.ridge import Ridge
from credband.families.network.adjustments import restrain
from credband.families.network.density import Density, NetworkProblem
from credband.families.network.fit import (
    chain_tasks,
    gather,
    likelihoods_for,
    noise_of,
    noise_widths,
)
from credband.families.network.layout import Layout, weights_and_biases
from credband.families.network.noise import mean_outputs
from credband.families.network.prior import Prior, PriorBuilder
from credband.families.network.signs import input_signs, weight_signs
from credband.families.network.sizes import EFFORT, STEP_IN_ROWS, with_lengths
from credband.features.inputs import ASINH
from credband.inference import METHODS
from credband.inference.interface import Chain, Meter
from credband.recipe import ChainRecipe, StartSettings

MOST_TERMS = 150  # beside other families. A Gaussian process has a linear part for wider tables
MOST_CELLS = 20_000_000  # rows x terms, of a quadratic surface
CHAINS, ITERATIONS, WARM_UP = 8, 200, 1000
TRIAL = {"method": "mclmc", "chains": 2, "iterations": 480, "draws": 32, "mclmc": {"burn_in": 0.5}}
WORK_A_CHAIN = 5e10  # on a long table, the start is all but in the posterior's bulk
CHEAP_CHAIN, MOST_LONGER = 1e8, 5  # on a short table, more iterations cost next to nothing
BACKFITS = 3
ASCENTS, ASCENT_GRADIENTS = 3, 25
ROWS_AN_ASCENT = 100  # the fewer rows, the wider the posterior, and the sooner a sampler finds it
TRIAL_PASSES = 32
GIBBS_WORK = 2e9  # passes x terms³
SETTINGS = {"likelihood", "noise", "method", "chains", "iterations", "draws", "agess"}
SLOPE_SCALE, NOISE_SLOPE_SCALE = 1.0, 0.3
FINER = 100.0  # times the precision at which the priors of a network stop
INTERCEPT_STD = 4.0  # of the mean, and of the noise's log precision


def candidates(problem: Problem) -> list["Linear"]:
    recipe, width = problem.recipe, problem.encoder.width
    if width > MOST_TERMS and recipe.family != "linear":
        return []
    terms = width + len(_products(problem)) if width <= MOST_TERMS else math.inf
    curved = width < terms <= min(MOST_TERMS, MOST_CELLS / len(problem))
    curved &= np.mean(problem.observed.censoring != 0) <= 0.5  # limits would bend it without end
    # Unlike a Student-t, a mixture keeps the mean of skewed noise.
    first, *others = likelihoods_for(problem, "normal", "mixture")
    noises = ("constant", "varying") if recipe.noise == "varying" else (recipe.noise,)
    # A long tail that the encoder drew in suits a power law, and its own units a plain trend.
    tamed = ASINH in problem.encoder.inputs[:, 1]
    straight = tamed and not (problem.transform.log or problem.observed.discrete)
    lines = [Linear(False, first, noise, straight) for noise in noises]
    shaped = [Linear(False, likelihood, noises[0], straight) for likelihood in others]
    surfaces = [Linear(True, first, noise) for noise in noises if curved]
    return lines + [lines[0]._replace(straight=not straight)] * tamed + shaped + surfaces


class Linear(NamedTuple):
    quadratic: bool
    likelihood: str
    noise: str | float
    straight: bool = False

    def cost(self, problem: Problem, run: Run) -> list[float]:
        size = self._size(problem)
        recipe = self._recipe(problem, run, size)
        gradients = METHODS[recipe.method].cost(recipe, len(problem), size)
        return [gradients * (len(problem) + STEP_IN_ROWS) * size] * recipe.chains

    def job(self, problem: Problem, run: Run) -> Job:
        products, width = self._products(problem), problem.encoder.width
        count, recipe = width + len(products), self._recipe(problem, run, self._size(problem))
        straightened = _straightened(problem) if self.straight else NONE_STRAIGHTENED
        terms = terms_of(problem.inputs, width, straightened, products)[:, :count]
        noise = noise_of(problem, self.likelihood)
        widths = (count, mean_outputs(noise)), noise_widths(recipe, width, noise)
        layout = Layout(*widths, "tanh", problem.encoder.batch_count)
        prior = _prior(layout, width)
        layer = NetworkProblem(
            terms,
            problem.observed,
            problem.splitter,
            layout,
            noise,
            prior,
            recipe,
            weight_signs(problem, layout),
        )
        fills = terms_of(problem.fills.T, width, straightened, products).T[:count]

        def finish(chains: list[Chain]) -> Fit:
            drawn = gather(chains, layer, problem.transform, fills)
            posterior = LinearPosterior(restrain(drawn, layer), products, straightened)
            if run.trial:
                return Fit(posterior)
            usual = min(self._recipe(problem, Run(), layout.weights).iterations, ITERATIONS)
            sampling = diagnose(
                chains, posterior.layer, terms, problem.observed, recipe, usual, run
            )
            return Fit(
                posterior,
                recipe.model_dump(mode="json", include=SETTINGS),
                sampling,
                shorten(chains),
            )

        passes = min(TRIAL_PASSES if run.trial else recipe.iterations, int(GIBBS_WORK / count**3))
        return Job(chain_tasks(partial(_run_chain, _ridge(layer), max(passes, 2)), layer), finish)

    def _products(self, problem: Problem) -> np.ndarray:
        return _products(problem) if self.quadratic else NO_PRODUCTS

    def _size(self, problem: Problem) -> int:
        width = problem.encoder.width
        return 1 + width + len(self._products(problem)) + width * (self.noise == "varying")

    def _recipe(self, problem: Problem, run: Run, size: int) -> ChainRecipe:
        """Beside a network, the recipe's lengths are the network's."""
        asked, alone = problem.recipe, problem.recipe.family == "linear"
        own: dict[str, Any] = {
            "method": "agess",
            "likelihood": self.likelihood,
            "noise": self.noise,
        }
        own |= {"hidden": (), "noise_hidden": (), "start": StartSettings()}
        if not alone:
            own |= {"chains": None, "iterations": None, "draws": None, "agess": {}, "mclmc": {}}
        effort = EFFORT[asked.effort]
        usual = (WARM_UP + ITERATIONS * (3 + size / 10)) * len(problem) * size
        length = effort * min(WORK_A_CHAIN / usual, 1) * (run.length if alone else 1)
        longer = min(max(CHEAP_CHAIN / usual, 1), MOST_LONGER) ** run.weight
        recipe = asked.model_copy(update=own | TRIAL if run.trial else own)
        lengths = int(effort * CHAINS), longer * length * ITERATIONS, length * WARM_UP
        return with_lengths(recipe, size, *lengths, shortened=run.length < 1)


def _products(problem: Problem) -> np.ndarray:
    """Each pair of inputs from two columns, and the square of each with more than two values.

    An input with a direction is in none, since a product's slope changes its sign somewhere.
    """
    column, free = problem.encoder.inputs[:, 0], np.flatnonzero(np.isnan(input_signs(problem)))
    pairs = [
        (i, j)
        for i, j in combinations_with_replacement(free, 2)
        if column[i] != column[j] or (i == j and len(np.unique(problem.fills[i])) > 2)
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _straightened(problem: Problem) -> np.ndarray:
    at = np.flatnonzero(problem.encoder.inputs[:, 1] == ASINH)
    mean, std = problem.encoder.inputs[at, 4:6].T
    own = np.sinh((problem.inputs[:, at] * std + mean).clip(-300, 300))
    return np.column_stack([at, mean, std, own.mean(0), own.std(0).clip(1e-6)])


def _prior(layout: Layout, width: int) -> Prior:
    prior = PriorBuilder(layout)
    for position, layer in enumerate(layout.layers):
        terms, outputs, offset = (int(layer[key]) for key in ("fan_in", "fan_out", "offset"))
        scale = NOISE_SLOPE_SCALE if position else SLOPE_SCALE
        for group in filter(None, (range(min(terms, width)), range(width, terms))):
            # With this square, the group's scale is half-normal.
            square = prior.new_precision(0.5, 0.5 / (FINER * scale**2))
            for term in group:
                precision = prior.new_precision(1.0, 1.0, square)
                prior.normal(offset + term * outputs, outputs, FINER, precision)
        prior.normal(offset + terms * outputs, outputs, INTERCEPT_STD**-2)
    return prior.finished()


def _run_chain(
    ridge: Ridge, passes: int, problem: NetworkProblem, rng: np.random.Generator, meter: Meter
) -> Chain:
    method = METHODS[problem.recipe.method]
    density = problem.density(keep_units=method.sweeps)
    start = _start(ridge, passes, problem, rng)
    ascents = min(len(problem.observed) // ROWS_AN_ASCENT, ASCENTS)
    for _ in range(ascents if problem.observed.discrete else 0):
        density.redraw_precisions(start, rng)
        _ascend(density, start)
    return method.run(density, start, problem.recipe, rng, meter)


def _ascend(density: Density, x: np.ndarray) -> None:
    """Towards the mode at the prior's precisions. Behind a link, least squares starts far off."""
    gradient, moving = np.empty_like(x), density.moving

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        x[:moving] = weights
        return -density.gradient(x, gradient), -gradient[:moving]

    options = {"maxfun": ASCENT_GRADIENTS}
    x[:moving] = optimize.minimize(loss, x[:moving], jac=True, method="L-BFGS-B", options=options).x


def _start(
    ridge: Ridge, passes: int, problem: NetworkProblem, rng: np.random.Generator
) -> np.ndarray:
    """A draw under plain normal noise."""
    layout, count = problem.layout, problem.noise.components
    x, line = np.zeros(problem.prior.parameters), ridge.sample(1, rng)[0, :-2]
    slopes, intercepts = weights_and_biases(layout.layers[0], x)
    of_noise = [weights_and_biases(layer, x) for layer in layout.noise_layers]
    for noise_slopes, _ in of_noise:
        noise_slopes[:] = rng.normal(0, NOISE_SLOPE_SCALE / 3, noise_slopes.shape)
    plain = gibbs.Line(ridge.products, ridge.freedom, problem.noise.floor, len(intercepts), count)
    variance = gibbs.redraw(plain, problem.prior, line, x, passes, rng)
    if len(problem.signs):  # a slope that goes the wrong way starts near zero
        line = np.where(line * problem.signs[: len(line)] <= 0, 1e-3 * line, line)
    level = ridge.means[-1] - line @ ridge.means[:-1]
    slopes[:, :count] = line[:, None]
    intercepts[:count] = level + (np.arange(count) - (count - 1) / 2) * math.sqrt(variance)
    for _, log_precisions in of_noise:
        log_precisions[:] = -math.log(variance)
    if layout.batches:  # from zero, the offsets and their scale would hold each other down
        x[layout.weights :][: layout.batches] = _offsets(problem, line, level)
    return x


def _ridge(problem: NetworkProblem) -> Ridge:
    """Any batches' offsets are backfitted, or their scatter would pass for noise."""
    terms, observed, floor = problem.inputs, problem.observed, problem.noise.floor
    ridge = Ridge.of(terms, observed, floor)
    for _ in range(BACKFITS if problem.layout.batches else 0):
        line = ridge.sample(32, np.random.default_rng(0))[:, :-2].mean(0)
        offsets = _offsets(problem, line, ridge.means[-1] - line @ ridge.means[:-1])
        within = replace(observed, values=observed.values - offsets[observed.batch])
        ridge = Ridge.of(terms, within, floor)
    return ridge


def _offsets(problem: NetworkProblem, line: np.ndarray, level: float) -> np.ndarray:
    batch, count = problem.observed.batch, problem.layout.batches
    left = problem.observed.values - problem.inputs @ line - level
    return np.bincount(batch, left, count) / np.maximum(np.bincount(batch, minlength=count), 1)
