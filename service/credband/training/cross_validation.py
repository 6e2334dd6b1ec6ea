"""The one cross-validation. Every choice, weight, held-out score and time estimate reads it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from credband.inference.interface import Meter
from credband.jit.compiler import working_time
from credband.model.prediction import Prediction
from credband.observations import Observations, Split
from credband.support.progress import Report
from credband.training.tasks import run_all

Learner = Callable[[Split, Report], tuple[Any, Prediction]]
"""It fits a split's kept rows, and returns that fit with its prediction of the held ones."""


class OutOfFold(NamedTuple):
    """One learner's results, with an entry for each fold."""

    fits: list[Any]
    tests: list[tuple[Prediction, Observations]]
    seconds: list[float]
    """Without any compiling."""


def cross_validate(
    learners: Sequence[Learner],
    folds: Sequence[Split],
    observed: Observations,
    report: Report,
    costs: Sequence[float] = (),
) -> list[OutOfFold]:
    """Given their `costs`, the dearest start first, so that the cores end together."""
    # Fold by fold, so that progress is even and a learner that cannot be fitted fails early.
    jobs, found = [partial(_metered, each, fold) for fold, each in product(folds, learners)], []
    order = sorted(range(len(jobs)), key=lambda at: -costs[at % len(costs)] if costs else 0)
    if len(jobs) == 1:  # its own tasks then fill the cores
        results = [_timed(learners[0], folds[0], report)]
    else:
        done = run_all([jobs[at] for at in order], report)
        results = [done[at] for at in np.argsort(order)]
    for at in range(len(learners)):
        fits, predictions, seconds = zip(*results[at :: len(learners)], strict=True)
        tests = zip(predictions, (observed[held] for _, held in folds), strict=True)
        found.append(OutOfFold(list(fits), list(tests), list(seconds)))
    return found


def _metered(learner: Learner, fold: Split, meter: Meter) -> tuple[Any, Prediction, float]:
    def report(done: float) -> None:
        meter.done[0] = done

    return _timed(learner, fold, report)


def _timed(learner: Learner, fold: Split, report: Report) -> tuple[Any, Prediction, float]:
    started = working_time()
    return *learner(fold, report), working_time() - started
