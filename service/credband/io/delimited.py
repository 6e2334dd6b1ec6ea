"""The lines of a text file, split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, takewhile
from pathlib import Path

import chardet

from credband.errors import InputError
from credband.io.cells import fold
from credband.io.grid import COMMENT, Line, opening
from credband.io.values import is_missing, is_value

ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-32 cp1252 cp1251 cp932 gb18030"
# A few accents among numbers are too little to tell code pages apart, so the commonest leads.
HEAD_START = {"cp1252": 0.02}
BLOCK_BYTES = 1 << 20
# The first that fits wins. Commas come late, as they mark decimals too. Two spaces are two or more.
SEPARATORS = ("\t", ";", "|", ",", "  ", " ")
JUDGED_LINES = 200


def text_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:  # a long file is judged where it stops being ASCII
        blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(), b"")
        sample = max(blocks, key=lambda block: not block.isascii(), default=b"")
    guesses = chardet.detect_all(
        sample,
        True,
        max_bytes=2 * BLOCK_BYTES,
        include_encodings=ENCODINGS.split(),
        compat_names=False,
    )
    best = max(
        guesses, key=lambda each: each["confidence"] + HEAD_START.get(str(each["encoding"]), 0)
    )
    try:
        with path.open(encoding=str(best["encoding"]), newline="") as file:
            yield from file
    except (UnicodeError, LookupError):
        raise InputError(
            "The table is neither text in a known encoding, nor a workbook, nor Parquet. "
            "Save it as CSV in UTF-8."
        ) from None


def split_lines(lines: Iterator[str], known: Collection[str]) -> tuple[str, Iterator[Line]]:
    """The separator, and the cells. It is the one that splits the most lines into equally many."""
    sample = opening(lines, lambda line: len(line) // 8)
    for at, line in enumerate(
        takewhile(lambda line: COMMENT.match(line) or line.isspace(), sample)
    ):
        sample[at] = line.replace('"', "") if line.count('"') % 2 else line  # prose opens no quote
    header = _header_line(sample, known)
    below = sample if header is None else [_unmarked(sample[header]), *sample[header + 1 :]]
    judged = ([line for line in below if not COMMENT.match(line)] or below)[:JUDGED_LINES]
    agreement = {separator: _agreement(judged, separator) for separator in SEPARATORS}
    best = max(agreement.values())
    if max(agreement["  "], agreement[" "]) >= agreement["\t"] and _spaces_part_numbers(judged):
        agreement["\t"] = -1
    separator = next(s for s in SEPARATORS if agreement[s] >= (best if " " in s else 0.7 * best))
    return separator, _split(chain(sample, lines), separator, strict=True)


def _header_line(sample: list[str], known: Collection[str]) -> int | None:
    """Where a known name heads the most lines. A long preamble has no say in the separator."""
    wanted, followers = set(map(fold, known)), Counter[int]()
    for separator in "\t", ";", "|", ",", None:
        rows = [_unmarked(line).casefold().split(separator) for line in sample]
        below: Counter[int] = Counter()
        for at, cells in reversed(list(enumerate(rows))):
            if len(cells) > 1 and any(cell.strip().strip('"') in wanted for cell in cells):
                followers[at] = max(followers[at], below[len(cells)])
            below[len(cells)] += 1
    return max(sorted(+followers), key=followers.__getitem__, default=None)


def _unmarked(line: str) -> str:
    return line.lstrip("#/ ")


def _spaces_part_numbers(lines: list[str]) -> bool:
    """Whether most lines have several numbers between two tabs."""

    def holds_several(cell: str) -> bool:
        return len(words := cell.split()) > 1 and not is_value(cell) and all(map(is_value, words))

    return 2 * sum(
        any(map(holds_several, line.split("\t"))) for line in lines if "\t" in line
    ) > len(lines)


def _agreement(sample: list[str], separator: str) -> int:
    widths: Counter[int] = Counter()
    with suppress(InputError):  # the lines before a fault still count
        for _, cells in _split(sample, separator):
            widths[len(cells)] += 1
    return max((count for width, count in widths.items() if width > 1), default=0)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Line]:
    if separator == "  ":
        lines, separator = (re.sub(r"[ \t]{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    elif separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first, above = 1, [""]
    try:
        for cells in reader:
            if strict and reader.line_num > first and _swallowed_rows(cells, above, separator):
                raise _open_quote(first)
            yield first, cells
            first, above = reader.line_num + 1, cells or above
    except csv.Error:
        if reader.line_num > first:
            raise _open_quote(first) from None
        raise InputError(
            f"Line {first} has a cell of more than {csv.field_size_limit():,} characters. "
            f"Shorten it, or give --skip {first}."
        ) from None


def _swallowed_rows(cells: list[str], above: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds rows, as after a stray quote, rather than prose."""
    model = above if any(map(is_value, above)) else cells
    valued = [at for at, cell in enumerate(model) if is_value(cell)]
    for line in (line for cell in cells for line in cell.splitlines()[1:]):
        pieces = line.split(separator)
        telling = [pieces[at] for at in valued if at < len(pieces)]
        is_wide = len(pieces) >= max(len(cells), 2 if telling else 3)
        if is_wide and 2 * sum(is_value(p) or is_missing(p) for p in telling) >= len(telling):
            return True
    return False


def _open_quote(line: int) -> InputError:
    return InputError(
        f"The table's text is broken: the quote that opens in line {line} is not closed there. "
        f"Check its quotes, or give --skip {line}."
    )
