"""What the user is told of a training table: how it was understood, and what may mislead."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from credband.features.encoder import Column, Encoder
from credband.features.fit import WEEK, YEAR
from credband.features.inputs import ASINH, SINE, ZERO
from credband.features.survey import Survey
from credband.io.notation import DAY
from credband.schemas import ModelWarning

MOST_LINES = 100
NAME_WIDTH = 32
CYCLES = {YEAR: "yearly", WEEK: "weekly", DAY: "daily"}
SAMPLED_ROWS = 5000
FEWEST_ROWS = 20
FEWEST_VALUES = 8  # among fewer, such as ratings, any one may be the commonest
PILE_SHARE = 0.03
NEXT_TO_NOTHING = 1e-4  # of the target's variance
SENTINEL = re.compile(r"-?9{3,}|-99|-\d00+")
ADVICE = "If that is not known when you predict, leave it out with --drop."


def explain(frame: pd.DataFrame, survey: Survey, encoder: Encoder) -> list[str]:
    y = frame[survey.target]
    rows = [(survey.target, "target", f"{y.min():.6g} to {y.max():.6g}, in {len(y):,} rows")]
    for at, column in enumerate(encoder.columns):
        inputs = encoder.inputs[encoder.inputs[:, 0] == at]
        remarks = _remarks(column, inputs, int(frame[column.name].isna().sum()))
        rows.append((column.name, column.kind, "; ".join(remarks)))
    if (more := len(rows) - MOST_LINES) > 0:
        rows[MOST_LINES:] = [(f"{more:,} more", "", "see `credband inspect`")]
    rows += [(name, "set aside", reason) for name, reason in survey.aside.items()]
    names = [_shorten(name, NAME_WIDTH) for name, _, _ in rows]
    width = max(map(len, names))
    lines = zip(names, rows, strict=True)
    return [f"  {name:<{width}}  {kind:<9}  {text}" for name, (_, kind, text) in lines]


def _remarks(column: Column, inputs: np.ndarray, gaps: int) -> Iterator[str]:
    if column.labels:
        shown = _shorten(", ".join(column.labels), 30)
        yield shown if len(shown) < 30 else f"{len(column.labels)} labels: {shown}"
    elif column.kind == "number":
        yield f"{column.min:.6g} to {column.max:.6g}"
    elif column.kind == "date":
        yield f"{column.spell(column.min)[:10]} to {column.spell(column.max)[:10]}"
    elif column.kind == "time":
        yield f"{column.spell(column.min)} to {column.spell(column.max)}"
    if column.convention:
        yield {"comma": "decimal comma"}.get(column.convention, column.convention.replace("_", " "))
    functions, periods = inputs[:, 1], inputs[inputs[:, 1] == SINE, 3]
    if cycles := [name for period, name in CYCLES.items() if period in periods]:
        yield f"cycles: {', '.join(cycles)}"
    if ASINH in functions:
        yield "long tail drawn in"
    if column.pooled:
        yield f"{len(column.pooled):,} of them rare"
    if gaps:
        yield f"{gaps:,} missing, {'marked as such' if ZERO in functions else 'filled in'}"


def _shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def table_warnings(
    frame: pd.DataFrame, survey: Survey, bounds: Collection[float | None] = ()
) -> list[ModelWarning]:
    sample = frame.iloc[:: len(frame) // SAMPLED_ROWS + 1]
    numbers = sample[[name for name, kind in survey.features.items() if kind == "number"]]
    y = sample[survey.target]
    leaks = list(_single_leaks(numbers, y)) or list(_mixed_leak(numbers, y))
    return [*leaks, *_sentinels(sample[[*numbers, survey.target]]), *_piles(survey, bounds)]


def _piles(survey: Survey, bounds: Collection[float | None]) -> Iterator[ModelWarning]:
    """A limit that was typed as a plain number leaves a pile at one end."""
    values, counts = np.unique(survey.observed.exact, return_counts=True)
    if len(values) < FEWEST_VALUES:
        return
    for way, end, sign in (1, "lowest", "<"), (-1, "highest", ">"):
        value, (count, *beside) = values[::way][0], counts[::way][:4]
        piled = count >= max(5, PILE_SHARE * counts.sum(), 3 * np.mean(beside))
        if piled and value not in bounds:
            text = f"{value:.15g}"
            bound = f"{text}," if way > 0 else f",{text}"
            yield ModelWarning(
                code="piled_up",
                message=f"{count:,} targets are at the {end} value, {text}. If that is a limit of "
                f"the measurement, write them as {sign}{text} or mark them with --censored. If "
                f"no value can pass it, give --bounds {bound!r}.",
            )


def _single_leaks(numbers: pd.DataFrame, y: pd.Series) -> Iterator[ModelWarning]:
    """By ranks too, which catch the target's log or its value in other units alike."""
    for name, column in numbers.items():
        pair = pd.concat([column, y], axis=1).dropna()
        if len(pair) < FEWEST_ROWS or (pair.nunique() < 2).any():
            continue
        forms = pair / pair.abs().max(), pair.rank()
        if max(form.corr().iloc[0, 1] ** 2 for form in forms) > 1 - 10 * NEXT_TO_NOTHING:
            yield ModelWarning(
                code="leak", message=f"Column {name!r} gives the target away. {ADVICE}"
            )


def _mixed_leak(numbers: pd.DataFrame, y: pd.Series) -> Iterator[ModelWarning]:
    both = pd.concat([numbers.loc[:, numbers.isna().mean() < 0.1], y], axis=1).dropna()
    both = both.loc[:, both.nunique() > 1]
    if y.name not in both or both.shape[1] < 2 or len(both) < both.shape[1] + FEWEST_ROWS:
        return
    both /= both.abs().max()
    z = ((both - both.mean()) / both.std()).to_numpy()
    slopes = np.linalg.lstsq(z[:, :-1], z[:, -1])[0]
    if np.mean(np.square(z[:, :-1] @ slopes - z[:, -1])) < NEXT_TO_NOTHING:
        names = ", ".join(map(repr, both.columns[:-1][np.abs(slopes) > 0.01][:10]))
        yield ModelWarning(code="leak", message=f"A mix of {names} gives the target away. {ADVICE}")


def _sentinels(numbers: pd.DataFrame) -> Iterator[ModelWarning]:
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
        yield ModelWarning(
            code="sentinel",
            message=f"{text} in {listed} may stand for no value. If so, give --missing {text}.",
        )
