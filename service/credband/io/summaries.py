"""Find rows that sum up others, such as totals and means, which would be learned as measurements.

A name alone proves nothing, since "Total" and "Average" are labels too. The numbers must agree.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io.cells import as_array, fold
from credband.io.values import is_missing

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
WORD = re.compile(r"(?<!\d)[^\W\d]+(?!\d)")
TITLE_COLUMNS = 3
LONGEST_TITLE = 40
MOST_TRIED = 50  # rows with one name
MOST_COMPARED = 20  # columns
FEWEST_FOR_ONE = 8  # rows, before a lone mean or the like is evidence
FEWEST_UNNAMED = 10  # rows, before numbers alone are evidence


def statistic_named(text: str) -> str | None:
    """As by "Mean", "Std. dev." or "North total"."""
    found = NAMED.search(fold(text)) if len(text) <= LONGEST_TITLE else None
    return found and found.lastgroup


def titled_rows(part: pd.DataFrame) -> dict[int, str]:
    """By number, the rows with a statistic's name in their first cells, or the few with nothing."""
    blank = part.index[[is_missing(cell, ("",)) for cell in as_array(part.iloc[:, 0]).tolist()]]
    titles = dict.fromkeys(blank.tolist(), "") if 3 * len(blank) <= len(part) else {}
    for _, column in part.iloc[:, :TITLE_COLUMNS].items():
        if column.dtype.kind in "OU":
            cells = column.tolist()
            texts = {cell for cell in cells if isinstance(cell, str) and WORD.search(cell)}
            if named := set(filter(statistic_named, texts)):
                pairs = zip(part.index.tolist(), cells, strict=True)
                titles |= {n: cell for n, cell in pairs if isinstance(cell, str) and cell in named}
    return titles


def refuse_summaries(
    frame: pd.DataFrame, target: str, titles: Mapping[int, str], note: Callable[[str], None]
) -> None:
    """`note` hears of a row that is only named like one."""
    others = [name for name in frame if name != target and frame[name].dtype.kind == "f"]
    columns = [frame[name].to_numpy() for name in (target, *others[:MOST_COMPARED])]
    places = dict(zip(frame.index.get_indexer(list(titles)).tolist(), titles.values(), strict=True))
    named = {at: title for at, title in places.items() if title}
    bare = sorted(places.keys() - named.keys())
    found = {*_named(columns, named), *_bare(columns, bare), *_unnamed(frame, columns)}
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
    many = len(statistics) > MOST_TRIED  # such as a subtotal for each of many groups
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
    above, below = np.flatnonzero(ordinary[:at]), at + np.flatnonzero(ordinary[at:])
    if not (len(above) and len(below)):
        yield np.flatnonzero(ordinary)
    if statistic in ("sum", "mean", "spread"):  # any row may equal its neighbours' maximum
        yield above[np.flatnonzero(np.diff(above, prepend=-2) > 1).max(initial=0) :]
        yield below[: np.flatnonzero(np.diff(below, append=-2) != 1).min(initial=len(below)) + 1]


def _bare(columns: list[np.ndarray], rows: list[int]) -> Iterator[int]:
    """Rows with nothing in the first column: subtotals if several, or else a mean at the end."""
    if len(rows) > 1:
        yield from _named(columns, dict.fromkeys(rows, "total"))
    elif rows == [len(columns[0]) - 1] and len(columns) > 2:
        yield from _named(columns, dict.fromkeys(rows, "mean"))


def _unnamed(frame: pd.DataFrame, columns: list[np.ndarray]) -> Iterator[int]:
    """In any language: a sum at either end, a mean and its spread, or a target all but alone."""
    y = columns[0]
    last, rows = len(y) - 1, np.arange(len(y))
    if len(y) < FEWEST_UNNAMED:
        return
    for at, rest in (0, y[1:]), (last, y[:-1]):
        with np.errstate(all="ignore"):
            if abs(y[at]) > 2 * np.abs(rest).max() and abs(rest.sum() / y[at] - 1) < 1e-3:
                yield at
    mean_above = _sums_up(columns, last - 1, rows[:-2], "mean")
    is_apart = not y[:-2].min() <= y[last] <= y[:-2].max() or len(columns) > 2
    if mean_above and is_apart and _sums_up(columns, last, rows[:-2], "spread"):
        yield from (last - 1, last)
    features = frame.iloc[-FEWEST_UNNAMED:].notna().sum(axis=1).to_numpy() - 1
    if features[-1] <= 1 and features[:-1].min() >= 3:
        yield last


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
        variation = std / seen.mean()
        expected = {
            "sum": [seen.sum()],
            "mean": [seen.mean()],
            "spread": [std, seen.std(), std**2, std / len(seen) ** 0.5, variation, 100 * variation],
            "median": [np.median(seen)],
            "least": [seen.min()],
            "most": [seen.max()],
            "range": [np.ptp(seen)],
            "count": [len(seen)],
        }[statistic]
        decimals = len(np.format_float_positional(value, 12).partition(".")[2])
        slack = min(0.51 * 10.0**-decimals, 0.1 * std) + 0.01 * std
        return bool((np.abs(np.array(expected) - value) <= slack).any())


def _spans(numbers: list[int]) -> str:
    """As --skip takes them."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else f"{run[0][1]}" for run in runs)
