"""Why this number? Shapley values of the mean function, draw by draw.

A set of features is worth the average prediction when they have the row's values and the others
have a background row's (the interventional values of Lundberg and Lee, and of Janzing and others).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credband.decisions.contrast import central_interval
from credband.errors import InputError
from credband.io.cells import index_of
from credband.model.fitted import FittedModel
from credband.model.prediction import Prediction, moments_of_draws
from credband.observations import NEW_BATCH
from credband.schemas import RowWarning
from credband.support.limits import require_at_most

if TYPE_CHECKING:
    import pandas as pd

MOST_EXACT = 6  # features
USUAL_POINTS, MOST_POINTS = 1024, 8192  # predictions, to explain one row by sampling
MOST_VALUES = 50_000  # rows x features, whose draws are all held
LEAST_NOISE = 1e-7  # of the target's spread: a row may be certain to be zero


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`base` plus the sum of a row's `values` is that row's mean. All are in the target's units."""

    base: float
    """The average prediction, over rows like those of training."""
    values: np.ndarray
    """Rows x features: how far each moves the mean from the base."""
    features: list[str]
    """The model's, and then its batch column if it has one."""
    warnings: list[list[RowWarning]]
    """Each row's, as its prediction has them."""
    _draws: np.ndarray
    _index: "pd.Index | None" = None

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central credible interval of each value."""
        return central_interval(self._draws, level)

    def to_frame(self, levels: Sequence[float] = (0.95,)) -> "pd.DataFrame":
        """A line for each row: `base`, each feature's value, and then such as `age_lower_95`."""
        import pandas as pd

        parts = {"": self.values}
        for level in levels:
            for end, bounds in zip(("lower", "upper"), self.interval(level), strict=True):
                parts[f"_{end}_{100 * level:.14g}"] = bounds
        names = ["base", *(name + suffix for suffix in parts for name in self.features)]
        cells = np.column_stack([np.full(len(self), self.base), *parts.values()])
        return pd.DataFrame(cells, self._index, names)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        lower, upper = (ends[0] for ends in self.interval())
        lines = (
            f"  {self.values[0, j]:+10.4g} ({lower[j]:+.3g} to {upper[j]:+.3g})  {self.features[j]}"
            for j in np.argsort(-np.abs(self.values[0]))[:10]
        )
        head = f"credband.Explanation of {len(self):,} row(s). The first, from {self.base:.5g}:"
        return "\n".join([head, *lines])


class Design(NamedTuple):
    """The predictions that explain a row, each of which mixes it with a background row."""

    masks: np.ndarray  # points x features: which values are the row's own
    background: np.ndarray  # each point's background row
    weights: np.ndarray  # features x points


def explain(model: FittedModel, rows: Any) -> Explanation:
    prediction, encoder = model.predict(rows), model.encoder
    values, background, features = encoder.values(rows), background_of(model), model.features
    if encoder.batch:
        features = [*features, encoder.batch.name]
        values = np.column_stack([values, encoder.batches(rows)])
        background = np.column_stack([background, np.full(len(background), NEW_BATCH)])
    require_at_most(values.size, MOST_VALUES, "values to explain", "Give fewer rows at a time.")
    masks, used, weights = design(len(features), len(background))
    base = float(model.predict_values(background[: used.max() + 1]).mean.mean())
    draws = np.empty((*values.shape, model.ensemble.posterior.size))
    for own, row, mean in zip(draws, values, prediction.mean, strict=True):
        own[:] = weights @ function_draws(model, np.where(masks, row, background[used]))
        # Behind a log or a bound, the average of a process's draws is a little off its exact mean.
        size = np.abs(own.mean(1, keepdims=True))
        own += (mean - base - own.mean(1).sum()) * size / (size.sum() or 1.0)
    index = index_of(rows)
    return Explanation(base, draws.mean(2), features, prediction.warnings, draws, index)


def to_records(explanation: Explanation) -> list[dict[str, Any]]:
    """A `schemas.RowExplanation` for each row."""
    cells = np.stack([explanation.values, *explanation.interval()], axis=-1).tolist()
    return [
        {
            "base": explanation.base,
            "values": {
                name: {"mean": mean, "lower": lower, "upper": upper}
                for name, (mean, lower, upper) in zip(explanation.features, line, strict=True)
            },
            "warnings": warnings,
        }
        for line, warnings in zip(cells, explanation.warnings, strict=True)
    ]


def background_of(model: FittedModel) -> np.ndarray:
    if not len(background := model.encoder.background):
        raise InputError("A baseline keeps no summary of its rows. Use a model that `train` made.")
    return background


def function_draws(model: FittedModel, values: np.ndarray) -> np.ndarray:
    """Rows x draws of the mean."""
    prediction, place = _predict_distinct(model, values)
    return moments_of_draws(prediction)[0][place]


def log_noise_draws(model: FittedModel, values: np.ndarray) -> np.ndarray:
    """Rows x draws of the log of the noise's standard deviation."""
    prediction, place = _predict_distinct(model, values)
    least = LEAST_NOISE * model.ensemble.posterior.transform.spread
    return np.log(np.maximum(moments_of_draws(prediction)[1], least**2))[place] / 2


def _predict_distinct(model: FittedModel, values: np.ndarray) -> tuple[Prediction, np.ndarray]:
    """Equal rows are predicted once. It also returns each row's place in the prediction."""
    distinct, place = np.unique(values, axis=0, return_inverse=True)
    return model.predict_values(distinct), place.ravel()


@lru_cache(4)
def design(features: int, backgrounds: int) -> Design:
    if features > MOST_EXACT:
        return _random_orders(features, backgrounds)
    masks = (np.arange(2**features)[:, None] >> np.arange(features) & 1).astype(bool)
    # The share of all orders in which exactly a given set of k features comes before another one.
    share = np.array([1 / (features * math.comb(features - 1, k)) for k in range(features)] + [0])
    size = masks.sum(1, keepdims=True)
    weights = np.where(masks, share[size - 1], -share[size]).T / backgrounds
    used = np.repeat(np.arange(backgrounds), len(masks))
    return Design(np.tile(masks, (backgrounds, 1)), used, np.tile(weights, backgrounds))


def _random_orders(features: int, backgrounds: int) -> Design:
    """Each order is also walked backwards, which is exact for interactions of two features."""
    backgrounds = min(backgrounds, max(MOST_POINTS // (2 * features), 1))
    pairs = backgrounds * max(USUAL_POINTS // (2 * backgrounds * (features - 1)), 1)
    places = np.random.default_rng(0).permuted(np.tile(np.arange(features), (pairs, 1)), axis=1)
    places = np.vstack([places, features - 1 - places])[:, None]
    step = np.arange(features + 1)[:, None]
    weights = ((places == step - 1).astype(float) - (places == step)) / len(places)
    used = np.repeat(np.arange(len(places)) % backgrounds, len(step))
    return Design((places < step).reshape(-1, features), used, weights.reshape(-1, features).T)
