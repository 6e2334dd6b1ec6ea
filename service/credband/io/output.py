"""Write a table part by part. In CSV, text stays text when a spreadsheet opens it."""

import io
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pandas as pd
import pyarrow
from pyarrow import parquet

from credband.errors import InputError
from credband.io.notation import kind_of
from credband.support.files import Readers, replacing

Parts = Iterable[pd.DataFrame]
FORMULA = re.compile(r"\s*[=+@-]\s*\S")


class _Lines(io.StringIO):
    """Python quotes only the breaks that end its rows. So rows end in both, and lose one here."""

    def write(self, row: str) -> int:
        return super().write(row.removesuffix("\r\n") + "\n")


def write_csv(parts: Parts, file: BinaryIO, separator: str = ",") -> None:
    for count, part in enumerate(parts):
        safe = part.apply(lambda c: c if c.dtype.kind in "fiubMm" else _map(c, _quote_formula))
        header = list(map(_quote_formula, part.columns)) if count == 0 else False
        safe.to_csv(
            lines := _Lines(), sep=separator, header=header, index=False, lineterminator="\r\n"
        )
        file.write(lines.getvalue().encode())
        file.flush()


def write_json_lines(parts: Parts, file: BinaryIO) -> None:
    for part in parts:
        names, columns = list(part), [column.tolist() for _, column in part.items()]
        for cells in zip(*columns, strict=True):
            record = dict(zip(names, map(_in_range, cells), strict=True))
            file.write(orjson.dumps(record, default=_as_json, option=orjson.OPT_APPEND_NEWLINE))


def _in_range(cell: Any) -> Any:
    """orjson stops at 64 bits, and JSON does not."""
    return Decimal(cell) if isinstance(cell, int) and abs(cell) >= 2**63 else cell


def _as_json(cell: Any) -> Any:
    if isinstance(cell, Decimal) and cell.is_finite():
        return orjson.Fragment(f"{cell:f}")
    return None if cell is pd.NA or cell is pd.NaT else str(cell)


def write_parquet(parts: Parts, file: BinaryIO) -> None:
    batches = map(_arrow, parts)
    first = next(batches)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch.cast(first.schema))


WRITERS: dict[str, Callable[[Parts, BinaryIO], None]] = {
    ".tsv": lambda parts, file: write_csv(parts, file, "\t"),
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
}


def has_types(path: Path | None) -> bool:
    """Whether the format tells numbers from text."""
    return path is not None and path.suffix.lower() in WRITERS.keys() - {".tsv"}


def save(parts: Parts, path: Path, readers: Readers) -> None:
    """In the format that the suffix names, or else as CSV."""
    if path.suffix.lower() in (".xlsx", ".xls", ".json"):
        raise InputError(f"Cannot write {path.suffix}. Give --out a .csv, .parquet or .jsonl file.")
    try:
        with replacing(path, readers) as file:
            WRITERS.get(path.suffix.lower(), write_csv)(parts, file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _map(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    return pd.Series(list(map(function, column.tolist())), column.index, object)


def _quote_formula(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and FORMULA.match(cell) and kind_of(cell.strip()) != "number"
    return f"'{cell}" if is_formula else cell


def _arrow(part: pd.DataFrame) -> pyarrow.Table:
    """Loose cells become text, so that every part has the same types."""
    loose = {name: "string" for name, dtype in part.dtypes.items() if str(dtype) == "object"}
    return pyarrow.Table.from_pandas(part.astype(loose), preserve_index=False)
