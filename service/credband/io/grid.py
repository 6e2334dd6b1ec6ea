"""Find the table in a grid of cells, below any title, under no, one or several header rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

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
COMMENT = re.compile(r"\s*(?:#|//)")
BARE_MARK = re.compile(r"\s*(?:#+|//)(?:\s|$)")
AMOUNT = re.compile(r"[<>≤≥~]?=? ?[-+]?[.,]?\d(?!/)")  # such as <0.05 and 9 g/L, but not 1/s
PURE_NUMBER = re.compile(r"1(?:e-\d+)?")  # the unit of a count or a ratio


Reject = Callable[[Line, str], None]
"""It hears of a line that cannot be read, and why. If it returns, the reading goes on."""


def refuse_line(line: Line, reason: str) -> None:
    raise InputError(reason)


class Grid(NamedTuple):
    header: list[str] | None
    width: int
    body: Iterator[Line]
    notes: Callable[[], list[str]]
    """On the lines that are no rows. Those within the body are known once it has been read."""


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
    lines: Iterable[Line],
    known: Collection[str],
    missing: Collection[str],
    unit: str,
    reject: Reject,
) -> Grid:
    """`known` has names that the header should hold. `unit` is what messages call a line."""
    filled = (line for line in lines if not all(map(_is_blank, line[1])))
    sample = opening(filled, lambda line: len(line[1]))
    if not sample:
        raise InputError("The table is empty: it has no rows.")
    usual = _usual_width([cells for _, cells in sample])
    require_at_most(usual, MOST_COLUMNS, "columns", "Keep only those that matter.")
    wanted = set(map(fold, known))
    comments = [_is_comment(cells, usual) for _, cells in sample]
    rows = [
        _unmarked(cells, usual, wanted, any(comments[at - 1 : at])) if comments[at] else cells
        for at, (_, cells) in enumerate(sample)
    ]
    named = _line_with_names(rows, comments, usual, wanted)
    start = _first_full_line(rows, comments, usual) if named is None else named
    below = [at for at in range(start + 1, len(rows)) if not comments[at]][:SAMPLED_LINES]
    table = [rows[at] for at in (start, *below)]
    has_header = named is not None or _heads_its_columns(table)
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
    remarks: list[int] = []

    def notes() -> list[str]:
        said = [f"Skipped {start:,} {unit}(s) of text above the table."] * bool(start)
        said += [
            f"Read {unit} {sample[at][0]} as units or more of the header, not as a row."
            for at in subheadings
        ]
        if remarks:
            said.append(f"Skipped {len(remarks):,} comment(s), the first in {unit} {remarks[0]}.")
        return said

    rest = (sample[at] for at in range(start + has_header, len(sample)) if at not in subheadings)
    return Grid(header, width, _fitted(chain(rest, filled), width, unit, remarks, reject), notes)


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None


def _used_width(cells: Sequence[Any]) -> int:
    return max(at for at, cell in enumerate(cells, 1) if not _is_blank(cell))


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


def _unmarked(cells: Sequence[Any], width: int, wanted: set[str], in_block: bool) -> Sequence[Any]:
    """The mark of a header such as `# year y` is no part of it, unlike that of `# of rooms`."""
    name = cells[0].lstrip("#/ ")
    if not name:
        return cells[1:] if len(cells) == width + 1 and not _is_blank(cells[-1]) else cells
    is_mark = fold(cells[0]) not in wanted and (in_block or fold(name) in wanted)
    return [name, *cells[1:]] if is_mark else cells


def _line_with_names(
    rows: list[Sequence[Any]], comments: list[bool], width: int, wanted: set[str]
) -> int | None:
    """A title or a comment may name the target too, so the line most like a header wins."""
    ranks, hits = {}, {}
    for at, row in enumerate(rows):
        texts = {fold(_text(cell)) for cell in row} - {""}
        if not (found := texts & wanted):
            continue
        if at >= MOST_TITLE_LINES and not _heads_its_columns(rows[at : at + 20]):
            continue
        follows = any(len(below) == len(row) for below in rows[at + 1 : at + 3])
        is_prose = comments[at] and len(row) != width
        ranks[at] = (not is_prose, len(found), follows, len(texts), at if comments[at] else -at)
        hits[at] = found
        if not comments[at] and _opens_a_table(rows[at : at + 6]):  # any later one is a second
            break
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    if all(map(_is_value, hits[best])):  # a name such as 2020 may be a value below
        first = _first_full_line(rows, comments, width)
        return first if first in hits else None
    return best


def _opens_a_table(rows: list[Sequence[Any]]) -> bool:
    words, *body = rows
    full = [row for row in body if len(row) == len(words) and sum(map(is_value, row)) > 1]
    return len(full) == 5 and not any(map(is_value, words))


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


def _fitted(
    lines: Iterable[Line], width: int, unit: str, remarks: list[int], reject: Reject
) -> Iterator[Line]:
    """The comments' numbers are added to `remarks`."""
    for number, cells in lines:
        if len(cells) > width >= _used_width(cells):
            cells = cells[:width]
        if _is_comment(cells, width):
            remarks.append(number)
        elif len(cells) == width:
            yield number, cells
        else:
            advice = (
                f"Complete it or give --skip {number}, and put quotes around any cell that holds "
                "the separator."
                if any(map(is_value, cells))
                else f"It holds only words. If a second table or a footnote starts there, give "
                f"--skip {number}- to stop above it. --skip {number} leaves out just that one."
            )
            held = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
            cause = f"The table has {width} columns, but {unit} {number} has {held}."
            reject((number, cells), f"{cause} {advice}")
