"""Recognise the rows that a model was fitted on, without keeping them.

A digest has 64 bits, so two different rows never match in practice. A large table keeps only its
smallest digests. They are a random sample, and one whose members any later table can tell.
"""

import numpy as np

KEPT = 16_384


def remember(digests: np.ndarray) -> np.ndarray:
    """The sorted digests that stand for these."""
    return np.unique(digests)[:KEPT].copy()


def count_remembered(remembered: np.ndarray, digests: np.ndarray) -> int:
    """How many of these rows are among those remembered: an estimate, if not all were kept."""
    sample = digests[digests <= remembered[-1]] if len(remembered) == KEPT else digests
    return round(np.isin(sample, remembered).mean() * len(digests)) if len(sample) else 0


def may_be_remembered(remembered: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """Which rows are among those remembered. If any is, so may be those that a sample left out."""
    found = np.isin(digests, remembered)
    return found | (digests > remembered[-1]) if len(remembered) == KEPT and found.any() else found


def digest_rows(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    digests = np.zeros(len(targets), np.uint64)
    for column in (*inputs.T, targets):
        # float32 forgives a parser's last digit, and adding zero turns -0 into 0.
        with np.errstate(over="ignore"):
            bits = (np.nan_to_num(column.astype(np.float32), nan=np.inf) + np.float32(0)).view(
                np.uint32
            )
        digests = _scramble(digests ^ bits)
    return digests


def _scramble(words: np.ndarray) -> np.ndarray:
    """One step of SplitMix64, in which every bit of a word reaches every other."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)
