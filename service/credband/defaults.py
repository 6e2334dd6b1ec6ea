"""The one rule that fills in a recipe from the table's shape."""

from credband.errors import InputError
from credband.recipe import Recipe

ITERATIONS = {"agess": 600, "vi": 8000, "mclmc": 10_000}
CHAINS = {"agess": 8, "vi": 4, "mclmc": 8}
DRAWS = 512
# Each weight's jitter under VI is learned as noise, so VI does better with fewer weights.
HIDDEN = {"agess": (16, 16), "vi": (8, 8), "mclmc": (16, 16)}


def complete(recipe: Recipe, rows: int, inputs: int) -> Recipe:
    """The recipe with no choice left open."""
    chains = recipe.chains or CHAINS[recipe.method]
    iterations = recipe.iterations or ITERATIONS[recipe.method]
    warm_up = 6000 if recipe.agess.warm_up is None else recipe.agess.warm_up
    return recipe.model_copy(
        update={
            "hidden": HIDDEN[recipe.method] if recipe.hidden is None else recipe.hidden,
            "noise_hidden": (8,) if recipe.noise_hidden is None else recipe.noise_hidden,
            "chains": chains,
            "iterations": iterations,
            "draws": _draws(recipe, chains, iterations),
            "agess": recipe.agess.model_copy(update={"warm_up": warm_up}),
        }
    )


def _draws(recipe: Recipe, chains: int, iterations: int) -> int:
    """As many from each chain, so a count that they do not divide is rounded up."""
    each = -(-(recipe.draws or DRAWS) // chains)
    if recipe.method == "vi":
        return each * chains
    available = iterations - int(getattr(recipe, recipe.method).burn_in * iterations)
    if recipe.draws and each > available:
        raise InputError(
            f"{chains} chains of {iterations} iterations leave {available * chains} draws after "
            f"burn-in, not {recipe.draws}. Ask for fewer draws or more iterations."
        )
    return min(each, available) * chains
