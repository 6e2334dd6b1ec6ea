"""Score a saved model on a table: overall, by slices, and against the one it would replace."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError
from credband.evaluation.findings import score_warnings
from credband.evaluation.scores import RowScores, score_rows
from credband.evaluation.seen import count_seen
from credband.evaluation.slices import slices
from credband.io.cells import match
from credband.io.frames import Measured
from credband.io.table import held_open
from credband.model.fitted import FittedModel
from credband.model.lineage import schema_changes
from credband.model.tables import read_measured
from credband.recipe import Reading
from credband.schemas import ModelWarning, RowWarning
from credband.support.progress import digits

CLEARLY = 2.0  # standard errors
ADVICE = "Run `credband calibrate` on recent rows, or train again with some of them."


class Evaluation(NamedTuple):
    result: dict[str, Any]
    """What `Model.evaluate` returns."""
    measured: Measured
    rows: RowScores
    row_warnings: list[list[RowWarning]]


def evaluate(
    model: FittedModel,
    table: Any,
    reading: Reading,
    by: str | Sequence[str] = (),
    old: FittedModel | None = None,
) -> Evaluation:
    if not isinstance(old, FittedModel | None):
        raise InputError("Give `against` a model. `credband.load` opens a model file.")
    by = [by] if isinstance(by, str) else list(by)
    with held_open(table) as source:
        frame, observed, _, left_out, *_ = measured = read_measured(model, source, reading, by)
        comparable = old and match([old.target], [model.target])
        theirs = read_measured(old, source, reading) if old and comparable else None
    prediction, splits = model.predict(frame), list(match(by, list(frame)).values())
    rows, trained = score_rows((prediction, observed)), count_seen(model, measured)
    columns = list(dict.fromkeys([*splits, *model.features]))
    warnings = [
        *_table_warnings(len(frame), trained, left_out),
        *score_warnings(model, frame, rows, [c for c in columns if c != model.target], ADVICE),
        *(schema_changes(old, model) if old else ()),
    ]
    result: dict[str, Any] = {**rows.summary(), "trained_rows": trained, "left_out": left_out}
    result["by"] = {
        name: [
            {"value": value, **rows.at(at).summary()} for value, at in slices(frame[name]).items()
        ]
        for name in splits
    }
    result["against"] = None
    if old and theirs:
        result["against"] = _difference(measured, rows, old, theirs)
        warnings += _comparison_warnings(result["against"], count_seen(old, theirs))
    return Evaluation(result | {"warnings": warnings}, measured, rows, prediction.warnings)


def _difference(
    ours: Measured, rows: RowScores, old: FittedModel, theirs: Measured
) -> dict[str, Any]:
    """Row by row, so that what makes a row hard for both cancels."""
    _, here, there = np.intersect1d(ours.frame.index, theirs.frame.index, return_indices=True)
    if len(here) < 2:
        raise InputError("A comparison of two models needs at least 2 rows with a target.")
    rows, before = rows.at(here), score_rows((old.predict(theirs.frame), theirs.observed))
    gaps = rows.crps - before.crps[there]
    mean = rows.average(gaps)
    error = (rows.average(np.square(gaps - mean)) / max(rows.effective_rows - 1, 1)) ** 0.5
    return {"version": old.version, "crps_difference": mean, "standard_error": error}


def _comparison_warnings(against: dict[str, Any], seen: int) -> Iterator[ModelWarning]:
    gap, error = against["crps_difference"], against["standard_error"]
    if gap > CLEARLY * error:
        yield ModelWarning(
            code="worse",
            message=f"The new model is worse than the old: its CRPS is higher by {digits(gap)}, "
            f"with a standard error of {digits(error, 2)}.",
        )
    if seen:
        yield ModelWarning(
            code="trained_rows",
            message=f"The old model has seen {seen:,} of these rows, which flatters it.",
        )


def _table_warnings(rows: int, trained: int, left_out: int) -> Iterator[ModelWarning]:
    if left_out:
        yield ModelWarning(
            code="left_out", message=f"Left out {left_out:,} row(s) with no true value."
        )
    if trained:
        yield ModelWarning(
            code="trained_rows",
            message=f"The model was trained on {trained:,} of these {rows:,} rows (or calibrated "
            "on them, or saw exact copies), so the scores flatter it. Evaluate on new rows, or "
            "read the held-out scores in `credband inspect`.",
        )
