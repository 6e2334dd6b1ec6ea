"""Trade-offs between two objectives. `scores` is points x objectives, and higher is better.

With one objective, the front is the best point.
"""

import numpy as np

MARGIN = 0.1  # of a front's extent: how far beyond its worst ends the hypervolume starts
TIE_BREAK = 1e-3


def front(scores: np.ndarray) -> np.ndarray:
    """The positions of the points that no other beats, from the best in the first objective."""
    order = np.lexsort(-scores.T[::-1])
    last = scores[order, -1]
    return order[np.r_[True, last[1:] > np.maximum.accumulate(last)[:-1]]]


def extent(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best of each objective, and the span below it: of the front, or else of all points."""
    spans = [np.ptp(scores[front(scores)], axis=0), np.ptp(scores, axis=0)]
    return scores.max(0), np.select([span > 0 for span in spans], spans, 1.0)


def weights(count: int, objectives: int) -> np.ndarray:
    """Directions that are evenly spread over a quarter circle, if there are two objectives."""
    angles = (np.arange(count) + 0.5) / count * np.pi / 2
    return np.transpose([np.cos(angles), np.sin(angles)]) if objectives > 1 else np.ones((count, 1))


def chebyshev(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights x points: the largest weighted gap to the best. It finds hollows in a front too."""
    best, span = extent(scores)
    gaps = (best - scores) / span
    return (weights[:, None] * gaps).max(2) + TIE_BREAK * gaps.sum(1)


def volumes(above: np.ndarray) -> np.ndarray:
    """From 2 x points x draws, as heights above a reference, to one number for each draw.

    Each draw looks along a direction of its own. The average of the best of some points is then
    their hypervolume (Zhang and Golovin), so a gain in that is an ordinary improvement.
    """
    directions = np.random.default_rng(0).permutation(weights(above.shape[2], 2)).T[:, None]
    return np.pi / 4 * np.square((np.maximum(above, 0) / directions).min(0))


def evenly(scores: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` points of the front, at equal steps from end to end. One is its middle."""
    best = front(scores)
    if len(best) <= count:
        return best
    steps = np.linalg.norm(np.diff(scores[best] / extent(scores)[1], axis=0), axis=1)
    along, chosen = np.r_[0, steps.cumsum()], []
    for place in along[-1] * (np.linspace(0, 1, count) if count > 1 else np.full(1, 0.5)):
        chosen.append(nearest := np.abs(along - place).argmin())
        along[nearest] = np.inf
    return best[np.sort(chosen)]
