"""Rows of JSON with their measured targets, scored as `credband evaluate` scores a table."""

from typing import Any

import numpy as np
import pandas as pd

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.evaluate import Evaluation, evaluate
from credband.evaluation.scores import RowScores
from credband.evaluation.seen import is_new
from credband.io import cells
from credband.io.notation import LIMIT
from credband.io.targets import Roles
from credband.model.prediction import (
    as_measured,
    cdf_range,
    listing_of,
    sums_counts,
)
from credband.model.tables import labels_of
from credband.recipe import Reading
from credband.server.refusals import too_large
from credband.server.settings import ServerSettings
from credband.targets.distribution import TABULATED, TABULATED_STDS

FARTHEST = 10_000  # times the range of the training targets
# How many of a reply's numbers take as long as scoring these does.
LARGE_COUNT_NUMBERS, ORDINAL_VALUE_NUMBERS = 2000, 8

_RANDOM = np.random.default_rng()


def score_outcomes(model: Model, rows: list[Any], settings: ServerSettings) -> Evaluation:
    """An array has the features in their order, and then the target."""
    names, recipe = [*model.features, model.target], model.recipe
    for index, row in enumerate(rows):
        if isinstance(row, dict) and model.target not in row and not cells.match(names[-1:], row):
            hint = cells.suggestion(model.target, (key for key in row if key not in names))
            advice = hint or " An outcome needs its true value."
            message = f"Row {index + 1} has no {model.target!r}.{advice}"
            raise cells.MissingColumnError(message, ("rows", index, model.target))
    lines = cells.lines(rows, names)
    values = model.encoder.values([line[:-1] for line in lines])  # as strictly as for a prediction
    _check_work(model, values, settings)
    trials = np.full(len(rows), np.inf)
    if recipe.trials:
        (size,) = model.encoder.sizes
        trials = values[:, names.index(size)]
    for index, ((*_, truth), most) in enumerate(zip(lines, trials.tolist(), strict=True)):
        if fault := _fault(model, truth, most):
            message = f"The target in row {index + 1} is {truth!r:.60}. {fault}"
            raise InputError(message, ("rows", index, model.target))
    frame = pd.DataFrame(lines, columns=names, dtype=object)
    for name in (*Roles.named(recipe).values(), *filter(None, [recipe.group])):
        column = cells.optional_column(rows, name)
        if any(cell is not None for cell in column):
            frame[name] = pd.Series(column, dtype=object)
    with np.errstate(over="ignore", invalid="ignore"):
        return evaluate(model, frame, Reading())


def for_metrics(model: Model, found: Evaluation) -> RowScores:
    """The new rows, with their errors capped.

    A counter is a float that only grows. After one absurd truth it would be infinite, or too large
    for any later error to change it.
    """
    frame, observed, *_ = found.measured
    prediction = as_measured(model.predict(frame), observed)
    ends = np.sort(cdf_range(prediction, observed), 0)
    # `evaluate` is repeatable, so equal requests would pile up on one rank, and look like a bias.
    rows = found.rows._replace(pit=_RANDOM.uniform(*ends))
    rows = rows.at(is_new(model, found.measured))
    low, high = model.ensemble.posterior.transform.inverse(np.array([-3.0, 3.0])).tolist()
    cap = min(FARTHEST * (high - low), 1e100)
    return rows._replace(error=rows.error.clip(-cap, cap), crps=rows.crps.clip(max=cap))


def _fault(model: Model, truth: Any, trials: float) -> str | None:
    """What to give in place of a truth that no model of this type could have been trained on."""
    if truth is None or truth != truth or labels_of(model):  # left to `evaluate`
        return None
    if isinstance(truth, str) and (
        LIMIT.fullmatch(truth.strip()) or model.target in model.encoder.units
    ):
        return None
    is_number = type(truth) in (int, float)
    if not sums_counts(model.ensemble.posterior):
        return None if is_number else "Give a number, or a limit such as <0.05."
    if is_number and 0 <= truth <= trials and truth % 1 == 0:
        return None
    return "Give a whole number from 0" + (
        f" to its {trials:,.0f} trials." if model.recipe.trials else " up."
    )


def _check_work(model: Model, values: np.ndarray, settings: ServerSettings) -> None:
    """Some discrete rows take fifty times as long to score as the limit on rows allows for."""
    posterior, what = model.ensemble.posterior, "outcomes for a target with so many values"
    rows, each = len(values), ORDINAL_VALUE_NUMBERS * len(listing_of(posterior, flat=True).values)
    if sums_counts(posterior):
        prediction = model.predict_values(values)
        rows = int(np.sum(prediction.mean + TABULATED_STDS * prediction.std > TABULATED))
        each, what = LARGE_COUNT_NUMBERS, "outcomes of large counts"
    if rows * each > settings.max_numbers:
        raise too_large(what, settings.max_numbers // each, "max_numbers", ("rows",))
