"""A model's network, its Gaussian process, the weight between them, and any calibration."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from credband.features.encoder import Encoder
from credband.gp.posterior import STEP, ProcessPosterior
from credband.network.posterior import NetworkPosterior
from credband.predictive.calibration import Calibrated, Calibration
from credband.predictive.distribution import Blend, Posterior
from credband.predictive.transforms import Transform

BLENDED_DRAWS = 512
WEIGHTS = np.arange(0, BLENDED_DRAWS + 1, STEP) / BLENDED_DRAWS
"""Those that the process can have: every draw of a blend weighs the same."""


@dataclass(frozen=True, eq=False)
class Families:
    network: NetworkPosterior | None
    process: ProcessPosterior | None = None
    weight: float = 0.0
    """Of the process. At 0 there is none."""
    calibration: Calibration | None = None

    @cached_property
    def posterior(self) -> Posterior:
        return Calibrated(self.original, self.calibration) if self.calibration else self.original

    @cached_property
    def original(self) -> Posterior:
        """As it was fitted, before any calibration."""
        if not (self.network and self.process) or self.weight == 1:
            return self.process or self._lead
        theirs = round(self.weight * BLENDED_DRAWS)
        return Blend(self.network.thinned(BLENDED_DRAWS - theirs), self.process.thinned(theirs))

    @property
    def draws(self) -> np.ndarray:
        return self._lead.draws

    def by_chain(self) -> np.ndarray:
        """For each of `draws`, one of `posterior`'s: its chain's, or one of the process's."""
        size, wanted = self.posterior.size, self.draws[..., 0].size
        counts = size - round(self.weight * size), round(self.weight * size)
        order = np.concatenate([np.arange(count) / count for count in counts]).argsort(
            kind="stable"
        )
        return order[np.arange(wanted) * size // wanted]

    def describe(self) -> dict[str, Any]:
        if not self.process:
            summary = "It predicts with a Bayesian neural network."
        elif self.weight == 1:
            summary = "It predicts with a Gaussian process."
        else:
            shares = f"({1 - self.weight:.0%}) with a Gaussian process ({self.weight:.0%})"
            summary = f"It blends a Bayesian neural network {shares}."
        weights = {"network": 1 - self.weight, "gp": self.weight}
        return {
            "weights": weights,
            "stored_rows": len(self.process.rows) if self.process else 0,
            "summary": summary,
        }

    def to_plain(self) -> dict[str, Any]:
        process = self.process and self.process.to_plain() | {"weight": self.weight}
        shared = {
            "draws": self.draws,
            "transform": self._lead.transform._asdict(),
            "process": process,
            "calibration": self.calibration and self.calibration._asdict(),
        }
        return shared | (self.network.to_plain() if self.network else {})

    @classmethod
    def from_plain(cls, plain: dict[str, Any], encoder: Encoder) -> "Families":
        batches = len(encoder.batch.labels) if encoder.batch else 0
        inputs = len(encoder.inputs) + bool(batches)
        transform, stored = Transform.from_plain(plain["transform"]), plain["process"]
        weight = 0.0 if stored is None else float(stored["weight"])
        process = (
            None
            if stored is None
            else ProcessPosterior.from_plain(stored, transform, inputs, bool(batches))
        )
        if process and weight not in WEIGHTS[1:]:
            raise ValueError("its process has an impossible weight")
        later = (
            None if plain["calibration"] is None else Calibration.from_plain(plain["calibration"])
        )
        if weight == 1 and "layout" not in plain:
            return cls(None, process, weight, later)
        network = NetworkPosterior.from_plain(plain, transform, encoder.width, batches)
        return cls(network, process, weight, later)

    @property
    def _lead(self) -> NetworkPosterior | ProcessPosterior:
        lead = self.network or self.process
        assert lead
        return lead
