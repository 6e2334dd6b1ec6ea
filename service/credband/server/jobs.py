"""What every protocol turns a request into, and the one path from there to a reply."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson
from fastapi import Response

from credband.api import Model
from credband.errors import InputError
from credband.io.cells import Columns
from credband.model.prediction import summarise
from credband.predictive.questions import Questions, Summary
from credband.schemas import RowWarning
from credband.server.refusals import too_large
from credband.server.settings import ServerSettings

PART_NUMBERS = 16_384  # between parts, other threads get their turn
_NUMBER = orjson.Fragment(b"%b")


class Job(NamedTuple):
    name: str
    model: Model
    """Held from start to end, so a reload never mixes two versions in a reply."""
    rows: list[Any] | Columns
    questions: Questions
    write: Callable[["Job", Summary], Response]
    """The protocol's way to write the reply."""

    def measure(self, settings: ServerSettings) -> int:
        """How many numbers the reply will have. A job past a limit is refused."""
        rows = self.rows
        count = len(next(iter(rows.arrays.values()), ()) if isinstance(rows, Columns) else rows)
        if count == 0:
            raise InputError("There are no rows. Give at least one.", ("rows",))
        check_rows(count, settings)
        return check_questions(count, self.questions, settings)

    def run(self) -> "Answer":
        return self.answer(summarise(self.model.predict(self.rows), self.questions))

    def answer(self, summary: Summary) -> "Answer":
        # JSON has no infinity, and the `null` written in its place would pass for an answer.
        finite = np.isfinite(summary.table)
        if np.count_nonzero(finite) < finite.size:
            row = int(finite.all(axis=1).argmin())
            message = f"Row {row + 1} is too far from the training data to have a finite answer."
            raise InputError(message, ("rows", row))
        reply, codes = self.write(self, summary), count_codes(summary.warnings.values())
        return Answer(reply, self.name, self.model.version, len(summary.table), codes)


class Answer(NamedTuple):
    """A reply, and what the metrics and the log say about it."""

    reply: Response
    model: str
    version: str
    rows: int
    warnings: dict[str, int]
    predicted: bool = True
    """Outcomes are of rows that were counted when they were predicted."""


def count_codes(by_row: Iterable[list[RowWarning]]) -> dict[str, int]:
    codes: dict[str, int] = {}
    for warnings in by_row:
        for warning in warnings:
            codes[warning["code"]] = codes.get(warning["code"], 0) + 1
    return codes


def check_rows(count: int, settings: ServerSettings) -> None:
    if count > settings.max_rows:
        raise too_large("rows", settings.max_rows, "max_rows", ("rows",))


def check_questions(rows: int, questions: Questions, settings: ServerSettings) -> int:
    """How many numbers the reply will have."""
    for kind, values in zip(Questions._fields, questions, strict=True):
        if len(values) > settings.max_questions:
            raise too_large(kind, settings.max_questions, "max_questions", (kind,))
    if (numbers := rows * questions.width) > settings.max_numbers:
        raise too_large("numbers in the reply", settings.max_numbers, "max_numbers", ("rows",))
    return numbers


def answer_with(
    name: str, model: Model, content: Mapping[str, Any], warnings: list[list[RowWarning]]
) -> Answer:
    """A `schemas.ModelReply` with this content. `warnings` has a list for each row."""
    reply = {"model": name, "version": model.version, "target": model.target, **content}
    try:
        body = orjson.dumps({key: _strict_json(value) for key, value in reply.items()})
    except ValueError:
        message = "A row is too far from the training data to have a finite answer."
        raise InputError(message, ("rows",)) from None
    response = Response(body, media_type="application/json")
    return Answer(response, name, model.version, len(warnings), count_codes(warnings))


def _strict_json(value: Any) -> Any:
    """It raises where orjson writes `null`. A list goes item by item, to let go of the GIL."""
    if isinstance(value, list):
        return list(map(_strict_json, value))
    return orjson.Fragment(json.dumps(value, allow_nan=False, separators=(",", ":")))


def write_predictions(job: Job, summary: Summary) -> Response:
    """A `schemas.PredictReply`."""
    return _reply(job, _row_template(job.questions), summary.table, summary.warnings, b"[]")


def write_records(job: Job, summary: Summary) -> Response:
    """The same, but each prediction is flat, with the columns of `credband predict`."""
    columns = summary.columns()
    texts = columns.pop("warnings")
    template = _up_to_warnings(dict.fromkeys(columns, _NUMBER))
    warnings = {row: texts[row] for row in summary.warnings}
    return _reply(job, template, np.column_stack(list(columns.values())), warnings, b'""')


@lru_cache(64)
def _row_template(questions: Questions) -> bytes:
    return _up_to_warnings(questions.record(repeat(_NUMBER)))


def _up_to_warnings(row: Mapping[str, Any]) -> bytes:
    return orjson.dumps(row)[:-1] + b',"warnings":'


def _reply(
    job: Job, template: bytes, table: np.ndarray, warnings: Mapping[int, Any], none: bytes
) -> Response:
    rows = [template + none + b"}"] * len(table)
    for row, said in warnings.items():
        rows[row] = template + orjson.dumps(said).replace(b"%", b"%%") + b"}"
    parts, step = [], PART_NUMBERS // table.shape[1] + 1
    for start in range(0, len(rows), step):
        text = orjson.dumps(table[start : start + step].ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
        parts.append(b",".join(rows[start : start + step]) % tuple(text[1:-1].split(b",")))
    head = {"model": job.name, "version": job.model.version, "target": job.model.target}
    body = b'%b,"predictions":[%b]}' % (orjson.dumps(head)[:-1], b",".join(parts))
    return Response(body, media_type="application/json")
