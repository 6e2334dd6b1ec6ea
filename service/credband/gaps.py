"""Doubt where no training row lies: beyond an input's range, and in wide gaps within it.

A tanh network goes flat there, and all its draws may agree on the wrong value. So each draw gets
an added ramp, which is zero at every training row and therefore keeps its prior: a normal slope,
on the scale of that input's effect elsewhere.
"""

from dataclasses import replace

import numpy as np

from credband.ensemble import GAP_COLUMNS
from credband.posterior import Posterior
from credband.transforms import Transform

WIDE = 0.5  # in standard deviations of the input
MOST_GAPS = 4  # within one input's range
BEYOND = 1e30
STEEPNESS = 2.0  # a ramp's prior slope, over its input's typical effect
PROBED_ROWS = 128
PROBED_DRAWS = 32


def find_gaps(posterior: Posterior, inputs: np.ndarray) -> np.ndarray:
    """A line for each gap: its input, its lower and upper ends, and its ramp's prior slope."""
    gaps = []
    for index, effect in enumerate(_effects(posterior, inputs)):
        seen = np.unique(inputs[:, index])
        slope = STEEPNESS * effect
        gaps += [(index, -BEYOND, seen[0], slope), (index, seen[-1], BEYOND, slope)]
        widths = np.diff(seen)
        widest = (at for at in np.argsort(-widths)[:MOST_GAPS] if widths[at] > WIDE)
        gaps += [(index, seen[at], seen[at + 1], slope) for at in widest]
    return np.array(gaps, np.float32).reshape(-1, GAP_COLUMNS)


def _effects(posterior: Posterior, inputs: np.ndarray) -> np.ndarray:
    """For each input, the typical change in the mean for each unit that the input moves."""
    few = posterior.draws[:, : -(-PROBED_DRAWS // len(posterior.draws))]
    probe = replace(posterior, draws=few, transform=Transform(0.0, 1.0))
    rows = inputs[np.random.default_rng(0).permutation(len(inputs))[:PROBED_ROWS]]
    before, effects = probe.predictive(rows).by_draw[0].mean(1), []
    for index, values in enumerate(rows.T):
        moved = rows.copy()
        moved[:, index] = np.roll(values, 1)
        change = probe.predictive(moved).by_draw[0].mean(1) - before
        effects.append(np.linalg.norm(change) / (np.linalg.norm(moved[:, index] - values) or 1.0))
    return np.array(effects)
