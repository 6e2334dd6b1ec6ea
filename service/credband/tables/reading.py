"""Open a table, whatever holds it, as frames of a bounded size whose cells are left as they are.

A frame's index has the numbers that messages give its rows, and is named "line" or "row".
"""

import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
import pyarrow
import python_calamine
from pyarrow import parquet

from credband.errors import InputError
from credband.recipe import Reading
from credband.support.files import user_path
from credband.support.limits import MOST_COLUMNS, require_at_most
from credband.tables import delimited
from credband.tables.cells import Columns, as_array, is_frame, match, require_distinct
from credband.tables.grid import MOST_TITLE_LINES, Grid, Line, find_table

PART_CELLS = 50_000
FEWEST_PART_ROWS = 4000


class Table(NamedTuple):
    names: list[str]
    parts: Iterator[pd.DataFrame]
    separator: str = ","
    has_header: bool = True
    titles: int = 0
    """How many lines with text were skipped above it."""


@contextmanager
def open_table(source: Any, reading: Reading, known: Collection[str]) -> Iterator[Table]:
    """`source` is a frame, a path, or `-` for standard input. `known` helps to find a header."""
    with ExitStack() as stack:
        if is_frame(source):
            table = _frame(source if hasattr(source, "iloc") else source.to_pandas())
        elif isinstance(source, str | PathLike):
            try:
                table = _file(_seekable(user_path(source), stack), reading, known)
            except OSError as error:
                raise InputError(f"Cannot read the table {source}: {error.strerror}.") from None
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
    arrays = {name: as_array(part[label]) for name, label in names.items()}
    return Columns(arrays, lambda at: f"{part.index.name} {part.index[at]}")


def _seekable(path: Path, stack: ExitStack) -> Path:
    """A pipe can be read only once, so it is copied to a file first."""
    if path.is_file():
        return path
    source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
    copy = Path(stack.enter_context(TemporaryDirectory()), "table")
    with copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return copy


def _file(path: Path, reading: Reading, known: Collection[str]) -> Table:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = enumerate(_sheet(path, reading.sheet, known), 1)
        return _from_grid(find_table(rows, known, "row"), reading, "row")
    if start.translate(None, b"\xef\xbb\xbf \t\r\n").startswith((b'{"', b"[{")):
        return _json_lines(path)
    separator, lines = delimited.split_lines(delimited.text_lines(path))
    return _from_grid(find_table(lines, known, "line"), reading, "line", separator)


def _frame(frame: pd.DataFrame) -> Table:
    names = [str(label) for label in frame.columns]
    whole = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    return Table(names, iter([whole] if len(frame) else []))


def _from_grid(grid: Grid, reading: Reading, unit: str, separator: str = ",") -> Table:
    numbered = [f"x{at}" for at in range(1, grid.width + 1)]
    names = grid.header or list(reading.columns) or numbered
    if len(names) != grid.width:
        raise InputError(f"--columns has {len(names)} names, but the table {grid.width} columns.")
    return Table(names, _parts(grid.body, names, unit), separator, bool(grid.header), grid.titles)


def _part_rows(width: int) -> int:
    return max(PART_CELLS // max(width, 1), FEWEST_PART_ROWS)


def _parts(lines: Iterator[Line], names: Sequence[str], unit: str) -> Iterator[pd.DataFrame]:
    while part := list(islice(lines, _part_rows(len(names)))):
        numbers, rows = zip(*part, strict=True)
        cells = np.fromiter(chain.from_iterable(rows), object).reshape(len(rows), len(names))
        yield pd.DataFrame(cells, pd.Index(numbers, name=unit), names, dtype=object)


def _sheet(path: Path, name: str | None, known: Collection[str]) -> list[list[Any]]:
    try:
        with path.open("rb") as file:
            book = python_calamine.load_workbook(file)
        titles = list(match([name], book.sheet_names).values()) if name else book.sheet_names
        grids = {title: _cells(book.get_sheet_by_name(title)) for title in titles}
    except python_calamine.CalamineError as error:
        raise InputError(f"The table is not a readable workbook: {error}.") from None
    filled = [title for title, grid in grids.items() if grid]
    telling = [t for t in filled if match(known, set(chain(*grids[t][:MOST_TITLE_LINES])))]
    if len(telling or filled) != 1:
        listed = ", ".join(map(repr, book.sheet_names))
        raise InputError(f"Name a sheet that holds the table with --sheet: {listed}.")
    return grids[(telling or filled)[0]]


def _cells(sheet: Any) -> list[list[Any]]:
    """Empty rows above stay, so that row numbers are the spreadsheet's. Empty columns go."""
    return [[""]] * sheet.start[0] + sheet.to_python() if sheet.start else []


def _parquet(path: Path) -> Table:
    def parts(file: parquet.ParquetFile) -> Iterator[pd.DataFrame]:
        first = 1
        with _damage_explained():
            for batch in file.iter_batches(_part_rows(len(names)), columns=names):
                part = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
                yield part.set_axis(pd.RangeIndex(first, first := first + len(part), name="row"))

    with _damage_explained():
        file = parquet.ParquetFile(path, pre_buffer=False)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    return Table(names, parts(file))


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"The table is not readable Parquet: {error}") from None


def _json_lines(path: Path) -> Table:
    """Any line may bring a new key, so the file is read twice."""
    names = list(dict.fromkeys(key for _, record in _records(path) for key in record))
    lines = ((at, [record.get(name) for name in names]) for at, record in _records(path))
    return Table(names, _parts(lines, names, "line"))


def _records(path: Path) -> Iterable[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(delimited.text_lines(path), 1):
        try:
            record = orjson.loads(line) if line.strip() else {}
        except orjson.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"JSON Lines has one JSON object a line, but line {number} is none.")
        if record:
            yield number, record
