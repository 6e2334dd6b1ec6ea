"""Rows in the user's terms become a network's inputs. It needs no table library."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple, Self, get_args
from zlib import crc32

import numpy as np

from credband.features.background import ROWS
from credband.features.disclosure import estimate_shown
from credband.features.example import make_example
from credband.features.inputs import CODE, SIZES, TRIALS, Input, compute_inputs
from credband.features.novelty import Clusters
from credband.features.unusual import unusual_warnings
from credband.io import cells
from credband.io.cells import Columns, fold
from credband.io.notation import DAY, EPOCH, FALSE, READERS, TRUE, Kind
from credband.io.parser import ColumnFormat, Parser
from credband.io.values import zones
from credband.observations import NEW_BATCH
from credband.recipe import Reading
from credband.schemas import RowWarning

UNSEEN = float(NEW_BATCH)
TRUTHS = dict.fromkeys(TRUE, "true") | dict.fromkeys(FALSE, "false")
PLAIN_NUMBERS = {float, int, NoneType}
MOST_SHOWN = 5  # known labels, in the warning of a new one
MOST_RARE_SHOWN = 30
LONGEST_SHOWN = 60
NO_ZONE = "It names no time zone, though training's dates did, and is taken as UTC. Add its offset."


def label_key(label: str, boolean: bool = False) -> str:
    """What all spellings of a label share: `Red` and `red`, or `020` and `20.0`."""
    key = fold(label)
    if key.startswith(("(", "[")):  # pandas spells the bin (0, 5] as (0.0, 5.0] beside a gap
        key = key.replace(".0,", ",").replace(".0]", "]").replace(".0)", ")")
    with suppress(ValueError):
        if len(key) <= 15 and key.replace(".", "", 1).lstrip("-").isdecimal():
            key = f"{float(key):.15g}"
    return TRUTHS.get(key, key) if boolean else key


def _slips(label: str) -> list[str]:
    """What two labels share if one is a slip of the other: all but a letter, or their start."""
    key = fold(label[:LONGEST_SHOWN])
    slips = [key, *(key[:at] + key[at + 1 :] for at in range(len(key))), key[:4]]
    return [slip for slip in slips if len(slip) > 2]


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
    """Rare labels, whose codes come next. To the network they are all one."""
    convention: str | None = None
    """How the training file spelled what could be read in two ways."""
    zoned: bool = False
    """Whether the training dates were in a time zone other than UTC."""
    values: tuple[float, ...] = ()
    """All that a number had, if they were few."""
    shown: tuple[float, ...] = ()
    """Those of `values`, or of the labels' codes, that are common enough for a reply to name."""

    def __post_init__(self) -> None:
        texts = (self.name, *self.labels, *self.pooled)
        if not (
            self.kind in get_args(Kind)
            and all(isinstance(text, str) for text in texts)
            and -math.inf < self.min <= self.typical <= self.max < math.inf
            and (self.kind in READERS or self.typical in range(len(self.labels)))
            and all(self.min <= value <= self.max for value in self.values)
            and set(self.shown) <= {*self.values, *range(len(texts) - 1)}
            and self.zoned in (False, self.kind == "date")
            and self.convention in (None, *READERS.get(self.kind, ()))
        ):
            raise ValueError(f"column {self.name!r} is not valid")

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        keys = {"labels", "pooled", "values", "shown"}.intersection(plain)
        lists = {key: tuple(plain[key]) for key in keys}
        return cls(**{**plain, **lists})

    def codes(self, labels: np.ndarray) -> np.ndarray:
        known = {label: self._code(label) for label in set(labels)}
        return np.array([known[label] for label in labels], float)

    def spell(self, value: float) -> Any:
        """The value as JSON gives it."""
        if self.kind == "number":
            return value
        if self.kind == "time" and not 0 <= value <= DAY:
            minutes, second = divmod(round(abs(value)), 60)
            return f"{'-' * (value < 0)}{minutes // 60:02}:{minutes % 60:02}:{second:02}"
        if self.kind in READERS:
            moment = EPOCH + timedelta(
                seconds=value if self.kind == "date" else min(value, DAY - 1)
            )
            day, _, clock = moment.replace(tzinfo=None).isoformat().partition("T")
            return clock if self.kind == "time" else f"{day}T{clock}" if value % DAY else day
        return (self.labels + self.pooled)[int(value)]

    def describe(self) -> dict[str, Any]:
        labels, pooled = self._named[: len(self.labels)], self._named[len(self.labels) :]
        seen = {"labels": labels, "rare_labels": len(self.labels + self.pooled) - len(labels)}
        if pooled:
            seen["rare_examples"] = pooled[:MOST_RARE_SHOWN]
        if self.kind in READERS:
            seen = {"min": self.spell(self.min), "max": self.spell(self.max)}
        if self.values and self.shown:
            seen["values"] = self.listed
        return {"name": self.name, "kind": self.kind, **seen}

    @property
    def listed(self) -> list[float]:
        """A number's shown values, and its ends, which its range gives away."""
        return sorted({self.min, *self.shown, self.max})

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest value or code."""
        return self.min, self.max + len(self.pooled[1:])

    @cached_property
    def familiar(self) -> tuple[float, float]:
        """The ends, also as they become when sent as float32."""
        ends = list(self.ends)
        if self.kind == "number":
            rounded = [np.float32(end) for end in ends if abs(end) < 3e38]
            ends += [*map(float, rounded), *(float(str(end)) for end in rounded)]
        return min(ends), max(ends)

    def warning(self, value: float, label: str | None = None) -> RowWarning:
        """For a value that is missing or not familiar. An unseen `label` comes with its code."""
        if math.isnan(value):
            code, message = "missing_value", "No value was given; the answer allows for that."
        elif self.kind in READERS:
            code, message = "out_of_range", f"{self.show(value)} is outside {self._range}."
        else:
            code, message = "unseen_category", self._unseen(label or "")
        return {"code": code, "column": self.name, "message": message}

    def _unseen(self, label: str) -> str:
        said = f"The label {label[:LONGEST_SHOWN]!r} is new, so all known ones stand in."
        for slip in _slips(label):
            if near := self._by_slip.get(slip):
                return f"{said} Did you mean {near}?"
        if not (named := [known[:LONGEST_SHOWN] for known in self._named[:MOST_SHOWN]]):
            return said
        more = len(self._by_spelling) > len(named)
        return f"{said} They are {', '.join(named)}{', ...' if more else '.'}"

    @cached_property
    def _named(self) -> list[str]:
        """The labels that a reply may hold, commonest first."""
        shown = {0, 1} if self.kind == "boolean" else set(self.shown)
        return [label for code, label in enumerate(self.labels + self.pooled) if code in shown]

    @cached_property
    def _by_slip(self) -> dict[str, str]:
        """An index, since comparing each new label with each known one would stall a batch."""
        known = self._named[:2000]
        return {slip: label for label in reversed(known) for slip in _slips(label)}

    def show(self, value: float) -> str:
        with suppress(OverflowError):
            return f"{value:.15g}" if self.kind == "number" else self.spell(value)
        return "The date"

    @cached_property
    def _range(self) -> str:
        return f"the training range, {self.show(self.min)} to {self.show(self.max)}"

    def _code(self, label: str | None) -> float:
        if label is None:
            return math.nan
        if (code := self._by_spelling.get(label)) is None:
            return self._by_key.get(label_key(label, self.kind == "boolean"), UNSEEN)
        return code

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.labels + self.pooled)}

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
    new_batches: np.ndarray | None = None
    """With batches: a code below `NEW_BATCH` that the rows which name one new batch share, or 0."""


class _Read(NamedTuple):
    values: np.ndarray
    labels: Mapping[str, np.ndarray] = {}
    """By column, the text behind the codes."""
    zoneless: Mapping[str, np.ndarray] = {}
    """By column, which dates lack the time zone that training's had."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """The model's feature columns. The library, the command line and HTTP all encode here."""

    columns: tuple[Column, ...]
    inputs: np.ndarray
    """A line for each input: see `Input`."""
    missing: tuple[str, ...] = ()
    """Further spellings of "no value"."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Of the features and the target, where every training cell had one."""
    clusters: Clusters | None = None
    background: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """Made-up rows, as values. A trial fit or a baseline has none."""
    batch: Column | None = None
    """It is no feature, and a row need not have it. If there is one, its code is the last input."""
    target_labels: tuple[str, ...] = ()
    """If the target was two words: the one that counts as 0, and the one that counts as 1."""

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @property
    def width(self) -> int:
        """How many inputs the network takes. After them come the labels' codes, and any size."""
        return int(np.sum(self.inputs[:, 1] < CODE))

    @cached_property
    def sizes(self) -> dict[str, str]:
        """By name, the role of any column that is a row's size: exposure or trials."""
        column, function = self.inputs[-1, :2]
        return {self.names[int(column)]: role for role in SIZES if SIZES[role] == function}

    @property
    def size_at(self) -> int | None:
        """Which input that is."""
        return len(self.inputs) - 1 if self.sizes else None

    @property
    def batch_count(self) -> int:
        return len(self.batch.labels) if self.batch else 0

    @property
    def batch_column(self) -> str | None:
        """A row may have this column too, to name its batch."""
        return self.batch.name if self.batch else None

    def locate(self, present: Sequence[str]) -> dict[str, str]:
        """A table's own names for the features, and for the batch if it has that."""
        batch = cells.match([self.batch.name] if self.batch else [], present)
        return cells.locate(self.names, present) | batch

    def encode(self, rows: Any) -> Encoded:
        """Encode a DataFrame, a list of dicts, or lists or a 2-D array in the order of `names`."""
        read = self._read(rows)
        inputs, familiar = self.inputs_of(read.values)
        warnings = {} if familiar and not read.zoneless else self._warnings(read)
        if self.clusters and (far := self.clusters.far_rows(inputs)):
            names = [self.names[int(at)] for at in self.inputs[self.clusters.inputs, 0]]
            said = unusual_warnings(self.clusters, inputs[far], names)
            for row, warning in zip(far, said, strict=True):
                warnings.setdefault(row, [warning])
        if not self.batch:
            return Encoded(inputs, warnings)
        labels = self._batch_labels(rows)
        codes = self.batch.codes(labels)
        new = np.zeros(len(codes), np.float32)
        for row in np.flatnonzero(codes == UNSEEN).tolist():
            new[row] = NEW_BATCH - 1 - crc32(ascii(label_key(labels[row])).encode()) % 2**23
        codes = np.nan_to_num(codes, nan=NEW_BATCH).astype(np.float32)
        return Encoded(np.column_stack([inputs, codes]), warnings, new)

    def encode_values(self, values: np.ndarray) -> Encoded:
        """Of rows as `values` gives them, perhaps with batches last. It has no warnings."""
        count = len(self.columns)
        inputs, _ = self.inputs_of(np.ascontiguousarray(values[:, :count]))
        if self.batch:
            named = values.shape[1] > count
            batches = values[:, count] if named else np.full(len(values), NEW_BATCH)
            inputs = np.column_stack([inputs, batches.astype(np.float32)])
        return Encoded(inputs, {})

    def batches(self, rows: Any) -> np.ndarray:
        """Each row's batch. One that names none, or one that training did not see, is new."""
        assert self.batch
        codes = self.batch.codes(self._batch_labels(rows))
        return np.nan_to_num(codes, nan=NEW_BATCH).astype(np.int32)

    def _batch_labels(self, rows: Any) -> np.ndarray:
        name = str(self.batch_column)
        given = Columns({name: cells.optional_column(rows, name)})
        return self.parser().read_strictly(given, {name: "label"})[name]

    def inputs_of(self, values: np.ndarray) -> tuple[np.ndarray, bool]:
        """The inputs, and whether no value calls for a warning."""
        inputs = np.empty((len(values), len(self.inputs)), np.float32)
        return inputs, compute_inputs(self.inputs, self._ranges, values, inputs)

    def values(self, rows: Any) -> np.ndarray:
        """A float for each cell: a number, seconds, or a label's code. NaN is a missing value."""
        return self._read(rows).values

    def parser(self, reading: Reading | None = None, separator: str = ",") -> Parser:
        """One that knows the training file's conventions."""
        if reading is None:
            reading = self._reading
        else:
            reading = reading.model_copy(update={"missing": (*self.missing, *reading.missing)})
        return Parser(reading, separator, self._formats, sizes=self.sizes)

    def describe(self) -> list[dict[str, Any]]:
        roles = {name: {"role": role} for name, role in self.sizes.items()}
        return [column.describe() | roles.get(column.name, {}) for column in self.columns]

    def example(self) -> dict[str, Any]:
        """A made-up row within the training ranges."""
        pairs = zip(self.columns, self.example_values.tolist(), strict=True)
        return {c.name: None if math.isnan(value) else c.spell(value) for c, value in pairs}

    @cached_property
    def example_values(self) -> np.ndarray:
        return make_example(self)

    def to_plain(self) -> dict[str, Any]:
        columns = [asdict(column) for column in self.columns]
        return {
            "columns": columns,
            "inputs": self.inputs,
            "missing": self.missing,
            "units": dict(self.units),
            "clusters": self.clusters and self.clusters._asdict(),
            "background": self.background,
            "batch": self.batch and asdict(self.batch),
            "target_labels": self.target_labels,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any], rows: int) -> Self:
        """The kernel checks no bounds, so the table of inputs is checked here.

        `rows` is how many it was fitted on.
        """
        columns = tuple(map(Column.from_plain, plain["columns"]))
        batch = None if plain["batch"] is None else Column.from_plain(plain["batch"])
        if batch and (batch.pooled or batch.kind != "label"):
            raise ValueError("its batches are not valid")
        inputs = np.array(plain["inputs"], float, order="C")
        if not (
            inputs.shape[1:] == (len(Input._fields),)
            and np.isin(inputs[:, 0], range(len(columns))).all()
            and np.isin(inputs[:, 1], range(TRIALS + 1)).all()
            and (inputs[:-1, 1] <= CODE).all()
            and np.isfinite(inputs[:, :-1]).all()
            and not np.isinf(inputs).any()
            and (inputs[:, [3, 5]] > 0).all()
        ):
            raise ValueError("its inputs do not fit its columns")
        units = dict(plain["units"])
        if not all(isinstance(unit, str) for unit in units.values()):
            raise ValueError("its units are not text")
        clusters = plain["clusters"] and Clusters.from_plain(plain["clusters"], len(inputs))
        missing = Reading(missing=plain["missing"]).missing
        background = np.array(plain["background"], float).reshape(-1, len(columns))
        if len(background) not in (0, ROWS) or np.isnan(background).any():
            raise ValueError("its background does not fit its columns")
        background = background.clip(*np.transpose([column.ends for column in columns]))
        if "shown" not in plain["columns"][0]:
            columns = tuple(
                replace(c, shown=estimate_shown(c, inputs[inputs[:, 0] == at], cells, rows))
                for at, (c, cells) in enumerate(zip(columns, background.T, strict=True))
            )
        labels = tuple(plain["target_labels"])
        if list(map(type, labels)) not in ([], [str, str]):
            raise ValueError("its target's labels are not two words")
        return cls(columns, inputs, missing, units, clusters or None, background, batch, labels)

    def _read(self, rows: Any) -> _Read:
        if isinstance(rows, Columns):
            found = cells.locate(self.names, list(rows.arrays))
            named = rows._replace(arrays={name: rows.arrays[at] for name, at in found.items()})
            return self._stack(self.parser().read(named, self.kinds), named)
        cells.require_rows(rows)
        if cells.is_frame(rows):
            return self._read(cells.frame_columns(rows, self.names))
        if cells.is_matrix(rows) and rows.dtype.kind in "fiu" and rows.shape[1] == len(self.names):
            matrix = np.ma.filled(rows.astype(float), np.nan)
            return self._read(Columns(dict(zip(self.names, matrix.T, strict=True))))
        return self._of_lines(cells.lines(rows, self.names))

    def _of_lines(self, lines: list[Any]) -> _Read:
        # NumPy would read True and "1.5" as numbers, so only plain numbers take the quick way.
        if self._all_numbers and set(map(type, chain.from_iterable(lines))) <= PLAIN_NUMBERS:
            try:
                values = np.array(lines, float)
                if not np.isinf(values).any():
                    return _Read(values)
            except OverflowError:
                pass
        by_column = zip(self.names, zip(*lines, strict=True), strict=True)
        arrays = {name: np.fromiter(column, object, len(lines)) for name, column in by_column}
        given = Columns(arrays)
        return self._stack(self.parser().read_strictly(given, self.kinds), given)

    def _stack(self, read: dict[str, np.ndarray], given: Columns) -> _Read:
        values = np.empty((len(read[self.names[0]]), len(self.columns)))
        labels, zoneless = {}, {}
        for at, column in enumerate(self.columns):
            cells = read.pop(name := column.name)
            values[:, at] = cells if column.kind in READERS else column.codes(cells)
            if column.kind not in READERS:
                labels[name] = cells
            elif column.zoned and name not in given.zones:
                zoneless[name] = np.isnan(zones(given.arrays[name])) & ~np.isnan(cells)
        return _Read(values, labels, zoneless)

    def _warnings(self, read: _Read) -> dict[int, list[RowWarning]]:
        warnings: dict[int, list[RowWarning]] = {}
        inside = (self._ranges[:, 0] <= read.values) & (read.values <= self._ranges[:, 1])
        for (row, at), value in zip(
            np.argwhere(~inside).tolist(), read.values[~inside].tolist(), strict=True
        ):
            column = self.columns[at]
            label = read.labels[column.name][row] if column.name in read.labels else None
            warnings.setdefault(row, []).append(column.warning(value, label))
        for name, marked in read.zoneless.items():
            for row in np.flatnonzero(marked).tolist():
                warning = RowWarning(code="no_time_zone", column=name, message=NO_ZONE)
                warnings.setdefault(row, []).append(warning)
        return warnings

    @cached_property
    def _ranges(self) -> np.ndarray:
        """Each column's lowest and highest value, and how many common labels it has."""
        ends = ((0, math.inf) if c.name in self.sizes else c.familiar for c in self.columns)
        return np.array(
            [(*e, len(c.labels)) for e, c in zip(ends, self.columns, strict=True)], float
        )

    @cached_property
    def _all_numbers(self) -> bool:
        return not (self.missing or self.sizes) and set(self.kinds.values()) == {"number"}

    @cached_property
    def _reading(self) -> Reading:
        return Reading(missing=self.missing)

    @cached_property
    def _formats(self) -> dict[str, ColumnFormat]:
        formats = {name: ColumnFormat(unit=unit) for name, unit in self.units.items()}
        return formats | {
            c.name: ColumnFormat(c.convention, self.units.get(c.name), c.zoned)
            for c in self.columns
        }
