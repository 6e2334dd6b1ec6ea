"""JSON replies, written straight from the arrays: orjson spells the numbers into a template."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from credband.server.jobs import Job, Questions
from credband.summary import Summary

PART_NUMBERS = 16_384  # between parts, other threads get their turn

_NUMBER = orjson.Fragment(b"%b")
_BOUNDS = dict.fromkeys(("lower", "upper", "mean_lower", "mean_upper"), _NUMBER)
_MOMENTS = dict.fromkeys(("mean", "std", "noise_std", "model_std"), _NUMBER)


def write_predictions(job: Job, summary: Summary) -> bytes:
    """A `schemas.PredictReply`."""
    return _reply(job, _row_template(job.questions), summary.table, summary.warnings, b"[]")


def write_records(job: Job, summary: Summary) -> bytes:
    """The same, but each prediction is flat, with the columns of `credband predict`."""
    columns = summary.columns()
    texts = columns.pop("warnings")
    template = _up_to_warnings(dict.fromkeys(columns, _NUMBER))
    warnings = {row: texts[row] for row in summary.warnings}
    return _reply(job, template, np.column_stack(list(columns.values())), warnings, b'""')


@lru_cache(64)
def _row_template(questions: Questions) -> bytes:
    """Its gaps are in the order of `Summary.table`."""
    row = {
        **_MOMENTS,
        "intervals": [{"level": level, **_BOUNDS} for level in questions.levels],
        "quantiles": [{"p": p, "value": _NUMBER} for p in questions.quantiles],
        "exceedance": [{"threshold": y, "probability": _NUMBER} for y in questions.thresholds],
    }
    return _up_to_warnings(row)


def _up_to_warnings(row: Mapping[str, Any]) -> bytes:
    return orjson.dumps(row)[:-1] + b',"warnings":'


def _reply(
    job: Job, template: bytes, table: np.ndarray, warnings: Mapping[int, Any], none: bytes
) -> bytes:
    rows = [template + none + b"}"] * len(table)
    for row, said in warnings.items():
        rows[row] = template + orjson.dumps(said).replace(b"%", b"%%") + b"}"
    parts, step = [], PART_NUMBERS // table.shape[1] + 1
    for start in range(0, len(rows), step):
        text = orjson.dumps(table[start : start + step].ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
        parts.append(b",".join(rows[start : start + step]) % tuple(text[1:-1].split(b",")))
    head = {"model": job.name, "version": job.model.version, "target": job.model.target}
    return b'%b,"predictions":[%b]}' % (orjson.dumps(head)[:-1], b",".join(parts))
