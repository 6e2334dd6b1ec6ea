"""Open a table, whatever holds it, as frames of a bounded size whose cells are left as they are.

A frame's index has the numbers that messages give its rows, and is named "line" or "row".
"""

import math
import re
import shutil
import sys
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import accumulate, chain, islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet
from pydantic_core import from_json

from credband.errors import InputError
from credband.io import delimited, workbooks
from credband.io.cells import Columns, as_pandas, is_frame, require_distinct, take_columns
from credband.io.grid import COMMENT, Grid, Line, Reject, find_table, refuse_line
from credband.io.notation import NO_VALUE
from credband.recipe import Reading
from credband.support.files import user_path
from credband.support.limits import MOST_COLUMNS, MOST_ROWS, require_at_most

PART_CELLS = 50_000
FEWEST_PART_ROWS = 4000
# pandas cannot hold Arrow's views of text and bytes.
VIEWS = {
    pyarrow.string_view(): pyarrow.large_string(),
    pyarrow.binary_view(): pyarrow.large_binary(),
}


class Table(NamedTuple):
    names: list[str]
    parts: Iterator[pd.DataFrame]
    separator: str = ","
    has_header: bool = True
    notes: Callable[[], list[str]] = list
    """On the lines that are no rows. Ask once the parts have been read."""
    is_laid_out: bool = False
    """Whether it is text or a sheet, where a line may hold something other than a row."""


class Skipped:
    """The numbers that `skip` names. A span costs nothing for being long."""

    def __init__(self, reading: Reading) -> None:
        ends = (span.split("-") for span in reading.skip)
        spans = sorted((int(end[0]), int(end[-1]) if end[-1] else math.inf) for end in ends)
        self._firsts = [first for first, _ in spans]
        self._reaches = [0, *accumulate((last for _, last in spans), max)]

    def __bool__(self) -> bool:
        return bool(self._firsts)

    def __contains__(self, number: Any) -> bool:
        return number <= self._reaches[bisect_right(self._firsts, number)]


@contextmanager
def open_table(
    source: Any,
    reading: Reading,
    known: Collection[str],
    bounded: bool = False,
    reject: Reject = refuse_line,
) -> Iterator[Table]:
    """`source` is a frame, a path, or `-` for standard input. `known` helps to find a header.

    A `bounded` table is to be held whole, so text with too many rows is refused before it is read.
    """
    with ExitStack() as stack:
        if is_frame(source):
            table = _without_skipped(_frame(as_pandas(source)), reading)
        elif isinstance(source, str | PathLike):
            path = stack.enter_context(rereadable(Path(source)))
            table = _file(path, reading, known, bounded, reject)
        else:
            raise InputError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
        require_at_most(len(table.names), MOST_COLUMNS, "columns", "Keep only those that matter.")
        require_distinct(table.names)
        first = next(table.parts, None)
        if first is None:
            raise InputError("The table has no rows.", ("rows",))
        yield table._replace(parts=chain([first], table.parts))


def columns_of(part: pd.DataFrame, names: dict[str, str]) -> Columns:
    """`names` maps our name for each wanted column to the table's."""
    return take_columns(part, names)._replace(
        place=lambda at: f"{part.index.name} {part.index[at]}"
    )


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it is copied to a file first."""
    with ExitStack() as stack:
        try:
            path = user_path(path)
            source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            if str(path) == "-" or not path.is_file():
                path = Path(stack.enter_context(TemporaryDirectory()), "table")
                path.touch(0o600)
                with path.open("wb") as file:
                    shutil.copyfileobj(source, file)
        except OSError as error:
            raise InputError(f"Cannot read the table {path}: {error.strerror}.") from None
        yield path


def held_open(source: Any) -> AbstractContextManager[Any]:
    """For a table, in any form, that is to be read more than once."""
    return rereadable(Path(source)) if isinstance(source, str | PathLike) else nullcontext(source)


def name_of(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | PathLike) else None


def _file(
    path: Path, reading: Reading, known: Collection[str], bounded: bool, reject: Reject
) -> Table:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PAR1"):
        return _without_skipped(_parquet(path), reading)
    skipped = Skipped(reading)
    missing = NO_VALUE | {text.strip().lower() for text in reading.missing}
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = enumerate(workbooks.sheet_rows(path, reading.sheet, known), 1)
        kept = [row for row in rows if row[0] not in skipped]
        grid = find_table(kept, known, missing, None)
        names = _names(grid, reading)
        parts = _parts(grid.rows((r for r in kept if r[0] >= grid.first), reject), names, "row")
        return Table(names, parts, ",", bool(grid.header), grid.all_notes, True)
    encoding = reading.encoding or delimited.detect_encoding(path)
    text = partial(_text, path, encoding, skipped)
    uncommented = (line for line in text() if line.strip()[:1] not in "%#/`")
    opening = "".join(islice(uncommented, 2))
    if opening.lstrip().lower().startswith("@relation"):
        end = next((n for n, line in enumerate(text(), 1) if line.lower().startswith("@data")), 1)
        raise InputError(
            f"The table is in Weka's ARFF format. Save it as CSV. Or give --skip 1-{end}, name its "
            "attributes with --columns, and the nominal ones with --categorical too."
        )
    most_cells = path.stat().st_size if bounded else 0
    if re.match(r"\s*\[\s*\{", opening):
        raise InputError("The table is a JSON array. Save it as JSON Lines: one object a line.")
    if re.match(r'\s*\{\s*"', opening):
        if most_cells > 2 * MOST_ROWS:
            _require_few_rows(text())
        return _json_lines(text, reject)
    separator, top = delimited.split_top(text(), known)
    grid = find_table(top, known, missing, separator)
    if not (reading.encoding or encoding.startswith("utf")):
        grid.notes.append(f"Read the text as {encoding}. If names look wrong, give --encoding.")
    if most_cells > max(grid.width, 2) * MOST_ROWS:
        _require_few_rows(islice(text(), grid.first - 1, None))
    names = _names(grid, reading)

    def body() -> Iterator[pd.DataFrame]:
        with delimited.opened(path, encoding) as file:
            size = _part_rows(grid.width)
            for block in delimited.split_body(file, separator, grid, skipped, size, bounded):
                if isinstance(block, list):
                    yield from _parts(grid.rows(block, reject), names, "line")
                else:
                    yield _numbered(*block, "line").set_axis(names, axis=1)

    return Table(names, body(), separator, bool(grid.header), grid.all_notes, True)


def _text(path: Path, encoding: str, skipped: Skipped) -> Iterator[str]:
    with delimited.opened(path, encoding) as file:
        yield from delimited.blanked(file, skipped)


def _require_few_rows(lines: Iterator[str]) -> None:
    count = sum(1 for line in lines if line.strip(" \t\r\n,;|"))
    require_at_most(count, MOST_ROWS, "rows", "Take a random sample.")


def _without_skipped(table: Table, reading: Reading) -> Table:
    if not (skipped := Skipped(reading)):
        return table
    parts = (part.loc[[row not in skipped for row in part.index]] for part in table.parts)
    return table._replace(parts=filter(len, parts))


def _frame(frame: pd.DataFrame) -> Table:
    frame = frame.copy(deep=False)
    for at, dtype in enumerate(frame.dtypes):
        if plain := VIEWS.get(getattr(dtype, "pyarrow_dtype", None)):
            cells = frame.iloc[:, at].array.__arrow_array__().cast(plain)
            frame.isetitem(at, pd.arrays.ArrowExtensionArray(cells))
    names = [str(label) for label in frame.columns]
    whole = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    return Table(names, iter([whole] if len(frame) else []))


def _names(grid: Grid, reading: Reading) -> list[str]:
    names = grid.header or list(reading.columns) or [f"x{at + 1}" for at in range(grid.width)]
    if len(names) != grid.width:
        raise InputError(f"--columns has {len(names)} names, but the table {grid.width} columns.")
    return names


def _part_rows(width: int) -> int:
    return max(PART_CELLS // max(width, 1), FEWEST_PART_ROWS)


def _parts(lines: Iterator[Line], names: list[str], unit: str) -> Iterator[pd.DataFrame]:
    while part := list(islice(lines, _part_rows(len(names)))):
        numbers, rows = zip(*part, strict=True)
        cells = np.fromiter(chain.from_iterable(rows), object).reshape(len(rows), len(names))
        yield pd.DataFrame(cells, pd.Index(numbers, name=unit), names, dtype=object)


def _numbered(first: int, rows: pyarrow.Table | pyarrow.RecordBatch, unit: str) -> pd.DataFrame:
    part = rows.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True, use_threads=False)
    return part.set_axis(pd.RangeIndex(first, first + len(part), name=unit))


def _parquet(path: Path) -> Table:
    def parts(file: parquet.ParquetFile) -> Iterator[pd.DataFrame]:
        first = 1
        with _damage_explained():
            for batch in file.iter_batches(_part_rows(len(names)), columns=names):
                fields = [
                    field.with_type(VIEWS.get(field.type, field.type)) for field in batch.schema
                ]
                yield _numbered(first, batch.cast(pyarrow.schema(fields)), "row")
                first += len(batch)

    with _damage_explained():
        file = parquet.ParquetFile(path, pre_buffer=False)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    return Table(names, parts(file))


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"The table is not readable Parquet: {error}") from None


def _json_lines(text: Callable[[], Iterator[str]], reject: Reject) -> Table:
    """Any line may bring a new key, so the file is read twice."""
    names = list(dict.fromkeys(key for _, record in _records(text(), reject) for key in record))
    records = _records(text(), lambda *told: None)
    lines = ((at, [record.get(name) for name in names]) for at, record in records)
    return Table(names, _parts(lines, names, "line"))


def _records(lines: Iterable[str], reject: Reject) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        record = None
        with suppress(ValueError):
            record = from_json(line) if line.strip() and not COMMENT.match(line) else {}
        if not isinstance(record, dict):
            cause = f"JSON Lines has one JSON object a line, but line {number} is none."
            reject((number, [line.rstrip()]), f"{cause} Correct it, or give --skip {number}.")
        elif record:
            yield number, record
