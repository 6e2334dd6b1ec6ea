"""A table made ready for fitting: its rows, their targets, and how they may be split."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from credband.api import load
from credband.errors import InputError
from credband.families.interface import PartPosterior, Problem
from credband.features.encoder import Column, Encoder
from credband.features.fit import are_few, fit_encoder
from credband.features.inputs import CODE, NO_LABEL_CODE, find_fills
from credband.features.survey import Survey, survey_table
from credband.io.cells import as_array
from credband.observations import Observations, Split, Splitter, some_rows
from credband.predictive.transforms import Transform
from credband.recipe import Recipe
from credband.support.limits import MORE_RUNS
from credband.training.target_types import types_for

FEWEST_ROWS = 10
PART_ROWS = 8192
SKETCHED_ROWS = 256
MOST_BATCHES = 2000
FEWEST_REPEATS = 3
MOST_COUNT = 1e12
SUPPORTS = {
    "count": "A count is a whole number from 0 to 1e12. Correct it, or give another --target-type.",
    "exposure": "Give the count itself: a whole number, which is 0 where there is no exposure.",
    "trials": "Give the number of successes, as a whole number from 0 to the number of trials.",
    "binary": "A binary target is 0 or 1. Give --success VALUE for two other values, or --trials "
    "COLUMN for k of n.",
}


@dataclass(frozen=True)
class Dataset:
    """A subset names its rows instead of copying them, since a table can be large."""

    whole: pd.DataFrame
    rows: np.ndarray
    splitter: Splitter
    survey: Survey
    counts: np.ndarray
    """How many equal rows of the whole each stands for."""

    @property
    def frame(self) -> pd.DataFrame:
        return self.whole.iloc[self.rows]

    @cached_property
    def observed(self) -> Observations:
        return self.survey.observed[self.rows]

    @property
    def sizes(self) -> np.ndarray:
        """Each row's exposure or trials, or else 1."""
        name = next(iter(self.survey.sizes), None)
        return self.whole[name].to_numpy()[self.rows] if name else np.ones(len(self))

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, rows: np.ndarray | slice) -> "Dataset":
        splitter = self.splitter.subset(rows)
        return replace(self, rows=self.rows[rows], splitter=splitter, counts=self.counts[rows])

    def sample(self, most: int) -> "Dataset":
        return self.subset(some_rows(len(self), most))

    def problem(self, recipe: Recipe, encoder: Encoder | None = None) -> Problem:
        """With the target still in its own units."""
        encoder, observed = encoder or self.encoder(recipe), self.observed
        inputs = self.inputs(encoder)
        fills = find_fills(inputs, encoder.inputs[:, 0])
        stand_ins = np.where(encoder.inputs[:, 1] == CODE, NO_LABEL_CODE, fills.mean(1))
        np.copyto(inputs, stand_ins, where=np.isnan(inputs))
        if encoder.batch:
            observed = replace(observed, batch=encoder.batches(self.frame))
            inputs = np.column_stack([inputs, observed.batch.astype(np.float32)])
            fills = np.vstack([fills, 0 * fills[:1]])
        plain, parent = Transform(0.0, 1.0), _parent(recipe.start.median_of, encoder)
        asked = recipe, parent, self.survey.directions
        return Problem(inputs, observed, self.splitter, plain, 0.0, encoder, fills, *asked)

    def sketch(self, recipe: Recipe) -> Problem:
        """The problem's shape and targets, which is all that its cost depends on."""
        few = self.sample(SKETCHED_ROWS).problem(recipe, self.encoder(recipe))
        inputs = np.broadcast_to(few.inputs[0], (len(self), few.inputs.shape[1]))
        return replace(few, inputs=inputs, observed=self.observed, splitter=self.splitter)

    def inputs(self, encoder: Encoder) -> np.ndarray:
        inputs = np.empty((len(self), len(encoder.inputs)), np.float32)
        for start in range(0, len(inputs), PART_ROWS):
            part = slice(start, start + PART_ROWS)
            inputs[part], _ = encoder.inputs_of(encoder.values(self.subset(part).frame))
        return inputs

    def encoder(self, recipe: Recipe) -> Encoder:
        """Measured on these rows alone, and on the runs that failed."""
        kinds, failed = self.survey.features, self.survey.failed
        columns = (
            np.concatenate([as_array(self.whole[name])[self.rows], as_array(failed[name])])
            for name in kinds
        )
        formats, sizes = self.survey.conventions, self.survey.sizes
        encoder = fit_encoder(columns, kinds, formats, recipe.missing, recipe.tame_tails, sizes)
        batch = self._batches() if recipe.group else None
        return replace(encoder, batch=batch, target_labels=self.survey.target_labels)

    def seems_discrete(self, recipe: Recipe) -> bool:
        """Before any trial."""
        return types_for(self.observed, recipe, len(self))[0] != "continuous"

    def _batches(self) -> Column | None:
        """Unless rows share a batch, nothing tells its offset from their noise."""
        counts = Counter(as_array(self.whole[self.survey.group])[self.rows])
        if not 1 < len(counts) <= min(MOST_BATCHES, len(self) - FEWEST_REPEATS):
            return None
        # A batch whose runs all failed still has rows in the model of failures.
        labels = tuple(counts + Counter(as_array(self.survey.failed[self.survey.group])))
        return Column(str(self.survey.group), "label", 0.0, 0.0, len(labels) - 1.0, labels)


def open_dataset(table: Any, recipe: Recipe) -> Dataset:
    frame, survey = survey_table(table, recipe)
    if len(frame) < FEWEST_ROWS:
        raise InputError(
            f"Too few rows: the table has {len(frame)} with a result, and a fit needs "
            f"{FEWEST_ROWS}. Replicates count. {MORE_RUNS}"
        )
    _require_within(recipe.bounds or (None, None), frame, survey)
    if survey.target_labels:
        _require_binary(recipe, survey)
    _require_on_support(recipe.stated_type, frame, survey)
    original = _originals(frame, survey, recipe)
    rows = np.flatnonzero(original == np.arange(len(frame))).astype(np.int32)
    if len(rows) < len(frame):
        # Frequencies stay true, and yet a row that was pasted twice adds no certainty.
        weight = np.bincount(original, survey.observed.weight, len(frame)) * (
            len(rows) / len(frame)
        )
        survey = survey._replace(observed=replace(survey.observed, weight=weight))
    counts = np.bincount(original)[rows].astype(np.int32)
    return Dataset(frame, rows, _splitter(frame, survey).subset(rows), survey, counts)


def usable_folds(
    splitter: Splitter,
    observed: Observations,
    count: int,
    rng: np.random.Generator,
    marked: np.ndarray | None = None,
) -> list[Split]:
    """Of at most `count` folds, those that leave enough to fit on."""
    count, fewest = min(count, splitter.most_folds), 0.4 * len(observed)
    return [
        (kept, held)
        for kept, held in (splitter.folds(count, rng, marked) if count > 1 else ())
        if len(kept) >= fewest and len(held) and can_fit(splitter, observed, kept)
    ]


def can_fit(splitter: Splitter, observed: Observations, rows: np.ndarray) -> bool:
    enough = len(rows) >= FEWEST_ROWS / 2
    return bool(enough and np.ptp(observed.values[rows]) and np.ptp(splitter.block[rows]))


def _originals(frame: pd.DataFrame, survey: Survey, recipe: Recipe) -> np.ndarray:
    """For each row, the first that equals it in every column, unless equal rows are natural.

    They are for limits, for zeros, and for replicates of a discrete target.
    """
    own, y = np.arange(len(frame)), survey.observed.values
    digests = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    continuous = types_for(survey.observed, recipe, len(frame))[0] == "continuous"
    apart = (survey.observed.censoring != 0) | ((y == 0) & continuous)
    digests = np.where(apart, own.astype(np.uint64), digests)
    _, first, place = np.unique(digests, return_index=True, return_inverse=True)
    if len(first) == len(frame) or len(first) < FEWEST_ROWS:
        return own
    few = are_few(np.unique(y[first]), len(first))
    discrete = few or types_for(survey.observed[first], recipe, 0)[0] != "continuous"
    natural = discrete and frame.iloc[first].duplicated(list(survey.features)).any()
    return own if natural else first[place]


def _parent(path: str | None, encoder: Encoder) -> PartPosterior | None:
    if path is None:
        return None
    if (model := load(path)).features != encoder.names:
        raise InputError(f"To start from {path}, use its features, `hidden` and `activation`.")
    return model.ensemble.lead.posterior


def _require_within(bounds: tuple[float | None, ...], frame: pd.DataFrame, survey: Survey) -> None:
    y, side = survey.observed.values, survey.observed.censoring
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


def _require_binary(recipe: Recipe, survey: Survey) -> None:
    if recipe.stated_type not in ("auto", "binary"):
        raise InputError(
            f"The target {survey.target!r} has two words, so it is binary, and not "
            f"{recipe.stated_type}. Leave that out, or give it as numbers."
        )
    # This refuses what a binary target cannot have, such as limits or --sigma.
    types_for(survey.observed, recipe.model_copy(update={"target_type": "binary"}), 0)


def _require_on_support(stated: str, frame: pd.DataFrame, survey: Survey) -> None:
    if stated not in ("count", "binary"):
        return
    y, (column, role) = survey.observed.values, next(iter(survey.sizes.items()), (None, None))
    size = frame[column].to_numpy() if column else np.ones(len(y))
    most = size if stated == "binary" else np.where(size > 0, MOST_COUNT, 0)
    if (wrong := (y < 0) | (y > most) | (y != y.round())).any():
        at = wrong.argmax()
        beside = f", where {column!r} is {size[at]:.15g}" if column else ""
        raise InputError(
            f"The target {survey.target!r} is {y[at]:.15g} in {frame.index.name} "
            f"{frame.index[at]}{beside}. {SUPPORTS[role or stated]}"
        )


def _splitter(frame: pd.DataFrame, survey: Survey) -> Splitter:
    group = None
    if survey.group:
        group = _full(frame, survey.group, "group").factorize()[0]
        _full(survey.failed, survey.group, "group")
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
