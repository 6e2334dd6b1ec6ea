"""Write a table as CSV in UTF-8, in which text stays text when a spreadsheet opens it."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd

from credband.errors import InputError
from credband.files import replacing
from credband.tables.reading import NUMBER


def write_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    safe = frame.apply(_quote_formulas)
    header = _quote_formulas(frame.columns.to_series()).tolist()
    safe.to_csv(file, mode="wb", header=header, index=False, lineterminator="\n")
    file.flush()


def save_csv(frame: pd.DataFrame, path: Path) -> None:
    try:
        with replacing(path) as file:
            write_csv(frame, file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _quote_formulas(cells: pd.Series) -> pd.Series:
    if not pd.api.types.is_string_dtype(cells):
        return cells
    stripped = cells.str.strip()
    is_formula = stripped.str.match(r"[=+@-][\s\S]", na=False) & ~stripped.str.fullmatch(
        NUMBER, na=False
    )
    return cells.mask(is_formula, "'" + cells)
