"""Results go to standard output, all else to standard error. A user's text is never markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from credband.printing import printable

results = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


def show(*lines: str) -> None:
    for line in lines:
        results.print(printable(line), soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(printable(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(c) if isinstance(c, str) else f"{c:.6g}" for c in row))
    results.print(table)


def tell(line: str) -> None:
    messages.print(printable(line), soft_wrap=True)
