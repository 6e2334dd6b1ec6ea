"""Rules that order candidates by what measuring them is worth, from joint draws of their means.

`means` is candidates x draws. Each rule yields positions, the lower `rank` first, and allows for
its own earlier picks, so a batch is varied.
"""

from collections.abc import Iterator

import numpy as np

DIRECTIONS = 128  # of the uncertainty, the strongest are kept: a pick costs their square
PENDING = -1
"""The rank of a row that is being measured already. It counts as picked, and is not yielded."""


def most_informative(means: np.ndarray, noise: np.ndarray, rank: np.ndarray) -> Iterator[int]:
    """Those whose measurement would remove the most variance, summed over the candidates (Cohn).

    That takes much of it beside the `noise` variance, and many similar candidates. After each pick
    the draws shrink as a Gaussian's would, whatever value is measured.
    """
    spread = (means - means.mean(1, keepdims=True)) / np.sqrt(noise.mean() * means.shape[1])
    spread = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -DIRECTIONS:]
    noise, pending, rank = noise / noise.mean(), rank == PENDING, rank.astype(float)
    counted = rank <= rank[~pending].min()
    for _ in range(len(means)):
        total = noise + np.einsum("ij,ij->i", spread, spread)
        shared = np.einsum("ij,ij->i", spread @ (spread[counted].T @ spread[counted]), spread)
        if not pending[pick := _take(shared / total, rank)]:
            yield pick
        shrinking = 1 / (total[pick] + np.sqrt(total[pick] * noise[pick]))
        spread -= np.outer(spread @ spread[pick], shrinking * spread[pick])


def most_improving(means: np.ndarray, measured: np.ndarray, rank: np.ndarray) -> Iterator[int]:
    """Noisy expected improvement (Letham and others): each pick most raises the expected best.

    In each draw, the best is that among the `measured` rows, the pending ones and earlier picks.
    With no measured rows at hand, it starts from the highest mean that any candidate is expected
    to have. Once no draw leaves a gain, the picks so far are set aside.
    """
    pending, rank = rank == PENDING, rank.astype(float)
    start = measured if len(measured) else np.full((1, means.shape[1]), means.mean(1).max())
    best, rank[pending] = np.vstack([start, means[pending]]).max(0), np.inf
    for _ in range(np.sum(~pending)):
        gains = np.maximum(means - best, 0).mean(1)
        if not gains[rank == rank.min()].any():
            best, gains = np.full(len(best), -np.inf), means.mean(1)
        yield (pick := _take(gains, rank))
        best = np.maximum(best, means[pick])


def _take(scores: np.ndarray, rank: np.ndarray) -> int:
    pick = int(np.where(rank == rank.min(), scores, -np.inf).argmax())
    rank[pick] = np.inf
    return pick
