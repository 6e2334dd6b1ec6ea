"""The first runs of a campaign, with no model: rows that fill the space.

Each pick from a Sobol sample most lowers the energy distance between the runs and the whole
space (Mak and Joseph's support points). That distance counts each column alone too, so that the
runs still fill the space when some columns turn out not to matter.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from credband.decisions.space import Space
from credband.errors import InputError
from credband.problem import SpaceSource, gather_problem
from credband.recipe import Reading
from credband.support.limits import require_at_most, require_whole

SAMPLED, COMPARED = 8192, 1024
MOST_RUNS, MOST_VARIED = 1000, 100
SWAPS = 3  # passes in which each run is chosen again, given all the others


def design(
    count: int,
    *,
    vary: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    space: SpaceSource = None,
    pending: Any = None,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """`count` runs that fill the space and balance its levels and labels, in a random order.

    In `vary`, a pair is a range, and a set or a longer list is levels. `space` is a TOML file or a
    dict with the same keys. The runs keep away from those in the table `pending`.

    >>> design(12, vary={"temp": (80, 180), "metal": ["tin", "zinc"]})  # doctest: +SKIP
    """
    problem = gather_problem(space, {"vary": vary, "fix": fix, "where": where})
    require_whole(count, "count", 1)
    require_whole(seed, "seed", 0)
    require_at_most(count, MOST_RUNS, "runs", "Measure some, and ask again with --pending.")
    if not problem.vary:
        raise InputError("Say what to vary, as in --vary temp=80:180, or give --space FILE.toml.")
    require_at_most(len(problem.vary), MOST_VARIED, "columns to vary", "Fix some of them.")
    region, rng = Space((), problem), np.random.default_rng(seed)
    sample = region.points(region.sample(SAMPLED, rng, overhang=0), stir=rng)
    pool, earlier = region.feasible(sample), region.pending(pending, Reading.checked(reading))
    filler = _Filler(region, pool, earlier)
    picks = [filler.add() for _ in range(count)]
    for at in list(range(count)) * SWAPS:
        filler.remove(picks[at])
        picks[at] = filler.add()
    return region.rows(pool[rng.permutation(picks)])


class _Filler:
    """For each point of the pool, what it would add to the runs so far."""

    def __init__(self, space: Space, pool: np.ndarray, earlier: np.ndarray) -> None:
        axes = [space.axes[at] for at in space.free]
        self._is_label = np.array([axis.is_label for axis in axes], bool)
        self._is_listed = np.array([axis.levels is not None for axis in axes], bool)
        self._places = space.places(pool)
        # Constraints may leave a part only a little of its range, which then counts as all of it.
        self._spans = np.maximum(np.ptp(self._places, axis=0), 1e-9)
        self._to_space = self._distances(self._places[:COMPARED]).mean(1)
        self._to_runs, self._repeats, self._level_counts = np.zeros((3, len(pool)))
        self._runs = 0
        for place in space.places(earlier):
            self._count(place, 1)

    def add(self) -> int:
        """A new setting, if any is left. Of those, one with the least used levels and labels."""
        energy = self._to_space - self._to_runs / (self._runs + 1)
        fresh = self._repeats == self._repeats.min()
        balanced = fresh & (self._level_counts == self._level_counts[fresh].min())
        pick = int(np.where(balanced, energy, np.inf).argmin())
        self._count(self._places[pick], 1)
        return pick

    def remove(self, pick: int) -> None:
        self._count(self._places[pick], -1)

    def _count(self, place: np.ndarray, times: int) -> None:
        distances = self._distances(place[None])[:, 0]
        self._runs += times
        self._to_runs += times * distances
        self._repeats += times * (distances == 0)
        self._level_counts += times * (self._places == place)[:, self._is_listed].sum(1)

    def _distances(self, others: np.ndarray) -> np.ndarray:
        """Pool x others: the straight distance, plus the average along one column."""
        numbers = [(each / self._spans)[:, ~self._is_label] for each in (self._places, others)]
        labels = [each[:, self._is_label] for each in (self._places, others)]
        differing = cdist(*labels, "hamming") * self._is_label.sum() if self._is_label.any() else 0
        straight = np.sqrt(cdist(*numbers, "sqeuclidean") + differing)
        return straight + (cdist(*numbers, "cityblock") + differing) / max(len(self._spans), 1)
