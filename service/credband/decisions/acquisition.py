"""Rules that order candidates by what measuring them is worth, from joint draws of their means.

Draws are candidates x draws. Each rule yields positions, the lower `rank` first, and allows for
its own earlier picks, so a batch is varied.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

DIRECTIONS = 128  # of the uncertainty, the strongest are kept: a pick costs their square
PENDING = -1
"""The rank of a row that is being measured already. It counts as picked, and is not yielded."""


class Doubt:
    """One model's uncertainty about the candidates, beside the variance of their `noise`."""

    def __init__(self, means: np.ndarray, noise: np.ndarray, counted: np.ndarray) -> None:
        spread = (means - means.mean(1, keepdims=True)) / np.sqrt(noise.mean() * means.shape[1])
        self._spread = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -DIRECTIONS:]
        self._noise, self._counted = noise / noise.mean(), counted
        self._at_first = np.square(self._spread[counted]).sum() or 1.0

    def gains(self) -> np.ndarray:
        """The share of the variance, summed over the counted rows, that measuring each removes."""
        spread, counted = self._spread, self._spread[self._counted]
        shared = np.einsum("ij,ij->i", spread @ (counted.T @ counted), spread)
        return shared / (self._noise + np.einsum("ij,ij->i", spread, spread)) / self._at_first

    def measure(self, pick: int) -> None:
        """The draws shrink as a Gaussian's would, whatever value is measured."""
        line, noise = self._spread[pick], self._noise[pick]
        total = noise + line @ line
        self._spread -= np.outer(self._spread @ line, line / (total + np.sqrt(total * noise)))


def most_informative(
    models: Sequence[tuple[np.ndarray, np.ndarray]], success: np.ndarray, rank: np.ndarray
) -> Iterator[int]:
    """Those whose measurement would remove the most variance, summed over the candidates (Cohn).

    Each model gives its draws and its noise. A run teaches only with its chance of `success`.
    """
    pending, rank = rank == PENDING, rank.astype(float)
    doubts = [Doubt(*each, counted=rank <= rank[~pending].min()) for each in models]
    for _ in range(len(rank)):
        if not pending[pick := _take(success * sum(each.gains() for each in doubts), rank)]:
            yield pick
        for doubt in doubts:
            doubt.measure(pick)


def most_improving(
    values: np.ndarray,
    chances: np.ndarray,
    best: np.ndarray,
    rank: np.ndarray,
    near: Callable[[int], np.ndarray] | None = None,
) -> Iterator[int]:
    """Noisy expected improvement, weighted by the chance that a row counts (Letham and others).

    `best` is what each draw has reached so far, which pending rows and earlier picks then raise.
    Once no draw leaves a gain, it starts again from nothing. Those `near` a pick or a pending row
    come after the others of their rank.
    """
    pending, rank = rank == PENDING, rank.astype(float)
    best, rank[pending] = reached(values[pending], chances[pending], best), np.inf
    taken = np.flatnonzero(pending).tolist()
    for _ in range(np.sum(~pending)):
        while near and taken:
            crowded = near(taken.pop())
            rank[crowded] = np.floor(rank[crowded]) + 0.5
        for start in best, np.full(len(best), values.min()):
            gains = (chances * np.maximum(values - start, 0)).mean(1)
            if gains[rank == rank.min()].any():
                break
        yield (pick := _take(gains, rank))
        best = reached(values[[pick]], chances[[pick]], start)
        taken.append(pick)


def reached(values: np.ndarray, chances: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The best in each draw, with these rows. One that is more likely to count than not, does."""
    for line, chance in zip(values, chances, strict=True):
        before = before + np.minimum(2 * chance, 1) * np.maximum(line - before, 0)
    return before


def _take(scores: np.ndarray, rank: np.ndarray) -> int:
    pick = int(np.where(rank == rank.min(), scores, -np.inf).argmax())
    rank[pick] = np.inf
    return pick
