"""One column's cells become values: floats with NaN, or labels with None, for what is missing."""

import math
import reprlib
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from credband.tables.notation import DAY, NO_LABEL, NO_VALUE, Kind, Reader, kind_of, seconds

SAMPLED_CELLS = 2000
NATIVE = {"number": "fiu", "date": "M", "time": "m"}


class UnreadableCellError(ValueError):
    def __init__(self, index: int, cell: Any) -> None:
        self.index, self.cell = index, cell

    def __str__(self) -> str:
        shown = reprlib.repr(self.cell)
        return f"the text {shown}" if isinstance(self.cell, str) else shown


def is_missing(cell: Any, missing: Collection[str] = NO_VALUE) -> bool:
    """`missing` has the spellings of no value, in lower case."""
    if isinstance(cell, str):
        return cell.strip().lower() in missing
    return cell is None or (isinstance(cell, float | datetime | np.generic) and cell != cell)


def guess_kind(cells: np.ndarray, missing: Collection[str] = NO_VALUE) -> Kind | None:
    """What most cells are, or most distinct ones. None if no cell has a value."""
    if cells.dtype.kind == "m":
        return "number" if (cells >= np.timedelta64(1, "D")).any() else "time"
    if cells.dtype != object:
        return "date" if cells.dtype.kind == "M" else "number"
    filled = [cell for cell in cells.tolist() if not is_missing(cell, missing)]
    sample = filled[:: len(filled) // SAMPLED_CELLS + 1]
    texts = Counter(cell.strip() for cell in sample if isinstance(cell, str))
    typed = Counter(_kind_of_object(cell) for cell in sample if not isinstance(cell, str))
    by_cell, by_value = typed.copy(), typed.copy()
    for text, count in texts.items():
        by_cell[kind := kind_of(text)] += count
        by_value[kind] += 1
    if by_cell["number"] and _are_codes(texts):
        return "label"
    for counts in by_cell, by_value:
        for kind, count in counts.most_common(2):
            if kind != "label" and 2 * count >= counts.total() + (counts is by_value):
                return kind
    return "label" if filled else None


def floats(cells: np.ndarray, kind: str, read: Reader, missing: Collection[str]) -> np.ndarray:
    if cells.dtype.kind in NATIVE[kind] or (kind, cells.dtype.kind) == ("number", "m"):
        if cells.dtype.kind in "Mm":
            return (cells - np.zeros(1, cells.dtype)) / np.timedelta64(1, "s")
        return cells.astype(float)
    values: list[float] = []
    known: dict[str, float | None] = {}
    for index, cell in enumerate(cells.tolist()):
        if not isinstance(cell, str):
            value = math.nan if is_missing(cell) else _float_of_object(cell, kind)
        elif (value := known.get(cell)) is None:
            value = known[cell] = math.nan if is_missing(cell, missing) else read(cell.strip())
        if value is None:
            raise UnreadableCellError(index, cell)
        values.append(value)
    return np.array(values, float)


def plain_numbers(cells: np.ndarray, mark: str) -> np.ndarray | None:
    """The quick way, for text that Python reads as a column with this decimal mark would."""
    with suppress(TypeError, ValueError):
        text = "".join(cells) if cells.dtype == object else "_"
        if "_" not in text and (mark == "point" or "." not in text):
            return cells.astype(float)
    return None


def labels(cells: np.ndarray, missing: Collection[str]) -> np.ndarray:
    values: list[str | None] = []
    known: dict[str, str | None] = {}  # equal labels also share their memory this way
    for index, cell in enumerate(cells.tolist()):
        text = cell if isinstance(cell, str) else _label_of_object(cell)
        if text is None:
            raise UnreadableCellError(index, cell)
        if text not in known:
            label = " ".join(text.split())
            known[text] = None if label in NO_LABEL or label.lower() in missing else label
        values.append(known[text])
    return np.array(values, object)


def _are_codes(texts: Collection[str]) -> bool:
    """Such as 020 and 160: digits of one length, some with a leading zero."""
    digits = all(text.isdecimal() for text in texts) and len(set(map(len, texts))) == 1
    return digits and any(text[0] == "0" and len(text) > 2 for text in texts)


def _kind_of_object(cell: Any) -> Kind:
    kinds: tuple[Kind, ...] = ("number", "date", "time")
    return next((kind for kind in kinds if _float_of_object(cell, kind) is not None), "label")


def _float_of_object(cell: Any, kind: str) -> float | None:
    match kind, cell:
        case _, bool():
            return None
        case "number", Real() | Decimal():
            try:
                return float(cell)
            except OverflowError:
                return math.inf
        case "number", timedelta():
            return cell.total_seconds()
        case "date", np.datetime64():
            return float((cell - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "date", date():
            return seconds(cell if isinstance(cell, datetime) else datetime.combine(cell, time()))
        case "time", time():
            return seconds(datetime.combine(date(1970, 1, 1), cell)) % DAY
        case "time", timedelta():
            return cell.total_seconds()
    return None


def _label_of_object(cell: Any) -> str | None:
    match cell:
        case _ if is_missing(cell):
            return ""
        case bool() | np.bool_():
            return str(cell).lower()
        case Integral() if abs(int(cell)) < 10**100:
            return str(cell)
        case float() | np.floating() | Decimal() if math.isfinite(cell):
            return f"{float(cell):.15g}"
        case date() | time() | timedelta():
            return str(cell)
    return None
