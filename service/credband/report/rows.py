"""The rows that a figure is drawn from, and the baselines that it sets beside a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.scores import RowScores, score_rows
from credband.io.cells import suggestion
from credband.io.frames import Measured
from credband.model.fitted import readers_of_sources
from credband.model.tables import read_measured
from credband.observations import some_rows
from credband.recipe import Reading
from credband.training.dataset import Dataset, open_dataset

MOST_POINTS = 800


def measured(model: Model, table: Any) -> Measured | Dataset:
    """A user's table is read. One that was read before keeps what is known of its targets."""
    return (
        table if isinstance(table, Measured | Dataset) else read_measured(model, table, Reading())
    )


def sample_rows(model: Model, table: Any, most: int) -> Measured:
    """At most `most` rows and their targets: the same rows each time, in the table's order."""
    rows = measured(model, table)
    chosen = _sample(len(rows.observed), most)
    return Measured(rows.frame.iloc[chosen], rows.observed[chosen], {}, 0)


def _sample(count: int, most: int) -> np.ndarray:
    return np.sort(some_rows(count, most))


class ScoredRows(NamedTuple):
    """Rows with their scores, and a model that describes their columns."""

    model: Model
    frame: pd.DataFrame
    scores: RowScores

    def sample(self, most: int) -> "ScoredRows":
        chosen = _sample(len(self.frame), most)
        return ScoredRows(self.model, self.frame.iloc[chosen], self.scores.at(chosen))


def score_sample(tests: Sequence[tuple[Model, Any]], most: int) -> ScoredRows:
    """Of at most `most` rows from each model's table."""
    samples = [(model, sample_rows(model, table, most)) for model, table in tests]
    scores = score_rows(*((model.predict(rows.frame), rows.observed) for model, rows in samples))
    return ScoredRows(tests[0][0], pd.concat([rows.frame for _, rows in samples]), scores)


def axis_features(model: Model) -> dict[str, dict[str, Any]]:
    """The descriptions of the features that can lie along an axis, by name."""
    return {f["name"]: f for f in model.describe()["features"] if f["kind"] == "number"}


def positions(model: Model, frame: pd.DataFrame, feature: str) -> np.ndarray:
    """Where each row lies along a feature. A row with no value gets NaN, and is not drawn."""
    if feature not in axis_features(model):
        hint = suggestion(feature, axis_features(model))
        raise InputError(f"The model has no numeric feature {feature!r} to draw along.{hint}")
    return pd.to_numeric(frame[feature], errors="coerce").to_numpy(float, na_value=np.nan)


class Baselines(NamedTuple):
    ridge: Model
    """A GLM, if the target is discrete."""
    plain_network: Model | None
    """None beside a GLM."""


def fit_baselines(model: Model, table: Any) -> Baselines:
    """Ridge regression and a plain network, fitted on the table that `model` was trained on."""
    from credband.families.baselines import PLAIN_NETWORK, RIDGE
    from credband.training.fit import fit_baseline

    asked = model.asked
    data = table if isinstance(table, Dataset) else open_dataset(table, asked)
    readers = readers_of_sources(model, table)
    line = fit_baseline(*RIDGE, asked, data).restricted(readers)
    if line.ensemble.target:
        return Baselines(line, None)
    return Baselines(line, fit_baseline(*PLAIN_NETWORK, asked, data).restricted(readers))
