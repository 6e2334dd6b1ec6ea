"""A made-up row that a model can answer: round numbers from the middle, and common labels."""

from typing import TYPE_CHECKING

import numpy as np

from credband.features.inputs import Input
from credband.features.novelty import Clusters
from credband.io.notation import DAY

if TYPE_CHECKING:
    from credband.features.encoder import Column, Encoder

PULLS = (0.5, 0.75, 0.9, 1.0)  # shares of the way from the middle to a cluster's centre
STEPS = (4, 40)  # the fewest round numbers between a column's quartiles: coarse, and then finer
CLOCK_STEPS = np.array([1, 10, 60, 600, 3600, *DAY * 10 ** np.arange(4)])  # in seconds


def make_example(encoder: "Encoder") -> np.ndarray:
    """As values. If no training row is like the columns' middles, it moves towards a cluster."""
    columns, clusters = encoder.columns, encoder.clusters
    ends = np.transpose([(column.min, column.max) for column in columns])
    samples = np.sort(encoder.background if len(encoder.background) else ends, axis=0).T
    rows = np.array([[_middle(*pair) for pair in zip(columns, samples, strict=True)]])
    with np.errstate(all="ignore"):  # values may be near the largest float
        if clusters:
            centres = _centres(clusters, encoder, rows[0])
            rows = np.vstack([rows, *((1 - pull) * rows + pull * centres for pull in PULLS)])
        rounded = np.stack(list(map(_rounded, columns, samples, rows.T)), axis=-1)
    rows = rounded.reshape(-1, len(columns))
    far = set(clusters.far_rows(encoder.inputs_of(rows)[0]) if clusters else ())
    return rows[next((at for at in range(len(rows)) if at not in far), 0)]


def _middle(column: "Column", sample: np.ndarray) -> float:
    """The interquartile mean. A median is some row's own cell, so it must be one that is shown."""
    if (median := sample[len(sample) // 2]) in (column.min, *column.shown):
        return float(median)
    inner = sample[len(sample) // 4 : len(sample) - len(sample) // 4]
    return float((inner / len(inner)).sum())


def _centres(clusters: Clusters, encoder: "Encoder", middle: np.ndarray) -> np.ndarray:
    """As rows of values, the nearest to `middle` first."""
    white = clusters.whitening @ encoder.inputs_of(middle[None])[0][0, clusters.inputs]
    order = np.square(clusters.centres.T - white).sum(1).argsort(kind="stable")
    inputs = np.linalg.solve(clusters.whitening, clusters.centres[:, order])
    rows = np.tile(middle, (len(order), 1))
    for at, cells in zip(clusters.inputs, inputs, strict=True):
        line = Input(*encoder.inputs[at])
        rows[:, int(line.column)] = line.invert(cells)
    return rows


def _rounded(column: "Column", sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values x `STEPS`, all within the range. Where every label is rare, they are missing."""
    values, shown = np.repeat(values[:, None], len(STEPS), 1), np.array(column.shown)
    if column.labels:
        return np.full(values.shape, min(shown, default=np.nan))
    if len(shown):
        listed = np.array(column.listed)
        return listed[np.abs(values[..., None] - listed).argmin(-1)]
    lower, upper = sample[[len(sample) // 4, -1 - len(sample) // 4]]
    widest = (upper - lower or column.max - column.min) / np.array(STEPS)
    if column.kind == "number":
        whole = np.array_equal(sample, sample.round())
        step = np.maximum(10 ** np.floor(np.log10(widest)), whole)
    else:
        step = CLOCK_STEPS[(np.searchsorted(CLOCK_STEPS, widest) - 1).clip(0)]
        step = step if (sample % DAY).any() else np.maximum(step, DAY)
    tidied = np.vectorize(lambda value: float(f"{value:.15g}"))((values / step).round() * step)
    return np.nan_to_num(tidied + 0.0, nan=column.min).clip(column.min, column.max)
