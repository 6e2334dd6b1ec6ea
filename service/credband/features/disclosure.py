"""Which labels and values a description may name: those that point to no one row, or one person."""

from typing import TYPE_CHECKING

import numpy as np

from credband.features.inputs import EQUALS, ZERO, Input

if TYPE_CHECKING:
    from credband.features.encoder import Column

FEWEST_SHARING = 5  # rows
MAIN_SHARE = 1 / 8  # a label with more is one of a few choices, which a caller must know


def shown_labels(counts: np.ndarray, rows: float) -> tuple[float, ...]:
    """Their codes, from how many rows have each."""
    shown = (counts >= FEWEST_SHARING) | (counts > max(MAIN_SHARE * rows, 1))
    return tuple(map(float, np.flatnonzero(shown)))


def shown_values(values: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    return tuple(values[counts >= FEWEST_SHARING].tolist())


def unquoted(reason: str) -> str:
    """Why a column was set aside, without the cell that the reason may go on to quote."""
    return reason.partition(" such as ")[0]


def estimate_shown(
    column: "Column", inputs: np.ndarray, quantiles: np.ndarray, rows: float
) -> tuple[float, ...]:
    """For a column whose file does not say, from its lines of `inputs` and of the background."""
    lines = [Input(*line) for line in inputs]
    present = rows * (1 - sum(line.mean for line in lines if line.function == ZERO))
    if labels := len(column.labels):
        # Each label's input is centred on its share. The second of two has no input.
        shares = [line.mean for line in lines if line.function == EQUALS]
        return shown_labels(np.round(present * np.array([*shares, 1 - sum(shares)][:labels])), rows)
    # More rows have a value than lie between the first and the last quantile that hit it.
    values = np.array(column.values)
    spans = (quantiles == values[:, None]).sum(1) - 1
    return shown_values(values, np.floor(spans * (present - 1) / max(len(quantiles), 1)))
