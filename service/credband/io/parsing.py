"""From an open table to frames of values: floats, datetimes, timedeltas and labels."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io import summaries
from credband.io.cells import as_array, fold
from credband.io.notation import READERS, Kind
from credband.io.reading import Table, columns_of
from credband.io.spelling import Speller
from credband.io.targets import Roles, observe, read_sides
from credband.io.values import is_missing, is_value
from credband.observations import Observations
from credband.support.limits import MOST_ROWS, require_at_most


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
    return _in_zones(_parse(part, names, kinds, speller), speller)


def parse_measured(
    table: Table,
    target: str,
    roles: Roles,
    names: dict[str, str],
    kinds: Mapping[str, Kind],
    speller: Speller,
    note: Callable[[str], None] = lambda text: None,
) -> Measured:
    """Read the columns in `names`. Those without a kind get one from their first values."""
    kinds, left_out = {**kinds, target: "number"}, 0
    names = {**names, target: roles.target} | {name: name for name in roles.qualifiers}
    for name, role in roles.qualifiers.items():
        kinds[name] = "label" if role in ("censored", "event") else "number"
    parts: list[pd.DataFrame] = []
    sides: list[np.ndarray] = []
    titles: dict[int, str] = {}
    for whole in table.parts:
        side = read_sides(whole, roles.target, speller)
        if roles.sigma and not parts:
            speller.guess_kind(roles.sigma, as_array(whole[roles.sigma]))
        targets = columns_of(whole, {target: names[target]})
        if not (parts or speller.habits):  # a model knows its target's unit
            speller.guess_kind(target, targets.arrays[target])
        empty = speller.empty(targets, target)
        left_out += int(empty.sum())
        if not len(part := whole[~empty] if empty.any() else whole):
            continue
        if not (parts or speller.unit(target)):
            _require_numbers(target, targets.arrays[target][~empty])
        open_names = {name: label for name, label in names.items() if name not in kinds}
        for name, cells in columns_of(part, open_names).arrays.items():
            is_category = part[names[name]].dtype.name.startswith(("category", "dictionary"))
            if kind := "label" if is_category else speller.guess_kind(name, cells):
                kinds[name] = kind
        parts.append(_parse(part, names, kinds, speller))
        sides.append(side[~empty])
        titles |= summaries.titled_rows(part)
        require_at_most(sum(map(len, parts)), MOST_ROWS, "rows", "Take a random sample.")
    if not parts:
        raise InputError(f"The target {target!r} has no value in any row.")
    frame = _in_zones(parts[0] if len(parts) == 1 else pd.concat(parts), speller)
    summaries.refuse_summaries(frame, target, titles, note)
    observed = observe(frame, np.concatenate(sides), target, roles, speller)
    if not (counted := observed.weight > 0).any():
        raise InputError(f"Every weight in {roles.weight!r} is zero, so no row is left.")
    if not counted.all():
        frame, observed = frame[counted], observed[counted]
        note(f"Left out {np.sum(~counted):,} row(s) with a weight of 0.")
    return Measured(
        frame, observed, {name: kinds[name] for name in names if name in kinds}, left_out
    )


def _parse(
    part: pd.DataFrame, names: dict[str, str], kinds: Mapping[str, Kind], speller: Speller
) -> pd.DataFrame:
    try:
        read = speller.read(columns_of(part, {name: names[name] for name in kinds}), kinds)
    except InputError as error:
        row = part.iloc[[int(error.loc[1])]]
        valued = [names[name] for name, kind in kinds.items() if kind in READERS]
        if cause := _why_no_row(row, valued):
            raise InputError(cause, error.loc) from None
        raise
    typed = {name: _series(values, kinds[name], part.index) for name, values in read.items()}
    return pd.DataFrame(typed, part.index, copy=False)


def _why_no_row(row: pd.DataFrame, valued: list[str]) -> str | None:
    """An unreadable cell may be the least of it. `valued` are the columns that hold no labels."""
    number, cells = row.index[0], {label: as_array(row[label])[0] for label in valued}
    place = f"{str(row.index.name).capitalize()} {number}"
    filled = {label: cell for label, cell in cells.items() if not is_missing(cell)}
    words = {label: c for label, c in filled.items() if isinstance(c, str) and not is_value(c)}
    worded = len(words) == len(filled) and all(word.strip()[0].isalpha() for word in words.values())
    if any(fold(word) == fold(label) for label, word in words.items()) or (
        worded and len(words) > 1
    ):
        return (
            f"{place} has words in place of values, such as {next(iter(words.values()))[:40]!r}. "
            f"If a second table starts there, give --skip {number}- to read only the first. "
            f"--skip {number} leaves out just that one, and --missing names words for no value."
        )
    if title := next(filter(summaries.statistic_named, words.values()), None):
        return (
            f"{place} has {title!r}, so it seems to sum up the table. Give --skip {number}, or "
            f"--skip {number}- to leave out all from there on."
        )
    return None


def _in_zones(frame: pd.DataFrame, speller: Speller) -> pd.DataFrame:
    """So that dates which named their time zone are not later taken for ones that did not."""
    for name in speller.zoned:
        frame[name] = frame[name].dt.tz_localize("UTC")
    return frame


def _require_numbers(target: str, cells: np.ndarray) -> None:
    """A stray word among numbers is told later, by its cell."""
    if all(isinstance(cell, str) and not is_value(cell) for cell in cells[:20]):
        raise InputError(
            f"The target {target!r} holds text, such as {cells[0][:40]!r}, and credband "
            "predicts numbers. Name another target, or give all its cells one unit, or none."
        )


def _series(values: np.ndarray, kind: Kind, index: pd.Index) -> pd.Series:
    if kind in ("date", "time"):
        unit = "M8[us]" if kind == "date" else "m8[us]"
        values = (values * 1e6).round().astype(unit)
    return pd.Series(values, index, dtype=None if kind in READERS else object, copy=False)
