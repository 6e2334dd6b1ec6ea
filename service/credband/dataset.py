"""A table made ready for fitting: its rows, their targets, and how they may be split."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.recipe import Recipe
from credband.splits import Splitter
from credband.tables.cells import suggestion
from credband.tables.reading import read_table, target_values

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    y: np.ndarray
    splitter: Splitter

    def subset(self, rows: np.ndarray) -> "Dataset":
        return Dataset(self.frame.iloc[rows], self.y[rows], self.splitter.subset(rows))


def open_dataset(table: Any, recipe: Recipe) -> Dataset:
    frame = read_table(table)
    y = target_values(frame, recipe.target)
    if len(y) < FEWEST_ROWS:
        raise InputError(f"Too few rows: the table has {len(y)}, and a fit needs {FEWEST_ROWS}.")
    return Dataset(frame, y, _splitter(frame, recipe))


def _splitter(frame: pd.DataFrame, recipe: Recipe) -> Splitter:
    group = _column(frame, recipe.group, "group").factorize()[0] if recipe.group else None
    if not recipe.order_by:
        return Splitter(np.arange(len(frame)) if group is None else group)
    time = _times(_column(frame, recipe.order_by, "order_by"))
    if group is not None:  # a group is as late as its last row
        time = time.groupby(group).transform("max")
    return Splitter(time.factorize(sort=True)[0], ordered=True)


def _column(frame: pd.DataFrame, name: str, role: str) -> pd.Series:
    if name not in frame.columns:
        raise InputError(
            f"There is no column {name!r} for {role}.{suggestion(name, frame.columns)}"
        )
    if gaps := int(frame[name].isna().sum()):
        raise InputError(f"Column {name!r}, the {role}, is empty in {gaps} rows. Fill them in.")
    return frame[name]


def _times(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    try:
        return pd.to_datetime(column, format="ISO8601", utc=True)
    except ValueError:
        raise InputError(f"order_by needs numbers or ISO dates in {column.name!r}.") from None
