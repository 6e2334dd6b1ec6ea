"""The rows of a workbook's sheet, as the person who made it sees them."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree

import python_calamine

from credband.errors import InputError
from credband.io.cells import match
from credband.io.grid import SAMPLED_LINES

# The reader holds every cell between a sheet's corners, filled or not.
MOST_EMPTY_CELLS = 5_000_000
LEAST_FILLED = 0.02
BLOCK_BYTES = 1 << 20
FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b(?>[^<>]*? r="([A-Z]{1,3})(\d{1,9})")[^<>]*(?<!/)>(?!</)')
DAMAGE = (
    python_calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    EOFError,
    LookupError,
    RuntimeError,
    ValueError,
)


def sheet_rows(path: Path, name: str | None, known: Collection[str]) -> list[list[Any]]:
    """Of the named sheet, or else the one with a known name. A hidden sheet comes last."""
    try:
        with path.open("rb") as file:  # so that the content tells the format, and not the name
            book = python_calamine.load_workbook(file)
        titles = list(match([name], book.sheet_names).values()) if name else book.sheet_names
        strays = dict(_stray_cells(path, titles))
        grids = {t: _cells(book, t) for t in titles if t not in strays}
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"The table is not a readable workbook: {error}.") from None
    except BaseException as error:  # a panic in the reader's Rust is no Exception
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
        raise InputError(
            "The workbook cannot be read: a cell that is formatted as a date or a duration seems "
            "to hold a huge number. Format it as a number, or save the table as CSV."
        ) from None
    visible = python_calamine.SheetVisibleEnum.Visible
    shown = {sheet.name for sheet in book.sheets_metadata if sheet.visible == visible}
    filled = [title for title, grid in grids.items() if grid]
    telling = [t for t in filled if match(known, set(chain(*grids[t][:SAMPLED_LINES])))]
    if strays and not shown.intersection(telling):
        title, cell = next(iter(strays.items()))
        raise InputError(
            f"Sheet {title!r} has something in cell {cell}, far from the rest, which makes it too "
            "large to read. Delete that cell, or save the table as CSV."
        )
    candidates = [title for title in telling or filled if title in shown] or telling or filled
    if len(candidates) != 1:
        listed = ", ".join(map(repr, book.sheet_names))
        raise InputError(f"Name a sheet that holds the table with --sheet: {listed}.")
    return grids[candidates[0]]


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Each is read on to the end of a tag."""
    with cast(zipfile.ZipExtFile, archive.open(member)) as file:
        while block := file.read(BLOCK_BYTES):
            yield block + file.read(file.peek(512).find(b">") + 1)


def _cells(book: python_calamine.CalamineWorkbook, title: str) -> list[list[Any]]:
    """Empty rows above stay, so that row numbers are the spreadsheet's. Empty columns go."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except python_calamine.MergedCellsNotSupported:  # in ods
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    if not sheet.start:
        return []
    above, aside = sheet.start
    rows = [
        [cell.value if isinstance(cell, python_calamine.CellError) else cell for cell in row]
        for row in sheet.to_python(preserve_errors=True)
    ]
    for (top, left), (bottom, right) in merged:
        top, left = top - above, left - aside
        if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            cell = rows[top][left]
            # Text across columns is a heading or a remark, and so belongs to the first alone.
            end = left + 1 if isinstance(cell, str) else min(right - aside + 1, len(rows[top]))
            for row in rows[top : bottom - above + 1]:
                row[left:end] = [cell] * (end - left)
    return [[""]] * above + rows


def _stray_cells(path: Path, titles: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each sheet of an xlsx file that is vast and all but empty, and the cell that makes it so."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in (members := archive.namelist()):
            return
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        places = {link.get("Id"): link.attrib["Target"].lstrip("/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            title, member = sheet.attrib["name"], "xl/" + places.get(link, "").removeprefix("xl/")
            if title in titles and member in members and (cell := _stray_cell(archive, member)):
                yield title, cell


def _stray_cell(archive: zipfile.ZipFile, member: str) -> str | None:
    count, lowest = 0, dict[bytes, bytes]()  # by column, the last row that fills it
    for block in _blocks(archive, member):
        cells = FILLED_CELL.findall(block)
        count += len(cells)
        lowest.update(cells)
    corners = {(_column_number(c), int(row)): (c + row).decode() for c, row in lowest.items()}
    if not corners:
        return None
    width, height = map(max, zip(*corners, strict=True))
    if width * height < max(MOST_EMPTY_CELLS, count / LEAST_FILLED):
        return None
    return corners[max(corners, key=lambda corner: corner[0] * corner[1])]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
