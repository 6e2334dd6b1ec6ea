"""A limit that was typed as a plain number leaves a pile of targets at one end."""

from collections.abc import Iterator

import numpy as np

from credband.checks.table import Table
from credband.schemas import ModelWarning

FEWEST_VALUES = 8  # among fewer, such as ratings, any one may be the commonest
PILE_SHARE = 0.03


def check(table: Table) -> Iterator[ModelWarning]:
    values, counts = np.unique(table.survey.observed.exact, return_counts=True)
    if table.discrete or len(values) < FEWEST_VALUES:
        return
    for way, end, sign in (1, "lowest", "<"), (-1, "highest", ">"):
        value, (count, *beside) = values[::way][0], counts[::way][:4]
        piled = count >= max(5, PILE_SHARE * counts.sum(), 3 * np.mean(beside))
        # A pile on a bound, or on a floor of zero, gets a probability of its own.
        has_mass = value in (table.recipe.bounds or ()) or (way > 0 and value == 0)
        if piled and not has_mass:
            text = f"{value:.15g}"
            bound = f"{text}," if way > 0 else f",{text}"
            yield ModelWarning(
                code="piled_up",
                message=f"{count:,} targets are at the {end} value, {text}. If that is a limit of "
                f"the measurement, write them as {sign}{text} or mark them with --censored. If "
                f"no value can pass it, give --bounds {bound!r}.",
            )
