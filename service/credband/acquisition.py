"""Which candidates to measure, in order. `means` has each one's mean under each posterior draw.

Candidates with a lower `rank` all come before those with a higher one.
"""

from collections.abc import Iterator

import numpy as np

DIRECTIONS = 128  # of the doubt, the strongest are kept: a pick costs their square


def most_informative(means: np.ndarray, noise: np.ndarray, rank: np.ndarray) -> Iterator[int]:
    """Those whose measurement would remove the most doubt, summed over the candidates (Cohn).

    That takes much doubt beside the `noise` variance, and many similar candidates. After each pick
    the draws shrink as a Gaussian's would, whatever value is measured, so the batch is varied.
    """
    spread = (means - means.mean(1, keepdims=True)) / np.sqrt(noise.mean() * means.shape[1])
    spread = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -DIRECTIONS:]
    noise, counted, rank = noise / noise.mean(), rank == rank.min(), rank.astype(float)
    for _ in range(len(means)):
        total = noise + np.einsum("ij,ij->i", spread, spread)
        shared = np.einsum("ij,ij->i", spread @ (spread[counted].T @ spread[counted]), spread)
        yield (pick := _take(shared / total, rank))
        shrinking = 1 / (total[pick] + np.sqrt(total[pick] * noise[pick]))
        spread -= np.outer(spread @ spread[pick], shrinking * spread[pick])


def likeliest_best(means: np.ndarray, rank: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Thompson sampling: each pick is the highest candidate left, according to another draw."""
    rank = rank.astype(float)
    for draw in np.resize(rng.permutation(means.shape[1]), len(means)):
        yield _take(means[:, draw], rank)


def _take(scores: np.ndarray, rank: np.ndarray) -> int:
    pick = int(np.where(rank == rank.min(), scores, -np.inf).argmax())
    rank[pick] = np.inf
    return pick
