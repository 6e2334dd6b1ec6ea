"""How large a network is and how long its chains are, from the table's shape alone."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from credband.errors import InputError
from credband.families.interface import Run
from credband.inference import METHODS, burn_in, settings_of
from credband.recipe import ChainRecipe, Recipe, StartSettings
from credband.support.limits import MOST_CHAINS, MOST_STEPS, MOST_STORED, require_at_most

DRAWS = 512
FEWEST_IN_A_BLEND = 40  # rows: fewer could not outweigh the prior on the other families
FOR_A_MIXTURE, MANY_ROWS = 1500, 4000
# Each of these holds from its number of rows on.
NOISE_HIDDEN = {0: (4,), MANY_ROWS: (8,), 20_000: (16,)}
GRADIENTS = {0: 10_000, MANY_ROWS: 20_000}  # a chain's: a narrow posterior takes longer to cross
# In between, more gains little for its cost.
EFFORT_IN_A_BLEND = {0: 1, FOR_A_MIXTURE: 0.5, MANY_ROWS: 1}
FEWEST_GRADIENTS = 50  # whatever they cost: on so long a table, the warm start does most
FEWEST_ITERATIONS = 10
CHAINS_BY_GRADIENTS = {0: 2, 100: 4, 500: MOST_CHAINS}  # with few, warm starts are the main cost
WORK_A_CHAIN, CHEAP_CHAIN = 2e11, 8e9
STEP_IN_ROWS = 100  # what a sampler's own arithmetic costs
EFFORT = {"quick": 0.5, "normal": 1, "thorough": 2}  # times the chains, and times their length
TRIAL_ITERATIONS = 1600
TRIAL = {
    "method": "mclmc",
    "chains": 2,
    "iterations": TRIAL_ITERATIONS,
    "draws": 64,
    "start": StartSettings(),
    "mclmc": {"burn_in": 0.5},
}
STEPS_TIMES_NOISE, TRIAL_STEPS = 450, (1200, 7200)
TRIALS_LONG, LEAST_LENGTH = 1.5, 0.3  # a chain in a blend, which on a noisy table needs less


def resolve(asked: Recipe, rows: int, inputs: int, run: Run) -> ChainRecipe:
    if run.trial:
        asked = asked.model_copy(update=TRIAL)
    method = METHODS[asked.method]
    widths = {"hidden": _for(rows, method.hidden), "noise_hidden": _for(rows, NOISE_HIDDEN)}
    recipe = asked.model_copy(update={k: v for k, v in widths.items() if getattr(asked, k) is None})
    size = count_weights(recipe, inputs)
    affordable = round(WORK_A_CHAIN / (rows * size), -1)
    gradients = int(min(max(affordable, FEWEST_GRADIENTS), _for(rows, GRADIENTS)))
    chains = min(method.chains, _for(int(affordable), CHAINS_BY_GRADIENTS))
    # A part's Monte Carlo error counts by its weight. Where chains are cheap, it may have double.
    allowed = min(max(CHEAP_CHAIN / (gradients * rows * size), 1), 2) * run.weight
    most = 1 if asked.family == "network" else _for(rows, EFFORT_IN_A_BLEND)
    effort = EFFORT[asked.effort] * (min(allowed, most) if asked.draws is None else 1)
    chains, length = 2 * max(round(effort * chains / 2), 1), run.length * effort
    if run.trial_length and asked.family != "network" and rows < MANY_ROWS and not asked.draws:
        needed = TRIALS_LONG * run.trial_length * TRIAL_ITERATIONS / gradients
        length *= min(max(needed, run.weight**2, LEAST_LENGTH), 1)
    lengths = chains, length * method.iterations(gradients), length * gradients
    return with_lengths(recipe, size, *lengths, shortened=run.length < 1)


def trial_steps(noise_std: float) -> int:
    """The less noise there is, the narrower the posterior, and the longer it takes to cross."""
    return int(min(max(STEPS_TIMES_NOISE / noise_std, TRIAL_STEPS[0]), TRIAL_STEPS[1]))


def with_lengths(
    asked: Recipe, size: int, chains: int, iterations: float, gradients: float, shortened: bool
) -> ChainRecipe:
    """What the recipe leaves open becomes these. `size` is the number of weights."""
    chains = asked.chains or chains
    iterations = asked.iterations or max(int(iterations), FEWEST_ITERATIONS)
    draws = _draws(asked, chains, iterations, shortened)

    advice = "Give narrower --hidden layers, or --drop columns, or try the default --method mclmc."
    most = METHODS[asked.method].most_weights
    require_at_most(size, most, f"parameters for {asked.method.upper()}", advice)
    require_at_most(chains, MOST_CHAINS, "chains", "Give fewer --chains.")
    require_at_most(chains * iterations, MOST_STEPS, "steps in all", "Give fewer --iterations.")
    require_at_most(draws * size, MOST_STORED, "numbers to store", "Give fewer --draws.")

    choices = dict(asked, chains=chains, iterations=iterations, draws=draws)
    for name in METHODS.keys() & choices.keys():
        choices[name] = settings_of(asked, name).resolved(gradients).model_dump()
    return ChainRecipe.checked(choices)


def count_weights(recipe: Recipe, inputs: int) -> int:
    """About how many weights both networks have."""
    networks = [recipe.hidden or ()] + [recipe.noise_hidden or ()] * (recipe.noise == "varying")
    return sum((a + 1) * b for widths in networks for a, b in pairwise((inputs, *widths, 1)))


def _for(count: int, steps: Mapping[int, Any]) -> Any:
    return steps[max(fewest for fewest in steps if fewest <= count)]


def _draws(recipe: Recipe, chains: int, iterations: int, shortened: bool) -> int:
    """As many from each chain, so a count that they do not divide is rounded up."""
    each = -(-(recipe.draws or DRAWS) // chains)
    if METHODS[recipe.method].variational:
        return each * chains
    available = iterations - int(burn_in(recipe) * iterations)
    if recipe.draws and each > available and (recipe.iterations or not shortened):
        raise InputError(
            f"{chains} chains of {iterations} iterations leave {available * chains} draws after "
            f"burn-in, not {recipe.draws}. Ask for fewer draws or more iterations."
        )
    return min(each, available) * chains
