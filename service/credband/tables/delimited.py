"""The lines of a text file, split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import chardet

from credband.errors import InputError
from credband.tables.grid import SAMPLED_LINES, Line

ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-32 cp1252 cp1251 cp932 gb18030"
# A few accents among numbers are too little to tell code pages apart, so the commonest leads.
HEAD_START = {"cp1252": 0.02}
BLOCK_BYTES = 1 << 20
# The first that fits wins. Commas come late, as they mark decimals too. Two spaces are two or more.
SEPARATORS = ("\t", ";", "|", ",", "  ", " ")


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


def split_lines(lines: Iterator[str]) -> tuple[str, Iterator[Line]]:
    """The separator, and the cells. It is the one that splits the most lines into equally many."""
    sample = list(islice(lines, SAMPLED_LINES))
    agreement = {separator: _agreement(sample, separator) for separator in SEPARATORS}
    best = max(agreement.values())
    separator = next(s for s in SEPARATORS if agreement[s] >= (best if " " in s else 0.7 * best))
    return separator, _checked(_split(chain(sample, lines), separator, strict=True))


def _agreement(sample: list[str], separator: str) -> int:
    try:
        widths = Counter(len(cells) for _, cells in _split(sample, separator) if cells)
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Line]:
    if " " in separator:
        lines = (line.strip() + "\n" for line in lines)
    if separator == "  ":
        lines, separator = (re.sub("  +", "\t", line) for line in lines), "\t"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first = 1
    for cells in reader:
        if strict and reader.line_num > first and _swallowed_lines(cells, separator):
            raise csv.Error(f"the quote that opens in line {first} is not closed there")
        yield first, cells
        first = reader.line_num + 1


def _swallowed_lines(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds whole rows, as after a stray quote."""
    later = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(separator) >= max(len(cells) - 1, 2) for line in later)


def _checked(lines: Iterator[Line]) -> Iterator[Line]:
    try:
        yield from lines
    except csv.Error as error:
        raise InputError(f"The table's text is broken: {error}. Check its quotes.") from None
