"""From a request to the JSON of `schemas.PredictReply`, written straight from the arrays."""

from math import isfinite
from typing import Any

import numpy as np
import orjson

from credband.errors import InputError
from credband.model import Model
from credband.schemas import PredictRequest, Row
from credband.summary import Summary


def answer(name: str, model: Model, request: PredictRequest) -> bytes:
    """The body of the reply."""
    _refuse_non_finite(request.rows, model.features)
    prediction = model.predict(request.rows)
    summary = prediction.summarise(request.levels, request.quantiles, request.thresholds)
    header = {"model": name, "version": model.version, "target": model.target}
    return orjson.dumps({**header, "predictions": _predictions(summary)})


def _refuse_non_finite(rows: list[Row], features: list[str]) -> None:
    """The library reads NaN as a missing value, but JSON has `null` for that: NaN is a slip."""
    for index, row in enumerate(rows):
        if not isinstance(row, dict | list):
            continue  # the encoder explains what a row must be
        cells = map(row.get, features) if isinstance(row, dict) else row
        for name, cell in zip(features, cells, strict=False):
            if type(cell) is float and not isfinite(cell):
                message = f"Column {name!r} needs a finite number, but row {index + 1} has {cell}."
                raise InputError(message, ("rows", index, name))


def _predictions(summary: Summary) -> list[dict[str, Any]]:
    """Each row's numbers lie in one line of a table, which is checked and converted at once."""
    moments = (summary.mean, summary.std, summary.noise_std, summary.model_std)
    bounds = np.stack((summary.lower, summary.upper, summary.mean_lower, summary.mean_upper), -1)
    table = np.column_stack(
        (*moments, bounds.reshape(len(bounds), -1), summary.quantiles, summary.exceedance)
    )
    _refuse_overflow(table)
    numbers = iter(table.ravel().tolist())
    return [
        {
            "mean": next(numbers),
            "std": next(numbers),
            "noise_std": next(numbers),
            "model_std": next(numbers),
            "intervals": [
                {
                    "level": level,
                    "lower": next(numbers),
                    "upper": next(numbers),
                    "mean_lower": next(numbers),
                    "mean_upper": next(numbers),
                }
                for level in summary.levels
            ],
            "quantiles": [{"p": p, "value": next(numbers)} for p in summary.probabilities],
            "exceedance": [
                {"threshold": y, "probability": next(numbers)} for y in summary.thresholds
            ],
            "warnings": warnings,
        }
        for warnings in (summary.warnings.get(row, []) for row in range(len(table)))
    ]


def _refuse_overflow(table: np.ndarray) -> None:
    """JSON has no infinity, and the `null` written in its place would pass for an answer."""
    finite = np.isfinite(table)
    if not finite.all():
        row = int(finite.all(axis=1).argmin())
        message = f"Row {row + 1} is too far from the training data to have a finite answer."
        raise InputError(message, ("rows", row))
