"""Which columns make a row unlike those of training."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from credband.features.novelty import UNUSUAL, Clusters
from credband.schemas import RowWarning
from credband.support.wording import listed

MOST_NAMED = 3
LEAST_SHARE = 0.25  # of the first column's blame
LONGEST_NAME = 60


def unusual_warnings(
    clusters: Clusters, inputs: np.ndarray, names: Sequence[str]
) -> list[RowWarning]:
    """One for each of these far rows. `names` has the column of each of the clusters' inputs."""

    @cache
    def warning(blamed: tuple[int, ...]) -> RowWarning:
        named = listed([repr(names[at][:LONGEST_NAME]) for at in blamed if at >= 0])
        return UNUSUAL | {"message": f"{UNUSUAL['message']} It differs most in {named}."}

    shares = _blame(clusters, inputs)
    order = np.argsort(-shares, kind="stable")[:, :MOST_NAMED]
    order[np.take_along_axis(shares, order, 1) < LEAST_SHARE] = -1
    return [warning(tuple(row)) for row in order.tolist()]


def _blame(clusters: Clusters, inputs: np.ndarray) -> np.ndarray:
    """How much nearer to its centre a row could come by changing each input alone. The most is 1.

    It is rounded, so that a tie falls the same way alone and in a batch.
    """
    whitening, centres = clusters.whitening, clusters.centres
    white = inputs[:, clusters.inputs].astype(float) @ whitening.T
    nearest = (np.square(centres).sum(0) - 2 * white @ centres).round(9).argmin(1)
    gains = np.square((white - centres.T[nearest]) @ whitening) / np.square(whitening).sum(0)
    return (gains / gains.max(1, keepdims=True)).round(6)
