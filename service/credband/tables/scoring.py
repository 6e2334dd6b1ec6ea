"""Read a table for a model that exists, in that model's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from credband.errors import InputError
from credband.recipe import Reading, Recipe
from credband.tables.cells import locate
from credband.tables.encoding import Encoder
from credband.tables.names import find
from credband.tables.parsing import Measured, parse_measured, parse_part
from credband.tables.reading import Table, open_table


def read_parts(
    source: Any, encoder: Encoder, trained: Recipe, reading: Reading
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each part of the table as it was given, and its features as values."""
    with _open(source, encoder, trained, reading) as table:
        names, speller = (
            locate(encoder.names, table.names),
            encoder.speller(reading, table.separator),
        )
        for part in table.parts:
            yield part, parse_part(part, names, encoder.kinds, speller)


def read_measured(source: Any, encoder: Encoder, trained: Recipe, reading: Reading) -> Measured:
    """The features and the target, in the rows that have a target."""
    with _open(source, encoder, trained, reading) as table:
        names = locate(encoder.names, table.names)
        names[trained.target] = find(trained.target, table.names, "with the true values")
        speller = encoder.speller(reading, table.separator)
        return parse_measured(table, trained.target, names, encoder.kinds, speller)


@contextmanager
def _open(source: Any, encoder: Encoder, trained: Recipe, reading: Reading) -> Iterator[Table]:
    with open_table(source, reading, [*encoder.names, trained.target]) as table:
        if table.has_header or reading.columns:
            yield table
        else:
            names = _as_in_training(len(table.names), trained)
            yield table._replace(
                names=names, parts=(p.set_axis(names, axis=1) for p in table.parts)
            )


def _as_in_training(width: int, trained: Recipe) -> list[str]:
    """The columns of a training file that had no header either, with or without the target."""
    for names in list(trained.columns), [n for n in trained.columns if n != trained.target]:
        if len(names) == width:
            return names
    raise InputError(
        f"The table has no header with the model's columns. Add one, or name its {width} columns "
        "with --columns."
    )
