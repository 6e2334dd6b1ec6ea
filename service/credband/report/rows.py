"""The rows that a figure is drawn from, and the baselines that it sets beside a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.evaluation.scores import ranks, residuals
from credband.io.cells import suggestion
from credband.io.parsing import Measured
from credband.model.fitted import Model, asked_recipe, readers_of_sources, restricted
from credband.model.prediction import as_measured
from credband.model.reading import read_measured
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
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows.observed))[:most])
    return Measured(rows.frame.iloc[chosen], rows.observed[chosen], {}, 0)


class Outcomes(NamedTuple):
    """Rows, and how the models that had not seen them did."""

    model: Model
    frame: pd.DataFrame
    y: np.ndarray
    side: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    cdf: np.ndarray

    @property
    def residuals(self) -> np.ndarray:
        return residuals(self.cdf)


def outcomes(tests: Sequence[tuple[Model, Any]], most: int) -> Outcomes:
    """Of at most `most` rows from each model's table."""
    frames, lines = [], []
    for model, table in tests:
        frame, observed, *_ = sample_rows(model, table, most)
        prediction = as_measured(model.predict(frame), observed)
        frames.append(frame)
        answers = prediction.mean, *prediction.interval(0.95), ranks(prediction, observed)
        lines.append([observed.values, observed.side, *answers])
    return Outcomes(model, pd.concat(frames), *np.hstack(lines))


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
    plain_network: Model


def fit_baselines(model: Model, table: Any) -> Baselines:
    """Ridge regression and a plain network, fitted on the table that `model` was trained on."""
    from credband.training.baselines import plain_network, ridge

    asked = asked_recipe(model)
    data = table if isinstance(table, Dataset) else open_dataset(table, asked)
    readers = readers_of_sources(model, table)
    return Baselines(*(restricted(fit(data, asked), readers) for fit in (ridge, plain_network)))
