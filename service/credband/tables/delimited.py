"""The lines of a text file, split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer

from credband.errors import InputError
from credband.tables.grid import SAMPLED_LINES, Line

# Where several fit, the first wins: a few accents are too little to tell code pages apart.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "cp932", "gbk"]
SAMPLED_BYTES = 1 << 22
# The same here. Commas come late since they mark decimals too. Two spaces mean "two or more".
SEPARATORS = ("\t", ";", "|", ",", "  ", " ")


def text_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        head = file.read(SAMPLED_BYTES)
    if len(head) == SAMPLED_BYTES:  # it must not end within a character
        head = head.rstrip(bytes(range(128, 256)))
    fits = {
        name
        for fit in charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS)
        for name in fit.could_be_from_charset
    }
    encoding = next((name for name in ENCODINGS[2:] if name in fits), "utf_8")
    try:
        with path.open(encoding="utf_8" if _is_utf8(head) else encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file
    except UnicodeError:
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


def _is_utf8(head: bytes) -> bool:
    return b"\0" not in head and head.decode(errors="ignore").encode() == head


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
