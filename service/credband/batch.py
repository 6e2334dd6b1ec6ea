"""Predict a file, or a folder of Parquet files, in bounded memory. Its own columns stay."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow
from pyarrow import parquet

from credband.errors import InputError
from credband.io.cells import match
from credband.io.grid import Line, refuse_line
from credband.io.output import write_parquet
from credband.model.fitted import FittedModel, readers_of_sources
from credband.model.tables import read_parts
from credband.model.total import Summing, Total, check_total
from credband.predictive.questions import Questions, interval_column, quantile_column
from credband.recipe import Reading
from credband.schemas import RowWarning
from credband.support.cluster import run_tasks
from credband.support.files import Readers, make_folder, replacing
from credband.support.limits import require_at_most
from credband.support.progress import Progress

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
MOST_REJECTS = 100_000
STAGING = ".credband-"

Parts = Iterator[tuple[pd.DataFrame, pd.DataFrame]]
"""Each as it was given, and as values."""


@dataclass
class WarningCounts:
    """What there is to tell once a table is answered. The keys are a warning's code and column."""

    rows: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    first_messages: dict[tuple[str, str | None], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """On lines that were not taken as rows."""

    def count(self, warnings: Iterable[RowWarning]) -> None:
        for warning in warnings:
            self.rows[key := (warning["code"], warning["column"])] += 1
            self.first_messages.setdefault(key, warning["message"])

    def __add__(self, later: "WarningCounts") -> "WarningCounts":
        messages = later.first_messages | self.first_messages
        return WarningCounts(self.rows + later.rows, messages, self.notes + later.notes)


class Rejects:
    """The lines that could not be read, set aside so that the others get their answers."""

    def __init__(self) -> None:
        self.lines: list[tuple[Line, str]] = []
        self.names: list[str] = []
        """The table's columns, once a row has been read."""

    def add(self, line: Line, reason: str) -> None:
        self.lines.append((line, reason))
        require_at_most(len(self.lines), MOST_REJECTS, "unreadable rows", self.lines[0][1])

    def to_frame(self) -> pd.DataFrame:
        """The table's own columns, any surplus cells, and then each line's number and fault."""
        lines = sorted(self.lines, key=lambda each: each[0][0])
        cells = pd.DataFrame([dict(enumerate(cells)) for (_, cells), _ in lines], dtype=object)
        surplus = [f"surplus_{at + 1}" for at in range(cells.shape[1] - len(self.names))]
        names = self.names + surplus
        faults = pd.DataFrame(
            [(at, why) for (at, _), why in lines], columns=["rejected_line", "rejected_because"]
        )
        return pd.concat(
            [cells.reindex(columns=range(len(names))).set_axis(names, axis=1), faults], axis=1
        )


@dataclass(frozen=True)
class TablePredictor:
    model: FittedModel
    reading: Reading
    questions: Questions
    prefix: str = ""
    with_version: bool = False

    def answer(
        self, table: Any, warned: WarningCounts, typed: bool, rejects: Rejects | None = None
    ) -> Iterator[pd.DataFrame]:
        """If `typed`, text that the model reads as a number or a date is given back as one."""
        for given, values in self._read(table, warned, rejects):
            yield self.join(with_types(given, values) if typed else given, values, warned)

    def total(
        self, table: Path, warned: WarningCounts, rejects: Rejects | None = None
    ) -> pd.DataFrame:
        """One line, for the sum over the rows of a file or a folder."""
        check_total(self.questions)
        summing = Summing(self.model.ensemble.posterior)
        parts = self._read_folder(table) if table.is_dir() else self._read(table, warned, rejects)
        for _, values in parts:
            summing.add(encoded := self.model.encoder.encode(values))
            warned.count(each for _, row in sorted(encoded.warnings.items()) for each in row)
        line = _columns_of(summing.finish(), self.questions)
        return self._stamped(pd.DataFrame([line])).add_prefix(self.prefix)

    def _read(self, table: Any, warned: WarningCounts, rejects: Rejects | None) -> Parts:
        reject = rejects.add if rejects else refuse_line
        for given, values in read_parts(
            self.model, table, self.reading, {}, warned.notes.append, reject
        ):
            if rejects:
                rejects.names = list(given)
            yield given, values
        if rejects and not rejects.names:
            raise InputError(f"No row can be read. {rejects.lines[0][1]}")

    def _read_folder(self, folder: Path) -> Parts:
        for name in _names_in(folder, self.reading):
            with _naming(name):
                yield from read_parts(self.model, folder / name, self.reading, _hive_values(name))

    def _stamped(self, answers: pd.DataFrame) -> pd.DataFrame:
        return answers.assign(version=self.model.version) if self.with_version else answers

    def join(
        self, given: pd.DataFrame, values: pd.DataFrame, warned: WarningCounts
    ) -> pd.DataFrame:
        prediction = self.model.predict(values)
        answers = self._stamped(prediction.to_frame(*self.questions)).add_prefix(self.prefix)
        require_new(list(answers), given)
        warned.count(warning for row in prediction.warnings for warning in row)
        return pd.concat([given, answers], axis=1)


def _columns_of(total: Total, questions: Questions) -> dict[str, float]:
    columns = {"rows": total.rows, "mean": total.mean, "std": total.std}
    for level in questions.levels:
        lower, upper = total.interval(level)
        columns |= {interval_column("lower", level): lower, interval_column("upper", level): upper}
    return columns | {quantile_column(p): total.quantile(p) for p in questions.quantiles}


def require_new(added: list[str], given: pd.DataFrame) -> None:
    if clashes := [name for name in added if name in given]:
        raise InputError(
            f"The table already has a column {clashes[0]!r}. "
            "Give the added columns other names with --prefix, such as --prefix predicted_."
        )


def with_types(given: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    given = given.copy(deep=False)
    for name, label in match(list(values), list(given)).items():
        if given[label].dtype == object and values[name].dtype.kind in "fM":
            given[label] = values[name]
    return given


def predict_folder(
    predictor: TablePredictor, folder: Path, out: Path, progress: Progress
) -> WarningCounts:
    """No file appears in `out` until all are done."""
    folder, out = folder.resolve(), out.resolve()  # workers have working folders of their own
    if out.is_relative_to(folder):
        raise InputError(f"Cannot write {out}: this command reads {folder}. Give another --out.")
    names = _names_in(folder, predictor.reading)
    try:
        with _staged(out, names, readers_of_sources(predictor.model, folder)) as staging:
            tasks = (partial(_predict_file, predictor, folder, name, staging) for name in names)
            counts = run_tasks(tasks, lambda done: progress.update("Predicting", done / len(names)))
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or out}: {error.strerror}.") from None
    return sum(counts, WarningCounts())


def _names_in(folder: Path, reading: Reading) -> list[Path]:
    """Of its files that have rows."""
    if reading.skip:
        raise InputError(f"--skip names the rows of one file, and {folder} is a folder.")
    try:
        names = [path.relative_to(folder) for path in _files(folder) if _rows_in(path)]
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or folder}: {error.strerror}.") from None
    if not names:
        raise InputError(f"The folder {folder} holds no Parquet file with rows.")
    return names


def sources_in(table: Path) -> list[Path]:
    """All whose permissions guard its rows: a file, or a folder with its files and subfolders."""
    names = _names_in(table, Reading()) if table.is_dir() else []
    return [table, *{table / each for name in names for each in (name, *name.parents)}]


@contextmanager
def _naming(name: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {name}: {error}", error.loc) from None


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
def _staged(out: Path, names: list[Path], readers: Readers) -> Iterator[Path]:
    """A hidden folder to write these files in. It lies within `out`, where workers can reach it."""
    if out.is_file() or any(not path.name.startswith(STAGING) for path in out.glob("*")):
        raise InputError(f"Cannot write {out}: it exists. Give --out a new or empty folder.")
    make_folder(out, readers)
    with TemporaryDirectory(prefix=STAGING, dir=out, ignore_cleanup_errors=True) as hidden:
        staging = Path(hidden)
        staging.chmod(out.stat().st_mode)  # workers may run as another user
        for name in names:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
        yield staging
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)


def _predict_file(predictor: TablePredictor, folder: Path, name: Path, out: Path) -> WarningCounts:
    if not (folder.is_dir() and out.is_dir()):
        raise InputError(
            f"A worker cannot see {folder} or {out.parent}. "
            "Put both on storage that every worker has at the same path."
        )
    warned = WarningCounts()
    sources = (folder / each for each in (name, *name.parents))
    readers = readers_of_sources(predictor.model, *sources)
    with _naming(name), replacing(out / name, readers) as file:
        parts = read_parts(predictor.model, folder / name, predictor.reading, _hive_values(name))
        write_parquet((predictor.join(*part, warned) for part in parts), file)
    return warned


def _hive_values(name: Path) -> dict[str, str | None]:
    """The columns that a path such as `site=Oslo/year=2024/0.parquet` stands for."""
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part)
    return {unquote(key): None if text == HIVE_NULL else unquote(text) for key, text in pairs}
