"""Fit within a time limit. The trials show how fast each part goes, and the parts shorten."""

import math
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from credband.errors import InputError
from credband.families import families_for
from credband.families.interface import Problem, Run
from credband.recipe import Recipe
from credband.support.progress import digits
from credband.training.selection import TRIAL, entries_for, folds_of, scouts
from credband.training.target_types import propose
from credband.training.trials import Choice

LENGTHS = np.geomspace(1, 0.02, 40).tolist()  # shares of the usual
PRODUCTS_A_WORK = 5  # by BLAS, in the time of one weight's gradient at one row
MARGIN = 0.85  # of the time left: a machine's speed varies


@dataclass(frozen=True)
class Budget:
    deadline: float = math.inf
    """By `time.monotonic`."""

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float) -> "Budget":
        return replace(self, deadline=time.monotonic() + share * self.left)

    def length(self, problems: Sequence[Problem], choices: Sequence[Choice]) -> float:
        """The longest that the time left allows."""
        if self.deadline == math.inf:
            return 1.0

        def seconds(length: float) -> float:
            tasks = (
                work / (choice.rate or usual_rate())
                for problem, choice in zip(problems, choices, strict=True)
                for work in choice.entry.candidate.cost(problem, choice.run(length))
            )
            return _by_the_clock(list(tasks)) + _closing_work(problems[-1]) / usual_rate()

        room = MARGIN * self.left
        return next((length for length in LENGTHS if seconds(length) <= room), LENGTHS[-1])


UNLIMITED = Budget()


@cache
def usual_rate() -> float:
    """The work that one of this machine's cores does in a second, judged by a matrix product."""
    square = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        seconds = min(timeit.repeat(lambda: square @ square, number=1, repeat=2))
    return len(square) ** 3 / PRODUCTS_A_WORK / seconds


def expected_work(raw: Problem, lengths: Sequence[float]) -> float:
    """On the busiest core: the trials, and a fit of each length. It refuses a job past a limit."""
    scales = propose(raw)
    entries, (rows, folds) = entries_for(raw, scales), folds_of(raw, scales[0])
    sample = raw.subset(rows)
    on_first = [each for each in entries if each[0].scale is scales[0]]
    elsewhere = [entry for entry in scouts(entries) if entry.scale is not scales[0]]
    tried = [*chain(*on_first), *elsewhere]
    trials = [sum(entry.candidate.cost(sample, TRIAL)) for entry in tried] * len(folds)
    parts, work = [first.candidate for first, *_ in on_first], _by_the_clock(trials)
    for length in lengths:
        work += _by_the_clock(
            [each for part in parts for each in part.cost(raw, Run(length=length))]
        )
    return work + len(lengths) * _closing_work(raw)


def affordable(raw: Problem, fits: int, started: float) -> tuple[Budget, Recipe]:
    """Where so many blends would not fit the limit, `family = "auto"` becomes one family."""
    asked, needed = raw.recipe, math.inf
    if asked.time_limit is None:
        return UNLIMITED, asked
    budget = Budget(started + asked.time_limit)
    alone = families_for(asked) if asked.family == "auto" and not asked.iterations else []
    for recipe in asked, *(asked.model_copy(update={"family": name}) for name in alone):
        work = expected_work(replace(raw, recipe=recipe), LENGTHS[-1:] * fits)
        needed = min(needed, work / usual_rate())
        if needed <= budget.left:
            return budget, recipe
    remedies = ["Give a longer --time-limit"]
    if budget.left > 0 and (asked.iterations or fits > 1):
        remedies.append("leave out --iterations" if asked.iterations else "--holdout 0")
    raise InputError(
        f"A time limit of {asked.time_limit:g} s cannot be met. Starting up and reading the table "
        f"took {digits(time.monotonic() - started, 2)} s, and the shortest fit takes about "
        f"{digits(needed, 2)} s more. {', or '.join(remedies)}."
    )


def _by_the_clock(tasks: Sequence[float]) -> float:
    return max(sum(tasks) / cpu_count(), max(tasks, default=0))


def _closing_work(problem: Problem) -> float:
    """Encoding, the diagnostics and the file. This was fitted to timings."""
    rows, inputs = problem.inputs.shape
    return 5e8 + 4e5 * min(rows, 8000) + inputs * (1e7 + 3000 * rows)
