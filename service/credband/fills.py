"""Stand-ins for a missing value or an unseen label: each posterior draw gets another."""

import numpy as np

from credband.ensemble import FILLS


def find_fills(inputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Inputs x `FILLS`: the training quantiles or labels. `columns` has each input's source.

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
