"""The monotone map from the target's own units to the scale that the networks see."""

import math
from typing import Any, NamedTuple

import numpy as np

from credband.jit.compiler import inline, typed

# Behind a log, a mean is exp(location + scale² / 2). So a component's scale is at most this,
WIDEST_LOG = 3.0
# and its root mean square stays within 10^weight times the largest target.
LOG_HEADROOM = math.log(10)
UNBOUNDED = 1.7e308  # JSON has no infinity


class Transform(NamedTuple):
    """z = (w - centre) / spread, where w is y, or log(y + offset).

    Whatever mass a model puts below `least` lies at `least` exactly, and likewise above `most`.
    """

    centre: float
    spread: float
    log: bool = False
    offset: float = 0.0
    least: float = -UNBOUNDED
    most: float = UNBOUNDED

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Transform":
        transform = typed(cls, plain)
        sound = transform.spread > 0 and transform.offset >= 0 and transform.least < transform.most
        if not (np.isfinite(transform).all() and sound):
            raise ValueError("its transform is not valid")
        return transform

    @property
    def bounds(self) -> tuple[float, float]:
        return self.least, self.most

    def forward(self, y: np.ndarray) -> np.ndarray:
        return forward(self, y)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return inverse(self, z)

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log dz/dy."""
        stretch = np.maximum(y + self.offset, 1e-300) if self.log else np.ones(y.shape)
        return -np.log(self.spread) - np.log(stretch)


# These work on a number inside a kernel, and on an array outside.
@inline
def forward(transform: Transform, y: Any) -> Any:
    w = np.log(np.maximum(y + transform.offset, 1e-300)) if transform.log else y
    return (w - transform.centre) / transform.spread


@inline
def inverse(transform: Transform, z: Any) -> Any:
    w = transform.centre + transform.spread * z
    y = np.exp(np.minimum(w, 700.0)) - transform.offset if transform.log else w
    return within(transform, y)


@inline
def within(transform: Transform, y: Any) -> Any:
    return np.minimum(np.maximum(y, transform.least), transform.most)


def fit_transform(y: np.ndarray, name: str, nonnegative: bool, scaled: bool) -> Transform:
    """log1p adds a small positive value of the target, so that its units do not matter."""
    log = name in ("log", "log1p")
    offset = float(np.quantile(y[y > 0], 0.1)) if name == "log1p" else 0.0
    w = np.log(y + offset) if log else y
    centre, spread = (float(w.mean()), float(w.std(ddof=1))) if scaled else (0.0, 1.0)
    return Transform(centre, spread, log, offset, 0.0 if log or nonnegative else -UNBOUNDED)
