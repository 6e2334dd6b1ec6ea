"""Decide, from the training rows, which columns are features and how each is scaled."""

from typing import TYPE_CHECKING

import numpy as np

from credband.errors import InputError
from credband.recipe import Recipe
from credband.tables.cells import gather, suggestion
from credband.tables.encoding import Encoder, NumberColumn

if TYPE_CHECKING:
    import pandas as pd


def fit_encoder(frame: "pd.DataFrame", recipe: Recipe) -> Encoder:
    """An encoder for every column but the target, the dropped ones and the constant ones."""
    labels = [str(label) for label in frame.columns]
    for name in recipe.drop:
        if name not in labels:
            raise InputError(f"There is no column {name!r} to drop.{suggestion(name, labels)}")
    columns, notes = [], []
    for name in labels:
        if name in (recipe.target, recipe.group) or name in recipe.drop:
            continue
        values = _feature_values(frame, name)
        if values.min() == values.max():
            notes.append(f"Column {name!r} is set aside: it is {values[0]:.15g} in every row.")
        else:
            columns.append(_measure(name, values))
    if not columns:
        raise InputError(
            f"No column is left to predict {recipe.target!r} from: "
            "the table needs at least one other column whose values vary."
        )
    return Encoder(tuple(columns), tuple(notes))


def _feature_values(frame: "pd.DataFrame", name: str) -> np.ndarray:
    try:
        return gather(frame, [name])[:, 0]
    except InputError as error:
        if name not in error.loc[2:]:
            raise
        message = f"{error} Correct it, or leave the column out with --drop."
        raise InputError(message, error.loc) from None


def _measure(name: str, values: np.ndarray) -> NumberColumn:
    # Scaling by a power of two is exact, and keeps the squares of huge or tiny values finite.
    _, exponent = np.frexp(np.abs(values).max())
    unit = np.ldexp(values, -exponent)
    mean, std, median = np.ldexp([unit.mean(), unit.std(), np.median(unit)], exponent).tolist()
    std = max(std, float(np.finfo(float).tiny))
    return NumberColumn(name, mean, std, float(values.min()), median, float(values.max()))
