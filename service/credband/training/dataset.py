"""A table made ready for fitting: its rows, their targets, and how they may be split."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.features.encoder import Column, Encoder
from credband.features.fit import fit_encoder
from credband.features.survey import Survey, survey_table
from credband.io.cells import as_array, match
from credband.observations import Observations, Split, Splitter
from credband.recipe import Recipe
from credband.training.screening import FEWEST_ROWS, Screening, screen

MOST_BATCHES = 2000
FEWEST_REPEATS = 3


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
        encoder = fit_encoder(
            columns, kinds, self.survey.conventions, recipe.missing, recipe.tame_tails
        )
        return replace(encoder, batch=self._batches() if recipe.group else None)

    def _batches(self) -> Column | None:
        """Unless rows share a batch, nothing tells its offset from their noise."""
        counts = Counter(as_array(self.whole[self.survey.group])[self.rows])
        if not 1 < len(counts) <= min(MOST_BATCHES, len(self) - FEWEST_REPEATS):
            return None
        return Column(str(self.survey.group), "label", 0.0, 0.0, len(counts) - 1.0, tuple(counts))


def open_dataset(table: Any, recipe: Recipe) -> Dataset:
    frame, survey = survey_table(table, recipe)
    _require_rows(len(frame), "")
    _require_within(recipe.bounds or (None, None), frame, survey)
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


def _require_within(bounds: tuple[float | None, ...], frame: pd.DataFrame, survey: Survey) -> None:
    y, side = survey.observed.values, survey.observed.side
    for bound, way, word in zip(bounds, (-1, 1), ("below", "above"), strict=True):
        if bound is not None and (beyond := way * (y - bound) > 0).any():
            at = beyond.argmax()
            raise InputError(
                f"The target {survey.target!r} is {y[at]:.15g} in {frame.index.name} "
                f"{frame.index[at]}, which is {word} its bound of {bound:.15g}. Correct it, or "
                "give other --bounds."
            )
    if side.any() and len(survey.observed.exact) < 2 and not side.min() < 0 < side.max():
        raise InputError("Nearly every target is a limit on one side, which leaves nothing to fit.")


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
