"""One column's cells become values: floats with NaN, or labels with None, for what is missing."""

import math
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from credband.io.notation import (
    DAY,
    LIMIT,
    MONTH_AND_YEAR,
    NO_LABEL,
    NO_VALUE,
    Kind,
    Reader,
    kind_of,
    read_time,
    read_zone,
    same_unit,
    seconds,
    split_limit,
    split_unit,
)

SAMPLED_CELLS = 2000
NATIVE = {"number": "fiu", "date": "M", "time": "m"}
PAIR = re.compile(r"(\d{1,5}):(\d{1,5})", re.A)
# Joined to a number, these make a name: 5th, 4WD, 12B, 3A1.
NO_UNIT = re.compile(r"st|nd|rd|th|[A-Z]{1,3}\d+|[A-Z][a-z]{3}.*")
FEWEST_FOR_CAPITALS = 5
FEWEST_MEASURED = 3  # beside limits. With fewer, as in <5, 5 and >5, the cells are classes


class UnreadableCellError(ValueError):
    def __init__(self, index: int) -> None:
        self.index = index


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
    filled = sample(cells, missing).tolist()
    texts = Counter(cell.strip() for cell in filled if isinstance(cell, str))
    typed = Counter(_kind_of_object(cell) for cell in filled if not isinstance(cell, str))
    by_cell, by_value = typed.copy(), typed.copy()
    for text, count in texts.items():
        by_cell[kind := kind_of(text)] += count
        by_value[kind] += 1
    if (by_cell["number"] and _are_codes(texts)) or _are_ratios(texts) or _are_days(texts):
        return "label"
    if FEWEST_MEASURED <= by_value["number"] == by_value.total() - sum(map(is_limit, texts)):
        return "number"
    for counts in by_cell, by_value:
        for kind, count in counts.most_common(2):
            if kind != "label" and 2 * count >= counts.total() + (counts is by_value):
                return kind
    return "label" if filled else None


def shared_unit(cells: np.ndarray) -> str | None:
    """The unit that all cells have, as in `9 g/L`. Only a zero or a limit may go without."""
    texts = {str(_label(cell)).strip() for cell in cells} - {"0", "0.0"}
    limits = set(filter(LIMIT.fullmatch, texts))
    if limits and len(texts - limits) < FEWEST_MEASURED:
        return None
    texts = (texts - limits) | {split_limit(text)[1] for text in limits if not is_limit(text)}
    unit = split_unit(max(texts, default=""))[1]
    pairs = map(split_unit, texts)
    if not (unit and all(same_unit(unit, u) and kind_of(n) == "number" for n, u in pairs)):
        return None
    unit = max(split_unit(text)[1] for text in texts)  # `days`, rather than `day`
    joined = not any(" " in text for text in texts)
    capitals = unit.isalpha() and unit.isupper() and len(texts) < FEWEST_FOR_CAPITALS
    return None if joined and (capitals or NO_UNIT.fullmatch(unit)) else unit


def without_unit(cells: np.ndarray, unit: str) -> np.ndarray:
    """A cell with another unit stays as it is, and so is no number."""

    def bare(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        _, amount = split_limit(text := cell.strip())
        number, own = split_unit(amount)
        return text.removesuffix(amount) + number if same_unit(own, unit) else cell

    return np.fromiter(map(bare, cells), object, len(cells)) if cells.dtype == object else cells


def zones(cells: np.ndarray) -> np.ndarray:
    """For each date, the seconds between its time zone and UTC. NaN where it names none."""

    def offset(cell: Any) -> float:
        if isinstance(cell, str):
            zone = read_zone(cell.strip())
        else:
            zone = cell.utcoffset() if isinstance(cell, datetime) and cell == cell else None
        return math.nan if zone is None else abs(zone.total_seconds())

    if cells.dtype != object:
        return np.full(len(cells), np.nan)
    return np.fromiter(map(offset, cells), float, len(cells))


def is_value(cell: Any) -> bool:
    """Whether it is a number, a limit, a date or a time."""
    if isinstance(cell, str):
        return kind_of(cell.strip()) != "label" or is_limit(cell.strip())
    return _kind_of_object(cell) != "label"


def is_limit(text: str) -> bool:
    side, amount = split_limit(text)
    return side != 0 and kind_of(amount) == "number"


def are_fractions(numbers: np.ndarray, percentage: str, value: float) -> bool:
    """Whether these numbers, beside such as `≥90%`, make sense only as fractions.

    Were they in percent, many would lie under a detection limit, or all be far too small.
    """
    if split_limit(percentage.strip())[0] < 0:
        return bool(np.quantile(numbers, 0.25) < 100 * value)
    return bool(np.abs(numbers).max() < 10 * abs(value))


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
            raise UnreadableCellError(index)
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
        if (text := cell if isinstance(cell, str) else _label(cell)) is None:
            raise UnreadableCellError(index)
        if text not in known:
            label = " ".join(text.split())
            known[text] = None if label in NO_LABEL or label.lower() in missing else label
        values.append(known[text])
    return np.array(values, object)


def sample(cells: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """Of those that have a value."""
    filled = cells[np.array([not is_missing(cell, missing) for cell in cells.tolist()], bool)]
    return filled[:: len(filled) // SAMPLED_CELLS + 1]


def _are_ratios(texts: Collection[str]) -> bool:
    """Such as 30:70 and 50:50, which are no times: they add up alike, or several fit no clock."""
    pairs = [found for text in texts if (found := PAIR.fullmatch(text))]
    if len(pairs) < max(len(texts), 2):
        return False
    sums = {int(pair[1]) + int(pair[2]) for pair in pairs}
    return sums == {100} or 4 * sum(read_time(text) is None for text in texts) > len(texts)


def _are_days(texts: Collection[str]) -> bool:
    """Whether Jan-21 and the like vary as days do. With no year, those are no dates."""
    dates = [found for text in texts if (found := MONTH_AND_YEAR.fullmatch(text))]
    months, ends = {date[1].lower() for date in dates}, {int(date[2]) for date in dates}
    if 2 * len(dates) <= len(texts) or min(ends) < 1 or max(ends) > 31:
        return False
    return len(ends) > 2 * len(months) or len(dates) < len(months) * len(ends) / 2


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
            except (TypeError, ValueError):  # NumPy's timedelta, or a signalling NaN
                return None
        case "number", timedelta():
            return cell.total_seconds()
        case "date", np.datetime64():
            return float((cell - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "date", date():
            return seconds(cell if isinstance(cell, datetime) else datetime.combine(cell, time()))
        case "date", _ if type(cell).__name__ == "Period":
            return _float_of_object(cell.to_timestamp().to_datetime64(), kind)
        case "time", time():
            return seconds(datetime.combine(date(1970, 1, 1), cell)) % DAY
        case "time", timedelta():
            return cell.total_seconds()
    return None


def _label(cell: Any) -> str | None:
    match cell:
        case str():
            return cell
        case _ if is_missing(cell):
            return ""
        case bool() | np.bool_():
            return str(cell).lower()
        case date() | time() | timedelta() | np.timedelta64() | tuple() | UUID():
            return str(cell)
        case Integral() if abs(int(cell)) < 10**100:
            return str(cell)
        case float() | np.floating() | Decimal() if math.isfinite(cell):
            return f"{float(cell):.15g}"
        case bytes():
            return cell.decode(errors="backslashreplace")
        case Enum():
            return str(cell.value)
        case _ if type(cell).__name__ in ("Interval", "Period"):  # serving does not import pandas
            return str(cell)
    return None
