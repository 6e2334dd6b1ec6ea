"""Adam (Kingma and Ba), climbing rather than descending."""

import math
from typing import NamedTuple

import numpy as np

from credband.jit.compiling import inline, inner

MOMENTUM = 0.9
MEMORY = 0.99


class Adam(NamedTuple):
    """Running means of the gradient and its square. It moves as many coordinates as they have."""

    mean: np.ndarray
    square: np.ndarray


def new_adam(size: int) -> Adam:
    return Adam(np.zeros(size), np.zeros(size))


@inner
def climb(adam: Adam, x: np.ndarray, gradient: np.ndarray, step: int, rate: float) -> None:
    """Take step number `step`, counted from 0."""
    rate *= math.sqrt(1 - MEMORY ** (step + 1.0)) / (1 - MOMENTUM ** (step + 1.0))
    mean, square = adam
    for i in range(len(mean)):
        mean[i] = MOMENTUM * mean[i] + (1 - MOMENTUM) * gradient[i]
        square[i] = MEMORY * square[i] + (1 - MEMORY) * gradient[i] * gradient[i]
        x[i] += rate * mean[i] / (math.sqrt(square[i]) + 1e-8)


@inline
def cosine_decay(step: int, steps: int) -> float:
    return 0.5 * (1 + math.cos(math.pi * step / steps))
