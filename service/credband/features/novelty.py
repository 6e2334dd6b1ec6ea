"""Where the training rows lie, so that a new combination of familiar numbers can be told.

The numbers are whitened, which brings out a broken tie such as a mixture's total, and summed up by
k-means centres, which bring out holes. No centre stands for fewer than three distinct rows.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from credband.jit.compiler import kernel, squared
from credband.schemas import RowWarning

MOST_NUMBERS = 128
FEWEST_CLUSTERED = 10
MOST_CENTRES = 64
FEWEST_MEMBERS = 3
THINNEST = 0.01  # of an input's variance: no direction counts as having less
FOLDS = 5
REACH = 1.25  # times the distance that 99% of held-out rows stay within
WITHIN_RADIUS = 0.97  # the share of a centre's rows, were they normal
UNUSUAL = RowWarning(
    code="unusual_combination",
    column=None,
    message="Each value is within its training range, but no training row is like this one.",
)


class Clusters(NamedTuple):
    """In the whitened space, a row is far if it is more than 1 from every centre."""

    inputs: np.ndarray
    whitening: np.ndarray
    centres: np.ndarray  # a column for each
    radii: np.ndarray
    """Of each centre's own rows, or what 99% of held-out rows stayed within if that is less."""

    def far_rows(self, inputs: np.ndarray) -> list[int]:
        """A row with a missing number is never far."""
        rows = np.empty(len(inputs), np.int64)
        return rows[: _find_far(*self[:3], inputs, np.empty(self.centres.shape[1]), rows)].tolist()

    def distances(self, inputs: np.ndarray) -> np.ndarray:
        """To the nearest centre, in its radius. A search needs this stricter test of its rows."""
        return (np.sqrt(self._squares(inputs)) / self.radii).min(1)

    def _squares(self, inputs: np.ndarray) -> np.ndarray:
        return _squares(np.nan_to_num(inputs[:, self.inputs]) @ self.whitening.T, self.centres.T)

    @classmethod
    def from_plain(cls, plain: dict[str, Any], inputs: int) -> "Clusters":
        """The kernel checks no bounds, so the sizes are checked here."""
        chosen = np.array(plain["inputs"], int)
        whitening, centres, radii = (
            np.array(plain[name], float, order="C") for name in cls._fields[1:]
        )
        square = whitening.shape == chosen.shape * 2 == centres.shape[:1] * 2
        each = radii.shape == centres.shape[1:] and (radii > 0).all()
        if not (square and each and centres.ndim == 2 and np.isin(chosen, range(inputs)).all()):
            raise ValueError("its clusters do not fit its inputs")
        return cls(chosen, whitening, centres, radii)


@kernel
def _find_far(
    chosen: np.ndarray,
    whitening: np.ndarray,
    centres: np.ndarray,
    inputs: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
) -> int:
    count = 0
    for row in range(len(inputs)):
        for k in range(len(squares)):
            squares[k] = 0.0
        for axis in range(len(chosen)):
            white = 0.0
            for j in range(len(chosen)):
                white += whitening[axis, j] * inputs[row, chosen[j]]
            for k in range(len(squares)):
                squares[k] += squared(white - centres[axis, k])
        far = True
        for square in squares:
            far &= square > 1
        rows[count] = row
        count += far
    return count


def fit_clusters(inputs: np.ndarray, chosen: np.ndarray) -> Clusters | None:
    """Rows that repeat a setting count once, or a held-out replicate would always seem near."""
    from scipy.special import chdtri  # serving has no need of SciPy

    rng, numbers = np.random.default_rng(0), inputs[:, chosen].astype(float)
    numbers = rng.permutation(np.unique(numbers[~np.isnan(numbers).any(1)], axis=0))
    if len(numbers) < FEWEST_CLUSTERED or not 0 < len(chosen) <= MOST_NUMBERS:
        return None
    fold, held = np.arange(len(numbers)) % FOLDS, []
    for number in range(FOLDS):
        whitening, centres = _summarise(numbers[fold != number])
        held.append(_squares(numbers[fold == number] @ whitening.T, centres).min(1))
    reach = REACH * np.sqrt(np.quantile(np.concatenate(held), 0.99, method="higher"))
    whitening, centres = _summarise(numbers)
    squares = _squares(numbers @ whitening.T, centres) / reach**2
    own = squares == squares.min(1, keepdims=True)
    stretch = chdtri(len(chosen), 1 - WITHIN_RADIUS) / len(chosen)
    radii = np.sqrt(stretch * (own * squares).sum(0) / np.maximum(own.sum(0) - 2, 1))
    whitening, centres = (np.ascontiguousarray(each / reach) for each in (whitening, centres.T))
    return Clusters(chosen, whitening, centres, radii.clip(1e-3, 1 / REACH))


def _summarise(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whitening and the centres. The second k-means places the rows of dropped centres."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(numbers.T)))
    whitening = (axes / np.sqrt(variances + THINNEST)).T
    white = numbers @ whitening.T
    centres = white[: min(len(white) // (2 * FEWEST_MEMBERS), MOST_CENTRES)]
    for _ in range(2):
        members = _k_means(white, centres) == np.arange(len(centres))[:, None]
        members = members[members.sum(1) >= FEWEST_MEMBERS]
        centres = members @ white / members.sum(1, keepdims=True)
    return whitening, centres


def _k_means(rows: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each row's cluster after a few rounds."""
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of a centre that was left empty
        return kmeans2(rows, start, 3, minit="matrix")[1]


def _squares(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lengths = np.square(rows).sum(1)[:, None] + np.square(centres).sum(1)
    return np.maximum(lengths - 2 * rows @ centres.T, 0)
