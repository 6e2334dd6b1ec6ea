"""The draws, and all that is needed to turn encoded rows into predictive distributions."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from credband.ensemble import FILLS, GAP_COLUMNS, Ensemble, fill_mixtures
from credband.layout import ACTIVATIONS, Layout
from credband.likelihoods import Likelihood, mean_outputs
from credband.mixture import Mixtures
from credband.network import TILE
from credband.predictive import Predictive
from credband.shapes import VARIANCE
from credband.simd import LANES, aligned_zeros, whole_vectors
from credband.summarising import MOMENTS, Questions, summarise_rows
from credband.transforms import Transform

# A row's mixture takes several kilobytes, so long inputs pass in parts that stay in cache.
PART_ROWS = 64
UNBROKEN_ROWS = 8192  # Ctrl-C waits for a kernel to return


@dataclass(frozen=True, eq=False)
class Posterior:
    draws: np.ndarray
    layout: Layout
    likelihood: Likelihood
    transform: Transform
    fills: np.ndarray
    """See `credband.fills`."""
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, GAP_COLUMNS), np.float32))
    """See `credband.gaps`."""

    @property
    def size(self) -> int:
        return self.draws.shape[0] * self.draws.shape[1]

    def predictive(self, inputs: np.ndarray) -> Predictive:
        mixtures, tile, doubts = self._workspace(inputs)
        fill_mixtures(mixtures, self._ensemble, inputs, tile, doubts)
        return Predictive(mixtures, self.likelihood.components, self.size, self.transform)

    def summarise(self, inputs: np.ndarray, questions: Questions) -> np.ndarray:
        """A line for each row: see `Summary.table`."""
        workspace = self._workspace(inputs[:PART_ROWS])
        lines = np.empty((2, self._ensemble.share.size), np.float32)
        table = np.empty((len(inputs), MOMENTS + questions.numbers))
        for start in range(0, len(inputs), UNBROKEN_ROWS):
            rows = slice(start, start + UNBROKEN_ROWS)
            summarise_rows(self._ensemble, inputs[rows], questions, *workspace, lines, table[rows])
        return table

    def _workspace(self, inputs: np.ndarray) -> tuple[Mixtures, np.ndarray, np.ndarray]:
        rows, width = inputs.shape
        if width != self.layout.inputs:
            raise ValueError(f"Expected {self.layout.inputs} inputs a row, not {width}")
        shape = 3, rows, self.likelihood.components * self._ensemble.share.size
        arrays = np.empty(shape, np.float32)
        mixtures = Mixtures(self.likelihood.shape, arrays[0], arrays[1], arrays[2])
        return mixtures, aligned_zeros(self.layout.units, TILE), np.empty(rows)

    def to_plain(self) -> dict[str, Any]:
        mean, noise, activation = self.layout.mean, self.layout.noise, self.layout.activation
        return {
            "draws": self.draws,
            "layout": {"mean": list(mean), "noise": list(noise), "activation": activation},
            "likelihood": self.likelihood._asdict(),
            "transform": self.transform._asdict(),
            "fills": self.fills,
            "gaps": self.gaps,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], inputs: int) -> "Posterior":
        """Kernels check no bounds, so every size is checked here."""
        widths, noise = plain["layout"], plain["likelihood"]
        layout = Layout(tuple(widths["mean"]), tuple(widths["noise"]), widths["activation"])
        likelihood, transform = _typed(Likelihood, noise), _typed(Transform, plain["transform"])
        fills = np.ascontiguousarray(plain["fills"], np.float32)
        draws = np.ascontiguousarray(plain["draws"], np.float32)
        gaps = np.ascontiguousarray(plain["gaps"], np.float32)
        sizes = layout.mean + layout.noise
        fits = (
            layout.activation in ACTIVATIONS
            and all(type(size) is int and 0 <= size < 2**20 for size in sizes)
            and len(layout.mean) >= 2
            and min(layout.mean) > 0
            and layout.inputs == inputs
            and layout.mean[-1] == mean_outputs(likelihood)
            and layout.noise[-1:] == (likelihood.components,)
            and (len(layout.noise) == 1 or layout.noise[0] in (0, inputs))
            and likelihood.shape in range(len(VARIANCE))
            and likelihood.floor > 0
            and draws.ndim == 3
            and draws.shape[0] * draws.shape[1] >= 2
            and draws.shape[2] >= layout.weights
            and gaps.shape[1:] == (GAP_COLUMNS,)
            and np.isin(gaps[:, 0], range(inputs)).all()
            and fills.shape == (inputs, FILLS)
            and transform.spread > 0
            and min(transform.offset, likelihood.learned) >= 0
        )
        if not fits:
            raise ValueError("its draws and its layout do not fit together")
        if not all(np.isfinite(a).all() for a in (draws, gaps, fills, likelihood, transform)):
            raise ValueError("it holds numbers that are not finite")
        return cls(draws, layout, likelihood, transform, fills, gaps)

    @cached_property
    def _ensemble(self) -> Ensemble:
        groups, layout = whole_vectors(self.size), self.layout
        lanes = np.arange(groups * LANES).reshape(groups, LANES)
        draws = self.draws.reshape(self.size, -1)[lanes % self.size, : layout.weights]
        weights = aligned_zeros(groups, layout.weights, LANES)
        weights[:] = draws.transpose(0, 2, 1)
        share = ((lanes < self.size) / self.size).astype(np.float32)
        # Neighbouring draws get opposite scores, so the ramps leave every chain's mean alone.
        ranks = np.where(lanes % 2, self.size - 1 - lanes // 2, lanes // 2) % self.size
        ramp = np.vectorize(NormalDist().inv_cdf)((ranks + 0.5) / self.size).astype(np.float32)
        network = layout.layers, layout.first_output, self.likelihood, self.transform
        return Ensemble(*network, self.size, weights, share, ramp, self.gaps, self.fills)


def _typed(record: Any, fields: dict[str, Any]) -> Any:
    """A named tuple whose fields have exactly their declared types, so no kernel compiles anew."""
    return record(*(kind(fields[name]) for name, kind in record.__annotations__.items()))
