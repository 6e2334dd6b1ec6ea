"""The one rule that fills in a recipe from the table's shape. docs/methods.md explains it."""

from itertools import pairwise
from typing import NamedTuple

from credband import limits
from credband.errors import InputError
from credband.limits import require_at_most
from credband.recipe import Method, Recipe

DRAWS = 512
FEW_ROWS = 100
MANY_ROWS = 4000
VERY_MANY_ROWS = 20_000
# Work is counted in gradients x rows x weights. One recent core does about 10¹⁰ a second.
WORK_A_SECOND = 1e10
WORK_BUDGET = 1.6e12
FEWEST_GRADIENTS = 1000  # for each chain, whatever they cost


class Length(NamedTuple):
    chains: float
    iterations: float


NORMAL_LENGTH = {"mclmc": Length(8, 10_000), "agess": Length(8, 400), "vi": Length(4, 12_000)}
EFFORT = {"quick": Length(0.5, 0.5), "normal": Length(1, 1), "thorough": Length(2, 2)}
WARM_UP_SHARE = 0.8  # of an MCLMC chain, before AGESS takes over


def complete(recipe: Recipe, rows: int, inputs: int) -> Recipe:
    """The recipe with no size or length left open."""
    widths = {"hidden": _hidden(recipe.method, rows), "noise_hidden": _noise_hidden(rows)}
    recipe = recipe.model_copy(
        update={k: v for k, v in widths.items() if getattr(recipe, k) is None}
    )
    effort, normal = EFFORT[recipe.effort], NORMAL_LENGTH[recipe.method]
    gradients = _gradients(rows, weights(recipe, inputs))
    chains = recipe.chains or int(effort.chains * normal.chains)
    steps = gradients if recipe.method == "mclmc" else normal.iterations
    iterations = recipe.iterations or int(effort.iterations * steps)
    warm_up = recipe.agess.warm_up
    if warm_up is None:
        warm_up = int(WARM_UP_SHARE * effort.iterations * gradients)
    draws = _draws(recipe, chains, iterations)
    _check_size(recipe.method, weights(recipe, inputs), chains, iterations + warm_up, draws)
    return recipe.model_copy(
        update={
            "chains": chains,
            "iterations": iterations,
            "draws": draws,
            "agess": recipe.agess.model_copy(update={"warm_up": warm_up}),
        }
    )


def components(rows: int) -> int:
    """How many normals a mixture has."""
    return 2 if rows < MANY_ROWS else 3


def weights(recipe: Recipe, inputs: int) -> int:
    """About how many weights both networks have."""
    networks = [recipe.hidden or ()] + [recipe.noise_hidden or ()] * (recipe.noise == "varying")
    return sum((a + 1) * b for widths in networks for a, b in pairwise((inputs, *widths, 1)))


def core_seconds(recipe: Recipe, rows: int, inputs: int) -> float:
    """A rough cost of sampling by a completed recipe, good to a factor of three."""
    size, iterations = weights(recipe, inputs), recipe.iterations or 0
    gradients = {
        "mclmc": iterations,
        "vi": iterations * min(1, recipe.vi.batch_rows / rows),
        "agess": iterations * (3 + size / 10) + (recipe.agess.warm_up or 0),
    }
    return (recipe.chains or 0) * gradients[recipe.method] * rows * size / WORK_A_SECOND


def _check_size(method: Method, size: int, chains: int, steps: int, draws: int) -> None:
    smaller = "Give narrower --hidden layers, or --drop columns."
    require_at_most(size, limits.MOST_WEIGHTS, "parameters", smaller)
    if method == "agess":
        advice = f"Its memory grows with their square. Give --method mclmc. Or: {smaller}"
        require_at_most(size, limits.MOST_AGESS_WEIGHTS, "parameters for AGESS", advice)
    require_at_most(chains, limits.MOST_CHAINS, "chains", "Give fewer --chains.")
    require_at_most(chains * steps, limits.MOST_STEPS, "steps in all", "Give fewer --iterations.")
    require_at_most(draws * size, limits.MOST_STORED, "numbers to store", "Give fewer --draws.")


def _hidden(method: Method, rows: int) -> tuple[int, ...]:
    if rows < FEW_ROWS:
        return (16,)
    if method == "agess":  # its cost grows with the square of the weights
        return (16, 16)
    if rows < MANY_ROWS:  # under VI, each weight's jitter is learned as noise
        return (8, 8) if method == "vi" else (16, 16)
    return (24, 24, 24) if rows < VERY_MANY_ROWS else (32, 32, 32)


def _noise_hidden(rows: int) -> tuple[int, ...]:
    if rows < MANY_ROWS:
        return (4,)
    return (8,) if rows < VERY_MANY_ROWS else (16,)


def _gradients(rows: int, size: int) -> int:
    """For each chain. A long table's narrow posterior takes more steps to cross."""
    normal = NORMAL_LENGTH["mclmc"]
    wanted = normal.iterations * (1 if rows < MANY_ROWS else 2)
    affordable = round(WORK_BUDGET / normal.chains / (rows * size), -2)
    return int(min(max(affordable, FEWEST_GRADIENTS), wanted))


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
