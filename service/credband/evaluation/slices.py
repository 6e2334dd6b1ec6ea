"""Slices of rows (a column's labels, bins or periods), and the search for the worst."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.support.progress import digits

MOST_LABELS = 50
MOST_VALUES = 12  # of a number, that each get a slice
MOST_PERIODS = 24
PERIODS = ("D", "W", "M", "Q", "Y")
ROWS_FOR_TENTHS = 300


class Slice(NamedTuple):
    place: str
    """Such as "site is D"."""
    rows: np.ndarray
    chance: float
    """That any of the slices searched would look as bad by luck, by Bonferroni's bound."""

    def means(self, values: np.ndarray) -> tuple[float, float]:
        """Inside it, and elsewhere."""
        return values[self.rows].mean(), np.delete(values, self.rows).mean()


def worst_slice(
    columns: Mapping[str, pd.Series], log_chance: Callable[[np.ndarray], float], fewest: float
) -> Slice | None:
    """The slice of any column whose rows have the lowest `log_chance`, the log of a p-value.

    It must have `fewest` rows, and leave as many.
    """
    found = [
        (log_chance(rows), name, value, rows)
        for name, cells in columns.items()
        for value, rows in slices(cells).items()
        if fewest <= len(rows) <= len(cells) - fewest
    ]
    if not found:
        return None
    least, name, value, rows = min(found, key=lambda each: each[0])
    return Slice(f"{name} is {spell_slice(value)}", rows, len(found) * np.exp(least))


def spell_slice(value: Any, empty: str = "empty") -> str:
    if value is None:
        return empty
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def slices(cells: pd.Series) -> dict[Any, np.ndarray]:
    """Each slice's name and positions, in the column's order. The rows with no value are None."""
    cells = cells.reset_index(drop=True)
    seen = cells.dropna()
    if seen.dtype.kind == "M":
        moments = seen.dt.tz_localize(None)
        whole_days = (moments == moments.dt.normalize()).all()
        options = map(moments.dt.to_period, PERIODS if whole_days else ("h", *PERIODS))
        keys = next((each for each in options if each.nunique() <= MOST_PERIODS), moments.dt.year)
        found = {str(key): rows for key, rows in _groups(keys).items()}
    elif seen.dtype.kind == "m":
        found = _bins(seen, lambda time: str(time).removeprefix("0 days "))
    elif seen.dtype.kind in "fiu":
        found = (
            _groups(seen) if seen.nunique() <= MOST_VALUES else _bins(seen, lambda x: digits(x, 5))
        )
    else:
        common = seen.isin(seen.value_counts().index[:MOST_LABELS])
        found = _groups(seen.where(common, "(other labels)"))
    return found | ({None: np.flatnonzero(cells.isna())} if len(seen) < len(cells) else {})


def _groups(keys: pd.Series) -> dict[Any, np.ndarray]:
    return {key: rows.index.to_numpy() for key, rows in keys.groupby(keys)}


def _bins(seen: pd.Series, spell: Any) -> dict[str, np.ndarray]:
    """Of about equal size. Equal values stay together."""
    count = 10 if len(seen) >= ROWS_FOR_TENTHS else 5
    places = ((seen.rank(method="average") - 0.5) * count // max(len(seen), 1)).astype(int)
    found: dict[str, np.ndarray] = {}
    for rows in _groups(places).values():
        name = " to ".join(dict.fromkeys(map(spell, (seen[rows].min(), seen[rows].max()))))
        found[name] = np.r_[found.get(name, rows[:0]), rows]  # close values can be spelled alike
    return found
