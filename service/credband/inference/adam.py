"""Adam (Kingma and Ba), climbing rather than descending."""

import math
from typing import NamedTuple

import numpy as np

from credband.jit.compiler import inline, kernel


class Adam(NamedTuple):
    """Running means of the gradient and its square. It moves as many coordinates as they have."""

    mean: np.ndarray
    square: np.ndarray
    momentum: float
    memory: float


def new_adam(size: int, momentum: float = 0.9, memory: float = 0.99) -> Adam:
    return Adam(np.zeros(size), np.zeros(size), momentum, memory)


@kernel
def climb(adam: Adam, x: np.ndarray, gradient: np.ndarray, step: int, rate: float) -> None:
    """Take step number `step`, counted from 0."""
    mean, square, momentum, memory = adam
    rate *= math.sqrt(1 - memory ** (step + 1.0)) / (1 - momentum ** (step + 1.0))
    for i in range(len(mean)):
        mean[i] = momentum * mean[i] + (1 - momentum) * gradient[i]
        square[i] = memory * square[i] + (1 - memory) * gradient[i] * gradient[i]
        x[i] += rate * mean[i] / (math.sqrt(square[i]) + 1e-8)


@inline
def cosine_decay(step: int, steps: int) -> float:
    return 0.5 * (1 + math.cos(math.pi * step / steps))
