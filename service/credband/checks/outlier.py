"""Far values that the features do not explain. Only their owner can tell a slip from a rarity."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from credband.checks.table import MOST_NAMED, places
from credband.schemas import ModelWarning

MOST_SKIPPED = 30


def check(target: pd.Series, far: np.ndarray) -> Iterator[ModelWarning]:
    """`far` marks the rows that the model holds in its tail."""
    if not far.any():
        return
    shown, others = ", ".join(f"{y:.6g}" for y in target[far][:MOST_NAMED]), target[~far]
    skip = f" {','.join(map(str, target.index[far]))}" if far.sum() <= MOST_SKIPPED else ""
    yield ModelWarning(
        code="outlier",
        message=f"{target.name!r} is {shown} in {places(target.index[far])}, while all other rows "
        f"lie from {others.min():.6g} to {others.max():.6g}. No column explains that, so every "
        "prediction allows for such a value, and its mean includes it. If that is a slip, correct "
        f"it, or give --skip{skip}.",
    )
