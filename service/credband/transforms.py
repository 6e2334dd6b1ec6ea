"""The monotone map from the target's own units to the scale that the networks see."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Transform:
    centre: float
    spread: float

    def forward(self, y: np.ndarray) -> np.ndarray:
        return (y - self.centre) / self.spread

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * z

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log dz/dy."""
        return np.full(y.shape, -np.log(self.spread))

    def moments(self, location: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A component's mean and variance in the target's units."""
        return self.inverse(location), variance * self.spread**2
