"""Errors in setting the inputs, as a small weighted sample of them around each point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special
from scipy.stats import qmc

from credband.decisions.space import Space, by_name
from credband.errors import InputError
from credband.support.limits import require_at_most

PAIRS = 32
MOST_INPUTS = 24  # the pairs must span them all
WIDENING = 0.8


class Tolerances:
    """Independent normal errors. With none, the sample is the point itself."""

    def __init__(self, space: Space, given: Mapping[str, Any]) -> None:
        named = by_name(given, space.names, "give a tolerance")
        require_at_most(len(named), MOST_INPUTS, "tolerances", "Keep those that matter most.")
        self._space, self._columns = space, [space.names.index(name) for name in named]
        sizes = [_size(space, name, cell) for name, cell in named.items()]
        self._absolute, self._relative = np.reshape(sizes, (-1, 2)).T
        self._errors, self.weights = _normal_sample(len(named))

    def around(self, points: np.ndarray) -> np.ndarray:
        """A line for each point and each error, with the errors of one point together."""
        if not self._columns:
            return points
        around = np.repeat(points[:, None], len(self.weights), 1)
        nominal = around[:, :, self._columns]
        moved = nominal + self._errors * (self._absolute + self._relative * np.abs(nominal))
        axes = [self._space.axes[at] for at in self._columns]
        is_amount = np.array([min(axis.low, axis.column.min) >= 0 for axis in axes])
        around[:, :, self._columns] = np.where(is_amount, np.maximum(moved, 0), moved)
        for total in self._space.trained_totals:  # more of one part leaves the others less share
            parts = [self._space.names.index(name) for name in total.parts]
            shares = around[:, :, parts] / around[:, :, parts].sum(2, keepdims=True).clip(1e-300)
            around[:, :, parts] = shares * points[:, parts].sum(1)[:, None, None]
        return around.reshape(-1, points.shape[1])

    def average(self, values: np.ndarray) -> np.ndarray:
        """For each point, from the values at the lines that `around` gave."""
        by_point = values.reshape(
            len(values) // len(self.weights), len(self.weights), *values.shape[1:]
        )
        return np.tensordot(self.weights, by_point, (0, 1))


def _size(space: Space, name: str, cell: Any) -> tuple[float, float]:
    """The standard deviation in the feature's own units, and as a share of its value."""
    if space.axes[space.names.index(name)].column.kind != "number" or name in space.held:
        raise InputError(f"Only a number that is set can have a tolerance, and {name!r} is none.")
    text = str(cell).strip()
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = np.nan
    if not 0 <= size < 1e100:
        raise InputError(f"The tolerance of {name!r} is a standard deviation, such as 3 or 2%.")
    return (0.0, size / 100) if text.endswith("%") else (size, 0.0)


def _normal_sample(inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and their weights, with exactly a standard normal's mean and covariance.

    It is drawn too wide, so that few points still reach the tails, where requirements break.
    """
    if not inputs:
        return np.empty((1, 0)), np.ones(1)
    scale = 1 + WIDENING / inputs**0.5
    half = special.ndtri(qmc.Sobol(inputs, seed=0).random(PAIRS) / np.r_[2, [1] * (inputs - 1)])
    points = scale * np.vstack([half, -half])
    weights = special.softmax(-0.5 * np.square(points).sum(1) * (1 - scale**-2))
    variances, axes = np.linalg.eigh(points.T * weights @ points)
    return points @ (axes / np.sqrt(variances)) @ axes.T, weights
