"""Settle how a table spells its numbers and dates: once for each column, never row by row."""

import re
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from credband.errors import InputError
from credband.io import values
from credband.io.cells import Columns
from credband.io.notation import (
    NO_LIMIT,
    NO_VALUE,
    READERS,
    SHORT_DATE,
    SPANS,
    Kind,
    Reader,
    read_date,
    read_number,
    read_time,
    same_unit,
    split_limit,
    split_unit,
)
from credband.io.values import PAIR, UnreadableCellError
from credband.recipe import Reading

Readings = dict[str, np.ndarray]
"""A column's values under each convention that can read all its cells."""

NEEDS = {
    "number": "a number",
    "date": "a date such as 2024-12-31",
    "time": "a time such as 18:30",
    "label": "a label",
    "boolean": "true or false",
}
PLAINLY = {
    "number": "Give a plain number, with no quotes. For 12%, that is 0.12.",
    "date": "Give an ISO date.",
}
SIZE_LIMITS = {
    "exposure": (1e30, "a number that is not negative"),
    "trials": (1e7, "a whole number from 0 to 10 million"),  # float32 holds those exactly
}
ONE_WAY = "Spell the whole column in one way."
DAY_NUMBERS = (10_000, 80_000)  # 1927 to 2119, as a spreadsheet counts them
IS_UTC = re.compile(r"(?:Etc/)?(?:UTC|GMT|Z|\+00:00)")


class ColumnFormat(NamedTuple):
    """How the training file spelled a column."""

    convention: str | None = None
    """It settles what later cells leave open."""
    unit: str | None = None
    zoned: bool = False
    """Whether its dates were in a time zone other than UTC."""


@dataclass
class Parser:
    """Reads the parts of one table in turn. What an earlier part has settled binds the later."""

    reading: Reading
    separator: str = ","
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    advice: str = "Correct it."
    sizes: Mapping[str, str] = field(default_factory=dict)
    """By column, its role as `exposure` or `trials`."""
    settled: dict[str, str] = field(default_factory=dict)
    percentages: set[str] = field(default_factory=set)
    """The columns whose cells end in %."""
    limits: dict[str, str] = field(default_factory=dict)
    """By column, its first cell such as <0.1."""
    units: dict[str, str] = field(default_factory=dict)
    """Those that this table's own cells have shown."""
    zoned: set[str] = field(default_factory=set)
    """The columns whose dates name a time zone that matters."""
    _examples: dict[tuple[str, str], str] = field(default_factory=dict)
    """By column and way of spelling, the first such cell and its place."""

    def guess_kind(self, name: str, cells: np.ndarray) -> Kind | None:
        """Numbers that all have one unit are numbers, and the unit is noted."""
        if cells.dtype != object:
            return values.guess_kind(cells)
        kind = values.guess_kind(sample := values.sample(cells, self.missing), self.missing)
        mostly_zeros = kind == "number" and values.plain_numbers(cells, "point") is None
        if (kind == "label" or mostly_zeros) and (unit := values.shared_unit(sample)):
            self.units[name] = unit
            return "number"
        return kind

    def column_format(self, name: str, kind: Kind) -> ColumnFormat:
        """What a model must remember of a column that was read."""
        convention = (kind == "date" and self.reading.date_order) or self.settled.get(name)
        return ColumnFormat(
            None if convention == "point" else convention, self.units.get(name), name in self.zoned
        )

    def limit_notes(self, names: Iterable[str]) -> list[str]:
        """Of these features. A target's limits are more than their numbers."""
        return [
            f"In {name!r}, a limit such as {cell!r:.40} is read as the number at that limit."
            for name in names
            if (cell := self.limits.get(name))
        ]

    def read(self, columns: Columns, kinds: Mapping[str, Kind]) -> dict[str, np.ndarray]:
        """For each column in `kinds`: labels, or floats (seconds, for dates and times)."""
        columns = self._without_units(columns)
        # Every column gives its evidence before any doubt is settled.
        options = {name: self._readings(columns, name, kind) for name, kind in kinds.items()}
        read = {}
        for name, kind in kinds.items():
            picked = self._pick(columns, name, kind, options[name])
            read[name] = self._finish(columns, name, kind, picked)
            if kind == "date":
                self._check_zones(columns, name, read[name])
            elif kind == "time":
                self._check_minutes(columns, name, read[name])
        return read

    def faults(self, columns: Columns, kinds: Mapping[str, Kind]) -> dict[int, str]:
        """By position, why a row is unreadable. A column has its commonest spelling."""
        columns, found = self._without_units(columns), dict[int, str]()
        for name, kind in kinds.items():
            readers = self._readers(name, kind, cells := columns.arrays[name]).values()
            each = (self._faults(columns, name, kind, read, range(len(cells))) for read in readers)
            found = min(each, key=len) | found
        return found

    def _faults(
        self, columns: Columns, name: str, kind: Kind, read: Reader, rows: range
    ) -> dict[int, str]:
        """Halving finds a few bad cells among many quickly."""
        cells = columns.arrays[name][rows.start : rows.stop]
        try:
            self._read_by(
                Columns({name: cells}, lambda at: columns.place(rows[at])), name, kind, read
            )
        except InputError as error:
            if len(rows) == 1:
                return {rows[0]: str(error)}
            search, half = partial(self._faults, columns, name, kind, read), len(rows) // 2
            return search(rows[:half]) | search(rows[half:])
        return {}

    def _read_by(
        self, columns: Columns, name: str, kind: Kind, read: Reader, strict: bool = False
    ) -> np.ndarray:
        try:
            cells = self._convert(columns.arrays[name], kind, read, strict)
        except UnreadableCellError as error:
            advice = PLAINLY.get(kind, "") if strict else ONE_WAY
            raise self._refusal(columns, name, kind, error.index, advice) from None
        return self._finish(columns, name, kind, cells)

    def read_strictly(self, columns: Columns, kinds: Mapping[str, Kind]) -> dict[str, np.ndarray]:
        """For loose rows, whose neighbours prove nothing: no plain number is text, formats rule."""
        read = {}
        for name, kind in kinds.items():
            reader: Reader = read_time if kind == "time" else lambda text: None
            if kind == "date":
                reader = partial(read_date, order=self._format(name).convention)
            elif kind == "number":
                reader = partial(_read_qualified, column_format=self._format(name))
            read[name] = self._read_by(columns, name, kind, reader, strict=True)
        return read

    def empty(self, columns: Columns, name: str) -> np.ndarray:
        """Which cells of a number column have no value, whatever its decimal mark."""
        cells = self._without_units(columns).arrays[name]
        plain = cells if cells.dtype.kind in "fiu" else values.plain_numbers(cells, "point")
        if plain is None:
            plain = np.array([self._rough_number(cell) for cell in cells.tolist()])
        return np.isnan(plain) | np.isin(plain, self._sentinels)

    def unit(self, name: str) -> str | None:
        return self.units.get(name) or self._format(name).unit

    def _format(self, name: str) -> ColumnFormat:
        return self.formats.get(name, ColumnFormat())

    def _without_units(self, columns: Columns) -> Columns:
        arrays = {
            name: values.without_unit(cells, unit) if (unit := self.unit(name)) else cells
            for name, cells in columns.arrays.items()
        }
        return columns._replace(arrays=arrays)

    def _rough_number(self, cell: object) -> float:
        if values.is_missing(cell, self.missing):
            return np.nan
        numbers = (read_number(str(cell).strip(), mark) for mark in ".," if self._sentinels)
        return next((number for number in numbers if number is not None), np.inf)

    @cached_property
    def missing(self) -> frozenset[str]:
        """All spellings of no value, in a column of numbers or dates."""
        return NO_VALUE | self._declared

    @cached_property
    def _declared(self) -> frozenset[str]:
        return frozenset(text.strip().lower() for text in self.reading.missing)

    @cached_property
    def _sentinels(self) -> list[float]:
        numbers = (read_number(text, ".") for text in self._declared)
        return [number for number in numbers if number is not None]

    def _convert(
        self, cells: np.ndarray, kind: Kind, read: Reader, strict: bool = False
    ) -> np.ndarray:
        if kind in READERS:
            return values.floats(cells, kind, read, self._declared if strict else self.missing)
        return values.labels(cells, self._declared)

    def _readings(self, columns: Columns, name: str, kind: Kind) -> Readings:
        cells, readings, errors = columns.arrays[name], {}, []
        readers, slow = self._readers(name, kind, cells), True
        for convention, read in readers.items():
            quick = values.plain_numbers(cells, convention) if kind == "number" else None
            slow = slow and quick is None
            try:
                readings[convention] = self._convert(cells, kind, read) if quick is None else quick
            except UnreadableCellError as error:
                errors.append(error.index)
        if not readings:
            raise self._refusal(columns, name, kind, max(errors), ONE_WAY)
        if errors and len(readings) == 1:
            (self.settled[name],) = readings
        if kind == "number" and cells.dtype == object and slow:
            self._check_percentages(columns, name, next(iter(readings.values())))
        return readings

    def _check_percentages(self, columns: Columns, name: str, read: np.ndarray) -> None:
        """Beside 64%, a bare 30 may be 30% or 3,000%."""
        cells = columns.arrays[name]
        marked = np.array([isinstance(cell, str) and "%" in cell for cell in cells.tolist()])
        if not marked.any():
            return
        self.percentages.add(name)
        bare = ~marked & (np.abs(read) > 0) & ~np.isin(read, self._sentinels)
        # A spreadsheet holds the cell that it shows as 30% as the number 0.3.
        if bare.any() and (
            any(isinstance(cell, str) for cell in cells[bare])
            or not all(
                values.are_fractions(read[bare], cell, value)
                for cell, value in dict(zip(cells[marked], read[marked], strict=True)).items()
            )
        ):
            ways = {"percent": marked, "plain": bare}
            self._require_one_way(columns, name, ways, "Give all a % sign, or none.")

    def _check_zones(self, columns: Columns, name: str, read: np.ndarray) -> None:
        """Beside 14:00-05:00, a bare 14:00 may be in that zone or in UTC."""
        if zone := columns.zones.get(name):
            offsets = np.full(len(read), 0.0 if IS_UTC.fullmatch(zone) else 1.0)
        else:
            offsets = values.zones(columns.arrays[name])
        matters = offsets >= 0 if self._format(name).zoned else offsets > 0
        if matters.any():
            self.zoned.add(name)
        ways = {"zoned": matters, "bare": np.isnan(offsets) & ~np.isnan(read)}
        self._require_one_way(columns, name, ways, "Give all a time zone, or none.")

    def _check_minutes(self, columns: Columns, name: str, read: np.ndarray) -> None:
        """Beside 1:02:10, 59:30 may be minutes and seconds."""
        texts = [cell.strip() if isinstance(cell, str) else "" for cell in columns.arrays[name]]
        short = np.array([bool(PAIR.fullmatch(text)) for text in texts], bool) & (read >= 25 * 3600)
        long = np.array([text.count(":") == 2 or "." in text for text in texts], bool) & (read > 0)
        ways = {"long": long, "short": short}
        self._require_one_way(columns, name, ways, "Spell all as hours:minutes:seconds.")

    def _require_one_way(
        self, columns: Columns, name: str, ways: Mapping[str, np.ndarray], advice: str
    ) -> None:
        """Each of the two `ways` marks the cells that are spelled so."""
        firsts = {way: int(marked.argmax()) for way, marked in ways.items() if marked.any()}
        for way, at in firsts.items():
            example = f"{str(columns.arrays[name][at])!r} in {columns.place(at)}"
            self._examples.setdefault((name, way), example)
        one, other = (self._examples.get((name, way)) for way in ways)
        if one and other:
            raise InputError(
                f"Column {name!r} has {one}, but {other}. {advice}",
                ("rows", max(firsts.values(), default=0), name),
            )

    def _readers(self, name: str, kind: Kind, cells: np.ndarray) -> dict[str, Reader]:
        readers = READERS.get(kind, {"label": lambda text: None})
        if kind == "number":
            readers = {way: partial(self._read_limit, name, read) for way, read in readers.items()}
        only = self.settled.get(name) or (self.reading.date_order if kind == "date" else None)
        if only or cells.dtype != object:
            only = only or next(iter(readers))
            return {only: readers[only]}
        if (
            kind == "date"
            and self._format(name).convention != "year_first"
            and not _years_lead(cells)
        ):
            return {order: read for order, read in readers.items() if order != "year_first"}
        return readers

    def _read_limit(self, name: str, read: Reader, text: str) -> float | None:
        """The limit is the one number that `<0.1` gives: any other would be a guess."""
        side, amount = split_limit(text)
        if side:
            self.limits.setdefault(name, text)
        return read(amount)

    def _pick(self, columns: Columns, name: str, kind: Kind, readings: Readings) -> np.ndarray:
        first, *others = readings.values()
        differ = np.any([(first != other) & ~np.isnan(first) for other in others], 0)
        if not differ.any():
            return first
        index = int(differ.argmax())
        cell = columns.arrays[name][index]
        convention = self._likeliest(name, kind, cell)
        if convention not in readings:
            flag = "--decimal" if kind == "number" else "--date-order"
            raise InputError(
                f"Column {name!r} is ambiguous: {cell!r} in {columns.place(index)} can be read in "
                f"more than one way. Give {' or '.join(f'{flag} {way}' for way in readings)}.",
                ("rows", index, name),
            )
        self.settled[name] = convention
        return readings[convention]

    def _likeliest(self, name: str, kind: Kind, cell: str) -> str | None:
        elsewhere = set(self.settled.values()) & READERS[kind].keys()
        if len(elsewhere) == 1:
            return elsewhere.pop()
        if kind == "date":
            return self._format(name).convention
        # 1.234 is a thousand and more only where commas mark decimals, and `;` is the sign of that.
        if "." in cell and self.separator != ";" and not self.reading.decimal:
            return "point"
        return self.reading.decimal or self._format(name).convention

    def _finish(self, columns: Columns, name: str, kind: Kind, read: np.ndarray) -> np.ndarray:
        if kind == "number" and (wrong := np.isinf(read)).any():
            raise _needs(columns, name, "a finite number", int(wrong.argmax()), "infinity.")
        if kind in SPANS and (wrong := (read < SPANS[kind][0]) | (read > SPANS[kind][1])).any():
            far = "one that is thousands of years away."
            raise _needs(columns, name, NEEDS[kind], int(wrong.argmax()), far)
        if kind == "number" and self._sentinels:
            read[np.isin(read, self._sentinels)] = np.nan
        if role := self.sizes.get(name):
            most, what = SIZE_LIMITS[role]
            fits = (read >= 0) & (read <= most) & ((read == read.round()) | (role == "exposure"))
            if not fits.all():
                size = read[at := int(fits.argmin())]
                instead = "no value." if np.isnan(size) else f"{size:.15g}."
                raise _needs(columns, name, f"the {role}, as {what}", at, instead)
        return read

    def _refusal(
        self, columns: Columns, name: str, kind: Kind, at: int, if_readable: str
    ) -> InputError:
        (cell,) = columns.arrays[name][at : at + 1].tolist()
        huge = isinstance(cell, int) and abs(cell) > 10**100  # Python will not spell it
        shown, text = "a huge number" if huge else reprlib.repr(cell), ""
        if isinstance(cell, str):
            shown, text = f"the text {shown}", cell.strip()
        readable = any(read(text) is not None for read in READERS.get(kind, {}).values())
        advice = if_readable if readable else self._likely_cause(name, kind, cell, text)
        return _needs(columns, name, NEEDS[kind], at, f"{shown}. {advice}")

    def _likely_cause(self, name: str, kind: Kind, cell: object, text: str) -> str:
        found = values.guess_kind(np.fromiter([cell], object, 1))
        number = cell if isinstance(cell, int | float) else read_number(text, ".") or 0
        if kind == "date" and DAY_NUMBERS[0] < number < DAY_NUMBERS[1]:
            return (
                "That seems to be a spreadsheet's day number. Format the cells as dates, and save "
                "them again."
            )
        if kind == "number" and found == "date":
            return (
                "That is a date, and the column's other values may be a spreadsheet's day numbers. "
                "Give dates throughout, in training too, or numbers throughout."
            )
        if kind == "number" and (unit := self.unit(name)) and split_unit(split_limit(text)[1])[1]:
            return f"The column is in {unit}. Convert it, and keep to that spelling."
        if kind == "number" and NO_LIMIT.fullmatch(text):
            return f"If that is a limit, write its number, as in <0.05. {self.advice}"
        return self.advice


def _needs(columns: Columns, name: str, what: str, at: int, instead: str) -> InputError:
    message = f"Column {name!r} needs {what}, but {columns.place(at)} has {instead}"
    return InputError(message, ("rows", at, name))


def _read_qualified(text: str, column_format: ColumnFormat) -> float | None:
    """What JSON's numbers cannot say: a limit or a unit. Training's decimal mark comes first."""
    side, amount = split_limit(text)
    number, unit = split_unit(amount)
    if column_format.unit and same_unit(unit, column_format.unit):
        amount = number
    elif not side:
        return None
    numbers = (read_number(amount, mark) for mark in (",." if column_format.convention else "."))
    return next((number for number in numbers if number is not None), None)


def _years_lead(cells: np.ndarray) -> bool:
    """Whether dates such as 24-03-15 vary as if their last field were the day."""
    found = (SHORT_DATE.match(cell.strip()) for cell in cells.tolist() if isinstance(cell, str))
    ends = {(date[1], date[4]) for date in found if date}
    return 2 * len({first for first, _ in ends}) < len({last for _, last in ends})
