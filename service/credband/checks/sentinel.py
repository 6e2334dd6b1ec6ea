"""A value such as -999 that repeats, far from all the others."""

import re
from collections.abc import Iterator

from credband.checks.table import Table
from credband.schemas import ModelWarning
from credband.support.wording import listed

SENTINEL = re.compile(r"-?9{3,}|-99|-\d00+")


def check(table: Table) -> Iterator[ModelWarning]:
    numbers = table.sample[[*table.numbers, table.survey.target]]
    found: dict[str, list[str]] = {}
    for name, column in numbers.items():
        for end in column.min(), column.max():
            if SENTINEL.fullmatch(text := f"{end:.15g}") and (column == end).sum() > 1:
                rest = column[column != end]
                if end < 0 <= rest.min() or (rest - end).abs().min() > 3 * rest.std():
                    found.setdefault(text, []).append(repr(name))
    for text, names in found.items():
        yield ModelWarning(
            code="sentinel",
            message=f"{text} in {listed(names)} may stand for no value. If so, give "
            f"--missing {text}.",
        )
