"""From an open table to frames of values: floats, datetimes, timedeltas and labels."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from credband.errors import InputError
from credband.io import summaries
from credband.io.cells import Columns, as_array, fold
from credband.io.notation import READERS, Kind, kind_of, read_number
from credband.io.parser import Parser
from credband.io.table import Table, columns_of
from credband.io.targets import Roles, observe, read_sides
from credband.io.two_words import TwoWords
from credband.io.values import is_missing, is_value
from credband.observations import Observations
from credband.support.limits import MOST_ROWS, require_at_most

CODE = re.compile(r"0\d\d+")  # such as 020, which may be a label
UNTIDY = r"^ | $|  |[^ -~]"  # a sieve for labels that may have stray spaces
MOST_BLANK = 1000  # rows with no target, that are kept in mind
NO_ROWS = pd.DataFrame()
TEXT = pd.ArrowDtype(pyarrow.string())


class Measured(NamedTuple):
    """The rows that have a target."""

    frame: pd.DataFrame
    observed: Observations
    kinds: dict[str, Kind]
    """Of the columns that have any value."""
    left_out: int
    target_labels: tuple[str, ...] = ()
    """If it was two words: those that 0 and 1 stand for."""
    failed: pd.DataFrame = NO_ROWS
    """Of the rows left out, those whose run gave no result."""
    blank: pd.DataFrame = NO_ROWS
    """The first of the others, if they can be read."""


def parse_part(
    part: pd.DataFrame,
    names: dict[str, str],
    kinds: Mapping[str, Kind],
    parser: Parser,
    is_laid_out: bool,
) -> pd.DataFrame:
    """`names` maps our name for each column in `kinds` to the table's."""
    try:
        read = parser.read(columns_of(part, {name: names[name] for name in kinds}), kinds)
    except InputError as error:
        row = part.iloc[[int(error.loc[1])]]
        valued = [names[name] for name, kind in kinds.items() if kind in READERS]
        if is_laid_out and (cause := _why_no_row(row, valued)):
            raise InputError(cause, error.loc) from None
        raise
    typed = {name: _series(read[name], kind, part.index) for name, kind in kinds.items()}
    return pd.DataFrame(typed, part.index, copy=False)


def parse_measured(
    table: Table,
    target: str,
    roles: Roles,
    names: dict[str, str],
    kinds: Mapping[str, Kind],
    parser: Parser,
    words: TwoWords,
    failures: Collection[str] = (),
    note: Callable[[str], None] = lambda text: None,
) -> tuple[Measured, dict[str, pd.Series]]:
    """The columns in `names`, and the counts of any labels. First values decide unknown kinds.

    `failures` are the words that mark a failed run.
    """
    kinds, left_out = {**kinds, target: "label" if words.expected else "number"}, 0
    names = {**names, target: roles.target} | {name: name for name in roles.qualifiers}
    for name, role in roles.qualifiers.items():
        kinds[name] = "label" if role in ("censored", "event") else "number"
    unitless = () if parser.formats else tuple(parser.sizes)  # a model knows their units
    parts: list[pd.DataFrame] = []
    sides: list[np.ndarray] = []
    titles: list[pd.Series] = []
    blanks: list[pd.DataFrame] = []
    for whole in table.parts:
        whole = whole.copy(deep=False)
        for name, label in names.items():
            if (cast := _cast(whole[label], name, kinds.get(name), parser)) is not None:
                whole[label] = pd.Series(cast, whole.index, copy=False)
        cells = as_array(whole[roles.target])
        failed = _are_among(cells, failures, parser)
        if not (parts or parser.formats):  # a model knows its target's unit
            parser.guess_kind(target, cells[~failed])
        if not (parts or parser.unit(target)) and _are_words(cells, failed, parser):
            kinds[target] = "label"
        failed &= kinds[target] == "number"
        for label in (roles.target, *roles.qualifiers) if failed.any() else ():
            whole[label] = whole[label].mask(failed)
        for name in filter(None, () if parts else (roles.sigma, *unitless)):
            parser.guess_kind(name, as_array(whole[name]))
        targets = columns_of(whole, {target: names[target]})
        if kinds[target] == "label":
            side = np.zeros(len(whole), np.int8)
            empty = pd.isna(parser.read(targets, {target: "label"})[target])
        else:
            side, empty = read_sides(whole, roles.target, parser), parser.empty(targets, target)
        left_out += int(empty.sum())
        blank = empty & ~failed
        blanks.append(whole[blank][: MOST_BLANK - sum(map(len, blanks))].copy())
        if not len(part := whole[~blank] if blank.any() else whole):
            continue
        for name in [name for name in names if name not in kinds]:
            if kind := _guess_kind(name, part[names[name]], parser):
                kinds[name] = kind
        # Labels that Arrow holds stay there, until `_read_labels` reads each distinct one once.
        held = {n: part[names[n]] for n, kind in kinds.items() if kind not in READERS}
        held = {name: column for name, column in held.items() if column.dtype == TEXT}
        rest = {name: kind for name, kind in kinds.items() if name not in held}
        parsed = parse_part(part, names, rest, parser, table.is_laid_out)
        parts.append(pd.DataFrame({n: held.get(n, parsed.get(n)) for n in kinds}, copy=False))
        sides.append(side[~empty])
        if table.is_laid_out:
            titles.append(summaries.titled_rows(part))
        require_at_most(sum(map(len, parts)), MOST_ROWS, "rows", "Take a random sample.")
    no_value = InputError(f"The target {target!r} has no value in any row.")
    if not parts:
        raise no_value
    frame = in_zones(parts[0] if len(parts) == 1 else pd.concat(parts), parser)
    counts = _read_labels(frame, kinds, parser)
    has_failed, side = frame[target].isna().to_numpy(), np.concatenate(sides)
    if kinds[target] == "label":
        has_failed = words.failed(frame[target], failures)
        side, left_out = side[~has_failed], left_out + int(has_failed.sum())
    if has_failed.all():
        raise no_value
    failed_runs, frame = frame[has_failed], frame[~has_failed] if has_failed.any() else frame
    labels: tuple[str, ...] = ()
    if counts.pop(target, None) is not None:
        (frame[target], labels), kinds[target] = words.read(frame[target]), "number"
        failed_runs = failed_runs.assign(**{target: np.nan})
    if table.is_laid_out:
        summaries.refuse_summaries(frame, target, pd.concat(titles), note)
    observed = observe(frame, side, target, roles, parser)
    if not (counted := observed.weight > 0).any():
        raise InputError(f"Every weight in {roles.weight!r} is zero, so no row is left.")
    if not counted.all():
        frame, observed = frame[counted].copy(), observed[counted]
        counts = _read_labels(pd.concat([frame, failed_runs]), kinds, parser)
        note(f"Left out {np.sum(~counted):,} row(s) with a weight of 0.")
    kinds = {name: kinds[name] for name in names if name in kinds}
    others = {name: kind for name, kind in kinds.items() if name not in (target, *roles.qualifiers)}
    blank_runs = _readable(pd.concat(blanks), names, others, parser)
    return Measured(frame, observed, kinds, left_out, labels, failed_runs, blank_runs), counts


def _readable(
    rows: pd.DataFrame, names: dict[str, str], kinds: Mapping[str, Kind], parser: Parser
) -> pd.DataFrame:
    """Rows with no target may be anything, so they neither stop a command nor settle a spelling."""
    with suppress(InputError):
        if len(rows):
            parser = deepcopy(parser)
            faults = parser.faults(columns_of(rows, {name: names[name] for name in kinds}), kinds)
            rows = rows[~np.isin(range(len(rows)), list(faults))]
            return in_zones(parse_part(rows, names, kinds, parser, False), parser)
    return pd.DataFrame(columns=list(kinds))


def _read_labels(
    frame: pd.DataFrame, kinds: Mapping[str, Kind], parser: Parser
) -> dict[str, pd.Series]:
    """In place. It returns their counts, in the order that they come."""
    counts = {}
    for name in (name for name, kind in kinds.items() if kind not in READERS):
        codes, texts = frame[name].factorize()
        labels = np.append(texts.to_numpy(object), [None])  # a gap has the code -1
        odd = texts.str.lower().isin(parser.missing)
        if not texts.str.isalnum().all():
            odd |= np.array(texts.str.contains(UNTIDY), bool)
        if len(at := np.flatnonzero(odd)):
            labels[at] = parser.read(Columns({name: labels[at]}), {name: "label"})[name]
            merged, distinct = pd.factorize(labels)
            codes, labels = merged[codes], np.append(distinct, [None])
        frame[name] = pd.Series(labels[codes], frame.index, object, copy=False)
        seen = pd.Index(labels[:-1], object, copy=False)
        counts[name] = pd.Series(np.bincount(codes + 1)[1:], seen, copy=False)
    return counts


def _guess_kind(name: str, column: pd.Series, parser: Parser) -> Kind | None:
    if column.dtype.name.startswith(("category", "dictionary")):
        return "label"
    return parser.guess_kind(name, as_array(column))


def _cast(column: pd.Series, name: str, kind: Kind | None, parser: Parser) -> np.ndarray | None:
    """Arrow's text as values, if it is ISO dates, or numbers that can be read in only one way."""
    if column.dtype != TEXT or kind not in (None, "number", "date"):
        return None
    text = column.array.__arrow_array__()
    first = text[:200].drop_null().to_pylist()
    if not kind and (not first or any(CODE.fullmatch(cell) for cell in first)):
        return None
    with suppress(pyarrow.ArrowInvalid):
        if (kind or kind_of(first[0])) == "date":
            return np.array(text.cast(pyarrow.timestamp("us")))
        text[:200].cast("float64")  # labels fail here, and soon
        numbers = text.cast("float64").to_numpy()
        if name not in parser.settled and any(
            read_number(c, ",") is None for c in first if "." in c
        ):
            parser.settled[name] = "point"
        points = (b"." in bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)
        if parser.settled.get(name) == "point" or not any(points):
            return numbers
    return None


def _why_no_row(row: pd.DataFrame, valued: list[str]) -> str | None:
    """An unreadable cell may be the least of it. `valued` are the columns that hold no labels."""
    number, cells = row.index[0], {label: as_array(row[label])[0] for label in valued}
    place = f"{str(row.index.name).capitalize()} {number}"
    filled = {label: cell for label, cell in cells.items() if not is_missing(cell)}
    words = {label: c for label, c in filled.items() if isinstance(c, str) and not is_value(c)}
    worded = len(words) == len(filled) and all(word.strip()[0].isalpha() for word in words.values())
    if any(fold(word) == fold(label) for label, word in words.items()) or (
        worded and len(words) > 1
    ):
        return (
            f"{place} has words in place of values, such as {next(iter(words.values()))[:40]!r}. "
            f"If a second table starts there, give --skip {number}- to read only the first. "
            f"--skip {number} leaves out just that one, and --missing names words for no value."
        )
    if title := next(filter(summaries.statistic_named, words.values()), None):
        return (
            f"{place} has {title!r}, so it seems to sum up the table. Give --skip {number}, or "
            f"--skip {number}- to leave out all from there on."
        )
    return None


def in_zones(frame: pd.DataFrame, parser: Parser) -> pd.DataFrame:
    """So that dates which named their time zone are not later taken for ones that did not."""
    for name in parser.zoned:
        frame[name] = frame[name].dt.tz_localize("UTC")
    return frame


def _are_among(cells: np.ndarray, words: Collection[str], parser: Parser) -> np.ndarray:
    """A word that the user declared to mean no value keeps that meaning."""
    wanted = set(map(fold, words)) - parser.missing
    if cells.dtype != object or not wanted:
        return np.zeros(len(cells), bool)
    return np.array([isinstance(cell, str) and fold(cell) in wanted for cell in cells.tolist()])


def _are_words(cells: np.ndarray, failed: np.ndarray, parser: Parser) -> bool:
    """A stray word among numbers is told later, by its cell."""
    others = (cell for cell in cells[~failed] if not is_missing(cell, parser.missing))
    first = list(islice(others, 20))
    return bool(first or failed.any()) and not any(map(is_value, first))


def _series(values: np.ndarray, kind: Kind, index: pd.Index) -> pd.Series:
    if kind in ("date", "time"):
        unit = "M8[us]" if kind == "date" else "m8[us]"
        values = (values * 1e6).round().astype(unit)
    return pd.Series(values, index, dtype=None if kind in READERS else object, copy=False)
