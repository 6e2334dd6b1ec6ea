"""Open a table: a DataFrame, or a comma-separated UTF-8 file whose first line names the columns."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.tables.cells import gather, require_distinct, suggestion

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
NO_VALUE = ("", "NA", "N/A", "NaN", "nan", "null", "NULL")


def read_table(source: Any) -> pd.DataFrame:
    """The table at a path, or a DataFrame, with text for column names and rows counted from 0."""
    if isinstance(source, str | PathLike):
        return parse_numbers(read_text(Path(source)))
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"A table is a path or a pandas DataFrame, not a {type(source).__name__}.")
    return _named(source, [str(label) for label in source.columns], "The table")


def read_text(path: Path) -> pd.DataFrame:
    """A file's cells as they are spelled."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            # With a header, pandas renames repeated columns and takes spare cells for an index.
            cells = pd.read_csv(file, header=None, dtype=str, na_filter=False)
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}.") from None
    except pd.errors.EmptyDataError:
        raise InputError(f"The table {path} is empty: it has no rows.") from None
    except UnicodeDecodeError:
        raise InputError(f"The table {path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except pd.errors.ParserError as error:
        reason = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"The table {path} is not comma-separated text: {reason}.") from None
    return _named(cells.iloc[1:], cells.iloc[0].tolist(), f"The table {path}")


def parse_numbers(text: pd.DataFrame) -> pd.DataFrame:
    """Turn the cells that spell numbers into numbers. Others stay text, for errors to quote."""
    return pd.DataFrame({name: _parse_column(cells) for name, cells in text.items()})


def target_values(frame: pd.DataFrame, name: str) -> np.ndarray:
    """The target column, as finite float64 numbers."""
    if name not in frame.columns:
        listed = ", ".join(repr(label) for label in frame.columns[:20])
        more = ", ..." if frame.shape[1] > 20 else "."
        hint = suggestion(name, frame.columns) or f" Its columns are {listed}{more}"
        raise InputError(f"The table has no target column {name!r}.{hint}")
    return gather(frame, [name])[:, 0]


def _named(frame: pd.DataFrame, names: list[str], subject: str) -> pd.DataFrame:
    if len(frame) == 0:
        raise InputError(f"{subject} has no rows.", ("rows",))
    require_distinct(names)
    return frame.set_axis(names, axis="columns").reset_index(drop=True)


def _parse_column(cells: pd.Series) -> pd.Series:
    stripped = cells.str.strip()
    is_number = stripped.str.fullmatch(NUMBER)
    numbers = stripped.where(is_number).astype(float)
    is_text = ~(is_number | stripped.isin(NO_VALUE))
    return numbers.astype(object).mask(is_text, cells) if is_text.any() else numbers
