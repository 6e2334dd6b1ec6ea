"""Do the chances come true? For a yes/no target, and for k of n."""

from typing import NamedTuple

import numpy as np

from credband.evaluation.scores import RowScores
from credband.model.records import ReliableGroup

MOST_GROUPS = 10
FEWEST_IN_GROUP = 12  # trials


class Reliability(NamedTuple):
    """Groups of rows with similar chances, from the lowest."""

    predicted: np.ndarray
    observed: np.ndarray
    rows: np.ndarray
    """The effective number, if their weights differ."""

    def band(self, level: float) -> np.ndarray:
        """Where the observed rates of yes/no rows lie, if the chances are right."""
        from scipy.stats import binom  # slow to import, and only a report needs it

        return np.array(binom.interval(level, self.rows, self.predicted)) / self.rows

    def to_plain(self) -> list[ReliableGroup]:
        columns = self.predicted, self.observed, self.band(0.95).T
        lines = zip(*(each.tolist() for each in columns), strict=True)
        return [{"predicted": p, "observed": rate, "band": band} for p, rate, band in lines]


def reliability_of(scores: RowScores, trials: np.ndarray) -> Reliability:
    tried = np.flatnonzero(trials)
    order = tried[np.argsort(scores.mean[tried] / trials[tried], kind="stable")]
    chances = scores.mean[order] / trials[order]
    count = np.clip(trials.sum() // FEWEST_IN_GROUP, 1, MOST_GROUPS)
    # Equal chances stay together, or the table's order would decide their groups' rates.
    places = np.searchsorted(chances, chances) * count // len(order)
    groups = []
    for at in (order[places == place] for place in np.unique(places)):
        rows = scores.at(at)
        each = rows.average(trials[at])
        rates = (rows.average(values) / each for values in (rows.mean, rows.truth))
        groups.append((*rates, rows.effective_rows))
    return Reliability(*np.reshape(groups, (-1, 3)).T)
