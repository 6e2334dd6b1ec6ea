"""What every protocol turns a request into, and the one path from there to the numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError
from credband.model import Model
from credband.server.refusals import too_large
from credband.server.settings import ServerSettings
from credband.summary import Summary
from credband.tables.cells import Columns


class Questions(NamedTuple):
    levels: tuple[float, ...] = (0.95,)
    quantiles: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()


class Job(NamedTuple):
    name: str
    model: Model
    """Held from start to end, so a reload never mixes two versions in a reply."""
    rows: list[Any] | Columns
    questions: Questions
    write: Callable[["Job", Summary], bytes]
    """The protocol's way to write the reply."""

    def measure(self, settings: ServerSettings) -> int:
        """How many numbers the reply will have. A job past a limit is refused."""
        rows, (levels, quantiles, thresholds) = self.rows, self.questions
        count = len(next(iter(rows.arrays.values()), ()) if isinstance(rows, Columns) else rows)
        if count == 0:
            raise InputError("There are no rows. Give at least one.", ("rows",))
        check_rows(count, settings)
        for kind, values in zip(Questions._fields, self.questions, strict=True):
            if len(values) > settings.max_questions:
                raise too_large(kind, settings.max_questions, "max_questions", (kind,))
        numbers = count * (4 + 4 * len(levels) + len(quantiles) + len(thresholds))
        if numbers > settings.max_numbers:
            raise too_large("numbers in the reply", settings.max_numbers, "max_numbers", ("rows",))
        return numbers

    def run(self) -> "Answer":
        return self.answer(self.model.predict(self.rows)._summarise(*self.questions))

    def answer(self, summary: Summary) -> "Answer":
        # JSON has no infinity, and the `null` written in its place would pass for an answer.
        finite = np.isfinite(summary.table)
        if np.count_nonzero(finite) < finite.size:
            row = int(finite.all(axis=1).argmin())
            message = f"Row {row + 1} is too far from the training data to have a finite answer."
            raise InputError(message, ("rows", row))
        codes: dict[str, int] = {}
        for warnings in summary.warnings.values():
            for warning in warnings:
                codes[warning["code"]] = codes.get(warning["code"], 0) + 1
        body = self.write(self, summary)
        return Answer(body, self.name, self.model.version, len(summary.table), codes)


class Answer(NamedTuple):
    """A reply's body, and what the metrics and the log say about it."""

    body: bytes
    model: str
    version: str
    rows: int
    warnings: dict[str, int]


def check_rows(count: int, settings: ServerSettings) -> None:
    if count > settings.max_rows:
        raise too_large("rows", settings.max_rows, "max_rows", ("rows",))
