"""A network's inputs. Each is `(function((value - origin) / unit) - mean) / std` of one column."""

import math
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import inline, kernel

LINEAR, ASINH, EQUALS, SINE, WEEKEND, ZERO, CODE, EXPOSURE, TRIALS = range(9)
SIZES = {"exposure": EXPOSURE, "trials": TRIALS}
NO_LABEL_CODE = -2.0
# In standard deviations. Beyond any training row, yet far from overflow in float32.
INPUT_LIMIT = 1e4
FILLS = 128


class Input(NamedTuple):
    """A line of the float64 table that the model file holds."""

    column: int
    function: int
    origin: float = 0.0
    unit: float = 1.0
    mean: float = 0.0
    std: float = 1.0
    absent: float = math.nan
    """The input for a missing value. NaN leaves it to each posterior draw."""

    @property
    def invertible(self) -> bool:
        return self.function in (LINEAR, ASINH, CODE)

    def invert(self, inputs: np.ndarray) -> np.ndarray:
        """The values behind these inputs, less the dust that float32 left on them."""
        raw = inputs.astype(float) * self.std + self.mean
        values = self.origin + self.unit * (
            np.sinh(raw.clip(-700, 700)) if self.function == ASINH else raw
        )
        return values.round(min(4 - math.floor(math.log10(self.unit)), 300))


@kernel
def compute_inputs(
    table: np.ndarray, ranges: np.ndarray, values: np.ndarray, out: np.ndarray
) -> bool:
    """Returns whether all values lie within `ranges`."""
    familiar = True
    for row in range(len(values)):
        for column in range(len(ranges)):
            familiar &= ranges[column, 0] <= values[row, column] <= ranges[column, 1]
        for at in range(len(table)):
            out[row, at] = _input(table[at], values[row], ranges)
    return familiar


@inline
def _input(line: np.ndarray, values: np.ndarray, ranges: np.ndarray) -> float:
    column, function = int(line[0]), line[1]
    value = values[column]
    if math.isnan(value):
        return line[6]
    if function >= CODE:
        return value
    if ranges[column, 2]:
        if value < 0:  # an unseen label
            return math.nan
        value = min(value, ranges[column, 2])  # rare labels share the next code after the others
    x = (value - line[2]) / line[3]
    if function == ASINH:
        x = math.asinh(x)
    elif function == EQUALS:
        x = 1.0 if x == 0 else 0.0
    elif function == SINE:
        x = math.sin(2 * math.pi * x)
    elif function == WEEKEND:
        x = 1.0 if x - np.floor(x) < 2 / 7 - 1e-9 else 0.0
    elif function == ZERO:
        x = 0.0
    return min(max((x - line[4]) / line[5], -INPUT_LIMIT), INPUT_LIMIT)


def find_fills(inputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Inputs x `FILLS`: each draw's stand-in for a missing value or an unseen label.

    They are the training quantiles or labels. `columns` has each input's source.
    Every column is shuffled on its own, so the result holds no training row.
    """
    rng, fills = np.random.default_rng(0), np.zeros((len(columns), FILLS), np.float32)
    for column in np.unique(columns):
        lines = inputs[:, columns == column]
        lines = lines[~np.isnan(lines[:, 0])]
        if len(lines):
            ranks = (rng.permutation(FILLS) + 0.5) * len(lines) // FILLS
            fills[columns == column] = lines[np.lexsort(lines.T[::-1])[ranks.astype(int)]].T
    return fills
