"""The network's candidates, one for each likelihood, and their chains."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from credband.errors import InputError
from credband.families import families_for
from credband.families.diagnostics import diagnose, shorten
from credband.families.interface import Fit, Job, Problem, Run
from credband.families.network import sizes
from credband.families.network.adjustments import add_ramps, restrain, sharpen, without_strays
from credband.families.network.density import NetworkProblem
from credband.families.network.layout import Layout, weights_and_biases
from credband.families.network.noise import Noise, mean_outputs
from credband.families.network.posterior import NetworkPosterior
from credband.families.network.prior import make_prior
from credband.families.network.signs import folded, input_signs, weight_signs
from credband.families.network.warm_start import random_start, start_work, warm_start
from credband.inference import METHODS
from credband.inference.interface import Chain, Meter
from credband.predictive.likelihoods import LIKELIHOODS, SHAPES, VARIANCE, has_mean_behind_log
from credband.predictive.transforms import WIDEST_LOG, Transform
from credband.recipe import ChainRecipe

TREND_HEADROOM = np.log(1e4)
WARM_SHARE = 0.1
SETTINGS = {"likelihood", "noise", "hidden", "noise_hidden", "method", "chains", "iterations"}

Sampler = Callable[[NetworkProblem, np.random.Generator, Meter], Chain]


def candidates(problem: Problem) -> list["Network"]:
    names = likelihoods_for(problem, "normal", "student_t", "mixture")
    in_a_blend = len(families_for(problem.recipe)) > 1
    if in_a_blend and len(problem) < sizes.FEWEST_IN_A_BLEND and not problem.directions:
        return []
    enough = sizes.FOR_A_MIXTURE if in_a_blend else sizes.MANY_ROWS
    if len(problem) >= enough and "mixture" in names:  # it can then mimic the others
        return [Network("mixture")]
    if names[:2] == ["normal", "student_t"] and in_a_blend:
        names.remove("normal")  # the other families offer that, for less
    return list(map(Network, names))


def likelihoods_for(problem: Problem, *offered: str) -> list[str]:
    """The one that the recipe names, or else those of the `offered` that suit the problem."""
    recipe = problem.recipe
    if problem.directions and recipe.likelihood == "mixture":
        raise InputError(
            "A mixture's weights could turn its mean, so it can keep no direction. Leave out "
            "--likelihood, or give normal or student_t."
        )
    if recipe.likelihood != "auto":
        return [recipe.likelihood]
    # Folds hold out whole batches, whose offsets hide the shape of the noise.
    if not isinstance(recipe.noise, str) or problem.encoder.batch:
        return ["normal"]
    if recipe.noise == "constant" or problem.directions:  # both change with a mixture's weights
        offered = tuple(name for name in offered if name != "mixture")
    # Known errors would get the heavy tails too.
    light = problem.transform.log or recipe.sigma
    return [name for name in offered if has_mean_behind_log(name) or not light]


class Network(NamedTuple):
    likelihood: str

    def cost(self, problem: Problem, run: Run) -> list[float]:
        recipe, rows = self._recipe(problem, run), len(problem)
        size = sizes.count_weights(recipe, problem.encoder.width)
        chain = METHODS[recipe.method].cost(recipe, rows, size) * (rows + sizes.STEP_IN_ROWS)
        start = start_work(recipe, rows, size) if recipe.start.weights == "warm" else 0
        return [(start + chain) * size] * recipe.chains

    def job(self, problem: Problem, run: Run) -> Job:
        recipe = self._recipe(problem, run)
        network = pose(problem, recipe)

        def finish(chains: list[Chain]) -> Fit:
            posterior = gather(chains, network, problem.transform, problem.fills)
            if run.trial:
                steps = np.mean([len(chain.log_density) for chain in chains])
                return Fit(posterior, length=float(steps / recipe.iterations))
            posterior = restrain(without_strays(posterior, network), network)
            left_open = problem.recipe.model_copy(update={"iterations": None, "draws": None})
            usual = sizes.resolve(
                left_open, len(problem), problem.encoder.width, run._replace(length=1.0)
            )
            sampling = diagnose(
                chains, posterior, network.inputs, problem.observed, recipe, usual.iterations, run
            )
            settings = recipe.model_dump(mode="json", include={*SETTINGS, "draws", *METHODS})
            posterior = add_ramps(sharpen(posterior, network), network, input_signs(problem))
            return Fit(posterior, settings, sampling, shorten(chains))

        if run.trial:
            return Job(chain_tasks(_run_trial, network), finish)
        given = _median_start(problem, network.layout) if recipe.start.median_of else np.empty(0)
        return Job(chain_tasks(partial(run_chain, given), network), finish)

    def _recipe(self, problem: Problem, run: Run) -> ChainRecipe:
        asked = problem.recipe.model_copy(update={"likelihood": self.likelihood})
        return sizes.resolve(asked, len(problem), problem.encoder.width, run)


class PlainNetwork:
    """A baseline: the start of the recipe's first chain, which Adam fits and stops early."""

    def cost(self, problem: Problem, run: Run) -> list[float]:
        return Network("normal").cost(problem, Run(trial=True))[:1]

    def job(self, problem: Problem, run: Run) -> Job:
        recipe = sizes.resolve(problem.recipe, len(problem), problem.encoder.width, Run())
        network = pose(problem, recipe)

        def finish(starts: list[np.ndarray]) -> Fit:
            point = Chain(np.tile(starts[0], (2, 1)), np.empty(0))  # a posterior needs two draws
            posterior = gather([point], network, problem.transform, problem.fills)
            return Fit(posterior, recipe.model_dump(mode="json", include=SETTINGS))

        seed = np.random.SeedSequence(recipe.seed).spawn(1)[0]
        return Job([partial(warm_start, network, np.random.default_rng(seed))], finish)


def noise_widths(recipe: ChainRecipe, inputs: int, noise: Noise) -> tuple[int, ...]:
    """Constant noise has no inputs, and fixed noise no layer."""
    if recipe.noise == "varying":
        return inputs, *recipe.noise_hidden, noise.components
    return (0, noise.components) if recipe.noise == "constant" else (noise.components,)


def pose(problem: Problem, recipe: ChainRecipe) -> NetworkProblem:
    inputs, noise = problem.encoder.width, noise_of(problem, recipe.likelihood)
    widths = (inputs, *recipe.hidden, mean_outputs(noise)), noise_widths(recipe, inputs, noise)
    layout = Layout(*widths, recipe.activation, problem.encoder.batch_count)
    rows = problem.inputs[:, :inputs], problem.observed, problem.splitter
    prior, signs = make_prior(layout, recipe.prior), weight_signs(problem, layout)
    return NetworkProblem(*rows, layout, noise, prior, recipe, signs)


def noise_of(problem: Problem, name: str) -> Noise:
    likelihood, transform, y = LIKELIHOODS[name], problem.transform, problem.observed.values
    shape, span = SHAPES.index(likelihood.shape), float(np.ptp(y)) or 1.0
    widest = min(span / 2, WIDEST_LOG / transform.spread) if transform.log else span
    learned = isinstance(problem.recipe.noise, str)
    floor = problem.floor if learned else problem.floor / VARIANCE[shape]
    # Whoever asks for a line or a direction means it to go on, as in an accelerated life test.
    goes_on = transform.log and (problem.directions or problem.recipe.family == "linear")
    highest = float(y.max()) + (TREND_HEADROOM / transform.spread if goes_on else 0)
    return Noise(shape, likelihood.components(len(y)), floor, float(learned), widest, highest)


def chain_tasks(sampler: Sampler, problem: NetworkProblem) -> list[Callable[[Meter], Chain]]:
    """Each has its own seed, so the draws do not depend on where a task runs, or how often."""
    seeds = np.random.SeedSequence(problem.recipe.seed).spawn(problem.recipe.chains)
    return [partial(_seeded, sampler, problem, seed) for seed in seeds]


def _seeded(
    sampler: Sampler, problem: NetworkProblem, seed: np.random.SeedSequence, meter: Meter
) -> Chain:
    return sampler(problem, np.random.default_rng(seed), meter)


def run_chain(
    given: np.ndarray, problem: NetworkProblem, rng: np.random.Generator, meter: Meter
) -> Chain:
    """The start's first weights are the `given` ones."""
    match problem.recipe.start.weights:
        case "warm":
            start = warm_start(problem, rng, meter.part(WARM_SHARE))
            meter = meter.part(1 - WARM_SHARE)
        case "random":
            start = random_start(problem, rng)
        case "zeros":
            start = np.zeros(problem.prior.parameters)
    start[: len(given)] = given
    method = METHODS[problem.recipe.method]
    return method.run(problem.density(keep_units=method.sweeps), start, problem.recipe, rng, meter)


def _run_trial(problem: NetworkProblem, rng: np.random.Generator, meter: Meter) -> Chain:
    """A first start shows how much noise there is, and so how long the trial must be."""
    start, usual = warm_start(problem, rng, meter.part(WARM_SHARE)), problem.recipe
    if len(layers := problem.layout.noise_layers):
        log_precision = weights_and_biases(layers[-1], start)[1].mean()
        steps = sizes.trial_steps(np.exp(-log_precision / 2))
        problem = replace(problem, recipe=usual.model_copy(update={"iterations": steps}))
        if steps > 3 * usual.iterations:  # a chain would not make up for so brief a start
            start = warm_start(problem, rng, meter.part(0))
    recipe, meter = problem.recipe, meter.part(1 - WARM_SHARE)
    return METHODS[recipe.method].run(problem.density(), start, recipe, rng, meter)


def gather(
    chains: list[Chain], problem: NetworkProblem, transform: Transform, fills: np.ndarray
) -> NetworkPosterior:
    draws = folded(np.array([chain.draws for chain in chains], np.float32), problem.signs)
    if not np.isfinite(draws).all():
        raise InputError("The fit diverged. Try the defaults, or a lower learning rate.")
    fills = np.ascontiguousarray(fills[: problem.layout.inputs])
    return NetworkPosterior(draws, problem.layout, problem.noise, transform, fills)


def _median_start(problem: Problem, layout: Layout) -> np.ndarray:
    """The mean network's weights, at their posterior median in the model that the recipe names."""
    path, other = problem.recipe.start.median_of, problem.parent
    if not isinstance(other, NetworkPosterior):
        raise InputError(f"{path} has no network to start from.")
    if len(other.draws) > 1:
        raise InputError(
            f"{path} has {len(other.draws)} chains, and a median across chains is no network at "
            "all. Start from a model with one chain, or retrain with `--recipe` set to this one."
        )
    if (other.layout.mean, other.layout.activation) != (layout.mean, layout.activation):
        raise InputError(f"To start from {path}, use its features, `hidden` and `activation`.")
    return np.median(other.draws[0, :, : layout.mean_weights].astype(float), axis=0)
