"""Pick columns out of rows in any form, by name, despite stray spaces and letter case.

Serving imports this file, so it knows a DataFrame by its attributes, without its library.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError

MOST_LISTED = 20
MOST_ABSENT = 100
# Unicode's normalisation and difflib take quadratic time, so they are given little.
LONGEST_NORMALISED = 200
LONGEST_COMPARED = 80
MOST_COMPARED = 2000


class MissingColumnError(InputError):
    """The rows lack a column that the model needs."""


def fold(text: str) -> str:
    if len(text := " ".join(text.split())) <= LONGEST_NORMALISED:
        text = unicodedata.normalize("NFKC", text)
    return text.casefold()


def match(wanted: Collection[str], present: Collection[Any]) -> dict[str, Any]:
    """For each wanted name that is there, its spelling in `present`. An exact one comes first."""
    exact = {str(name): name for name in present}
    found = {name: exact.pop(name) for name in wanted if name in exact}
    loose: dict[str, list[Any]] = {}
    for text, name in exact.items():
        loose.setdefault(fold(text), []).append(name)
    claims = Counter(fold(name) for name in wanted if name not in found)
    for name in wanted:
        if name not in found and (spellings := loose.get(fold(name))):
            if len(spellings) > 1 or claims[fold(name)] > 1:
                raise InputError(
                    f"Column {name!r} differs from another only in case or spaces, so "
                    f"{spellings[0]!r:.100} is ambiguous. Spell the names exactly."
                )
            found[name] = spellings[0]
    return found


def find(name: str, present: Collection[str], role: str) -> str:
    if found := match([name], present):
        return found[name]
    listed = ", ".join(map(repr, list(present)[:MOST_LISTED]))
    more = ", ..." if len(present) > MOST_LISTED else "."
    hint = suggestion(name, present) or f" Its columns are {listed}{more}"
    raise InputError(f"The table has no column {name!r} {role}.{hint}")


def find_all(names: Iterable[str], present: Collection[str], role: str) -> set[str]:
    """A name that is no column's may be several, with commas between them."""
    lists = ([name] if match([name], present) else name.split(",") for name in names)
    return {find(name, present, role) for names in lists for name in names if name}


def suggestion(name: str, known: Iterable[Any]) -> str:
    """A sentence that offers the known name closest to `name`, or nothing."""
    others = map(str, islice(known, MOST_COMPARED))
    by_start = {fold(other)[:LONGEST_COMPARED]: other for other in others}
    near = get_close_matches(start := fold(name)[:LONGEST_COMPARED], by_start, n=1)
    near = near or [other for other in by_start if other.startswith(start)]
    return f" Did you mean {by_start[near[0]]!r:.200}?" if near else ""


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The table has {count} columns named {name!r}. Rename all but one.")


class Columns(NamedTuple):
    """Arrays of one length, by name. Their cells may be text, in a file's own spelling."""

    arrays: Mapping[str, np.ndarray]
    place: Callable[[int], str] = lambda index: f"row {index + 1}"
    """What a message calls the row at an index."""
    zones: Mapping[str, str] = {}
    """The time zone of each array of datetime64 that had one. The array itself is in UTC."""


def is_frame(rows: Any) -> bool:
    return hasattr(rows, "columns") and hasattr(rows, "dtypes")


def is_matrix(rows: Any) -> bool:
    return isinstance(rows, np.ndarray) and rows.ndim == 2


def index_of(rows: Any) -> Any:
    """A pandas frame's index. Other rows have none."""
    return rows.index if hasattr(rows, "iloc") else None


def require_rows(rows: Any) -> None:
    """One or more, in a form that the library and the client both take."""
    known = isinstance(rows, list | tuple) or is_matrix(rows) or is_frame(rows)
    if not (known and hasattr(rows, "__len__")):  # a lazy frame has no length
        raise InputError(
            "Give the rows as a DataFrame, a list of dicts or a 2-D array; for one row, [row].",
            ("rows",),
        )
    if len(rows) == 0:
        raise InputError("There are no rows. Give at least one.", ("rows",))


def locate(names: Sequence[str], present: Sequence[Any]) -> dict[str, Any]:
    """Each name's own spelling among a table's columns."""
    found = match(names, present)
    taken = set(found.values())
    require_distinct(str(label) for label in present if label in taken)
    if absent := [name for name in names if name not in found]:
        message = f"The table has no column {_any_of(absent)}.{_hints(absent, present, taken)}"
        raise MissingColumnError(message, ("rows", 0, absent[0]))
    return {name: found[name] for name in names}


def _hints(absent: Sequence[str], present: Iterable[Any], taken: Collection[Any]) -> str:
    """Offers of the spare columns that may be these, misspelt."""
    spare = [name for name in present if name not in taken]
    return "".join(dict.fromkeys(suggestion(name, spare) for name in absent[:5]))


def _any_of(names: Sequence[str]) -> str:
    *first, last = map(repr, names[:MOST_ABSENT])
    if names[MOST_ABSENT:]:
        first, last = [*first, last], f"{len(names) - MOST_ABSENT:,} more"
    return f"{', '.join(first)} or {last}" if first else last


def frame_columns(frame: Any, names: Sequence[str]) -> Columns:
    """From a pandas or Polars frame."""
    return take_columns(frame, locate(names, list(frame.columns)))


def optional_column(rows: Any, name: str) -> np.ndarray:
    """The cells of a column that rows in any form may lack, with None where they do."""
    if isinstance(rows, Columns):
        absent = np.full(len(next(iter(rows.arrays.values()))), None)
        return rows.arrays[found[name]] if (found := match([name], rows.arrays)) else absent
    if is_frame(rows):
        found = match([name], list(rows.columns))
        require_distinct(str(label) for label in rows.columns if label in found.values())
        return as_array(rows[found[name]]) if found else np.full(len(rows), None)
    key_in = cache(lambda keys: match([name], keys).get(name))
    named = (row.get(key_in(tuple(row))) if isinstance(row, Mapping) else None for row in rows)
    return np.fromiter(named, object, len(rows))


def take_columns(frame: Any, names: Mapping[str, Any]) -> Columns:
    """`names` maps our name for each wanted column to the frame's."""
    series = {name: frame[label] for name, label in names.items()}
    zones = {name: str(zone) for name, each in series.items() if (zone := _zone(each.dtype))}
    return Columns({name: as_array(each) for name, each in series.items()}, zones=zones)


def as_pandas(given: Any) -> Any:
    """A frame or a series. Polars' 128-bit integers, which Arrow lacks, become Python's."""
    import pandas as pd

    if hasattr(given, "iloc"):
        return given
    if is_frame(given):
        require_rows(given)
        return pd.DataFrame({name: as_pandas(given[name]) for name in given.columns}, copy=False)
    if "Int128" in str(given.dtype):
        return pd.Series(given.to_list(), dtype=object)
    return given.to_pandas()


def _zone(dtype: Any) -> Any:
    """Where pandas, Arrow and Polars keep it."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    return getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)


def as_array(series: Any) -> np.ndarray:
    """Numbers, datetime64 in UTC, timedelta64, or else objects with None for a missing value."""
    series = as_pandas(series)
    kind = series.dtype.kind
    if kind == "f" or (kind in "iu" and series.hasnans):
        return series.to_numpy(float, na_value=np.nan)
    if kind in "iu":
        return series.to_numpy()
    # pandas cannot convert all of Arrow's types, such as dates with a gap.
    arrow = series.array.__arrow_array__() if hasattr(series.dtype, "pyarrow_dtype") else None
    if kind in "Mm" and arrow is not None:
        return arrow.to_numpy().astype(f"{kind}8[us]")
    if kind in "OV" and arrow is not None:
        return np.fromiter(arrow.to_pylist(), object, len(series))
    if kind in "Mm":
        nothing = np.array("NaT", f"{kind}8[us]")
        return series.to_numpy(nothing.dtype, na_value=nothing[()])
    return np.where(series.isna(), np.array(None), series.astype(object))


def lines(rows: Sequence[Any], names: Sequence[str]) -> list[Sequence[Any]]:
    """Each row's cells, in the order of `names`."""
    if len(names) > 1 and set(map(type, rows)) == {dict}:
        try:
            return list(map(itemgetter(*names), rows))
        except KeyError:
            pass
    spellings: dict[tuple[Any, ...], list[Any]] = {}
    return [_line(row, index, names, spellings) for index, row in enumerate(rows)]


def _line(
    row: Any, index: int, names: Sequence[str], spellings: dict[tuple[Any, ...], list[Any]]
) -> Sequence[Any]:
    if isinstance(row, dict | Mapping):
        keys = tuple(row)
        if keys not in spellings:
            spellings[keys] = _keys(keys, index, names)
        return [row[key] for key in spellings[keys]]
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


def _keys(keys: tuple[Any, ...], index: int, names: Sequence[str]) -> list[Any]:
    found = match(names, keys)
    if absent := [name for name in names if name not in found]:
        hints = _hints(absent, keys, set(found.values()))
        raise MissingColumnError(
            f"Row {index + 1} has no column {_any_of(absent)}, which the model needs."
            + (hints or " For a feature with no value, give null."),
            ("rows", index, absent[0]),
        )
    return [found[name] for name in names]
