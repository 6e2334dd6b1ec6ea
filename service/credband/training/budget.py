"""Fit within a time limit. The trials show how fast each part goes, and the parts shorten."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from joblib import cpu_count

from credband.errors import InputError
from credband.families import families_for
from credband.families.interface import WORK_A_SECOND, Problem, Run
from credband.recipe import Recipe
from credband.support.progress import rough
from credband.training.selection import TRIAL, entries_for, folds_of, scouts
from credband.training.target_types import propose
from credband.training.trials import Choice

LENGTHS = np.geomspace(1, 0.02, 40).tolist()  # shares of the usual
MARGIN = 0.8  # of the time left: a machine's speed varies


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

        def seconds(length: float) -> float:
            tasks = (
                work / choice.rate
                for problem, choice in zip(problems, choices, strict=True)
                for work in choice.entry.candidate.cost(problem, choice.run(length))
            )
            return _by_the_clock(list(tasks)) + _closing_seconds(problems[-1])

        room = MARGIN * self.left
        return next((length for length in LENGTHS if seconds(length) <= room), LENGTHS[-1])


UNLIMITED = Budget()


def expected_seconds(raw: Problem, length: float) -> float:
    """Of a whole fit on a recent machine, before any trial. It refuses a job past the limits."""
    scales = propose(raw)
    entries, (rows, folds) = entries_for(raw, scales), folds_of(raw, scales[0])
    sample = raw.subset(rows)
    on_first = [each for each in entries if each[0].scale is scales[0]]
    elsewhere = [entry for entry in scouts(entries) if entry.scale is not scales[0]]
    tried = [*chain(*on_first), *elsewhere]
    trials = [sum(entry.candidate.cost(sample, TRIAL)) for entry in tried] * len(folds)
    parts = (first.candidate for first, *_ in on_first)
    final = [work for candidate in parts for work in candidate.cost(raw, Run(length=length))]
    return (_by_the_clock(trials) + _by_the_clock(final)) / WORK_A_SECOND + _closing_seconds(raw)


def affordable(raw: Problem, fits: int, started: float) -> tuple[Budget, Recipe]:
    """Where so many blends would not fit the limit, `family = "auto"` becomes one family."""
    asked, needed = raw.recipe, math.inf
    if asked.time_limit is None:
        return UNLIMITED, asked
    budget = Budget(started + asked.time_limit)
    alone = families_for(asked) if asked.family == "auto" and not asked.iterations else []
    for recipe in asked, *(asked.model_copy(update={"family": name}) for name in alone):
        needed = min(needed, fits * expected_seconds(replace(raw, recipe=recipe), LENGTHS[-1]))
        if needed <= budget.left:
            return budget, recipe
    remedies = ["Give a longer --time-limit"]
    if budget.left > 0 and (asked.iterations or fits > 1):
        remedies.append("leave out --iterations" if asked.iterations else "--holdout 0")
    raise InputError(
        f"A time limit of {asked.time_limit:g} s cannot be met. Starting up and reading the table "
        f"took {rough(time.monotonic() - started)} s, and the shortest fit takes about "
        f"{rough(needed)} s more. {', or '.join(remedies)}."
    )


def _by_the_clock(tasks: Sequence[float]) -> float:
    return max(sum(tasks) / cpu_count(), max(tasks, default=0))


def _closing_seconds(problem: Problem) -> float:
    """Encoding, the diagnostics and the file. This was fitted to timings."""
    rows, inputs = problem.inputs.shape
    return (5e8 + 1e6 * min(rows, 8000) + inputs * (1e7 + 3000 * rows)) / WORK_A_SECOND
