"""Predict a whole table in bounded memory, and keep its own columns beside the answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from credband.errors import InputError
from credband.model import Model
from credband.recipe import Reading
from credband.tables.names import match
from credband.tables.scoring import read_parts

WarningCounts = Counter[tuple[str, str]]
"""Rows, by a warning's code and column."""


@dataclass(frozen=True)
class Job:
    model: Model
    reading: Reading
    questions: tuple[Sequence[float], Sequence[float], Sequence[float]]
    """Levels, quantiles and thresholds."""
    prefix: str = ""

    def answer(self, table: Any, warned: WarningCounts, typed: bool) -> Iterator[pd.DataFrame]:
        """If `typed`, text that the model reads as a number or a date is given back as one."""
        for given, values in self.read(table):
            yield self.join(_with_types(given, values) if typed else given, values, warned)

    def read(self, table: Any) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        return read_parts(table, self.model._encoder, self.model._recipe, self.reading)

    def join(
        self, given: pd.DataFrame, values: pd.DataFrame, warned: WarningCounts
    ) -> pd.DataFrame:
        prediction = self.model.predict(values)
        answers = prediction.to_frame(*self.questions).add_prefix(self.prefix)
        if clashes := [name for name in answers if name in given]:
            raise InputError(
                f"The table already has a column {clashes[0]!r}. "
                "Give the added columns other names with --prefix, such as --prefix predicted_."
            )
        warned.update((w["code"], w["column"]) for row in prediction.warnings for w in row)
        return pd.concat([given, answers], axis=1)


def _with_types(given: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    given = given.copy(deep=False)
    for name, label in match(list(values), list(given)).items():
        if given[label].dtype == object and values[name].dtype.kind in "fM":
            given[label] = values[name]
    return given
