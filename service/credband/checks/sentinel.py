"""A value such as -999 that repeats, far from all the others."""

import re
from collections.abc import Iterator

from credband.checks.table import Table
from credband.schemas import ModelWarning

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
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        yield ModelWarning(
            code="sentinel",
            message=f"{text} in {listed} may stand for no value. If so, give --missing {text}.",
        )
