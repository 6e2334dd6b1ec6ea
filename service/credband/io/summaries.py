"""Find rows that sum up others, such as totals and means, which would be learned as measurements.

A name alone proves nothing, since "Total" and "Average" are labels too. The numbers must agree.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io.cells import fold

NAMES = {
    "sum": "(?:sub|grand)?[ -]?total[se]?|sum|totaal|(?:zwischen)?summe|gesamt|somme|suma|soma"
    "|итого|всего|[合小总総][计計]",
    "mean": "means?|averages?|avg|ave|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|gemiddelde"
    "|среднее|平均[值値]?",
    "spread": r"s\.?d|std|st(?:an)?d?(?:ard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|s\.?e\.?m?|variance"
    "|var|%? ?(?:rsd|cv)|standardabweichung|[eé]cart[ -]type",
    "median": "median[ae]?",
    "least": "min(?:imum)?",
    "most": "max(?:imum)?",
    "range": "range",
    "count": "count|n",
}
NAMED = re.compile(
    "|".join(rf"(?P<{key}>(?<!\w)(?:{words})(?!\w))" for key, words in NAMES.items())
)
ANY_NAME = rf"(?:^|[^a-z\d])(?:{'|'.join(NAMES.values())})(?:[^a-z\d]|$)"  # a sieve that Arrow runs
MANY_TEXTS = 500
TITLE_COLUMNS = 3
LONGEST_TITLE = 40
MOST_NAMES = 50
MOST_TRIED = 15  # rows with one name
MOST_COMPARED = 20  # columns
FEWEST_FOR_ONE = 8  # rows, before a lone mean or the like is evidence
FEWEST_UNNAMED = 10  # rows, before numbers alone are evidence


def _spreads(seen: np.ndarray) -> list[float]:
    std = seen.std(ddof=1)
    variation = std / seen.mean()
    return [std, seen.std(), std**2, std / len(seen) ** 0.5, variation, 100 * variation]


STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "spread": _spreads,
    "median": np.median,
}
STATISTICS |= {"least": np.min, "most": np.max, "range": np.ptp, "count": len}


def statistic_named(text: str) -> str | None:
    """As by "Mean", "Std. dev." or "North total"."""
    found = NAMED.search(fold(text)) if len(text) <= LONGEST_TITLE else None
    return found and found.lastgroup


def titled_rows(part: pd.DataFrame) -> pd.Series:
    """By number, the rows with a statistic's name in their first cells, or the few with nothing."""
    first = part[part.columns[0]]
    blank = part.index[first.isna() | (_is_text(first) and first.isin(["", " "]))]
    titles = [pd.Series("", blank if 3 * len(blank) <= len(part) else blank[:0], object)]
    for column in filter(_is_text, (part[name] for name in part.columns[:TITLE_COLUMNS])):
        if len(texts := column.unique()) > MANY_TEXTS:
            texts = pd.Series(texts).astype("string[pyarrow]").dropna()
            texts = texts[texts.str.contains(ANY_NAME, case=False)]
        if named := [t for t in texts.tolist() if isinstance(t, str) and statistic_named(t)]:
            titles.append(column[column.isin(named)].astype(object))
    return pd.concat(titles)


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OU"


def refuse_summaries(
    frame: pd.DataFrame, target: str, titles: pd.Series, note: Callable[[str], None]
) -> None:
    """`note` hears of a row that is only named like one."""
    others = [name for name in frame if name != target and frame[name].dtype.kind == "f"]
    columns = [frame[name].to_numpy() for name in (target, *others[:MOST_COMPARED])]
    titles = titles.set_axis(frame.index.searchsorted(titles.index))
    named = titles[titles != ""].to_dict()
    bare = titles.index.difference(list(named)).tolist()
    found = {*_named(columns, named), *_unnamed(frame, columns, bare)}
    unit, repeats = frame.index.name, pd.Series(named, dtype=object).duplicated(keep=False)
    for at in list(found):  # the rest of a footer, such as the median and the count
        for step in -1, 1:
            near = at + step
            while near in named and near not in found and not repeats[near]:
                found.add(near)
                near += step
    if found:
        spans, several = _spans(frame.index[sorted(found)].tolist()), len(found) > 1
        title = next((f" ({named[at].strip()!r})" for at in sorted(found) if at in named), "")
        raise InputError(
            f"{str(unit).capitalize()}{'s' * several} {spans}{title} seem{'s' * (not several)} to "
            f"sum up other rows, and would be learned as data. Give --skip {spans}, or move any "
            "true measurement elsewhere in the table."
        )
    for at in {0, len(frame) - 1} & named.keys():
        if not repeats[at] and NAMED.fullmatch(fold(named[at]).rstrip(":.")):
            note(
                f"Warning: {unit} {frame.index[at]} is called {named[at].strip()!r}. If it sums up "
                f"other rows, give --skip {frame.index[at]}."
            )


def _named(columns: list[np.ndarray], named: Mapping[int, str]) -> Iterator[int]:
    """Those whose numbers are what their name says. A name that recurs must mostly be right."""
    ordinary = np.ones(len(columns[0]), bool)
    ordinary[list(named)] = False
    statistics = {title: str(statistic_named(title)) for title in set(named.values())}
    many = len(statistics) > MOST_NAMES  # such as a subtotal for each of many groups
    namesakes: dict[str, list[int]] = {}
    for at, title in sorted(named.items()):
        namesakes.setdefault(statistics[title] if many else title, []).append(at)
    for rows in namesakes.values():
        statistic, tried = statistics[named[rows[0]]], rows[:MOST_TRIED]
        # One chance agreement is likely over a few rows, unless it is with their sum.
        fewest = 2 if len(rows) > 1 or statistic == "sum" else FEWEST_FOR_ONE
        hits = sum(
            any(
                len(block) >= fewest and _sums_up(columns, at, block, statistic)
                for block in _blocks(ordinary, at, statistic)
            )
            for at in tried
        )
        if 2 * hits > len(tried):
            yield from rows


def _blocks(ordinary: np.ndarray, at: int, statistic: str) -> Iterator[np.ndarray]:
    """The rows that one may sum up: from either end, all. Also the run above it, and that below."""
    above, below = ordinary[:at][::-1], ordinary[at:]
    if not (above.any() and below.any()):
        yield np.flatnonzero(ordinary)
    if statistic in ("sum", "mean", "spread"):  # any row may equal its neighbours' maximum
        yield at - 1 - _first_run(above)
        yield at + _first_run(below)


def _first_run(marked: np.ndarray) -> np.ndarray:
    start = int(marked.argmax()) if len(marked) else 0
    return np.arange(start, start + np.append(marked[start:], False).argmin())


def _unnamed(frame: pd.DataFrame, columns: list[np.ndarray], bare: list[int]) -> Iterator[int]:
    """In any language: subtotals, a sum at either end, and a mean or its spread at the foot.

    `bare` rows have nothing in the first column.
    """
    y, last = columns[0], len(frame) - 1
    if len(bare) > 1 and list(_named(columns, dict.fromkeys(bare[:MOST_NAMES], "total"))):
        yield from bare
    if np.count_nonzero(y) < FEWEST_UNNAMED:
        return
    for at, rest in (0, y[1:]), (last, y[:-1]):
        with np.errstate(all="ignore"):
            if abs(y[at]) > 2 * np.abs(rest).max() and abs(rest.sum() / y[at] - 1) < 1e-3:
                yield at
    is_apart = not y[:-2].min() <= y[last] <= y[:-2].max() or len(columns) > 2
    if is_apart and _is_footer(columns, ["mean", "spread"]):
        yield from (last - 1, last)
    features = frame.iloc[-FEWEST_UNNAMED:].notna().sum(axis=1).to_numpy() - 1
    is_alone = features[-1] <= 1 and features[:-1].min() >= 3
    if (is_alone or (bare == [last] and len(columns) > 2)) and _is_footer(columns, ["mean"]):
        yield last


def _is_footer(columns: list[np.ndarray], statistics: list[str]) -> bool:
    """Whether the last rows hold these. On a short scale, a true row often equals the mean and the
    next the spread. So the target must agree too, and some value must be new to its column."""
    body = np.arange(end := len(columns[0]) - len(statistics))
    agree = all(
        _sums_up(some, at, body, statistic)
        for some in (columns[:1], columns)
        for at, statistic in enumerate(statistics, end)
    )
    return agree and any((~np.isin(c[end:], c[:end]) & ~np.isnan(c[end:])).any() for c in columns)


def _sums_up(columns: list[np.ndarray], at: int, block: np.ndarray, statistic: str) -> bool:
    """In most columns that vary there. The rest may hold other statistics."""
    votes = []
    for column in columns:
        seen = column[block]
        seen = seen[~np.isnan(seen)]
        if len(seen) > 1 and seen.min() < seen.max() and not np.isnan(column[at]):
            votes.append(_agrees(float(column[at]), seen, statistic))
    return 2 * sum(votes) > len(votes) or (statistic == "sum" and votes[:1] == [True])


def _agrees(value: float, seen: np.ndarray, statistic: str) -> bool:
    """To the digits that the value shows."""
    with np.errstate(all="ignore"):
        std = seen.std(ddof=1)
        expected = STATISTICS[statistic](seen)
        decimals = len(np.format_float_positional(value, 12).partition(".")[2])
        slack = min(0.51 * 10.0**-decimals, 0.1 * std) + 0.01 * std
        return bool((np.abs(np.array(expected) - value) <= slack).any())


def _spans(numbers: list[int]) -> str:
    """As --skip takes them."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else f"{run[0][1]}" for run in runs)
