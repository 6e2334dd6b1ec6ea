"""The one rule that fills in a recipe from the table's shape."""

from credband.errors import InputError
from credband.recipe import Recipe

ITERATIONS = {"agess": 1500, "vi": 8000}
CHAINS = {"agess": 8, "vi": 4}


def complete(recipe: Recipe, rows: int, inputs: int) -> Recipe:
    chains = recipe.chains or CHAINS[recipe.method]
    iterations = recipe.iterations or ITERATIONS[recipe.method]
    available = (
        None if recipe.method == "vi" else iterations - int(recipe.agess.burn_in * iterations)
    )
    draws = recipe.draws or max(min(512 // chains, available or 512), 1) * chains
    if draws % chains or (available and draws > available * chains):
        raise InputError(
            f"Cannot store {draws} draws from {chains} chains of {iterations} iterations: draws "
            "must be a multiple of chains, and at most the iterations after burn-in of them all."
        )
    return recipe.model_copy(
        update={
            "hidden": (16, 16) if recipe.hidden is None else recipe.hidden,
            "noise_hidden": (8,) if recipe.noise_hidden is None else recipe.noise_hidden,
            "chains": chains,
            "iterations": iterations,
            "draws": draws,
        }
    )
