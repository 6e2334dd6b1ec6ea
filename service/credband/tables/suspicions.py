"""Signs that a training table would mislead the model."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.cautions import Caution
from credband.tables.survey import Survey

SAMPLED_ROWS = 5000
FEWEST_ROWS = 20
NEXT_TO_NOTHING = 1e-4  # of the target's variance
SENTINEL = re.compile(r"-?9{3,}|-99|-\d00+")
ADVICE = "If that is not known when you predict, leave it out with --drop."


def suspicions(frame: pd.DataFrame, survey: Survey) -> list[Caution]:
    sample = frame.iloc[:: len(frame) // SAMPLED_ROWS + 1]
    numbers = sample[[name for name, kind in survey.features.items() if kind == "number"]]
    y = sample[survey.target]
    leaks = list(_single_leaks(numbers, y)) or list(_mixed_leak(numbers, y))
    return [*leaks, *_sentinels(sample[[*numbers, survey.target]])]


def _single_leaks(numbers: pd.DataFrame, y: pd.Series) -> Iterator[Caution]:
    """By ranks too, which catch the target's log or its value in other units alike."""
    for name, column in numbers.items():
        pair = pd.concat([column, y], axis=1).dropna()
        if len(pair) < FEWEST_ROWS or (pair.nunique() < 2).any():
            continue
        forms = pair / pair.abs().max(), pair.rank()
        if max(form.corr().iloc[0, 1] ** 2 for form in forms) > 1 - 10 * NEXT_TO_NOTHING:
            yield Caution(code="leak", message=f"Column {name!r} gives the target away. {ADVICE}")


def _mixed_leak(numbers: pd.DataFrame, y: pd.Series) -> Iterator[Caution]:
    both = pd.concat([numbers.loc[:, numbers.isna().mean() < 0.1], y], axis=1).dropna()
    both = both.loc[:, both.nunique() > 1]
    if y.name not in both or both.shape[1] < 2 or len(both) < both.shape[1] + FEWEST_ROWS:
        return
    both /= both.abs().max()
    z = ((both - both.mean()) / both.std()).to_numpy()
    slopes = np.linalg.lstsq(z[:, :-1], z[:, -1])[0]
    if np.mean(np.square(z[:, :-1] @ slopes - z[:, -1])) < NEXT_TO_NOTHING:
        names = ", ".join(map(repr, both.columns[:-1][np.abs(slopes) > 0.01][:10]))
        yield Caution(code="leak", message=f"A mix of {names} gives the target away. {ADVICE}")


def _sentinels(numbers: pd.DataFrame) -> Iterator[Caution]:
    """A value such as -999 that repeats, far from all the others."""
    found: dict[str, list[str]] = {}
    for name, column in numbers.items():
        for end in column.min(), column.max():
            if SENTINEL.fullmatch(text := f"{end:.15g}") and (column == end).sum() > 1:
                rest = column[column != end]
                if end < 0 <= rest.min() or (rest - end).abs().min() > 3 * rest.std():
                    found.setdefault(text, []).append(repr(name))
    for text, names in found.items():
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        yield Caution(
            code="sentinel",
            message=f"{text} in {listed} may stand for no value. If so, give --missing {text}.",
        )
