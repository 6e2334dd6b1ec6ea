"""Predict a folder of Parquet files into a folder of the same shape, one task for each file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import pandas as pd
import pyarrow
from pyarrow import parquet

from credband.batch import Job, WarningCounts
from credband.cluster import run_tasks
from credband.errors import InputError
from credband.files import replacing
from credband.progress import Progress
from credband.tables.cells import locate
from credband.tables.parsing import parse_part
from credband.tables.reading import open_table
from credband.tables.writing import write_parquet

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
STAGING = ".credband-"


def predict_folder(job: Job, folder: Path, out: Path, progress: Progress) -> WarningCounts:
    """No file appears in `out` until all are done."""
    folder, out = folder.resolve(), out.resolve()  # workers have working folders of their own
    if out.is_relative_to(folder):
        raise InputError(f"Cannot write {out}: this command reads {folder}. Give another --out.")
    try:
        names = [path.relative_to(folder) for path in _files(folder) if _rows_in(path)]
        if not names:
            raise InputError(f"The folder {folder} holds no Parquet file with rows.")
        with _staged(out, names) as staging:
            tasks = (partial(_predict_file, job, folder, name, staging) for name in names)
            counts = run_tasks(tasks, lambda done: progress.update("Predicting", done / len(names)))
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or out}: {error.strerror}.") from None
    return sum(counts, Counter())


def _files(folder: Path) -> Iterator[Path]:
    """All but hidden ones, and such markers as `_SUCCESS` and `_metadata`."""
    for path in sorted(folder.iterdir()):
        if not (path.name.startswith((".", "_")) and "=" not in path.name):
            yield from _files(path) if path.is_dir() else [path]


def _rows_in(path: Path) -> int:
    try:
        return parquet.read_metadata(path).num_rows
    except (pyarrow.ArrowException, OSError):
        raise InputError(f"{path} is not readable Parquet. Move it out of the folder.") from None


@contextmanager
def _staged(out: Path, names: list[Path]) -> Iterator[Path]:
    """A hidden folder to write these files in. It lies within `out`, where workers can reach it."""
    if out.is_file() or any(not path.name.startswith(STAGING) for path in out.glob("*")):
        raise InputError(f"Cannot write {out}: it exists. Give --out a new or empty folder.")
    out.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=STAGING, dir=out, ignore_cleanup_errors=True) as hidden:
        staging = Path(hidden)
        staging.chmod(out.stat().st_mode)  # workers may run as another user
        for name in names:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
        yield staging
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)


def _predict_file(job: Job, folder: Path, name: Path, out: Path) -> WarningCounts:
    if not (folder.is_dir() and out.is_dir()):
        raise InputError(
            f"A worker cannot see {folder} or {out.parent}. "
            "Put both on storage that every worker has at the same path."
        )
    warned: WarningCounts = Counter()
    try:
        with replacing(out / name) as file:
            write_parquet(_answers(job, folder / name, _hive_values(name), warned), file)
    except InputError as error:
        raise InputError(f"In {name}: {error}", error.loc) from None
    return warned


def _hive_values(name: Path) -> dict[str, str | None]:
    """The columns that a path such as `site=Oslo/year=2024/0.parquet` stands for."""
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part)
    return {unquote(key): None if text == HIVE_NULL else unquote(text) for key, text in pairs}


def _answers(
    job: Job, path: Path, hive: dict[str, str | None], warned: WarningCounts
) -> Iterator[pd.DataFrame]:
    """The model sees the path's columns too, and they stay in the path."""
    encoder = job.model._encoder
    with open_table(path, job.reading, encoder.names) as table:
        added = [key for key in hive if key not in table.names]
        names, speller = locate(encoder.names, table.names + added), encoder.speller(job.reading)
        for part in table.parts:
            for key in added:
                part[key] = pd.Series(hive[key], part.index, object)
            values = parse_part(part, names, encoder.kinds, speller)
            yield job.join(part, values, warned).drop(columns=added)
