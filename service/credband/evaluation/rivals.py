"""A model against what it would replace: an older model, or another tool's point predictions.

The losses are compared row by row, so that what makes a row hard for both cancels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.evaluation.scores import RowScores, errors, score_rows
from credband.evaluation.seen import count_seen
from credband.io.cells import as_array, find, match
from credband.io.frames import Measured, parse_part
from credband.io.notation import Kind
from credband.io.parser import ColumnFormat
from credband.io.two_words import TwoWords
from credband.model.fitted import FittedModel
from credband.model.lineage import schema_changes
from credband.model.tables import labels_of, open_for, read_measured
from credband.recipe import Reading
from credband.schemas import ModelWarning
from credband.support.progress import digits

CLEARLY = 2.0  # standard errors
ROUNDING = 1e-4  # of the loss: a smaller gap may be certain, and yet come from rounding alone
LARGEST = 1e70  # the square of its squared error must fit a float

Compared = tuple[dict[str, Any] | None, list[ModelWarning]]
"""The `against` of an evaluation, and what the comparison warns of."""


def against_model(
    model: FittedModel,
    ours: Measured,
    rows: RowScores,
    old: FittedModel,
    source: Any,
    reading: Reading,
) -> Compared:
    warnings = list(schema_changes(old, model))
    if not match([old.target], [model.target]):
        return None, warnings
    theirs = read_measured(old, source, reading)
    _, here, there = np.intersect1d(ours.frame.index, theirs.frame.index, return_indices=True)
    if len(here) < 2:
        raise InputError("A comparison of two models needs at least 2 rows with a target.")
    rows, before = rows.at(here), score_rows((old.predict(theirs.frame), theirs.observed))
    against = {"version": old.version, **_paired("crps", rows, rows.crps, before.crps[there])}
    warnings += _worse(against)
    if seen := count_seen(old, theirs):
        message = f"The old model has seen {seen:,} of these rows, which flatters it."
        warnings.append(ModelWarning(code="trained_rows", message=message))
    return against, warnings


def against_column(
    model: FittedModel, ours: Measured, rows: RowScores, column: str, source: Any, reading: Reading
) -> Compared:
    """A point prediction has no CRPS to speak of, so the loss is the squared error."""
    points = _read_points(model, source, reading, column, ours.frame.index)
    here = np.flatnonzero(given := points.notna().to_numpy())
    if len(here) < 2:
        raise InputError(
            f"Column {points.name!r} has a prediction in {len(here)} of the rows with a true "
            "value. A comparison needs at least 2."
        )
    rows, misses = rows.at(here), errors(points.to_numpy()[here], ours.observed[here])
    own, theirs = np.square(rows.error), np.square(misses)
    against = {
        "column": points.name,
        "rmse": rows.average(theirs) ** 0.5,
        "model_rmse": rows.average(own) ** 0.5,
        **_paired("mse", rows, own, theirs),
    }
    warnings = _worse(against)
    if len(blank := points.index[~given]):
        message = (
            f"Column {points.name!r} is blank in {len(blank):,} row(s), first in {blank.name} "
            f"{blank[0]}. The comparison with it leaves them out."
        )
        warnings.append(ModelWarning(code="left_out", message=message))
    return against, warnings


def rival_name(against: Mapping[str, Any]) -> str:
    return f"column {against['column']!r}" if "column" in against else "the old model"


def comparison_line(against: Mapping[str, Any]) -> str:
    if "column" in against:
        own, theirs = (digits(against[key], 4) for key in ("model_rmse", "rmse"))
        loss = f"the model's RMSE is {own} to its {theirs}. The mean squared error"
        gap = against["mse_difference"]
    else:
        loss, gap = "the CRPS", against["crps_difference"]
    verdict = "a tie" if against["verdict"] == "tie" else against["verdict"]
    return (
        f"Against {rival_name(against)}, on {against['rows']:,} rows, {loss} changes by "
        f"{digits(gap)} ± {digits(against['standard_error'], 2)}: {verdict}."
    )


def _paired(loss: str, rows: RowScores, own: np.ndarray, theirs: np.ndarray) -> dict[str, Any]:
    gap = rows.average(gaps := own - theirs)
    error = (rows.average(np.square(gaps - gap)) / max(rows.effective_rows - 1, 1)) ** 0.5
    clear = abs(gap) > max(CLEARLY * error, ROUNDING * rows.average(theirs))
    return {
        "rows": len(gaps),
        f"{loss}_difference": gap,
        "standard_error": error,
        "verdict": "tie" if not clear else "worse" if gap > 0 else "better",
    }


def _worse(against: Mapping[str, Any]) -> list[ModelWarning]:
    if against["verdict"] != "worse":
        return []
    return [ModelWarning(code="worse", message=comparison_line(against))]


def _read_points(
    model: FittedModel, source: Any, reading: Reading, column: str, scored: pd.Index
) -> pd.Series:
    """The column in the `scored` rows, read with the target's unit, spelling or two words."""
    with open_for(model, source, reading, bounded=True) as table:
        name = find(column, table.names, "to compare with")
        if name in match([model.target, *model.features], table.names).values():
            raise InputError(
                f"Column {name!r} is the model's target or one of its features. Compare with a "
                "column of another tool's predictions."
            )
        cells = pd.concat([part.loc[part.index.isin(scored), [name]] for part in table.parts])
        parser = model.encoder.parser(reading, table.separator)
    parser.formats = {name: parser.formats.get(model.target, ColumnFormat())}
    labels = labels_of(model)
    worded = labels and parser.guess_kind(name, as_array(cells[name])) in ("label", "boolean")
    kind: Kind = "label" if worded else "number"
    points = parse_part(cells, {name: name}, {name: kind}, parser, False)[name]
    if worded:
        words = points.dropna()
        points = pd.Series(TwoWords(labels).read(words)[0], words.index, name=name)
    low, high = (0.0, 1.0) if labels else (-LARGEST, LARGEST)
    if len(wrong := points[(points < low) | (points > high)]):
        needed = f"the chance of {labels[1]!r}, from 0 to 1" if labels else "a smaller number"
        raise InputError(
            f"Column {name!r} needs {needed}, but {wrong.index.name} {wrong.index[0]} has "
            f"{wrong.iloc[0]:g}."
        )
    return points.reindex(scored)
