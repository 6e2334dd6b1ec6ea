"""Pick named columns of numbers out of rows, in any of the forms that users pass.

Serving imports this file, so it knows a DataFrame by its attributes and never imports pandas.
"""

import math
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from credband.errors import InputError


def gather(rows: Any, names: Sequence[str]) -> np.ndarray:
    """A float64 matrix of finite numbers, with a line per row and a column per name."""
    is_frame = hasattr(rows, "iloc") and hasattr(rows, "columns")
    is_matrix = isinstance(rows, np.ndarray) and rows.ndim == 2
    if not (is_frame or is_matrix or isinstance(rows, list | tuple)):
        raise InputError(
            "Give the rows as a DataFrame, a list of dicts or a 2-D array; for one row, [row].",
            ("rows",),
        )
    if len(rows) == 0:
        raise InputError("There are no rows. Give at least one.", ("rows",))
    if is_frame:
        values = _from_frame(rows, names)
    elif is_matrix and rows.dtype.kind in "fiu" and rows.shape[1] == len(names):
        values = np.ma.filled(rows.astype(float), np.nan)
    else:
        values = _from_cells([_pick(row, i, names) for i, row in enumerate(rows)], names)
    _require_finite(values, names)
    return values


def suggestion(name: str, known: Iterable[Any]) -> str:
    """A sentence that offers the known name closest to `name`, or nothing."""
    by_folded = {str(other).casefold(): str(other) for other in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The table has {count} columns named {name!r}. Rename all but one.")


def _from_frame(frame: Any, names: Sequence[str]) -> np.ndarray:
    labels, wanted = [str(label) for label in frame.columns], set(names)
    require_distinct(label for label in labels if label in wanted)
    positions = {label: position for position, label in enumerate(labels)}
    values = np.empty((len(frame), len(names)))
    for j, name in enumerate(names):
        if name not in positions:
            hint = suggestion(name, positions.keys() - wanted)
            raise InputError(f"The table has no column {name!r}.{hint}", ("rows", 0, name))
        column = frame.iloc[:, positions[name]]
        if column.dtype.kind in "fiu":
            values[:, j] = column.to_numpy(float, na_value=np.nan)
        else:
            cells = column.astype(object).to_numpy(na_value=None)
            values[:, j] = [_number(cell, i, name) for i, cell in enumerate(cells)]
    return values


def _pick(row: Any, index: int, names: Sequence[str]) -> Sequence[Any]:
    """One row's cells, in the order of `names`."""
    if isinstance(row, dict | Mapping):
        try:
            return [row[name] for name in names]
        except KeyError as error:
            name = error.args[0]
            message = f"Row {index + 1} has no column {name!r}, which the model needs."
            raise InputError(message, ("rows", index, name)) from None
    cells = row.tolist() if isinstance(row, np.ndarray) else row
    if not isinstance(cells, list | tuple):
        message = f"Row {index + 1} must be a list of values, or values keyed by column name."
        raise InputError(message, ("rows", index))
    if len(cells) != len(names):
        raise InputError(
            f"Row {index + 1} has {len(cells)} values, but the model needs {len(names)}, "
            f"in this order: {', '.join(names)}.",
            ("rows", index),
        )
    return cells


def _from_cells(lines: list[Sequence[Any]], names: Sequence[str]) -> np.ndarray:
    # NumPy would read True and "1.5" as numbers, so only plain numbers take the quick way.
    if set(map(type, chain.from_iterable(lines))) <= {float, int}:
        try:
            return np.array(lines, float)
        except OverflowError:
            pass
    return np.array(
        [
            [_number(cell, i, name) for cell, name in zip(line, names, strict=True)]
            for i, line in enumerate(lines)
        ]
    )


def _number(cell: Any, index: int, name: str) -> float:
    if cell is None:
        return math.nan
    if isinstance(cell, bool) or not isinstance(cell, Real | Decimal):
        shown = f"the text {reprlib.repr(cell)}" if isinstance(cell, str) else reprlib.repr(cell)
        message = f"Column {name!r} needs a number, but row {index + 1} has {shown}."
        raise InputError(message, ("rows", index, name))
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def _require_finite(values: np.ndarray, names: Sequence[str]) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        i, j = np.argwhere(~finite)[0].tolist()
        fault = "a missing value (empty, null or NaN)" if np.isnan(values[i, j]) else "infinity"
        message = f"Column {names[j]!r} needs a finite number, but row {i + 1} has {fault}."
        raise InputError(message, ("rows", i, names[j]))
