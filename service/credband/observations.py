"""What was measured, and which of it to hold out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError

NEW_BATCH = -1


class Link(NamedTuple):
    """From a latent value to a discrete likelihood: see `targets.densities`."""

    kind: int = 0  # for a continuous target
    centre: float = 0.0
    spread: float = 1.0


NO_LINK = Link()


@dataclass(frozen=True)
class Observations:
    """The targets of some rows, as every density and every score takes them."""

    values: np.ndarray
    censoring: np.ndarray
    """0 for a value. For a limit, 1 if the true value is higher and -1 if it is lower."""
    sigma: np.ndarray
    """The known standard error."""
    weight: np.ndarray
    batch: np.ndarray
    """Each row's number among the batches that a fit tells apart, or `NEW_BATCH`."""
    outcome: np.ndarray | None = None
    """Behind a `link`: rows x 2, for its likelihood. The `values` then only serve to start from."""
    link: Link = NO_LINK

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        outcome: np.ndarray | None = None,
        link: Link = NO_LINK,
        **known: Any,
    ) -> "Observations":
        """Exact measurements of equal weight and no batch, but for what is `known`."""
        usual: dict[str, Any] = {"censoring": np.int8(0), "sigma": 0.0, "weight": 1.0}
        usual["batch"] = np.int32(NEW_BATCH)
        by_row: dict[str, Any] = {
            name: np.broadcast_to(given, len(values)) for name, given in (usual | known).items()
        }
        return cls(values, outcome=outcome, link=link, **by_row)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> "Observations":
        def pick(array: np.ndarray) -> np.ndarray:
            """One number for all rows stays one number, since a table can be long."""
            return array[rows] if array.strides[0] else np.broadcast_to(array[:1], len(values))

        values = self.values[rows]
        censoring, sigma, weight = map(pick, (self.censoring, self.sigma, self.weight))
        outcome = None if self.outcome is None else self.outcome[rows]
        return Observations(values, censoring, sigma, weight, pick(self.batch), outcome, self.link)

    @property
    def discrete(self) -> bool:
        return self.outcome is not None

    @property
    def exact(self) -> np.ndarray:
        """The values that are no limits."""
        return self.values[self.censoring == 0]

    @property
    def plain(self) -> bool:
        """Whether they are independent numbers: no link, limits, known errors or batches."""
        batched = (self.batch != NEW_BATCH).any()
        return not (self.discrete or self.censoring.any() or self.sigma.any() or batched)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Observations":
        """On another scale, which an increasing `function` leads to."""
        values = function(self.values)
        sigma = function(self.values + self.sigma) - values if self.sigma.any() else self.sigma
        return replace(self, values=values, sigma=sigma)


Split = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and the rows held out."""


@dataclass(frozen=True)
class Splitter:
    """Rows of one `block` stay together. If `ordered`, higher blocks are later, and held out.

    This one rule serves the holdout, the folds and every automatic choice.
    """

    block: np.ndarray
    ordered: bool = False

    @property
    def most_folds(self) -> int:
        """Each block can be held out once, except the earliest, which nothing comes before."""
        return len(np.unique(self.block)) - self.ordered

    def subset(self, rows: np.ndarray | slice) -> "Splitter":
        return Splitter(self.block[rows], self.ordered)

    def hold_out(self, share: float, rng: np.random.Generator) -> Split:
        """Whole blocks that make up about `share` of the rows, with at least one on each side."""
        place = self._places(2, rng)
        after = 1 - np.bincount(place).cumsum()[:-1] / len(place)
        held = place > np.abs(after - share).argmin()
        return rng.permutation(np.flatnonzero(~held)), np.flatnonzero(held)

    def folds(
        self, count: int, rng: np.random.Generator, marked: np.ndarray | None = None
    ) -> Iterator[Split]:
        """Cross-validation. Ordered rows are predicted from earlier ones alone.

        Otherwise the `marked` rows are dealt to the folds in turn, and lead their held rows.
        """
        parts = count + self.ordered
        place = self._places(parts, rng)
        ends = np.bincount(place).cumsum()
        cuts = [0]
        for part in range(1, parts):
            even = 1 + int(np.abs(ends - part * len(place) / parts).argmin())
            cuts.append(min(max(even, cuts[-1] + 1), len(ends) - (parts - part)))
        fold = np.searchsorted(cuts, place, side="right") - 1
        marked = np.zeros(len(fold), bool) if marked is None or self.ordered else marked
        for turn, block in enumerate(np.unique(place[marked])):
            fold[place == block] = turn % count
        order = np.argsort(rng.random(len(fold)) - marked)
        for held in range(self.ordered, parts):
            kept = fold < held if self.ordered else fold != held
            yield np.flatnonzero(kept), order[fold[order] == held]

    def _places(self, needed: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's block, numbered in time or at random."""
        blocks, place = np.unique(self.block, return_inverse=True)
        if len(blocks) < needed:
            raise InputError(
                f"Too few groups: a split needs {needed}, and the rows to split have "
                f"{len(blocks)}. Choose a finer column for `group` or `order_by`, or leave it out."
            )
        return place if self.ordered else rng.permutation(len(blocks))[place]


def some_rows(count: int, most: int) -> np.ndarray:
    """At most `most` positions, at random, and the same each time."""
    return np.random.default_rng(0).permutation(count)[:most]
