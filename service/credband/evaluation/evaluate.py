"""Score a saved model on a table: overall, by slices, and against the one it would replace."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from credband.errors import InputError
from credband.evaluation.findings import lacks_skill, score_warnings
from credband.evaluation.rivals import Compared, against_column, against_model
from credband.evaluation.scores import RowScores, score_rows
from credband.evaluation.seen import count_seen
from credband.evaluation.slices import slices
from credband.io.cells import match
from credband.io.frames import Measured
from credband.io.table import held_open
from credband.model.fitted import FittedModel
from credband.model.tables import read_measured
from credband.recipe import Reading
from credband.schemas import ModelWarning, RowWarning

CALIBRATE = "Run `credband calibrate` on recent rows, or train again with some of them."
START_AGAIN = "The model predicts no better than the average, so train again with better columns."
MOST_QUOTED = 5  # labels of one column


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
    against: FittedModel | str | None = None,
) -> Evaluation:
    if not isinstance(against, FittedModel | str | None):
        raise InputError(
            "Give `against` a model, or a column's name. `credband.load` opens a model file."
        )
    by = [by] if isinstance(by, str) else list(by)
    compared: Compared = None, []
    with held_open(table) as source:
        frame, observed, _, left_out, *_ = measured = read_measured(model, source, reading, by)
        rows = score_rows((prediction := model.predict(frame), observed))
        if isinstance(against, str):
            compared = against_column(model, measured, rows, against, source, reading)
        elif against:
            compared = against_model(model, measured, rows, against, source, reading)
    splits, trained = list(match(by, list(frame)).values()), count_seen(model, measured)
    columns = [name for name in dict.fromkeys([*splits, *model.features]) if name != model.target]
    advice = START_AGAIN if lacks_skill(model, model.scores, rows) else CALIBRATE
    warnings = [
        *_table_warnings(len(frame), trained, left_out),
        *score_warnings(model, frame, rows, columns, advice),
        *compared[1],
    ]
    result: dict[str, Any] = {**rows.summary(), "trained_rows": trained, "left_out": left_out}
    result["by"] = {
        name: [
            {"value": value, **rows.at(at).summary()} for value, at in slices(frame[name]).items()
        ]
        for name in splits
    }
    result |= {"against": compared[0], "warnings": warnings}
    result["row_warnings"] = list(_tally(frame.index, prediction.warnings))
    return Evaluation(result, measured, rows, prediction.warnings)


def _tally(places: pd.Index, by_row: list[list[RowWarning]]) -> Iterator[dict[str, Any]]:
    """The rows' warnings, by code and column."""
    groups: dict[tuple[str, str | None], list[tuple[Any, str]]] = {}
    for place, warnings in zip(places, by_row, strict=True):
        for each in warnings:
            groups.setdefault((each["code"], each["column"]), []).append((place, each["message"]))
    for (code, column), found in groups.items():
        firsts: dict[str, Any] = {}
        for place, message in found:
            firsts.setdefault(message, place)
        # Each unknown label is a slip of its own, where one number out of range stands for all.
        quoted = list(firsts.items())[: MOST_QUOTED if code == "unseen_category" else 1]
        cases = " ".join(f"{str(places.name).capitalize()} {at}: {text}" for text, at in quoted)
        where = "" if column is None else f" in {column!r},"
        message = f"{code}{where} in {len(found):,} row(s). {cases}"
        yield {"code": code, "column": column, "rows": len(found), "message": message}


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
