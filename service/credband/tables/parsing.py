"""From an open table to frames of values: floats, datetimes, timedeltas and labels."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.observations import Observations
from credband.support.limits import MOST_ROWS, require_at_most
from credband.tables.cells import fold
from credband.tables.notation import READERS, Kind, kind_of
from credband.tables.reading import Table, columns_of
from credband.tables.spelling import Speller
from credband.tables.values import guess_kind

TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "totale", "totaal"}
TOTALS |= {"summe", "gesamt", "mittelwert", "durchschnitt", "somme", "moyenne", "suma", "promedio"}
FEWEST_FOR_A_TOTAL = 10


class Measured(NamedTuple):
    """The rows that have a target."""

    frame: pd.DataFrame
    observed: Observations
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
    kinds, left_out = {**kinds, target: "number"}, 0
    parts: list[pd.DataFrame] = []
    for part, dropped in _with_targets(table, target, names[target], speller):
        left_out += dropped
        if not len(part):
            continue
        if not parts:
            _require_numbers(target, columns_of(part, {target: names[target]}).arrays[target])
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
    if _ends_in_a_total(frame, target):
        _refuse_total(frame, "is unlike the others")
    observed = Observations(frame[target].to_numpy())
    return Measured(
        frame, observed, {name: kinds[name] for name in names if name in kinds}, left_out
    )


def _with_targets(
    table: Table, target: str, label: str, speller: Speller
) -> Iterator[tuple[pd.DataFrame, int]]:
    """Each part's rows that have a target, and how many have none."""
    for part in table.parts:
        first = part.iloc[:, 0]
        is_total = isinstance(last := first.iloc[-1], str) and fold(last).rstrip(":") in TOTALS
        if is_total and (first == last).sum() == 1:
            _refuse_total(part, f"starts with {last!r}")
        empty = speller.empty(columns_of(part, {target: label}).arrays[target])
        yield (part[~empty] if empty.any() else part), int(empty.sum())


def _require_numbers(target: str, cells: np.ndarray) -> None:
    """A stray word among numbers is told later, by its cell."""
    if all(isinstance(cell, str) and kind_of(cell.strip()) == "label" for cell in cells[:20]):
        raise InputError(
            f"The target {target!r} holds text, such as {cells[0][:40]!r}, and credband "
            "predicts numbers. Name another target, or remove any units from its cells."
        )


def _ends_in_a_total(frame: pd.DataFrame, target: str) -> bool:
    """In any language: the last target is the others' sum, or it alone has no features."""
    y = frame[target].to_numpy()
    if len(y) < FEWEST_FOR_A_TOTAL:
        return False
    if abs(y[-1]) > 2 * np.abs(y[:-1]).max() and abs(y[:-1].sum() / y[-1] - 1) < 1e-3:
        return True
    others = [name for name in frame if name != target]
    filled = frame.iloc[-FEWEST_FOR_A_TOTAL:][others].notna().sum(axis=1).to_numpy()
    return bool(filled[-1] <= 1 and filled[:-1].min() >= 3)


def _refuse_total(rows: pd.DataFrame, sign: str) -> NoReturn:
    """A last line such as "Total" would be learned as a measurement."""
    raise InputError(
        f"The last {rows.index.name}, {rows.index[-1]}, {sign}, so it seems to sum up the table. "
        "Delete it, or move it up if it is a measurement."
    )


def _series(values: np.ndarray, kind: Kind, index: pd.Index) -> pd.Series:
    if kind in ("date", "time"):
        unit = "M8[us]" if kind == "date" else "m8[us]"
        values = (values * 1e6).round().astype(unit)
    return pd.Series(values, index, dtype=None if kind in READERS else object, copy=False)
