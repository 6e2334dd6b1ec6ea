"""Which candidates to measure, in order. `means` has each one's mean under each posterior draw.

Candidates with a lower `rank` all come before those with a higher one.
"""

from collections.abc import Iterator

import numpy as np


def most_informative(means: np.ndarray, noise: np.ndarray, rank: np.ndarray) -> Iterator[int]:
    """Those where the model's doubt is largest beside the `noise`, both as variances.

    After each pick the draws shrink, as a Gaussian's would after a measurement there. That lowers
    the doubt at all similar candidates, whatever value is measured, so the batch is varied.
    """
    spread = (means - means.mean(1, keepdims=True)) / np.sqrt(noise[:, None] * means.shape[1])
    rank = rank.astype(float)
    for _ in range(len(means)):
        doubt = np.einsum("ij,ij->i", spread, spread)
        yield (pick := _take(doubt, rank))
        shrinking = 1 / (1 + doubt[pick] + np.sqrt(1 + doubt[pick]))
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
