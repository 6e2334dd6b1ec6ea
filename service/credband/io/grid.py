"""Find the table in a grid of cells, below any title, under no, one or several header rows."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from credband.errors import InputError
from credband.io.cells import fold, require_distinct
from credband.io.notation import LIMIT
from credband.io.values import guess_kind, is_missing, is_value
from credband.support.limits import MOST_COLUMNS, require_at_most

Line = tuple[int, Sequence[Any]]
"""Its number in the file, and its cells."""

Item = TypeVar("Item")

SAMPLED_LINES = 200
SAMPLED_CELLS = 30_000  # so more lines of a narrow table, whose preamble may be long
MOST_TITLE_LINES = 40  # further down, a header must look like one
MOST_SUBHEADINGS = 3
ROW_NAMES = "row.names"  # as R calls the column that has no name in its header
COMMENT = re.compile(r"\s*(?:#|//)")
BARE_MARK = re.compile(r"\s*(?:#+|//)(?:\s|$)")
SHEET_ERROR = re.compile(r"#[A-Z/0]{3,8}[!?]")
AMOUNT = re.compile(r"[<>≤≥~]?=? ?[-+]?[.,]?\d(?!/)")  # such as <0.05 and 9 g/L, but not 1/s
PURE_NUMBER = re.compile(r"1(?:e-\d+)?")  # the unit of a count or a ratio


Reject = Callable[[Line, str], None]
"""It hears of a line that cannot be read, and why. If it returns, the reading goes on."""


def refuse_line(line: Line, reason: str) -> None:
    raise InputError(reason)


@dataclass
class Grid:
    header: list[str] | None
    width: int
    first: int
    """The number of the line after the header."""
    unit: str
    notes: list[str]
    comments: list[int] = field(default_factory=list)
    """The numbers of those that `rows` has passed."""

    def rows(self, lines: Iterable[Line], reject: Reject) -> Iterator[Line]:
        for number, cells in _filled(lines):
            if len(cells) > self.width >= _used_width(cells):
                cells = cells[: self.width]
            if _is_comment(cells, self.width):
                self.comments.append(number)
            elif len(cells) == self.width:
                yield number, cells
            else:
                held = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
                cause = f"The table has {self.width} columns, but {self.unit} {number} has {held}."
                reject((number, cells), f"{cause} {_advice(number, cells)}")

    def all_notes(self) -> list[str]:
        if not self.comments:
            return self.notes
        count, first = len(self.comments), self.comments[0]
        return [*self.notes, f"Skipped {count:,} comment(s), the first in {self.unit} {first}."]


def opening(items: Iterator[Item], cells: Callable[[Item], int]) -> list[Item]:
    """As many first lines as it takes to judge a table. `cells` tells about how many one has."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        size += cells(item) + 8
        if len(sample) >= SAMPLED_LINES and size >= SAMPLED_CELLS:
            break
    return sample


def find_table(
    lines: Iterable[Line], known: Collection[str], missing: Collection[str], separator: str | None
) -> Grid:
    """`known` has names that the header should hold. A sheet has no `separator`."""
    sample = opening(_filled(lines), lambda line: len(line[1]))
    if not sample:
        raise InputError("The table is empty: it has no rows.")
    usual = _usual_width([cells for _, cells in sample])
    require_at_most(usual, MOST_COLUMNS, "columns", "Keep only those that matter.")
    wanted = set(map(fold, known))
    comments = [_is_comment(cells, usual) for _, cells in sample]
    rows = [
        _unmarked(cells, usual, wanted, any(comments[at - 1 : at]), separator)
        if comments[at] or (not at and _is_marked(cells) and not any(map(is_value, cells)))
        else cells
        for at, (_, cells) in enumerate(sample)
    ]
    named = _line_with_names(rows, comments, usual, wanted)
    start = _first_full_line(rows, comments, usual) if named is None else named
    below = [at for at in range(start + 1, len(rows)) if not comments[at]][:SAMPLED_LINES]
    table = [rows[at] for at in (start, *below)]
    if has_row_names := bool(separator) and _has_row_names(table, separator):
        table[0] = [ROW_NAMES, *table[0]]
    has_header = named is not None or has_row_names or _heads_its_columns(table)
    header, subheadings = None, []
    if has_header:
        subheadings = below[: _count_subheadings(table, missing)]
        # Columns with cells but no name count too.
        width = max(_used_width(table[0]), min(len(table[0]), max(map(_used_width, table))))
        above = rows[start - 1] if start and len(rows[start - 1]) == len(table[0]) else []
        header = _names(table[0][:width], [rows[at] for at in subheadings], above)
    else:
        width = max(map(_used_width, table))
        width = max(width, len(table[0]) - all(_is_blank(row[-1]) for row in table))
    unit = "line" if separator else "row"
    notes = [f"Skipped {start:,} {unit}(s) of text above the table."] * bool(start)
    notes += [
        f"Read {unit} {sample[at][0]} as units or more of the header, not as a row."
        for at in subheadings
    ]
    after = max([start, *subheadings]) + has_header
    first = sample[after][0] if after < len(sample) else sys.maxsize // 2
    return Grid(header, width, first, unit, notes)


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(_is_blank, line[1])))


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None


def _used_width(cells: Sequence[Any]) -> int:
    return next(at for at in range(len(cells), 0, -1) if not _is_blank(cells[at - 1]))


def _is_marked(cells: Sequence[Any]) -> bool:
    return isinstance(cells[0], str) and bool(COMMENT.match(cells[0]))


def _usual_width(rows: list[Sequence[Any]]) -> int:
    """Of the later rows, since a preamble may be longer than the table."""
    plain = [row for row in rows if not _is_marked(row)]
    later = plain[len(plain) // 2 :] if len(plain) > MOST_TITLE_LINES else plain
    widths = Counter(map(len, later if len(plain) > 1 else rows))
    return widths.most_common(1)[0][0]


def _is_comment(cells: Sequence[Any], width: int) -> bool:
    """A row may start with #12 or #N/A, so the mark alone is not enough."""
    if not _is_marked(cells):
        return False
    if len(cells) != width or cells[0].strip() in ("#", "//"):
        return True
    return bool(BARE_MARK.match(cells[0])) and not any(map(is_value, cells))


def _unmarked(
    cells: Sequence[Any], width: int, wanted: set[str], in_block: bool, separator: str | None
) -> Sequence[Any]:
    """The mark of a header such as `# year y` is no part of it, unlike that of `# of rooms`."""
    name = cells[0].lstrip("#/ ")
    if not name:
        return cells[1:] if len(cells) == width + 1 and not _is_blank(cells[-1]) else cells
    is_count = fold(name).startswith("of ") or any(_is_marked([cell]) for cell in cells[1:])
    as_programs_write = separator and (separator.isspace() or BARE_MARK.match(cells[0]))
    is_mark = in_block or fold(name) in wanted or (as_programs_write and not is_count)
    return [name, *cells[1:]] if is_mark and fold(cells[0]) not in wanted else cells


def _has_row_names(table: list[Sequence[Any]], separator: str | None) -> bool:
    """Whether each row starts with a name or number of its own, which the header leaves out."""
    header, *body = table
    if any(len(row) != len(header) + 1 for row in body) or all(_is_blank(r[-1]) for r in body):
        return False
    if separator == "," and not any("." in cell for row in body for cell in row):
        return False  # the surplus may come of decimal commas
    names = {row[0].strip() for row in body} - {""}
    return len(names) == len(body) and (
        all(map(str.isdecimal, names)) or _kind(list(names)) == "label"
    )


def _line_with_names(
    rows: list[Sequence[Any]], comments: list[bool], width: int, wanted: set[str]
) -> int | None:
    """A title or a comment may name the target too, so the line most like a header wins."""
    ranks, hits = {}, {}
    for at, row in enumerate(rows):
        texts = {fold(_text(cell)) for cell in row} - {""}
        if not (found := texts & wanted) or _is_like_its_neighbour(rows, at, found):
            continue
        if at >= MOST_TITLE_LINES and not _heads_its_columns(rows[at : at + 20]):
            continue
        follows = any(len(below) == len(row) for below in rows[at + 1 : at + 3])
        is_prose = comments[at] and len(row) != width
        ranks[at] = (not is_prose, len(found), follows, len(texts), at if comments[at] else -at)
        hits[at] = found
        if not comments[at] and opens_a_table(rows[at : at + 6]):  # any later one is a second
            break
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    if all(map(_is_value, hits[best])):  # a name such as 2020 may be a value below
        first = _first_full_line(rows, comments, width)
        return first if first in hits else None
    return best


def _is_like_its_neighbour(rows: list[Sequence[Any]], at: int, names: set[str]) -> bool:
    """A row of data may hold a label such as `y`, but it has its values where the others do."""
    own, near = list(map(is_value, rows[at])), rows[at - 1 if at else 1 : at or 2]
    alike = any(list(map(is_value, row)) == own for row in near)
    return alike and any(own) and not any(map(_is_value, names))


def opens_a_table(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether these are a line of words and five rows of values."""
    full = [row for row in rows[1:] if len(row) == len(rows[0]) and sum(map(is_value, row)) > 1]
    return len(full) == 5 and not any(map(is_value, rows[0]))


def _first_full_line(rows: list[Sequence[Any]], comments: list[bool], width: int) -> int:
    for at, row in enumerate(rows):
        cells = [cell for cell in row if not _is_blank(cell)]
        is_title = len(row) < width or (len(cells) == 1 and width > 1)
        if comments[at] and (at or len(row) != width or any(comments[1:2])):
            continue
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


def _count_subheadings(table: list[Sequence[Any]], missing: Collection[str]) -> int:
    """How many rows under the header have words, such as units, where the rest have values."""
    for count, row in enumerate(table[1 : MOST_SUBHEADINGS + 2]):
        if not _is_subheading(row, table[count + 2 :], missing):
            return count
    return 0


def _is_subheading(row: Sequence[Any], body: list[Sequence[Any]], missing: Collection[str]) -> bool:
    words = {at: cell for at, cell in enumerate(row) if not is_missing(cell, missing)}
    if not "".join(map(str, row)).strip("- "):  # no units at all, or a rule
        words = {at: cell for at, cell in enumerate(row) if not _is_blank(cell)}
    pure = [at for at, cell in words.items() if PURE_NUMBER.fullmatch(str(cell))]
    if len(words) - len(pure) > max(len(pure), 2):
        words = {at: cell for at, cell in words.items() if at not in pure}
    if any(
        not isinstance(c, str) or is_value(c) or AMOUNT.match(c.strip()) for c in words.values()
    ):
        return False
    if any(SHEET_ERROR.fullmatch(word.strip()) for word in words.values()):
        return False
    columns = {at: [cells[at] for cells in body if at < len(cells)] for at in words}
    if any(words[at] in column for at, column in columns.items()):  # a label, so a row
        return False
    return any(_kind(column) not in ("label", None) for column in columns.values())


def _kind(cells: list[Any]) -> str | None:
    """A limit such as <0.05 counts as its number."""
    bare = (LIMIT.sub(r"\2", cell) if isinstance(cell, str) else cell for cell in cells)
    return guess_kind(np.fromiter(bare, object, len(cells)))


def _is_value(cell: Any) -> bool:
    return _kind([cell]) != "label"


def _text(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _names(
    cells: Sequence[Any], subheadings: list[Sequence[Any]], above: Sequence[Any]
) -> list[str]:
    """A name that is blank or repeated is completed from the header's other rows."""
    width = len(cells)
    upper, own, *lower = (_texts(row, width) for row in (above, cells, *subheadings))
    if len(set(upper) - {""}) < 2 and len(set(own) - {""}) == width - own.count(""):
        upper = [""] * width  # a title
    under = lower[0] if lower else [""] * width
    spanned = _spanned(own, under)
    repeats = Counter(spanned)
    names = []
    for at, (top, name) in enumerate(zip(_spanned(upper, own), spanned, strict=True)):
        if not name or repeats[name] > 1:
            pieces = (name, under[at]) if under[at] and not top else (top, name)
            name = " ".join(dict.fromkeys(filter(None, pieces)))
        names.append(name or f"unnamed_{at + 1}")
    require_distinct(names)
    return names


def _texts(cells: Sequence[Any], width: int) -> list[str]:
    texts = ["" if _is_blank(cell) else _text(cell) for cell in cells[:width]]
    return texts + [""] * (width - len(texts))


def _spanned(upper: list[str], lower: list[str]) -> list[str]:
    """A heading also covers the blank cells to its right, as far as the row below has names."""
    spanned = list(upper)
    for at in range(1, len(upper)):
        if not upper[at] and lower[at] and lower[at - 1]:
            spanned[at] = spanned[at - 1]
    return spanned


def _advice(number: int, cells: Sequence[Any]) -> str:
    if any(map(is_value, cells)):
        return (
            f"Complete it or give --skip {number}, and put quotes around any cell that holds the "
            "separator."
        )
    return (
        f"It holds only words. If a second table or a footnote starts there, give --skip {number}- "
        f"to stop above it. --skip {number} leaves out just that one."
    )
