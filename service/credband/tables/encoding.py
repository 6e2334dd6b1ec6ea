"""Rows in the user's terms become a network's inputs. It needs no table library."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from credband.recipe import Reading
from credband.schemas import RowWarning
from credband.tables import cells
from credband.tables.cells import Columns, fold
from credband.tables.inputs import ZERO, Input, compute_inputs
from credband.tables.notation import DAY, EPOCH, READERS, Kind
from credband.tables.spelling import Speller

UNSEEN = -1.0
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true")
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), "false")
PLAIN_NUMBERS = {float, int, NoneType}


def label_key(label: str, boolean: bool = False) -> str:
    """What all spellings of a label share: `Red` and `red`, or `020` and `20.0`."""
    key = fold(label)
    with suppress(ValueError):
        if len(key) <= 15 and key.replace(".", "", 1).lstrip("-").isdecimal():
            key = f"{float(key):.15g}"
    return TRUTHS.get(key, key) if boolean else key


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    min: float
    typical: float
    max: float
    labels: tuple[str, ...] = ()
    """Each has its position as its code."""
    pooled: tuple[str, ...] = ()
    """Rare labels, which share the next code."""
    convention: str | None = None
    """How the training file spelled what could be read in two ways."""

    def __post_init__(self) -> None:
        texts = (self.name, *self.labels, *self.pooled)
        if not (
            self.kind in get_args(Kind)
            and all(isinstance(text, str) for text in texts)
            and -math.inf < self.min <= self.typical <= self.max < math.inf
            and (self.kind in READERS or self.typical in range(len(self.labels)))
            and self.convention in (None, *READERS.get(self.kind, ()))
        ):
            raise ValueError(f"column {self.name!r} is not valid")

    def codes(self, labels: np.ndarray) -> np.ndarray:
        known = {label: self._code(label) for label in set(labels)}
        return np.array([known[label] for label in labels], float)

    def spell(self, value: float) -> Any:
        """The value as JSON gives it."""
        if self.kind == "number":
            return value
        if self.kind in READERS:
            moment = EPOCH + timedelta(
                seconds=value if self.kind == "date" else min(value, DAY - 1)
            )
            day, _, clock = moment.replace(tzinfo=None).isoformat().partition("T")
            return clock if self.kind == "time" else f"{day}T{clock}" if value % DAY else day
        return self.labels[int(value)]

    def describe(self) -> dict[str, Any]:
        seen = {"labels": list(self.labels), "rare_labels": len(self.pooled)}
        if self.kind in READERS:
            seen = {"min": self.spell(self.min), "max": self.spell(self.max)}
        return {"name": self.name, "kind": self.kind, **seen}

    def warning(self, value: float) -> RowWarning:
        """For a value that is missing, or outside `min` to `max`."""
        if math.isnan(value):
            code, message = "missing_value", "No value was given; the answer allows for that."
        elif self.kind in READERS:
            code, message = "out_of_range", f"{self._show(value)} is outside {self._range}."
        else:
            code, message = "unseen_category", "This label is new, so all known ones stand in."
        return {"code": code, "column": self.name, "message": message}

    def _show(self, value: float) -> str:
        with suppress(OverflowError):
            return f"{value:.15g}" if self.kind == "number" else self.spell(value)
        return "The date"

    @cached_property
    def _range(self) -> str:
        return f"the training range, {self._show(self.min)} to {self._show(self.max)}"

    def _code(self, label: str | None) -> float:
        if label is None:
            return math.nan
        if (code := self._by_spelling.get(label)) is None:
            return self._by_key.get(label_key(label, self.kind == "boolean"), UNSEEN)
        return code

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        rare = dict.fromkeys(self.pooled, len(self.labels))
        return rare | {label: code for code, label in enumerate(self.labels)}

    @cached_property
    def _by_key(self) -> dict[str, float]:
        """A key that two labels share names neither."""
        keys = {label: label_key(label, self.kind == "boolean") for label in self._by_spelling}
        shared = Counter(keys.values())
        return {key: self._by_spelling[label] for label, key in keys.items() if shared[key] == 1}


class Encoded(NamedTuple):
    inputs: np.ndarray
    """float32, C-contiguous, rows x width. NaN is a gap for the posterior's draws to fill."""
    warnings: dict[int, list[RowWarning]]
    """Of the rows that have any."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """The model's feature columns. The library, the command line and HTTP all encode here."""

    columns: tuple[Column, ...]
    inputs: np.ndarray
    """A line for each input: see `Input`."""
    missing: tuple[str, ...] = ()
    """Further spellings of "no value"."""

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @property
    def width(self) -> int:
        return len(self.inputs)

    def encode(self, rows: Any) -> Encoded:
        """Encode a DataFrame, a list of dicts, or lists or a 2-D array in the order of `names`."""
        values = self.values(rows)
        inputs, familiar = self.inputs_of(values)
        return Encoded(inputs, {} if familiar else self._warnings(values))

    def inputs_of(self, values: np.ndarray) -> tuple[np.ndarray, bool]:
        """The inputs, and whether no value calls for a warning."""
        inputs = np.empty((len(values), self.width), np.float32)
        return inputs, compute_inputs(self.inputs, self._ranges, values, inputs)

    def values(self, rows: Any) -> np.ndarray:
        """A float for each cell: a number, seconds, or a label's code. NaN is a missing value."""
        if isinstance(rows, Columns):
            found = cells.locate(self.names, list(rows.arrays))
            named = rows._replace(arrays={name: rows.arrays[at] for name, at in found.items()})
            return self._stack(self.speller().read(named, self.kinds))
        cells.require_rows(rows)
        if cells.is_frame(rows):
            return self.values(cells.frame_columns(rows, self.names))
        if cells.is_matrix(rows) and rows.dtype.kind in "fiu" and rows.shape[1] == len(self.names):
            matrix = np.ma.filled(rows.astype(float), np.nan)
            return self.values(Columns(dict(zip(self.names, matrix.T, strict=True))))
        return self._of_lines(cells.lines(rows, self.names))

    def speller(self, reading: Reading | None = None, separator: str = ",") -> Speller:
        """One that knows the training file's conventions."""
        if reading is None:
            reading = self._reading
        else:
            reading = reading.model_copy(update={"missing": (*self.missing, *reading.missing)})
        return Speller(reading, separator, self._habits)

    def describe(self) -> list[dict[str, Any]]:
        return [column.describe() for column in self.columns]

    def example(self) -> dict[str, Any]:
        """A valid row that raises no warning: each column's median, or its commonest label."""
        return {column.name: column.spell(column.typical) for column in self.columns}

    def to_plain(self) -> dict[str, Any]:
        columns = [asdict(column) for column in self.columns]
        return {"columns": columns, "inputs": self.inputs, "missing": self.missing}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """The kernel checks no bounds, so the table of inputs is checked here."""
        columns = tuple(
            Column(**column | {key: tuple(column[key]) for key in ("labels", "pooled")})
            for column in plain["columns"]
        )
        inputs = np.array(plain["inputs"], float, order="C")
        if not (
            inputs.shape[1:] == (len(Input._fields),)
            and np.isin(inputs[:, 0], range(len(columns))).all()
            and np.isin(inputs[:, 1], range(ZERO + 1)).all()
            and np.isfinite(inputs[:, :-1]).all()
            and not np.isinf(inputs).any()
            and (inputs[:, [3, 5]] > 0).all()
        ):
            raise ValueError("its inputs do not fit its columns")
        return cls(columns, inputs, Reading(missing=plain["missing"]).missing)

    def _of_lines(self, lines: list[Any]) -> np.ndarray:
        # NumPy would read True and "1.5" as numbers, so only plain numbers take the quick way.
        if self._all_numbers and set(map(type, chain.from_iterable(lines))) <= PLAIN_NUMBERS:
            try:
                values = np.array(lines, float)
                if not np.isinf(values).any():
                    return values
            except OverflowError:
                pass
        by_column = zip(self.names, zip(*lines, strict=True), strict=True)
        arrays = {name: np.fromiter(column, object, len(lines)) for name, column in by_column}
        return self._stack(self.speller().read_strictly(Columns(arrays), self.kinds))

    def _stack(self, read: dict[str, np.ndarray]) -> np.ndarray:
        values = np.empty((len(read[self.names[0]]), len(self.columns)))
        for at, column in enumerate(self.columns):
            cells = read.pop(column.name)
            values[:, at] = cells if column.kind in READERS else column.codes(cells)
        return values

    def _warnings(self, values: np.ndarray) -> dict[int, list[RowWarning]]:
        warnings: dict[int, list[RowWarning]] = {}
        inside = (self._ranges[:, 0] <= values) & (values <= self._ranges[:, 1])
        for (row, at), value in zip(
            np.argwhere(~inside).tolist(), values[~inside].tolist(), strict=True
        ):
            warnings.setdefault(row, []).append(self.columns[at].warning(value))
        return warnings

    @cached_property
    def _ranges(self) -> np.ndarray:
        """Each column's lowest and highest value, and whether they are codes."""
        return np.array([(c.min, c.max, c.kind not in READERS) for c in self.columns], float)

    @cached_property
    def _all_numbers(self) -> bool:
        return not self.missing and set(self.kinds.values()) == {"number"}

    @cached_property
    def _reading(self) -> Reading:
        return Reading(missing=self.missing)

    @cached_property
    def _habits(self) -> dict[str, str | None]:
        return {column.name: column.convention for column in self.columns}
