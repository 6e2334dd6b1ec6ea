"""Score training on rows that no fit saw, and whose forecasts took no part in its choices.

Choosing anew from the other rows' forecasts, in place of repeating the trials, follows Tsamardinos,
Greasidou and Borboudakis: "Bootstrapping the out-of-sample predictions".
"""

import math
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.findings import holdout_warnings
from credband.evaluation.reliability import reliability_of
from credband.evaluation.scores import errors, score, score_rows
from credband.families.baselines import RIDGE
from credband.model.lineage import is_yes_no
from credband.model.prediction import Prediction
from credband.model.records import HeldOutScores
from credband.observations import Split
from credband.recipe import Recipe
from credband.schemas import ModelWarning
from credband.support.progress import Report
from credband.training.budget import Budget
from credband.training.cross_validation import Learner, cross_validate
from credband.training.dataset import FEWEST_ROWS, Dataset, usable_folds
from credband.training.fit import fit, fit_baseline
from credband.training.selection import Selection

FEWEST_FOR_ONE_HOLDOUT = 100
MOST_FOLDS = 10
MOST_JUDGED = 10_000  # held-out rows: more would not move a score
MOST_DEALT = 300
CHECK_LENGTH = 1 / 3  # of the final fit's, so the scores err on the side of caution

Fitter = Callable[[Dataset, Report], Model]


class Check(NamedTuple):
    """A model fitted on `kept`, which has never seen `held`."""

    model: Model
    kept: Dataset
    held: Dataset


class Holdout(NamedTuple):
    checks: list[Check]
    scores: HeldOutScores | None
    warnings: list[ModelWarning]


def holdout_folds(data: Dataset, recipe: Recipe) -> list[Split]:
    """A handful of held-out rows would say little, so a small table is cross-validated."""
    if not recipe.holdout:
        return []
    rng, count = np.random.default_rng(recipe.seed), min(round(1 / recipe.holdout), MOST_FOLDS)
    small, rarer = len(data) < FEWEST_FOR_ONE_HOLDOUT, _rarer_of_two(data.observed.values)
    stratified = (
        rarer.any() and math.isclose(count * recipe.holdout, 1) and not data.splitter.ordered
    )
    if (small or stratified) and (
        folds := usable_folds(data.splitter, data.observed, count, rng, rarer)
    ):
        return folds if small else [(folds[0][0], folds[0][1][:MOST_JUDGED])]
    kept, held = data.splitter.hold_out(recipe.holdout, rng)
    if len(kept) < FEWEST_ROWS / 2:
        raise InputError(
            f"--holdout {recipe.holdout:g} leaves {len(kept)} of the {len(data)} rows to fit on. "
            "Give a smaller share, such as 0.2."
        )
    if np.ptp(data.observed.values) and not np.ptp(data.observed.values[kept]):
        raise InputError(
            f"The held-out rows are the only ones whose {data.survey.target!r} differs, which "
            "leaves nothing to check a fit with. Give --holdout 0."
        )
    return [(np.sort(kept), rng.permutation(held)[:MOST_JUDGED])]


def _rarer_of_two(y: np.ndarray) -> np.ndarray:
    """The rows of a yes/no target's rarer outcome, if a random split might share them unfairly."""
    values, counts = np.unique(y, return_counts=True)
    is_rare = len(values) == 2 and counts.min() <= MOST_DEALT and len(y) <= 5 * MOST_JUDGED
    return (y == values[counts.argmin()]) & is_rare


def learner(fitter: Fitter, data: Dataset) -> Learner:
    return partial(_fit_and_predict, fitter, data)


def _fit_and_predict(
    fitter: Fitter, data: Dataset, fold: Split, report: Report
) -> tuple[Model, Prediction]:
    model = fitter(data.subset(fold[0]), report)
    return model, model.predict(data.subset(fold[1]).frame)


def _average(kept: Dataset, held: Dataset) -> np.ndarray:
    weight = kept.observed.weight
    return held.sizes * (weight @ kept.observed.values) / (weight @ kept.sizes)


def _fit_briefly(
    recipe: Recipe, selection: Selection, budget: Budget, data: Dataset, fold: Split, report: Report
) -> tuple[Model, Prediction]:
    unseen = selection.without(np.setdiff1d(selection.held, fold[0]))
    fitter = partial(fit, recipe, budget=budget, length=CHECK_LENGTH, selection=unseen)
    return _fit_and_predict(fitter, data, fold, report)


def check(
    data: Dataset,
    recipe: Recipe,
    folds: Sequence[Split],
    selection: Selection,
    budget: Budget,
    report: Report,
) -> Holdout:
    if not folds:
        return Holdout([], None, [])
    ours = partial(_fit_briefly, recipe, selection, budget, data)
    (found,) = cross_validate([ours], folds, data.observed, report)
    line = learner(partial(fit_baseline, *RIDGE, recipe), data)
    (ridge,) = cross_validate([line], folds, data.observed, lambda _: report(1))
    checks = [
        Check(model, *map(data.subset, fold)) for model, fold in zip(found.fits, folds, strict=True)
    ]
    rows, linear = score_rows(*found.tests), score(*ridge.tests)
    guesses = [errors(_average(kept, held), held.observed) for _, kept, held in checks]
    scores: HeldOutScores = {
        **rows.summary(),
        "ridge_rmse": linear["rmse"],
        "ridge_crps": linear["crps"],
        "average_rmse": rows.average(np.square(np.concatenate(guesses))) ** 0.5,
    }
    if ridge.fits[0].ensemble.target:
        scores["baseline"] = "a GLM"
    if is_yes_no(checks[0].model):
        scores["reliability"] = reliability_of(rows, np.ones(len(rows.mean))).to_plain()
    dates = [name for name, kind in data.survey.features.items() if kind == "date"]
    if dates and not data.splitter.ordered:
        scores["caveat"] = (
            "The held-out dates lie among the training dates, so expect larger errors on later "
            f"ones. To test on the latest rows, train with --order-by {shlex.quote(dates[0])}."
        )
    if checks[1:]:
        scores["folds"] = len(checks)
    frame = pd.concat([each.held.frame for each in checks])
    return Holdout(checks, scores, list(holdout_warnings(checks[0].model, frame, rows, scores)))
