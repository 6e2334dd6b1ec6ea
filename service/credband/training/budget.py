"""`time_limit`: refuse one that cannot be met, and shorten the chains to fit the time left.

The trials and the process cost what they cost. The network is sampled last, so its length can
follow the clock. Costs are counted in work, as in `defaults`, and a short run times that work.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
from joblib import cpu_count

from credband.errors import InputError
from credband.gp.fitting import MOST_ROWS, MOST_SOLVED
from credband.inference import METHODS
from credband.inference.interface import Meter, unwatched
from credband.network.warm_start import BATCH_ROWS, MOST_ROWS_UNPOLISHED, count_steps
from credband.recipe import Recipe, ResolvedRecipe, StartSettings
from credband.support.progress import rough
from credband.training import defaults
from credband.training.blending import count_folds, weighing_trial
from credband.training.chains import run_chain
from credband.training.dataset import Dataset
from credband.training.selection import MOST_FITTED, TRIAL, count_trials
from credband.training.setup import set_up

SHARES = np.geomspace(1, 0.02, 40).tolist()  # of the chains' usual length
MARGIN = 0.8  # of the time left: a machine's speed varies
TIMED_ROWS, TIMED_WORK = 4096, 5e8
STEP_IN_ROWS = 100  # what a sampler's own arithmetic costs


@dataclass(frozen=True)
class Budget:
    deadline: float = math.inf
    """By `time.monotonic`."""
    rate: float = defaults.WORK_A_SECOND
    """The work that a core does in a second."""

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float) -> "Budget":
        return replace(self, deadline=time.monotonic() + share * self.left)

    def share_of_length(self, asked: Recipe, rows: int, inputs: int, weight: float) -> float:
        """The most that the time left allows. `weight` is that of the process."""
        room = MARGIN * self.left * self.rate - _closing_work(rows, inputs)
        recipes = (
            (share, defaults.resolve(asked, rows, inputs, weight, share)) for share in SHARES
        )
        return next((s for s, r in recipes if sampling_work(r, rows, inputs) <= room), SHARES[-1])


def open_budget(
    asked: Recipe, data: Dataset, inputs: int, checks: int, started: float
) -> tuple[Budget, Recipe]:
    """Where a blend would not fit, `family = "auto"` becomes one of its parts alone."""
    if asked.time_limit is None:
        return Budget(), asked
    budget = Budget(started + asked.time_limit, _measure_rate(asked, data, inputs))
    is_open = asked.family == "auto" and defaults.family_of(asked) == "blend"
    parts = ("gp", "network") * (is_open and not asked.iterations)
    needed = math.inf
    for recipe in asked, *(asked.model_copy(update={"family": part}) for part in parts):
        needed = min(needed, _least_work(recipe, data, inputs, checks) / budget.rate)
        if needed <= budget.left:
            return budget, recipe
    spent = time.monotonic() - started
    less = ", or leave out --iterations" if asked.iterations else ", or --holdout 0" * bool(checks)
    less *= budget.left > 0
    raise InputError(
        f"A time limit of {asked.time_limit:g} s cannot be met. Starting up and reading the table "
        f"took {rough(spent)} s, and the shortest fit takes about {rough(needed)} s more. Give a "
        f"longer --time-limit{less}."
    )


def sampling_work(recipe: ResolvedRecipe, rows: int, inputs: int) -> float:
    """On the busiest core, with the warm starts."""
    size = defaults.weights(recipe, inputs)
    steps = count_steps(recipe, rows, size) * (2 if rows > MOST_ROWS_UNPOLISHED else 1)
    start = (recipe.start.weights == "warm") * steps * (min(rows, BATCH_ROWS) + STEP_IN_ROWS)
    chain = METHODS[recipe.method].cost(recipe, rows, size) * (rows + STEP_IN_ROWS)
    return math.ceil(recipe.chains / cpu_count()) * (start + chain) * size


def _measure_rate(asked: Recipe, data: Dataset, inputs: int) -> float:
    rows, full = data.sample(TIMED_ROWS), defaults.resolve(asked, len(data), inputs)
    rows = rows if np.ptp(rows.observed.values) else data
    brief = TRIAL | full.model_dump(include={"hidden", "noise_hidden"}) | {"draws": None}
    brief["transform"] = "none"
    brief["likelihood"] = "mixture" if len(data) >= defaults.MANY_ROWS else "student_t"
    work = (len(rows) + STEP_IN_ROWS) * defaults.weights(full, inputs)
    problem = set_up(rows, asked, **brief | {"iterations": 10 + int(TIMED_WORK / work)}).problem
    seed, stopped = np.random.SeedSequence(0), Meter(np.zeros(1), np.ones(1))
    run_chain(problem, seed, stopped)  # this loads the kernels, or compiles them
    started, cold = time.monotonic(), StartSettings(weights="random")
    problem = replace(problem, recipe=problem.recipe.model_copy(update={"start": cold}))
    run_chain(problem, seed, unwatched())
    return work * problem.recipe.iterations / (time.monotonic() - started)


def _least_work(asked: Recipe, data: Dataset, inputs: int, checks: int) -> float:
    rows, family = len(data), defaults.family_of(asked)

    def trials(settings: dict[str, object], count: int) -> float:
        fitted, chains = min(rows, MOST_FITTED), {"chains": 2 * max(count, 1)}
        recipe = defaults.resolve(asked.model_copy(update=settings | chains), fitted, inputs)
        return bool(count) * sampling_work(recipe, fitted, inputs) + count * _scoring_work(rows)

    each = trials(TRIAL, count_trials(data, asked)) + _closing_work(rows, inputs)
    if family != "gp":
        each += sampling_work(defaults.resolve(asked, rows, inputs, 0, SHARES[-1]), rows, inputs)
    if family != "network":
        each += _process_work(rows, inputs)
    folds = count_folds(rows) * (family == "blend")
    weighing = trials(weighing_trial(rows), folds)
    weighing += folds * (_process_work(min(rows, MOST_FITTED), inputs) / 3)
    judging = bool(checks) * 3 * _scoring_work(rows)
    return (1 + checks) * each + (1 + checks if checks > 1 else 1) * weighing + judging


# These three were fitted to timings, and are good to a factor of two.


def _process_work(rows: int, inputs: int) -> float:
    stored = min(rows, MOST_ROWS)
    solving = stored**3 * 0.3 if stored <= MOST_SOLVED else 0
    return (
        3e9 * min(stored / 400, 1) * (1 + inputs / 50)
        + 1.5e9
        + solving
        + stored * (6e5 + 1.5 * stored * inputs)
    )


def _scoring_work(rows: int) -> float:
    return 1e8 + 4e5 * min(rows, 10_000)


def _closing_work(rows: int, inputs: int) -> float:
    """Encoding, the diagnostics, the adjustments and the file."""
    return 5e8 + 1e6 * min(rows, 8000) + inputs * (1e7 + 3000 * rows)
