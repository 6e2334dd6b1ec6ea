"""The lines of a text file, split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from itertools import accumulate, chain, islice, takewhile
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import compute

from credband.errors import InputError
from credband.io.cells import fold
from credband.io.grid import COMMENT, Grid, Line, opening, opens_a_table
from credband.io.notation import NO_LABEL
from credband.io.values import is_missing, is_value

# A longer list only adds wrong answers on a few short names.
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp932 cp949 gb18030 cp1251 cp1252"
ENCODINGS += " cp1253"
# As UTF-8 and other alphabets spell. A lone accent, as in año, fits any code page equally well.
TELLING = re.compile(rb"[\x80-\xff]{3}|[\x80-\xff][\x80-\xbf]|[\x80-\x9f].[\x80-\xff]|\0")
BLOCK_BYTES = 1 << 16
SAMPLED_CELLS = 500
# The first that fits wins. Commas come late, as they mark decimals too. Two spaces are two or more.
SEPARATORS = ("\t", ";", "|", ",", "  ", " ")
JUDGED_LINES = 200
HELD_BYTES = 1 << 22  # read at once, of a table that is to be held whole
COMMENTED = re.compile(r'\n[ \t"]*+(?:#|//)')


def detect_encoding(path: Path) -> str:
    """From the cells that are not ASCII: among thousands of digits, a few letters are lost."""
    cells: list[bytes] = []
    with path.open("rb") as file:
        while len(cells) < SAMPLED_CELLS and (block := file.read(BLOCK_BYTES)):
            if b"\0" in block:  # UTF-16 and UTF-32 do not split by bytes
                cells = [block]
                break
            if not block.isascii():
                block += file.readline(BLOCK_BYTES)
                cells += [cell for cell in re.split(rb"[,;\t\r\n]", block) if not cell.isascii()]
    found = chardet.detect(
        b",".join(dict.fromkeys(cells)) if any(map(TELLING.search, cells)) else b"",
        include_encodings=ENCODINGS.split(),
        empty_input_encoding="cp1252" if cells else "utf-8",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        raise InputError(
            f"The table is not readable as {encoding} text, nor as a workbook or Parquet. "
            "Save it as CSV in UTF-8, or name its encoding with --encoding."
        ) from None


def blanked(lines: Iterator[str], skipped: Container[int], first: int = 1) -> Iterator[str]:
    """A skipped line is blank, so the others keep their numbers, and its quotes do no harm."""
    return (
        ("\n" if at in skipped else line for at, line in enumerate(lines, first))
        if skipped
        else lines
    )


def split_top(lines: Iterator[str], known: Collection[str]) -> tuple[str, Iterator[Line]]:
    """The separator, and the cells. It is the one that splits the most lines into equally many."""
    sample = list(islice(lines, JUDGED_LINES + 1))
    top = [re.split("[\t;|,]", line) for line in sample[:6]]
    if _header_line(sample[:6], known) == 0 and opens_a_table(top):
        lines = iter(())  # there is no preamble to get past
    sample = opening(lines := chain(sample, lines), lambda line: len(line) // 8)
    for at, line in enumerate(
        takewhile(lambda line: COMMENT.match(line) or line.isspace(), sample)
    ):
        sample[at] = line.replace('"', "") if line.count('"') % 2 else line  # prose opens no quote
    header = _header_line(sample, known)
    below = sample if header is None else [_unmarked(sample[header]), *sample[header + 1 :]]
    judged = ([line for line in below if not COMMENT.match(line)] or below)[:JUDGED_LINES]
    agreement = {separator: _agreement(judged, separator) for separator in SEPARATORS}
    if header is not None and "," not in below[0]:  # then the rows' commas mark decimals
        agreement[","] = -1
    if header is None and {*map(fold, known)} & {fold(line.strip()) for line in sample}:
        agreement[" "] = agreement["  "] = -1  # the header of a lone column, such as `OD 450`
    best = max(agreement.values())
    if max(agreement["  "], agreement[" "]) >= agreement["\t"] and _spaces_part_numbers(judged):
        agreement["\t"] = -1
    separator = next(s for s in SEPARATORS if agreement[s] >= (best if " " in s else 0.7 * best))
    return separator, (line for line, _ in _split(chain(sample, lines), separator, strict=True))


def split_body(
    file: TextIO, separator: str, grid: Grid, skipped: Container[int], size: int, held: bool
) -> Iterator[list[Line] | tuple[int, pyarrow.Table]]:
    """In blocks of `size` lines. For a table that is to be `held` whole, all but the first are
    larger, and Arrow splits those that are plain rows. They come with their first line's number."""
    first = grid.first
    text = "".join(islice(file, first - 1, first - 1 + size))
    while text:
        if held and not skipped and (table := _plain_rows(text, separator, grid.width)):
            yield first, table
            first += len(table) + _last_breaks(text) - 1
        else:
            block, rows = StringIO(text, newline=""), []
            lines = blanked(chain(block, file), skipped, first)
            for line, after in _split(lines, separator, first, strict=True):
                rows.append(line)
                first = after
                if block.tell() == len(text):  # the last quoted cell may have run on into `file`
                    break
                if len(rows) == size:
                    yield rows
                    rows = []
            yield rows
        text = file.read(HELD_BYTES) + file.readline() if held else "".join(islice(file, size))


def _plain_rows(text: str, separator: str, width: int) -> pyarrow.Table | None:
    """The cells as text, if each line is one whole row."""
    if " " in separator or text.endswith("\r"):
        return None
    if any(mark in text and COMMENTED.search(f"\n{text}") for mark in "#/"):
        return None
    if '"' in text:  # Arrow takes no quote after a space, and lets the last stay open
        is_open = text.rstrip().rpartition("\n")[2].count('"') % 2
        if is_open or (' "' in text and re.search(f'[\n{separator}] +"', f"\n{text}")):
            return None
    data = np.frombuffer(text.encode(), np.uint8)
    lengths = np.diff(np.flatnonzero(data == ord("\n")), prepend=0, append=len(data))
    kinds = dict.fromkeys(map(str, range(width)), "string")
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=list(kinds), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, null_values=NO_LABEL, strings_can_be_null=True, check_utf8=False
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    gaps = (np.array(compute.utf8_is_space(cells).fill_null(True)) for cells in table.columns)
    has_blank_row = all(blank.any() for blank in accumulate(gaps, np.logical_and))
    is_plain = len(table) == len(lengths) - _last_breaks(text)
    is_plain &= lengths.max() <= csv.field_size_limit()
    return table if is_plain and not has_blank_row else None


def _last_breaks(text: str) -> int:
    return list(takewhile("\r\n".__contains__, reversed(text))).count("\n")


def _header_line(sample: list[str], known: Collection[str]) -> int | None:
    """Where a known name heads the most lines. A long preamble has no say in the separator."""
    wanted, followers = set(map(fold, known)), Counter[int]()
    lines = [_unmarked(line).casefold() for line in sample]
    whole = "".join(lines)
    for separator in filter(whole.__contains__, "\t;|, "):
        below: Counter[int] = Counter()
        for at, line in reversed(list(enumerate(lines))):
            cells = re.findall(r'"[^"]*"|\S+', line) if separator == " " else line.split(separator)
            if len(cells) > 1 and not wanted.isdisjoint([c.strip('" \t\r\n') for c in cells]):
                followers[at] = max(followers[at], below[len(cells)], below[len(cells) + 1] - 1)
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
        for (_, cells), _ in _split(sample, separator):
            widths[len(cells)] += 1
    return max((count for width, count in widths.items() if width > 1), default=0)


def _split(
    lines: Iterable[str], separator: str, start: int = 1, strict: bool = False
) -> Iterator[tuple[Line, int]]:
    """Lines of any width, each with the number of the next."""
    if separator == "  ":
        lines, separator = (re.sub(r"[ \t]{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    elif separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first, above = start, [""]
    try:
        for cells in reader:
            after = start + reader.line_num
            if strict and after > first + 1 and _swallowed_rows(cells, above, separator):
                raise _open_quote(first)
            yield (first, cells), after
            first, above = after, cells or above
    except csv.Error:
        if start + reader.line_num > first + 1:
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
