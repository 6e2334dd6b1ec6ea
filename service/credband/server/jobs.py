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
from credband.model.prediction import summarise, sums_counts
from credband.model.total import Total, check_total
from credband.predictive.questions import UNLISTED, Listing, Questions, Summary
from credband.schemas import RowWarning
from credband.server.refusals import too_large
from credband.server.settings import ServerSettings

PART_NUMBERS = 16_384  # between parts, other threads get their turn
COUNT_NUMBERS = 40  # what a count's quantile or exceedance counts as, since it may take a long sum
BOUNDS_NUMBERS, COUNT_BOUNDS_NUMBERS = 40, 500  # a quantile's bounds need it in every draw
VALUE_BOUNDS_NUMBERS, VALUE_TOTAL_NUMBERS = 4, 24  # more, for each of an ordinal target's values
_NUMBER = orjson.Fragment(b"%b")


class Job(NamedTuple):
    name: str
    model: Model
    """Held from start to end, so a reload never mixes two versions in a reply."""
    rows: list[Any] | Columns
    questions: Questions
    write: Callable[..., Response]
    """The protocol's way to write the reply, from the job, its `Summary` and any `Total`."""
    listing: Listing = UNLISTED
    total: bool = False
    """Whether to sum the rows. That is never quick, and shares no pass with other jobs."""

    def measure(self, settings: ServerSettings) -> int:
        """How many numbers the reply counts as. A job past a limit is refused."""
        rows = self.rows
        count = len(next(iter(rows.arrays.values()), ()) if isinstance(rows, Columns) else rows)
        if count == 0:
            raise InputError("There are no rows. Give at least one.", ("rows",))
        check_rows(count, settings)
        more = len(self.listing.values)
        if counted := sums_counts(self.model.ensemble.posterior):
            levels, quantiles, thresholds = map(len, self.questions[:3])
            more += (COUNT_NUMBERS - 1) * (2 * levels + quantiles + thresholds)
        values = len(self.listing.values) if self.listing.flat else 0
        if self.total:
            more += VALUE_TOTAL_NUMBERS * values
        if self.questions.confidence is not None:
            each = COUNT_BOUNDS_NUMBERS if counted else BOUNDS_NUMBERS
            each += VALUE_BOUNDS_NUMBERS * values
            more += (each - 2) * len(self.questions.quantiles)
        return check_questions(count, self.questions, settings, more)

    def run(self) -> "Answer":
        if self.total:
            check_total(self.questions)
        prediction = self.model.predict(self.rows)
        summary = summarise(prediction, self.questions, self.listing)
        return self.answer(summary, prediction.total() if self.total else None)

    def answer(self, summary: Summary, total: Total | None = None) -> "Answer":
        # JSON has no infinity, and the `null` written in its place would pass for an answer.
        finite = np.isfinite(summary.table)
        if np.count_nonzero(finite) < finite.size:
            row = int(finite.all(axis=1).argmin())
            message = f"Row {row + 1} is too far from the training data to have a finite answer."
            raise InputError(message, ("rows", row))
        reply = self.write(self, summary, total) if total else self.write(self, summary)
        codes = count_codes(summary.warnings.values())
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


def check_questions(
    rows: int, questions: Questions, settings: ServerSettings, more: int = 0
) -> int:
    """How many numbers the reply counts as, with `more` for each row."""
    for kind, values in zip(Questions._fields, questions[:3], strict=False):
        if len(values) > settings.max_questions:
            raise too_large(kind, settings.max_questions, "max_questions", (kind,))
    if (numbers := rows * (each := questions.width + more)) > settings.max_numbers:
        what = "numbers in the reply" + f" (a row counts as {each:,})" * bool(more)
        raise too_large(what, settings.max_numbers, "max_numbers", ("rows",))
    return numbers


def answer_with(
    name: str, model: Model, content: Mapping[str, Any], warnings: list[list[RowWarning]]
) -> Answer:
    """A `schemas.ModelReply` with this content. `warnings` has a list for each row."""
    reply = {"model": name, "version": model.version, "target": model.target, **content}
    return Answer(strict_reply(reply), name, model.version, len(warnings), count_codes(warnings))


def strict_reply(content: Mapping[str, Any]) -> Response:
    try:
        body = orjson.dumps({key: _strict_json(value) for key, value in content.items()})
    except ValueError:
        message = "A row is too far from the training data to have a finite answer."
        raise InputError(message, ("rows",)) from None
    return Response(body, media_type="application/json")


def _strict_json(value: Any) -> Any:
    """It raises where orjson writes `null`. A list goes item by item, to let go of the GIL."""
    if isinstance(value, list):
        return list(map(_strict_json, value))
    return orjson.Fragment(json.dumps(value, allow_nan=False, separators=(",", ":")))


def write_predictions(job: Job, summary: Summary, total: Total | None = None) -> Response:
    """A `schemas.PredictReply`."""
    table, (values, flat, yes_or_no) = summary.table, summary.listing
    head = {"total": _total_record(total, job.questions)} if total else {}
    if not values:
        templates = [_row_template(job.questions)] * len(table)
        return _reply(job, templates, table, summary.warnings, head=head)
    listed = summary.listed
    by_length = {n: _row_template(job.questions, Listing(values[:n])) for n in set(listed)}
    shown = np.arange(table.shape[1]) < job.questions.width + np.array(listed)[:, None]
    templates = [by_length[n] for n in listed]
    listed_once = {"values": values} if flat or yes_or_no else {}
    return _reply(job, templates, table, summary.warnings, shown=shown, head=listed_once | head)


def _total_record(total: Total, questions: Questions) -> dict[str, Any]:
    ends = [total.interval(level) for level in questions.levels]
    values = [total.quantile(p) for p in questions.quantiles]
    if not np.isfinite([total.mean, total.std, *np.ravel(ends), *values]).all():
        message = "A row is too far from the training data for the total to be finite."
        raise InputError(message, ("rows",))
    intervals = [
        {"level": level, "lower": lower, "upper": upper}
        for level, (lower, upper) in zip(questions.levels, ends, strict=True)
    ]
    quantiles = [{"p": p, "value": y} for p, y in zip(questions.quantiles, values, strict=True)]
    return {"mean": total.mean, "std": total.std, "intervals": intervals, "quantiles": quantiles}


def write_records(job: Job, summary: Summary) -> Response:
    """The same, but each prediction is flat, with the columns of `credband predict`."""
    columns = summary.columns()
    texts = columns.pop("warnings")
    templates = [_up_to_warnings(dict.fromkeys(columns, _NUMBER))] * len(texts)
    warnings = {row: texts[row] for row in summary.warnings}
    return _reply(job, templates, np.column_stack(list(columns.values())), warnings, b'""')


@lru_cache(256)
def _row_template(questions: Questions, listing: Listing = UNLISTED) -> bytes:
    return _up_to_warnings(questions.record(repeat(_NUMBER)) | listing.record(repeat(_NUMBER)))


def _up_to_warnings(row: Mapping[str, Any]) -> bytes:
    return orjson.dumps(row)[:-1] + b',"warnings":'


def _reply(
    job: Job,
    templates: list[bytes],
    table: np.ndarray,
    warnings: Mapping[int, Any],
    none: bytes = b"[]",
    shown: np.ndarray | None = None,
    head: Mapping[str, Any] = {},
) -> Response:
    """Each row has a template for its numbers: all of its line, or those that are `shown`."""
    whole = {template: template + none + b"}" for template in set(templates)}
    rows = [whole[template] for template in templates]
    for row, said in warnings.items():
        rows[row] = templates[row] + orjson.dumps(said).replace(b"%", b"%%") + b"}"
    parts, step = [], PART_NUMBERS // table.shape[1] + 1
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        numbers = table[part].ravel() if shown is None else table[part][shown[part]]
        text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
        parts.append(b",".join(rows[part]) % tuple(text[1:-1].split(b",")))
    head = {"model": job.name, "version": job.model.version, "target": job.model.target, **head}
    body = b'%b,"predictions":[%b]}' % (orjson.dumps(head)[:-1], b",".join(parts))
    return Response(body, media_type="application/json")
