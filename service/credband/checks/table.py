"""What a check is given."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.features.survey import Survey
from credband.recipe import Recipe

SAMPLED_ROWS = 5000
MOST_NAMED = 5


class Table(NamedTuple):
    frame: pd.DataFrame
    survey: Survey
    recipe: Recipe
    distinct: np.ndarray
    """The positions of the rows that are not counted with an equal, earlier one."""
    discrete: bool = False
    """Whether the target seems to be."""

    @property
    def sample(self) -> pd.DataFrame:
        """Evenly spaced rows, in their order."""
        return self.frame.iloc[:: len(self.frame) // SAMPLED_ROWS + 1]

    @property
    def numbers(self) -> list[str]:
        kinds, sizes = self.survey.features, self.survey.sizes
        return [name for name, kind in kinds.items() if kind == "number" and name not in sizes]


def places(numbers: pd.Index) -> str:
    """As in "lines 7, 8"."""
    listed = ", ".join(map(str, numbers[:MOST_NAMED])) + " and more" * (len(numbers) > MOST_NAMED)
    return f"{numbers.name}{'s' * (len(numbers) > 1)} {listed}"
