"""One column of a search space: a range, listed levels, or labels.

Values are as `Encoder.values` gives them, so labels are codes. A place runs from 0 to 1.
"""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from credband.decisions.explanation import background_of
from credband.errors import InputError
from credband.features.encoder import UNSEEN, Column, label_key
from credband.features.fit import FEWEST_DECADES
from credband.features.inputs import ASINH, Input
from credband.io import values as cell_values
from credband.io.cells import Columns, suggestion
from credband.io.notation import DAY, READERS, Kind
from credband.io.parser import Parser
from credband.model.fitted import FittedModel

DIGITS = 4  # of a range, that a chosen number keeps
LOG_DIGITS = 3  # of the number itself, on a log scale
BRACKETED = re.compile(r"[\[({][-+\d.,:eE ]+[\])}]")


@dataclass(frozen=True)
class Axis:
    column: Column
    low: float
    high: float
    levels: np.ndarray | None = None
    """All that it may be, in order. With none, it is a range."""
    whole: float = 0.0
    """The unit of a range's values, if they have one: 1 for a count, or a day for dates."""
    shift: float | None = None
    """If the range is on a log scale: what is added first, so that it may start at zero."""

    @classmethod
    def of_levels(cls, column: Column, levels: Any) -> "Axis":
        levels = np.unique(levels)
        return cls(column, levels[0], levels[-1], levels)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_label(self) -> bool:
        return self.column.kind not in READERS

    def value_at(self, places: np.ndarray) -> np.ndarray:
        """Not yet rounded. Each level or whole value gets its share of the places."""
        if self.levels is not None:
            return self.levels[
                (places * len(self.levels)).astype(int).clip(0, len(self.levels) - 1)
            ]
        start, end = self._ends
        along = start + places * (end - start)
        values = along if self.shift is None else np.exp(along) - self.shift
        return np.select([places <= 0, places >= 1], [self.low, self.high], self.within(values))

    def place_of(self, values: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return (np.searchsorted(self.levels, self.within(values)) + 0.5) / len(self.levels)
        start, end = self._ends
        return (self._scaled(self.within(values)) - start) / (end - start)

    def within(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.low, self.high)

    def holds(self, values: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return values == self.within(values)
        return np.isin(values.astype(np.float32), self.levels.astype(np.float32))

    def width_at(self, values: np.ndarray) -> np.ndarray:
        """How fast a range's value changes with its place."""
        start, end = self._ends
        return (end - start) * (np.ones(len(values)) if self.shift is None else values + self.shift)

    def step_at(self, values: np.ndarray) -> np.ndarray:
        """Between a range's round values."""
        if self.shift is None:
            size, digits = np.full(len(values), self.high - self.low), DIGITS
        else:
            size, digits = self.within(values) + self.shift, LOG_DIGITS
        step = 10 ** (np.floor(np.log10(size)) - digits + 1)
        return np.full(len(values), self.whole) if self.whole else step

    def rounded(self, values: np.ndarray, finer: float = 1.0) -> np.ndarray:
        """A whole power of ten is exact where its inverse is not, so small steps divide by one."""
        step = self.step_at(values) / finer
        inverse = (1 / step).round().clip(1)
        large, small = (values / step).round() * step, (values * inverse).round() / inverse
        return self.within(np.where(step < 1, small, large))

    def spell(self, values: np.ndarray) -> Any:
        """As a user would write them."""
        whole = self.whole or (self.levels is not None and not any(self.levels % 1))
        if self.column.kind == "number" and whole and np.abs(values).max() < 2**53:
            return values.astype(int)
        return list(map(self.column.spell, values.tolist()))

    def _scaled(self, values: Any) -> Any:
        return values if self.shift is None else np.log(values + self.shift)

    @property
    def _ends(self) -> tuple[float, float]:
        below = self.whole / 2 if self.shift is None else 0.0
        return self._scaled(self.low - below), self._scaled(self.high + self.whole / 2)


def fixed_axis(name: str, models: Sequence[FittedModel], parser: Parser, cell: Any) -> Axis:
    """`models` are those that have this feature, if any."""
    column = _column(name, models, [cell])
    return Axis.of_levels(column, read_known(column, parser, [cell]))


def varied_axis(name: str, models: Sequence[FittedModel], parser: Parser, given: Any) -> Axis:
    """If nothing is `given`, it has all that every model saw."""
    if given is None:
        return _as_trained(_column(name, models, []), models)
    if isinstance(given, Mapping | bytes) or (
        isinstance(given, str) and not models and BRACKETED.fullmatch(given)
    ):
        raise _no_range(name)
    cells, is_range = _cells(given, _column(name, models, []) if models else None)
    column = _column(name, models, cells)
    if not models and isinstance(given, str) and column.labels and cells == [given]:
        raise _no_range(name)  # such as 1-10 or 5mg:20mg, which would be one label in every run
    if column.kind not in READERS:  # a campaign may not have reached some of them yet
        column = _with_labels(column, _parsed(column, parser, cells))
    values = read_known(column, parser, cells)
    if column.kind not in READERS or not is_range:
        return Axis.of_levels(column, values)
    if len(values) != 2 or not 0 <= values[1] - values[0] < 1e300:
        raise _no_range(name)
    return _range(column, models, *values)


def read_known(column: Column, parser: Parser, cells: Sequence[Any]) -> np.ndarray:
    read = _parsed(column, parser, cells)
    values = read if column.kind in READERS else column.codes(read)
    for cell, value in zip(cells, values, strict=True):
        if np.isnan(value) and isinstance(cell, str) and cell.strip():
            raise InputError(f"{cell!r:.100} means that {column.name!r} has no value. Replace it.")
    if not len(values) or np.isnan(values).any():
        raise InputError(f"Give a value of {column.name!r}, or a range such as 100:500.")
    if column.kind not in READERS and values.min() == UNSEEN:
        label = read[values.argmin()]
        hint = suggestion(label, column.describe()["labels"])
        raise InputError(f"There is no label {label!r:.100} of {column.name!r}.{hint}")
    return values


def column_of(model: FittedModel, name: str) -> Column:
    return model.encoder.columns[model.features.index(name)]


def recoded(codes: np.ndarray, source: Column, wanted: Column) -> np.ndarray:
    """One column's values in another's terms. They differ only in the labels' codes."""
    if source.kind in READERS:
        return codes
    table = np.r_[wanted.codes(np.array(source.labels + source.pooled, object)), UNSEEN]
    known = np.where(codes >= 0, codes, -1).astype(int)
    return np.where(np.isnan(codes), np.nan, table[known])


def _no_range(name: str) -> InputError:
    return InputError(
        f"A range of {name!r} is its lowest and highest value, such as 100:500, with no unit. "
        "Levels and labels are given as in 1,2,5, and one value goes in --fix."
    )


def _cells(given: Any, column: Column | None) -> tuple[list[Any], bool]:
    """The cells, and whether they are a range's ends if they are no labels."""
    if not isinstance(given, str):
        cells = list(given) if np.iterable(given) else [given]
        listed = isinstance(given, Set)
        return sorted(cells, key=str) if listed else cells, not listed and len(cells) < 3
    parts = given.split(":")  # a time has colons of its own
    halves = [":".join(half) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])]
    kind = column.kind if column else _kind_of(halves) if parts[1:] else "label"
    is_list = "," in given and all(":" in cell for cell in given.split(","))
    if kind in READERS and parts[1:] and not is_list:
        return halves, True
    if column and kind not in READERS and column.codes(np.array([given], object)) >= 0:
        return [given], False
    return given.split(","), "," not in given


def _column(name: str, models: Sequence[FittedModel], cells: Sequence[Any]) -> Column:
    """With the labels of every model. If there is none, the user's cells tell its kind."""
    if not models:
        kind = _kind_of(cells)
        try:
            labels = () if kind in READERS else cell_values.labels(np.fromiter(cells, object), ())
        except cell_values.UnreadableCellError:
            raise InputError(f"Each value of {name!r} is one number, date or label.") from None
        named = tuple(dict.fromkeys(filter(None, labels))) or ("?",) * (kind not in READERS)
        return Column(name, kind, 0.0, 0.0, 0.0, named)
    first, *others = (column_of(model, name) for model in models)
    if any(other.kind != first.kind for other in others):
        raise InputError(f"The models read {name!r} as different kinds of column.")
    return _with_labels(first, [label for other in others for label in other.labels + other.pooled])


def _kind_of(cells: Sequence[Any]) -> Kind:
    return cell_values.guess_kind(np.fromiter(cells, object)) or "label"


def _with_labels(column: Column, labels: Iterable[str | None]) -> Column:
    named = np.fromiter(filter(None, labels), object)
    new = {label_key(label): label for label in named[column.codes(named) == UNSEEN]}
    return replace(column, pooled=(*column.pooled, *new.values())) if new else column


def _parsed(column: Column, parser: Parser, cells: Sequence[Any]) -> np.ndarray:
    given = Columns({column.name: np.fromiter(cells, object)}, lambda _: "the search")
    return parser.read(given, {column.name: column.kind})[column.name]


def _as_trained(column: Column, models: Sequence[FittedModel]) -> Axis:
    name, own = column.name, [column_of(model, column.name) for model in models]
    if column.kind not in READERS:
        codes = np.arange(len(column.labels + column.pooled), dtype=float)
        if not (known := np.all([recoded(codes, column, each) >= 0 for each in own], 0)).any():
            raise InputError(f"The models saw no common label of {name!r}. Give --fix.")
        return Axis.of_levels(column, codes[known])
    low, high = max(each.min for each in own), min(each.max for each in own)
    if low > high:
        raise InputError(f"The models saw no common range of {name!r}. Give --vary.")
    return _range(column, models, low, high)


def _range(column: Column, models: Sequence[FittedModel], low: float, high: float) -> Axis:
    if high - low < 1e-290:
        return Axis.of_levels(column, low)
    places = [(model, model.features.index(column.name)) for model in models]
    seen = np.hstack([low, high, *column.ends, *(background_of(m)[:, at] for m, at in places)])
    if column.kind != "number":
        return Axis(column, low, high, whole=next((s for s in (DAY, 60) if not any(seen % s)), 1))
    # A design's coded levels, such as -1 and 1, are no counts. Nor do two ends alone show any.
    whole = float(bool(models) and seen.min() >= 0 and not any(seen % 1))
    lines = (Input(*line) for m, at in places for line in m.encoder.inputs if line[0] == at)
    units = [line.unit for line in lines if line.function == ASINH and line.origin == 0]
    shift = units[0] if low == 0 and units else 0.0
    is_log = 0 < low + shift <= (high + shift) / 10**FEWEST_DECADES
    return Axis(column, low, high, None, whole, shift if is_log else None)
