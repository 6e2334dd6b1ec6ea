"""Rows of JSON with their measured targets, scored as `credband evaluate` scores a table."""

from typing import Any

import numpy as np
import pandas as pd

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.evaluate import Evaluation, evaluate, is_new
from credband.evaluation.scores import RowScores
from credband.io import cells
from credband.io.notation import LIMIT
from credband.io.targets import Roles
from credband.recipe import Reading

FARTHEST = 10_000  # times the range of the training targets


def score_outcomes(model: Model, rows: list[Any]) -> Evaluation:
    """An array has the features in their order, and then the target."""
    names, recipe = [*model.features, model.target], model.recipe
    for index, row in enumerate(rows):
        if isinstance(row, dict) and model.target not in row and not cells.match(names[-1:], row):
            message = f"Row {index + 1} has no {model.target!r}. An outcome needs its true value."
            raise cells.MissingColumnError(message, ("rows", index, model.target))
    lines = cells.lines(rows, names)
    model.encoder.values([line[:-1] for line in lines])  # as strictly as for a prediction
    for index, (*_, truth) in enumerate(lines):
        if isinstance(truth, str) and not (
            LIMIT.fullmatch(truth.strip()) or model.target in model.encoder.units
        ):
            raise InputError(
                f"The target in row {index + 1} is text. Give a number, or a limit such as <0.05.",
                ("rows", index, model.target),
            )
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
    rows = found.rows.at(is_new(model, found.measured))
    low, high = model.ensemble.posterior.transform.inverse(np.array([-3.0, 3.0])).tolist()
    cap = min(FARTHEST * (high - low), 1e100)
    return rows._replace(error=rows.error.clip(-cap, cap), crps=rows.crps.clip(max=cap))
