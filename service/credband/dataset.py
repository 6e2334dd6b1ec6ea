"""A table made ready for fitting: its rows, their targets, and how they may be split."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.recipe import Recipe
from credband.splits import Splitter
from credband.tables.encoding import Encoder
from credband.tables.measuring import fit_encoder
from credband.tables.survey import Survey, survey_table

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    y: np.ndarray
    splitter: Splitter
    survey: Survey

    def subset(self, rows: np.ndarray) -> "Dataset":
        return Dataset(self.frame.iloc[rows], self.y[rows], self.splitter.subset(rows), self.survey)

    def encoder(self, recipe: Recipe) -> Encoder:
        """Measured on these rows alone."""
        return fit_encoder(
            self.frame, self.survey.features, self.survey.conventions, recipe.missing
        )


def open_dataset(table: Any, recipe: Recipe) -> Dataset:
    frame, survey = survey_table(table, recipe)
    y = frame[survey.target].to_numpy()
    if len(y) < FEWEST_ROWS:
        raise InputError(f"Too few rows: the table has {len(y)}, and a fit needs {FEWEST_ROWS}.")
    return Dataset(frame, y, _splitter(frame, survey), survey)


def _splitter(frame: pd.DataFrame, survey: Survey) -> Splitter:
    group = _full(frame, survey.group, "group").factorize()[0] if survey.group else None
    if not survey.order_by:
        return Splitter(np.arange(len(frame)) if group is None else group)
    time = _full(frame, survey.order_by, "order_by")
    if time.dtype.kind not in "fMm":
        raise InputError(f"order_by needs numbers or dates in {time.name!r}.")
    if group is not None:  # a group is as late as its last row
        time = time.groupby(group).transform("max")
    return Splitter(time.factorize(sort=True)[0], ordered=True)


def _full(frame: pd.DataFrame, name: str, role: str) -> pd.Series:
    if gaps := int(frame[name].isna().sum()) if name in frame else len(frame):
        raise InputError(f"Column {name!r}, the {role}, is empty in {gaps} rows. Fill them in.")
    return frame[name]
