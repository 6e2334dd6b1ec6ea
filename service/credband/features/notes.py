"""What the user is told of a training table: how each column was understood."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.features.encoder import Column, Encoder
from credband.features.fit import WEEK, YEAR
from credband.features.inputs import ASINH, SINE, ZERO
from credband.features.survey import Survey
from credband.io.notation import DAY

MOST_LINES = 100
NAME_WIDTH = 32
CYCLES = {YEAR: "yearly", WEEK: "weekly", DAY: "daily"}


def explain(frame: pd.DataFrame, survey: Survey, encoder: Encoder) -> list[str]:
    y = frame[survey.target]
    span = f"{y.min():.6g} to {y.max():.6g}"
    if labels := survey.target_labels:
        span = f"{_shorten(labels[0], NAME_WIDTH)} as 0 and {_shorten(labels[1], NAME_WIDTH)} as 1"
    rows = [(survey.target, "target", f"{span}, in {len(y):,} rows")]
    for at, column in enumerate(encoder.columns):
        inputs = encoder.inputs[encoder.inputs[:, 0] == at]
        remarks = _remarks(column, inputs, int(frame[column.name].isna().sum()))
        rows.append((column.name, encoder.sizes.get(column.name, column.kind), "; ".join(remarks)))
    if (more := len(rows) - MOST_LINES) > 0:
        rows[MOST_LINES:] = [(f"{more:,} more", "", "see `credband inspect`")]
    rows += [(name, "set aside", reason) for name, reason in survey.aside.items()]
    names = [_shorten(name, NAME_WIDTH) for name, _, _ in rows]
    width = max(map(len, names))
    lines = zip(names, rows, strict=True)
    return [f"  {name:<{width}}  {kind:<9}  {text}" for name, (_, kind, text) in lines]


def _remarks(column: Column, inputs: np.ndarray, gaps: int) -> Iterator[str]:
    if column.labels:
        shown = _shorten(", ".join(column.labels), 30)
        yield shown if len(shown) < 30 else f"{len(column.labels)} labels: {shown}"
    elif column.kind == "number":
        yield f"{column.min:.6g} to {column.max:.6g}"
    elif column.kind == "date":
        yield f"{column.spell(column.min)[:10]} to {column.spell(column.max)[:10]}"
    elif column.kind == "time":
        yield f"{column.spell(column.min)} to {column.spell(column.max)}"
    if column.convention:
        yield {"comma": "decimal comma"}.get(column.convention, column.convention.replace("_", " "))
    functions, periods = inputs[:, 1], inputs[inputs[:, 1] == SINE, 3]
    if cycles := [name for period, name in CYCLES.items() if period in periods]:
        yield f"cycles: {', '.join(cycles)}"
    if ASINH in functions:
        yield "long tail drawn in"
    if column.pooled:
        yield f"{len(column.pooled):,} of them rare"
    if gaps:
        yield f"{gaps:,} missing, {'marked as such' if ZERO in functions else 'filled in'}"


def _shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
