"""Rows in the user's terms become the standardised inputs of a network. Needs NumPy only."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

from credband.tables.cells import gather

# In standard deviations. Beyond any training row, yet far from overflow in float32.
INPUT_LIMIT = 1e4


class RowWarning(TypedDict):
    """Why one row's answer deserves less trust."""

    code: str
    column: str
    message: str


class Encoded(NamedTuple):
    inputs: np.ndarray
    """float32, C-contiguous, rows x width."""
    warnings: list[list[RowWarning]]


@dataclass(frozen=True)
class NumberColumn:
    """What training saw of one column. The network gets `(value - mean) / std`."""

    name: str
    mean: float
    std: float
    min: float
    median: float
    max: float

    def __post_init__(self) -> None:
        numbers = (self.mean, self.std, self.min, self.median, self.max)
        if not (isinstance(self.name, str) and all(map(math.isfinite, numbers)) and self.std > 0):
            raise ValueError(f"column {self.name!r} has no valid scale")

    def out_of_range(self, value: float) -> RowWarning:
        message = f"{value:.15g} is outside the training range, {self.min:.15g} to {self.max:.15g}."
        return {"code": "out_of_range", "column": self.name, "message": message}


@dataclass(frozen=True)
class Encoder:
    """The model's feature columns. The library, the command line and HTTP all encode here."""

    columns: tuple[NumberColumn, ...]
    notes: tuple[str, ...] = ()
    """What was set aside in training, in sentences."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def width(self) -> int:
        """How many inputs the network has."""
        return len(self.columns)

    def encode(self, rows: Any) -> Encoded:
        """Encode a DataFrame, a list of dicts, or lists or a 2-D array in the order of `names`."""
        values = gather(rows, self.names)
        mean, std, low, high = self._statistics
        with np.errstate(over="ignore"):
            inputs = ((values - mean) / std).clip(-INPUT_LIMIT, INPUT_LIMIT)
        warnings: list[list[RowWarning]] = [[] for _ in range(len(values))]
        for i, j in zip(*np.nonzero((values < low) | (values > high)), strict=True):
            warnings[i].append(self.columns[j].out_of_range(values[i, j]))
        return Encoded(np.ascontiguousarray(inputs, np.float32), warnings)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"name": c.name, "kind": "number", "min": c.min, "max": c.max} for c in self.columns
        ]

    def example(self) -> dict[str, Any]:
        """A valid row that raises no warning: each column's median."""
        return {column.name: column.median for column in self.columns}

    def to_plain(self) -> dict[str, Any]:
        columns = [{"kind": "number", **asdict(column)} for column in self.columns]
        return {"columns": columns, "notes": list(self.notes)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        return cls(tuple(_column(**column) for column in plain["columns"]), tuple(plain["notes"]))

    @cached_property
    def _statistics(self) -> np.ndarray:
        return np.array([(c.mean, c.std, c.min, c.max) for c in self.columns]).T.copy()


def _column(kind: str, **fields: Any) -> NumberColumn:
    if kind != "number":
        raise ValueError(f"unknown kind of column {kind!r}")
    return NumberColumn(**fields)
