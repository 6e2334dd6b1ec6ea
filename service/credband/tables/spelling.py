"""Settle how a table spells its numbers and dates: once for each column, never row by row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from credband.errors import InputError
from credband.recipe import Reading
from credband.tables import values
from credband.tables.cells import Columns
from credband.tables.notation import (
    NO_VALUE,
    READERS,
    SHORT_DATE,
    Kind,
    Reader,
    read_date,
    read_number,
    read_time,
)
from credband.tables.values import UnreadableCellError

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


@dataclass
class Speller:
    """Reads the parts of one table in turn. What an earlier part has settled binds the later."""

    reading: Reading
    separator: str = ","
    habits: Mapping[str, str | None] = field(default_factory=dict)
    """By column, the convention at training. It settles what the cells leave open."""
    advice: str = "Correct it."
    settled: dict[str, str] = field(default_factory=dict)
    percentages: set[str] = field(default_factory=set)
    """The columns whose cells end in %."""

    def read(self, columns: Columns, kinds: Mapping[str, Kind]) -> dict[str, np.ndarray]:
        """For each column in `kinds`: labels, or floats (seconds, for dates and times)."""
        # Every column gives its evidence before any doubt is settled.
        options = {name: self._readings(columns, name, kind) for name, kind in kinds.items()}
        return {
            name: self._finish(columns, name, kind, self._pick(columns, name, kind, options[name]))
            for name, kind in kinds.items()
        }

    def read_strictly(self, columns: Columns, kinds: Mapping[str, Kind]) -> dict[str, np.ndarray]:
        """For loose rows, whose neighbours prove nothing: no number is text, and habits rule."""
        read = {}
        for name, kind in kinds.items():
            reader: Reader = read_time if kind == "time" else lambda text: None
            if kind == "date":
                reader = partial(read_date, order=self.habits.get(name))
            try:
                cells = self._convert(columns.arrays[name], kind, reader, strict=True)
            except UnreadableCellError as error:
                self._refuse(columns, name, kind, error, PLAINLY.get(kind, ""))
            read[name] = self._finish(columns, name, kind, cells)
        return read

    def empty(self, cells: np.ndarray) -> np.ndarray:
        """Which cells of a number column have no value, whatever its decimal mark."""
        plain = cells if cells.dtype.kind in "fiu" else values.plain_numbers(cells, "point")
        if plain is None:
            plain = np.array([self._rough_number(cell) for cell in cells.tolist()])
        return np.isnan(plain) | np.isin(plain, self._sentinels)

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
                errors.append(error)
        if not readings:
            furthest = max(errors, key=lambda error: error.index)
            self._refuse(columns, name, kind, furthest, "Spell the whole column in one way.")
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
        if (bare := ~marked & (np.abs(read) > 0) & ~np.isin(read, self._sentinels)).any():
            with_sign, without = int(marked.argmax()), int(bare.argmax())
            raise InputError(
                f"Column {name!r} has {cells[with_sign]!r} in {columns.place(with_sign)}, but "
                f"{cells[without]!r} in {columns.place(without)}. Give all a % sign, or none.",
                ("rows", without, name),
            )

    def _readers(self, name: str, kind: Kind, cells: np.ndarray) -> dict[str, Reader]:
        readers = READERS.get(kind, {"label": lambda text: None})
        only = self.settled.get(name) or (self.reading.date_order if kind == "date" else None)
        if only or cells.dtype != object:
            only = only or next(iter(readers))
            return {only: readers[only]}
        if kind == "date" and self.habits.get(name) != "year_first" and not _years_lead(cells):
            return {order: read for order, read in readers.items() if order != "year_first"}
        return readers

    def _pick(self, columns: Columns, name: str, kind: Kind, readings: Readings) -> np.ndarray:
        first, *others = readings.values()
        if not others:
            return first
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
            return self.habits.get(name)
        # 1.234 is a thousand and more only where commas mark decimals, and `;` is the sign of that.
        if "." in cell and self.separator != ";" and not self.reading.decimal:
            return "point"
        return self.reading.decimal or self.habits.get(name)

    def _finish(self, columns: Columns, name: str, kind: Kind, read: np.ndarray) -> np.ndarray:
        if kind == "number":
            if (infinite := np.isinf(read)).any():
                index = int(infinite.argmax())
                raise InputError(
                    f"Column {name!r} needs a finite number, but {columns.place(index)} has "
                    "infinity.",
                    ("rows", index, name),
                )
            for sentinel in self._sentinels:
                read[read == sentinel] = np.nan
        return read

    def _refuse(
        self, columns: Columns, name: str, kind: Kind, error: UnreadableCellError, if_readable: str
    ) -> NoReturn:
        text = error.cell.strip() if isinstance(error.cell, str) else ""
        readable = any(read(text) is not None for read in READERS.get(kind, {}).values())
        advice = if_readable if readable else self.advice
        raise InputError(
            f"Column {name!r} needs {NEEDS[kind]}, but {columns.place(error.index)} has {error}. "
            f"{advice}",
            ("rows", error.index, name),
        ) from None


def _years_lead(cells: np.ndarray) -> bool:
    """Whether dates such as 24-03-15 vary as if their last field were the day."""
    found = (SHORT_DATE.match(cell.strip()) for cell in cells.tolist() if isinstance(cell, str))
    ends = {(date[1], date[4]) for date in found if date}
    return 2 * len({first for first, _ in ends}) < len({last for _, last in ends})
