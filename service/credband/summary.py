"""The numbers of a reply, and the names that they have as columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from credband.errors import InputError
from credband.tables.columns import RowWarning


def _column(at: int) -> Any:
    return property(lambda self: self.table[:, at])


def _by_level(at: int) -> Any:
    return property(lambda self: self.table[:, 4 + at : 4 + 4 * len(self.levels) : 4])


@dataclass(frozen=True)
class Summary:
    """What was asked, and the answers. Matrices have a line per row and a column per question."""

    levels: tuple[float, ...]
    probabilities: tuple[float, ...]
    thresholds: tuple[float, ...]
    warnings: Mapping[int, list[RowWarning]]
    """Of the rows that have any."""
    table: np.ndarray
    """A line for each row: the four moments, four bounds a level, quantiles and exceedances."""

    mean, std, noise_std, model_std = map(_column, range(4))
    lower, upper, mean_lower, mean_upper = map(_by_level, range(4))

    @property
    def quantiles(self) -> np.ndarray:
        return self.table[:, 4 + 4 * len(self.levels) :][:, : len(self.probabilities)]

    @property
    def exceedance(self) -> np.ndarray:
        return self.table[:, self.table.shape[1] - len(self.thresholds) :]

    def columns(self) -> dict[str, Any]:
        """The table form: `mean`, ..., `lower_95`, `quantile_0.1`, `exceed_40`, `warnings`."""
        columns: dict[str, Any] = {
            name: getattr(self, name) for name in ("mean", "std", "noise_std", "model_std")
        }
        for i, level in enumerate(self.levels):
            columns[f"lower_{100 * level:.14g}"] = self.lower[:, i]
            columns[f"upper_{100 * level:.14g}"] = self.upper[:, i]
        for i, p in enumerate(self.probabilities):
            columns[f"quantile_{p:.15g}"] = self.quantiles[:, i]
        for i, threshold in enumerate(self.thresholds):
            columns[f"exceed_{threshold:.15g}"] = self.exceedance[:, i]
        columns["warnings"] = texts = [""] * len(self.table)
        for row, warnings in self.warnings.items():
            texts[row] = "; ".join(f"{each['code']}: {each['column']}" for each in warnings)
        return columns


def check_fractions(values: Iterable[Any], name: str) -> None:
    """Refuse levels or probabilities outside (0, 1). `name` is the request's key for them."""
    for index, value in enumerate(values):
        number = float(value) if isinstance(value, Real) else np.nan
        if not 0 < number < 1:
            hint = f" For {number:g}%, write {number / 100:g}." if 1 < number < 100 else ""
            message = f"A {name[:-1]} must be a fraction above 0 and below 1, not {value!r}.{hint}"
            raise InputError(message, (name, index))
