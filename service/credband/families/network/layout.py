"""Where each weight lies in a draw, and each unit in a tile. Training and prediction share it.

A draw holds the mean network's layers, the noise network's, each batch's offset, and then the
prior's log precisions. With batches, the last of those is the offsets' own.
A layer is a fan-in x fan-out matrix, line by line, followed by its biases.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

LINEAR, TANH, RELU = range(3)
ACTIVATIONS = {"tanh": TANH, "relu": RELU}

# `source` and `destination` are the lines of a tile at which its inputs and its outputs start.
LAYER = np.dtype(
    [(name, np.int64) for name in ("fan_in", "fan_out", "offset", "source", "destination", "kind")]
)


@dataclass(frozen=True)
class Layout:
    """The widths of both networks, from inputs to outputs.

    Constant noise is a network with no inputs, `(0, 1)`. Fixed noise has no layer, `(1,)`.
    """

    mean: tuple[int, ...]
    noise: tuple[int, ...]
    activation: str
    batches: int = 0

    @property
    def inputs(self) -> int:
        return self.mean[0]

    @property
    def first_output(self) -> int:
        """A tile's lines are the inputs, all hidden units, and then both networks' outputs."""
        return self.inputs + sum(self.mean[1:-1]) + sum(self.noise[1:-1])

    @cached_property
    def units(self) -> int:
        return self.first_output + self.mean[-1] + self.noise[-1]

    @cached_property
    def weights(self) -> int:
        """How many weights and biases there are."""
        return int(((self.layers["fan_in"] + 1) * self.layers["fan_out"]).sum())

    @property
    def mean_weights(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.mean))

    @property
    def mean_layers(self) -> np.ndarray:
        return self.layers[: len(self.mean) - 1]

    @property
    def noise_layers(self) -> np.ndarray:
        return self.layers[len(self.mean) - 1 :]

    @cached_property
    def layers(self) -> np.ndarray:
        """Both networks as one table of `LAYER` records, in the order of evaluation."""
        layers = []
        offset, free_line, output = 0, self.inputs, self.first_output
        for widths in (self.mean, self.noise):
            source = 0
            for depth, (fan_in, fan_out) in enumerate(pairwise(widths), start=2):
                if depth == len(widths):
                    layers.append((fan_in, fan_out, offset, source, output, LINEAR))
                else:
                    kind = ACTIVATIONS[self.activation]
                    layers.append((fan_in, fan_out, offset, source, free_line, kind))
                    source, free_line = free_line, free_line + fan_out
                offset += (fan_in + 1) * fan_out
            output += widths[-1]
        return np.array(layers, LAYER)


def weights_and_biases(layer: Any, draw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of one layer's matrix and biases within a draw."""
    fan_in, fan_out, offset = layer["fan_in"], layer["fan_out"], layer["offset"]
    lines = draw[offset : offset + (fan_in + 1) * fan_out].reshape(fan_in + 1, fan_out)
    return lines[:-1], lines[-1]
