"""A table made ready for fitting: its rows, their targets, and how they may be split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.observations import Observations, Split, Splitter
from credband.recipe import Recipe
from credband.tables.cells import as_array, match
from credband.tables.encoding import Encoder
from credband.tables.measuring import fit_encoder
from credband.tables.survey import Survey, survey_table
from credband.training.screening import FEWEST_ROWS, Screening, screen


@dataclass(frozen=True)
class Dataset:
    """A subset names its rows instead of copying them, since a table can be large."""

    whole: pd.DataFrame
    rows: np.ndarray
    splitter: Splitter
    survey: Survey
    screening: Screening | None = None
    """How the rows were picked from the whole. A subset has none."""

    @property
    def frame(self) -> pd.DataFrame:
        return self.whole.iloc[self.rows]

    @cached_property
    def observed(self) -> Observations:
        return self.survey.observed[self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, rows: np.ndarray | slice) -> "Dataset":
        return Dataset(self.whole, self.rows[rows], self.splitter.subset(rows), self.survey)

    def sample(self, most: int) -> "Dataset":
        return self.subset(np.random.default_rng(0).permutation(len(self))[:most])

    def usable_folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        """Of at most `count` folds, those that leave enough to fit on."""
        count = min(count, self.splitter.most_folds)
        y = self.observed.values
        block = self.splitter.block
        folds = self.splitter.folds(count, rng) if count > 1 else ()
        enough = (
            (kept, held)
            for kept, held in folds
            if len(kept) >= max(0.4 * len(self), FEWEST_ROWS / 2)
        )
        return [(kept, held) for kept, held in enough if np.ptp(y[kept]) and np.ptp(block[kept])]

    def encoder(self, recipe: Recipe) -> Encoder:
        """Measured on these rows alone."""
        kinds = self.survey.features
        columns = (as_array(self.whole[name])[self.rows] for name in kinds)
        return fit_encoder(
            columns, kinds, self.survey.conventions, recipe.missing, recipe.tame_tails
        )


def open_dataset(table: Any, recipe: Recipe) -> Dataset:
    frame, survey = survey_table(table, recipe)
    _require_rows(len(frame), "")
    screening = screen(frame, survey, keep_outliers=bool(match([survey.target], recipe.keep)))
    _require_rows(len(screening.rows), " once outliers are left out")
    survey = survey._replace(has_negatives=bool(survey.observed.values[screening.rows].min() < 0))
    return Dataset(
        frame, screening.rows, _splitter(frame, survey).subset(screening.rows), survey, screening
    )


def _require_rows(count: int, when: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"Too few rows: the table has {count}{when}, and a fit needs {FEWEST_ROWS}."
        )


def _splitter(frame: pd.DataFrame, survey: Survey) -> Splitter:
    group = _full(frame, survey.group, "group").factorize()[0] if survey.group else None
    if not survey.order_by:
        return Splitter(np.arange(len(frame), dtype=np.int32) if group is None else group)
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
