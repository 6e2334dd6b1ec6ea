"""What a discrete target type is given, and what it must offer."""

from typing import NamedTuple, Protocol

import numpy as np

from credband.observations import Link
from credband.predictive.questions import Listing
from credband.targets.distribution import MassPredictive

LARGEST = 1e4  # of a stored number on the latent scale


class Latent(NamedTuple):
    """Rows x draws, on the scale that the families see."""

    location: np.ndarray
    square: np.ndarray
    """The variance of the noise, which for a count is its overdispersion."""
    between: np.ndarray
    """That of a normal offset which nothing tells, such as a new batch's."""


class TargetType(Protocol):
    """A row's `size` is its exposure or its number of trials, or else 1."""

    @property
    def name(self) -> str:
        """As the recipe has it."""

    @property
    def link(self) -> Link: ...

    @property
    def size_at(self) -> int | None:
        """Which input is the size."""

    @property
    def floor(self) -> float:
        """The least variance of the latent noise."""

    @property
    def has_noise(self) -> bool:
        """Whether the rows could tell more of it than that."""

    @property
    def listing(self) -> Listing:
        """The values whose probabilities a reply lists."""

    @property
    def is_counted(self) -> bool:
        """Whether its support is the whole numbers from 0."""

    def outcome(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Rows x 2: the numbers that `densities.log_mass` takes."""

    def working_response(self, y: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The latent value that each row alone suggests. Fits start from these."""

    def predictive(self, latent: Latent, size: np.ndarray) -> MassPredictive: ...


def require_sound(*numbers: float, positive: float) -> None:
    if not (np.abs([*numbers, positive]).max() < LARGEST and positive > 1 / LARGEST):
        raise ValueError("its target's link is not valid")


def levels_from_plain(values: object) -> np.ndarray:
    levels = np.array(values, float)
    if not (levels.ndim == 1 and (np.abs(levels) < 1e101).all() and np.diff(levels).min() > 0):
        raise ValueError("its target's values are not in order")
    return levels
