"""From an open table to frames of values: floats, datetimes, timedeltas and labels."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.limits import MOST_ROWS, require_at_most
from credband.tables.names import fold
from credband.tables.notation import READERS, Kind
from credband.tables.reading import Table, columns_of
from credband.tables.spelling import Speller
from credband.tables.values import guess_kind

TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


class Measured(NamedTuple):
    """The rows that have a target."""

    frame: pd.DataFrame
    kinds: dict[str, Kind]
    """Of the columns that have any value."""
    left_out: int


def parse_part(
    part: pd.DataFrame, names: dict[str, str], kinds: Mapping[str, Kind], speller: Speller
) -> pd.DataFrame:
    """`names` maps our name for each column in `kinds` to the table's."""
    read = speller.read(columns_of(part, {name: names[name] for name in kinds}), kinds)
    typed = {name: _series(values, kinds[name], part.index) for name, values in read.items()}
    return pd.DataFrame(typed, part.index, copy=False)


def parse_measured(
    table: Table, target: str, names: dict[str, str], kinds: Mapping[str, Kind], speller: Speller
) -> Measured:
    """Read the columns in `names`. Those without a kind get one from their first values."""
    kinds, parts, left_out = {**kinds, target: "number"}, [], 0
    for part, dropped in _with_targets(table, target, names[target], speller):
        left_out += dropped
        if not len(part):
            continue
        open_names = {name: label for name, label in names.items() if name not in kinds}
        for name, cells in columns_of(part, open_names).arrays.items():
            is_category = part[names[name]].dtype.name.startswith(("category", "dictionary"))
            if kind := "label" if is_category else guess_kind(cells, speller.missing):
                kinds[name] = kind
        parts.append(parse_part(part, names, kinds, speller))
        require_at_most(sum(map(len, parts)), MOST_ROWS, "rows", "Take a random sample.")
    if not parts:
        raise InputError(f"The target {target!r} has no value in any row.")
    frame = parts[0] if len(parts) == 1 else pd.concat(parts)
    return Measured(frame, {name: kinds[name] for name in names if name in kinds}, left_out)


def _with_targets(
    table: Table, target: str, label: str, speller: Speller
) -> Iterator[tuple[pd.DataFrame, int]]:
    """Each part's rows that have a target, and how many have none."""
    for part in table.parts:
        _refuse_totals(part)
        empty = speller.empty(columns_of(part, {target: label}).arrays[target])
        yield (part[~empty] if empty.any() else part), int(empty.sum())


def _refuse_totals(part: pd.DataFrame) -> None:
    """A last line such as "Total" would be learned as a measurement."""
    first = part.iloc[:, 0]
    is_total = isinstance(last := first.iloc[-1], str) and fold(last).rstrip(":") in TOTALS
    if is_total and (first == last).sum() == 1:
        raise InputError(
            f"The last {part.index.name}, {part.index[-1]}, starts with {last!r}, so it seems to "
            "sum up the others. Delete it."
        )


def _series(values: np.ndarray, kind: Kind, index: pd.Index) -> pd.Series:
    if kind in ("date", "time"):
        unit = "M8[us]" if kind == "date" else "m8[us]"
        values = (values * 1e6).round().astype(unit)
    return pd.Series(values, index, dtype=None if kind in READERS else object, copy=False)
