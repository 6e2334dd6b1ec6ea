"""A few made-up rows that are spread as the training rows were, for explanations and searches.

Each column holds its own training quantiles, in an order that imitates the rank correlations
(Iman and Conover). So no line is a training row. Cells are values, as `Encoder.values` gives them.
"""

import numpy as np

from credband.features.inputs import EQUALS, Input
from credband.predictive.mixtures import normal_scores

ROWS = 32


def draw_background(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """`typical` stands in for a column that has no value in these rows."""
    steps = (np.arange(ROWS) + 0.5) / ROWS
    cuts = normal_scores(steps)
    quantiles, scores = np.tile(typical, (ROWS, 1)), np.zeros(values.shape)
    for at, cells in enumerate(values.T):
        if (present := ~np.isnan(cells)).any():
            quantiles[:, at] = np.quantile(cells[present], steps, method="nearest")
            scores[present, at] = np.interp(cells[present], quantiles[:, at], cuts)
    mixed = np.random.default_rng(0).normal(size=(ROWS, len(values))) @ (scores - scores.mean(0))
    return np.take_along_axis(quantiles, mixed.argsort(0).argsort(0), 0)


def background_from_fills(inputs: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """For format 1, which kept quantiles of the inputs alone. Its columns are independent."""
    columns, rng = [], np.random.default_rng(0)
    for column in np.unique(inputs[:, 0]):
        own = inputs[:, 0] == column
        if (first := Input(*inputs[own][0])).invertible:
            values = first.invert(fills[own][0])
        elif first.function != EQUALS:  # a time of day, with cycles alone
            values = np.linspace(0, first.unit, fills.shape[1], endpoint=False)
        else:
            hot = (fills * inputs[:, 5:6] + inputs[:, 4:5])[own & (inputs[:, 1] == EQUALS)]
            values = hot.argmax(0) if len(hot) > 1 else hot[0] < 0.5
        every = len(values) // ROWS
        columns.append(rng.permutation(np.sort(values)[every // 2 :: every]))
    return np.transpose(columns).astype(float)
