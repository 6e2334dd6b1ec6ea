"""Rows that equal others in every column, as when a table was pasted twice.

Where a setting has other targets too, the rows are replicates, and some agree by chance.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.checks.table import Table, places
from credband.schemas import ModelWarning

MATERIAL_SHARE = 0.05


def check(table: Table) -> Iterator[ModelWarning]:
    frame, is_copy = table.frame, np.ones(len(table.frame), bool)
    is_copy[table.distinct] = False
    if not is_copy.any():
        return
    settings = pd.util.hash_pandas_object(frame[list(table.survey.features)], index=False)
    copies = frame.index[
        is_copy & (frame[table.survey.target].groupby(settings).transform("nunique") == 1)
    ]
    if len(copies) >= MATERIAL_SHARE * len(frame):
        yield ModelWarning(
            code="duplicates",
            message=f"{len(copies):,} rows equal earlier ones: {places(copies)}. They count by "
            "their share of the table, but add no certainty. If they are separate measurements, "
            "add a column named id that numbers them.",
        )
