"""Whether chains agree, and how many independent draws they are worth.

Vehtari, Gelman, Simpson, Carpenter and Bürkner: "Rank-normalization, folding, and localization:
an improved R-hat for assessing convergence of MCMC". Every argument is chains x draws.
"""

import math

import numpy as np
from scipy.special import ndtri

FEWEST_DRAWS = 4  # each half of a chain needs a variance


def r_hat(chains: np.ndarray) -> float:
    """Rank-normalised split R-hat, of the bulk or the tails if worse. NaN where it is undefined."""
    if not _measurable(chains):
        return math.nan
    halves = _halves(chains)
    folded = np.abs(halves - np.median(halves))
    return max(_scale_reduction(_normal_scores(halves)), _scale_reduction(_normal_scores(folded)))


def ess(chains: np.ndarray) -> float:
    """The bulk effective sample size. NaN where it is undefined."""
    if not _measurable(chains):
        return math.nan
    scores = _normal_scores(_halves(chains))
    time = _integrated_time(_autocorrelation(scores))
    return scores.size / max(time, 1 / math.log10(scores.size))


def block_means(chains: np.ndarray, most: int) -> np.ndarray:
    """Each chain as the means of at most `most` blocks, whose lengths differ by one at most."""
    length = chains.shape[1]
    edges = np.arange(min(most, length) + 1) * length // min(most, length)
    return np.add.reduceat(chains, edges[:-1], axis=1) / np.diff(edges)


def _measurable(chains: np.ndarray) -> bool:
    long_enough = chains.shape[1] >= FEWEST_DRAWS
    return bool(long_enough and np.isfinite(chains).all() and np.ptp(_halves(chains)) > 0)


def _halves(chains: np.ndarray) -> np.ndarray:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(values: np.ndarray) -> np.ndarray:
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[place].reshape(values.shape)
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """The variance within a chain, and the estimate from all of them."""
    return float(chains.var(1, ddof=1).mean()), chains.var(1).mean() + chains.mean(1).var(ddof=1)


def _scale_reduction(chains: np.ndarray) -> float:
    within, pooled = _variances(chains)
    return math.sqrt(pooled / within) if np.ptp(chains, axis=1).any() else math.nan


def _autocorrelation(chains: np.ndarray) -> np.ndarray:
    draws = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(1, keepdims=True), 2 * draws)
    covariance = np.fft.irfft(np.square(np.abs(spectrum)).mean(0))[:draws] / draws
    within, pooled = _variances(chains)
    return np.r_[1, 1 - (within - covariance[1:]) / pooled]


def _integrated_time(correlation: np.ndarray) -> float:
    """Geyer's rule: sum lags in pairs, made monotone, up to the first pair that is not positive."""
    count = max((len(correlation) - 1) // 2, 1)
    pairs = correlation[: 2 * count].reshape(count, 2).sum(1)
    last = int(np.argmax(np.r_[pairs[:-1], 0] <= 0))
    even = correlation[2 * last]  # half of the last pair steadies the estimate
    tail = even if pairs[last] >= 0 else max(even, 0)
    return float(2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + tail)
