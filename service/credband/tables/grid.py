"""Find the table in a grid of cells, below any title, with or without a header."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError
from credband.support.limits import MOST_COLUMNS, require_at_most
from credband.tables.cells import fold, require_distinct
from credband.tables.values import guess_kind

Line = tuple[int, Sequence[Any]]
"""Its number in the file, and its cells."""

SAMPLED_LINES = 200
MOST_TITLE_LINES = 40


class Grid(NamedTuple):
    header: list[str] | None
    width: int
    titles: int
    """How many lines with text stand above the table."""
    body: Iterator[Line]


def find_table(lines: Iterable[Line], known: Collection[str], unit: str) -> Grid:
    """`known` has names that the header should hold. `unit` is what messages call a line."""
    filled = (line for line in lines if not all(map(_is_blank, line[1])))
    sample = list(islice(filled, SAMPLED_LINES))
    rows = [cells for _, cells in sample]
    if not rows:
        raise InputError("The table is empty: it has no rows.")
    require_at_most(max(map(len, rows)), MOST_COLUMNS, "columns", "Keep only those that matter.")
    named = _line_with_names(rows, known)
    start = _first_full_line(rows) if named is None else named
    has_header = named is not None or _heads_its_columns(rows[start:])
    width = max(map(_used_width, rows[start : start + 1 if has_header else None]))
    if has_header:  # columns with cells but no name count too
        width = max(width, min(len(rows[start]), max(map(_used_width, rows[start:]))))
    else:
        width = max(width, len(rows[start]) - all(_is_blank(row[-1]) for row in rows[start:]))
    header = _names(rows[start][:width]) if has_header else None
    body = _fitted(chain(sample[start + has_header :], filled), width, unit)
    return Grid(header, width, start, body)


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None


def _used_width(cells: Sequence[Any]) -> int:
    return max(at for at, cell in enumerate(cells, 1) if not _is_blank(cell))


def _line_with_names(rows: list[Sequence[Any]], known: Collection[str]) -> int | None:
    """A title may name the target too, so the fuller line wins a tie."""
    wanted = set(map(fold, known))
    texts = [{fold(_text(cell)) for cell in row} - {""} for row in rows[:MOST_TITLE_LINES]]
    best = max(range(len(texts)), key=lambda at: (len(texts[at] & wanted), len(texts[at])))
    hits = texts[best] & wanted
    if hits and all(_is_value(name) for name in hits):  # a name such as 2020 may be a value below
        first = _first_full_line(rows)
        return first if texts[first] & wanted else None
    return best if hits else None


def _first_full_line(rows: list[Sequence[Any]]) -> int:
    ((width, _),) = Counter(map(len, rows)).most_common(1)
    for at, row in enumerate(rows[:MOST_TITLE_LINES]):
        cells = [cell for cell in row if not _is_blank(cell)]
        is_title = len(row) < width or (len(cells) == 1 and width > 1)
        if not is_title or all(map(_is_value, cells)):
            return at
    return 0


def _heads_its_columns(rows: list[Sequence[Any]]) -> bool:
    """Whether the first line has words above at least half the columns of numbers and dates."""
    kinds = [
        (_kind([top]), _kind([row[at] for row in rows[1:] if at < len(row)]))
        for at, top in enumerate(rows[0])
    ]
    above_values = [top for top, below in kinds if top and below not in ("label", None)]
    if not above_values:
        return all(top in ("label", None) for top, _ in kinds)
    return 2 * above_values.count("label") >= len(above_values)


def _kind(cells: list[Any]) -> str | None:
    return guess_kind(np.array(cells, object))


def _is_value(cell: Any) -> bool:
    return _kind([cell]) != "label"


def _text(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _names(cells: Sequence[Any]) -> list[str]:
    names = [f"unnamed_{at}" if _is_blank(c) else _text(c) for at, c in enumerate(cells, 1)]
    require_distinct(names)
    return names


def _fitted(lines: Iterable[Line], width: int, unit: str) -> Iterator[Line]:
    for number, cells in lines:
        if len(cells) == width:
            yield number, cells
        elif len(cells) > width >= _used_width(cells):
            yield number, cells[:width]
        else:
            raise InputError(
                f"The table has {width} columns, but {unit} {number} has {len(cells)} cells. "
                "Complete or delete it, and put quotes around any cell that holds the separator."
            )
