"""Split rows by one column: by its labels, by bins of its numbers, or by period."""

from typing import Any

import numpy as np
import pandas as pd

from credband.support.progress import digits

MOST_LABELS = 50
MOST_VALUES = 12  # of a number, that each get a slice
MOST_PERIODS = 24
PERIODS = ("h", "D", "W", "M", "Q", "Y")
ROWS_FOR_TENTHS = 300


def slices(cells: pd.Series) -> dict[Any, np.ndarray]:
    """Each slice's name and positions, in the column's order. The rows with no value are None."""
    cells = cells.reset_index(drop=True)
    seen = cells.dropna()
    if seen.dtype.kind == "M":
        moments = seen.dt.tz_localize(None)
        options = (
            moments.dt.to_period(period)
            for period in PERIODS[bool((moments == moments.dt.normalize()).all()) :]
        )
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
