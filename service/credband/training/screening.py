"""Rows that would mislead a fit: copies of other rows, and targets that can only be slips."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.features.survey import Survey
from credband.schemas import ModelWarning

FEWEST_ROWS = 10
MOST_NAMED = 5
MATERIAL_COPIES = 0.05  # of the rows; fewer earn a note, and no warning
SPIKE_SHARE = 0.25
FAR = 5.0  # times as far from the median as any ordinary target
TAIL_ROWS = 10
TAIL_CHANCE = 5e-3


class Screening(NamedTuple):
    rows: np.ndarray
    """The positions of those to fit on."""
    copies: int
    notes: list[str]
    warnings: list[ModelWarning]


def screen(frame: pd.DataFrame, survey: Survey, keep_outliers: bool) -> Screening:
    y, notes, warnings = survey.observed.values, [], []
    copied, exact = find_copies(frame, survey), survey.observed.side == 0
    rows = np.flatnonzero(~copied).astype(np.int32)
    if copies := int(copied.sum()):
        text = f"{copies:,} rows copy earlier ones, and count once: {_places(frame, copied)}."
        if copies < MATERIAL_COPIES * len(y):
            notes.append(text)
        else:
            text += " If they are separate measurements, number them in a column named by --group."
            warnings.append(ModelWarning(code="duplicates", message=text))
    if not keep_outliers and (wild := find_outliers(y[rows]) & exact[rows]).any():
        shown = ", ".join(f"{value:.6g}" for value in y[rows[wild]][:MOST_NAMED])
        places, rows = _places(frame, rows[wild]), rows[~wild]
        message = (
            f"Left out {places}, where {survey.target!r} is {shown}: all other rows lie from "
            f"{y[rows].min():.6g} to {y[rows].max():.6g}. Correct it, or if it is real, "
            f"give --keep {survey.target!r}."
        )
        warnings.append(ModelWarning(code="outlier", message=message))
    return Screening(rows, copies, notes, warnings)


def find_copies(frame: pd.DataFrame, survey: Survey) -> np.ndarray:
    """Which rows equal an earlier one, if there are more of those than chance explains.

    Columns of few values give equal rows even when shuffled. Replicates that agree by chance come
    with others that are one recording step apart, unless they agree on a limit, or a spike such
    as zero.
    """
    names = dict.fromkeys(filter(None, [*survey.features, survey.group, survey.order_by]))
    y, rng = survey.observed.values, np.random.default_rng(0)
    side, sigma = survey.observed.side, survey.observed.sigma
    settings = shuffled = _mixed(pd.util.hash_array(side + 0.0), pd.util.hash_array(sigma + 0.0))
    for name in names:
        hashes = pd.util.hash_pandas_object(frame[name], index=False).to_numpy()
        settings, shuffled = (_mixed(settings, hashes), _mixed(shuffled, rng.permutation(hashes)))
    copied, telling = _repeats(settings, y), (y != spike(y)) & (side == 0)
    if copied[telling].sum() <= 2 + 2 * _repeats(shuffled, y)[telling].sum():
        return np.zeros(len(y), bool)
    order = np.lexsort((y, settings))
    apart = np.diff(y[order])[np.diff(settings[order]) == 0]
    near_misses = np.sum((apart > 0) & (apart < 2.5 * np.diff(np.unique(y)).min(initial=np.inf)))
    originals = np.sum(~_repeats(settings[copied & telling], y[copied & telling]))
    return copied & (originals > 2 + 2 * near_misses and np.sum(~copied) >= FEWEST_ROWS)


def find_outliers(y: np.ndarray) -> np.ndarray:
    """Which few targets lie beyond a gap that the others' own tail could not leave.

    However heavy a tail is, the ratios between its order statistics say so (Hill's estimator).
    """
    distance = np.abs(y / 2 - np.median(y) / 2)
    most = max(1, min(len(y) // 30, 3), len(y) // 500)
    logs = np.log(np.sort(distance[distance > 0])[::-1][: most + TAIL_ROWS + 1])
    for count in range(most, 0, -1):
        tail = logs[count : count + TAIL_ROWS + 1]
        if len(tail) > TAIL_ROWS / 2:
            # In a Pareto tail, each gap between logs, times its rank, has one distribution.
            gap, others = logs[count - 1] - tail[0], -np.diff(tail)
            usual = others @ np.arange(count + 1, count + len(tail))
            chance = (usual / (usual + count * gap)) ** len(others) if gap > np.log(FAR) else 1
            if chance < TAIL_CHANCE / count**2:  # each count is another look
                return distance > np.exp(tail[0] + gap / 2)
    return np.zeros(len(y), bool)


def spike(y: np.ndarray) -> float | None:
    """A value, such as zero, that many rows share and far more than share any other."""
    values, counts = np.unique(y, return_counts=True)
    first, second = np.sort(np.append(counts, [0, 0]))[::-1][:2]
    return (
        float(values[counts.argmax()])
        if first >= max(SPIKE_SHARE * len(y), 3 * second, 5)
        else None
    )


def _mixed(digests: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(digests) ^ hashes


def _repeats(settings: np.ndarray, y: np.ndarray) -> np.ndarray:
    return pd.Series(_mixed(settings, pd.util.hash_array(y))).duplicated().to_numpy()


def _places(frame: pd.DataFrame, rows: np.ndarray) -> str:
    numbers = frame.index[rows]
    listed = ", ".join(map(str, numbers[:MOST_NAMED])) + " and more" * (len(numbers) > MOST_NAMED)
    return f"{numbers.name}{'s' * (len(numbers) > 1)} {listed}"
