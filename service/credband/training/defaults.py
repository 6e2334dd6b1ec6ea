"""The one rule that resolves a recipe from the table's shape. docs/methods.md explains it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from credband.errors import InputError
from credband.inference import METHODS, settings_of
from credband.recipe import Recipe, ResolvedRecipe
from credband.support.limits import MOST_CHAINS, MOST_STEPS, MOST_STORED, require_at_most

DRAWS = 512
MANY_ROWS = 4000
# Each of these holds from its number of rows on.
NOISE_HIDDEN = {0: (4,), MANY_ROWS: (8,), 20_000: (16,)}
GRADIENTS = {0: 10_000, MANY_ROWS: 20_000}  # a chain's: a narrow posterior takes longer to cross
WEIGHT_FOR_SHORT_RUN = {0: 0.5, 1500: 0.01, MANY_ROWS: 0.25}  # of the process
FEWEST_GRADIENTS = 100  # whatever they cost: on so long a table, the warm start does most
FEWEST_ITERATIONS = 10
FOR_MANY_CHAINS, FEWEST_CHAINS = 500, 4  # with fewer gradients, the warm starts are the main cost
# Work is counted in gradients x rows x weights. One recent core does about 10¹⁰ a second.
WORK_A_SECOND = 1e10
WORK_A_CHAIN = 2e11
EFFORT = {"quick": 0.5, "normal": 1, "thorough": 2}  # times the chains, and times their length


def resolve(
    asked: Recipe, rows: int, inputs: int, process_weight: float = 0.0, share: float = 1.0
) -> ResolvedRecipe:
    """Fill in sizes and lengths. Any other choice that is still open takes its plainest form.

    Chains get this `share` of their usual length.
    """
    method, effort = METHODS[asked.method], EFFORT[asked.effort]
    # Beside a process, a longer run of the network adds too little for its cost.
    if asked.draws is None and process_weight >= _for(rows, WEIGHT_FOR_SHORT_RUN):
        effort = max(effort / 2, EFFORT["quick"])
        if rows >= MANY_ROWS and asked.effort != "thorough":
            share *= min(max((1 - process_weight) / (1 - WEIGHT_FOR_SHORT_RUN[MANY_ROWS]), 0.25), 1)
    widths = {"hidden": _for(rows, method.hidden), "noise_hidden": _for(rows, NOISE_HIDDEN)}
    recipe = asked.model_copy(update={k: v for k, v in widths.items() if getattr(asked, k) is None})
    size = weights(recipe, inputs)
    affordable = round(WORK_A_CHAIN / (rows * size), -2)
    gradients = int(min(max(affordable, FEWEST_GRADIENTS), _for(rows, GRADIENTS)))
    usual = min(method.chains, FEWEST_CHAINS) if affordable < FOR_MANY_CHAINS else method.chains
    chains = asked.chains or int(effort * usual)
    iterations = asked.iterations or max(
        int(share * effort * method.iterations(gradients)), FEWEST_ITERATIONS
    )
    draws = _draws(asked, chains, iterations, shortened=share < 1)

    advice = "Give narrower --hidden layers, or --drop columns, or try the default --method mclmc."
    require_at_most(size, method.most_weights, f"parameters for {asked.method.upper()}", advice)
    require_at_most(chains, MOST_CHAINS, "chains", "Give fewer --chains.")
    require_at_most(chains * iterations, MOST_STEPS, "steps in all", "Give fewer --iterations.")
    require_at_most(draws * size, MOST_STORED, "numbers to store", "Give fewer --draws.")

    choices = dict(
        recipe, family=family_of(asked), chains=chains, iterations=iterations, draws=draws
    )
    for name in METHODS.keys() & choices.keys():
        choices[name] = settings_of(asked, name).resolved(share * effort * gradients).model_dump()
    plainest = {"likelihood": "normal", "transform": "none", "nonnegative": False}
    choices |= {key: plain for key, plain in plainest.items() if choices[key] in ("auto", None)}
    return ResolvedRecipe.checked(choices)


def family_of(asked: Recipe) -> str:
    """A recipe that describes a particular network gets that network alone."""
    particular = (
        asked.method != "mclmc" or asked.hidden is not None or not isinstance(asked.noise, str)
    )
    return asked.family if asked.family != "auto" else "network" if particular else "blend"


def weights(recipe: Recipe, inputs: int) -> int:
    """About how many weights both networks have."""
    networks = [recipe.hidden or ()] + [recipe.noise_hidden or ()] * (recipe.noise == "varying")
    return sum((a + 1) * b for widths in networks for a, b in pairwise((inputs, *widths, 1)))


def burn_in(recipe: Recipe) -> float:
    """The share of each chain that is discarded."""
    variational = METHODS[recipe.method].variational
    return 0.0 if variational else dict(settings_of(recipe, recipe.method))["burn_in"]


def _for(rows: int, by_rows: Mapping[int, Any]) -> Any:
    return by_rows[max(fewest for fewest in by_rows if fewest <= rows)]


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
