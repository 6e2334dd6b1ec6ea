"""The network's log posterior on a table: the target that every sampler explores."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from credband.families.network.layers import TILE, backward, forward, forward_from
from credband.families.network.layout import Layout
from credband.families.network.noise import Noise, discrete_log_likelihood, log_likelihood
from credband.families.network.prior import Prior, log_prior, prior_curvature, redraw_precisions
from credband.jit.compiler import compiled_methods, inline, inner
from credband.jit.simd import LANES, aligned_zeros, broadcast, load, splat, store, total
from credband.observations import NEW_BATCH, Link, Observations, Splitter
from credband.recipe import ChainRecipe

ALL = -1
NO_SIGNS = np.empty(0)
CURVATURE_TILES = 64
_TILING = Lock()


class Tiles(NamedTuple):
    """A table cut into tiles. Chains share it."""

    inputs: np.ndarray  # tiles x features x TILE
    observed: np.ndarray  # tiles x lines x TILE, as `noise.log_likelihood` takes them
    batch: np.ndarray  # tiles x TILE, or tiles x 0 if there are no batches
    size: int
    link: Link


def tile_rows(inputs: np.ndarray, observed: Observations, chosen: np.ndarray) -> Tiles:
    """The `chosen` rows, in that order."""
    tiles, lines = -(-len(chosen) // TILE), [observed.values, observed.weight]
    if observed.outcome is not None:
        lines = [np.broadcast_to(0.0, len(observed)), observed.weight, *observed.outcome.T]
    elif observed.censoring.any() or observed.sigma.any():
        lines += [np.square(observed.sigma), observed.censoring]
    batch = np.zeros((tiles, TILE * (observed.batch[0] != NEW_BATCH)), np.int32)
    rows = Tiles(
        aligned_zeros(tiles, inputs.shape[1], TILE),
        aligned_zeros(tiles, len(lines), TILE),
        batch,
        len(chosen),
        observed.link,
    )
    for tile in range(tiles):
        part = chosen[tile * TILE : (tile + 1) * TILE]
        # Limits cost more, so they share as few vectors as they can.
        part = part[np.argsort(observed.censoring[part] != 0, kind="stable")]
        batch[tile, : len(part)] = observed.batch[part[: batch.shape[1]]]
        rows.inputs[tile, :, : len(part)] = inputs[part].T
        rows.observed[tile, :, : len(part)] = [line[part] for line in lines]
    return rows


class Workspace(NamedTuple):
    """One chain's buffers, so that no step allocates."""

    weights: np.ndarray  # the draw, in float32
    units: np.ndarray  # one tile, or one for each tile of rows
    slopes: np.ndarray  # one tile, with spare lines for a mixture
    tally: np.ndarray  # weights x LANES
    observed: np.ndarray  # one tile, less its batches' offsets
    order: np.ndarray  # of the tiles; a mini-batch is its first few
    first_output: int


@compiled_methods(
    "log_density",
    "log_density_along",
    "log_likelihood",
    "gradient",
    "batch_gradient",
    "prior_curvature",
    "redraw_precisions",
)
class Density(NamedTuple):
    """See `credband.inference.interface.Target` for what the methods promise."""

    rows: Tiles
    layers: np.ndarray
    noise: Noise
    prior: Prior
    work: Workspace
    signs: np.ndarray  # see `signs.weight_signs`

    def log_density(self, x: np.ndarray) -> float:
        return _log_likelihood(self, x, ALL, x[:0], 0) + log_prior(self.prior, x, x[:0])

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        changed = index if len(self.work.units) == len(self.work.order) else ALL
        return _log_likelihood(self, x, changed, x[:0], 0) + log_prior(self.prior, x, x[:0])

    def log_likelihood(self, x: np.ndarray) -> float:
        return _log_likelihood(self, x, ALL, x[:0], 0)

    def gradient(self, x: np.ndarray, out: np.ndarray) -> float:
        return _log_likelihood(self, x, ALL, out, 0) + log_prior(self.prior, x, out)

    def batch_gradient(
        self, x: np.ndarray, out: np.ndarray, rows: int, rng: np.random.Generator
    ) -> float:
        order = self.work.order
        tiles = min(-(-rows // TILE), len(order))
        for i in range(tiles if tiles < len(order) else 0):
            j = i + int(rng.random() * (len(order) - i))
            order[i], order[j] = order[j], order[i]
        return _log_likelihood(self, x, ALL, out, tiles) + log_prior(self.prior, x, out)

    def prior_curvature(self, x: np.ndarray, out: np.ndarray) -> None:
        prior_curvature(self.prior, x, out)

    def redraw_precisions(self, x: np.ndarray, rng: np.random.Generator) -> None:
        redraw_precisions(self.prior, x, rng)

    @property
    def moving(self) -> int:
        return self.prior.weights

    def curvature(self, x: np.ndarray) -> np.ndarray:
        """The prior's curvature plus the outer products of the rows' gradients."""
        diagonal = np.empty_like(x)
        self.prior_curvature(x, diagonal)
        curvature = np.diag(diagonal)
        tiles = min(len(self.work.order), CURVATURE_TILES)
        for tile in range(tiles):
            by_row = self._row_gradients(x, tile)
            share = len(self.work.order) / tiles
            curvature[: self.moving, : self.moving] += share * (by_row @ by_row.T)
        return curvature

    def _row_gradients(self, x: np.ndarray, tile: int) -> np.ndarray:
        inputs, observed, batch = (array[tile : tile + 1] for array in self.rows[:3])
        rows = Tiles(inputs, observed, batch, TILE, self.rows.link)
        alone = self._replace(rows=rows, work=self.work._replace(order=np.zeros(1, np.int64)))
        alone.gradient(x, np.empty_like(x))
        units, slopes = self.work.units[0].astype(float), self.work.slopes.astype(float)
        parts = []
        for fan_in, fan_out, _, source, destination, _ in self.layers.tolist():
            inputs = np.vstack([units[source : source + fan_in], np.ones(TILE)])
            parts.append(inputs[:, None] * slopes[destination : destination + fan_out])
        if batch.size:
            by_offset = slopes[self.work.first_output :][: self.noise.components].sum(0)
            parts.append(
                (batch == np.arange(self.moving - len(self.work.weights))[:, None]) * by_offset
            )
        by_row = np.vstack([part.reshape(-1, TILE) for part in parts])
        by_row[: len(self.signs)] *= np.reshape(list(map(_fold, self.signs, x)), (-1, 1))
        return by_row


def make_density(
    rows: Tiles,
    layout: Layout,
    noise: Noise,
    prior: Prior,
    keep_units: bool = False,
    signs: np.ndarray = NO_SIGNS,
) -> Density:
    """A density for one thread. `keep_units` spends memory to make `log_density_along` cheap."""
    tiles = len(rows.inputs)
    work = Workspace(
        weights=aligned_zeros(layout.weights),
        units=aligned_zeros(tiles if keep_units else 1, layout.units, TILE),
        slopes=aligned_zeros(layout.units + noise.components, TILE),
        tally=aligned_zeros(layout.weights, LANES),
        observed=aligned_zeros(*rows.observed.shape[1:]),
        order=np.arange(tiles),
        first_output=layout.first_output,
    )
    return Density(rows, layout.layers, noise, prior, work, signs)


@inner
def _log_likelihood(
    density: Density, x: np.ndarray, changed: int, gradient: np.ndarray, tiles: int
) -> float:
    """Estimated from the first `tiles` in the order (0 for all). An empty `gradient` is skipped."""
    rows, layers, work = density.rows, density.layers, density.work
    weights, slopes, outputs = work.weights, work.slopes, work.first_output
    tiles = tiles or len(work.order)
    for i in range(len(weights)):
        weights[i] = x[i]
    for i in range(len(density.signs)):
        weights[i] *= _fold(density.signs[i], x[i])
    value, offsets, by_offset = 0.0, x[len(weights) :], gradient[len(weights) :]
    for i in range(len(by_offset)):
        by_offset[i] = 0.0
    scale = len(work.order) / tiles
    for tile in work.order[:tiles]:
        units = work.units[tile % len(work.units)]
        width = min(TILE, -((tile * TILE - rows.size) // LANES) * LANES)
        if changed == ALL:
            _copy_lines(rows.inputs[tile], units)
            forward(layers, weights, units, width)
        else:
            forward_from(changed, layers, weights, units, width)
        observed, batch = rows.observed[tile], rows.batch[tile][:width]
        if len(batch):
            observed = work.observed
            _copy_lines(rows.observed[tile], observed)
            for row in range(width):
                observed[0, row] -= offsets[batch[row]]
        tile_of = density.noise, units[outputs:], observed, slopes[outputs:], width
        if rows.link.kind:
            value += discrete_log_likelihood(rows.link, *tile_of)
        else:
            value += log_likelihood(*tile_of)
        if len(gradient):
            backward(layers, weights, units, slopes, width, work.tally)
            for component in range(density.noise.components):
                for row in range(len(batch)):
                    by_offset[batch[row]] += scale * slopes[outputs + component, row]
    if len(gradient):
        _empty_tally(work.tally, scale, gradient)
        for i in range(len(density.signs)):
            gradient[i] *= _fold(density.signs[i], x[i])
    return scale * value


@inline
def _fold(sign: float, parameter: float) -> float:
    """The weight over its parameter."""
    return 1.0 if math.isnan(sign) else sign * math.copysign(1.0, parameter)


@inline
def _copy_lines(source: np.ndarray, destination: np.ndarray) -> None:
    for at in range(0, source.size, LANES):
        store(destination, at, load(source, at))


@inline
def _empty_tally(tally: np.ndarray, scale: float, gradient: np.ndarray) -> None:
    for i in range(len(tally)):
        gradient[i] = scale * total(broadcast(tally, i))
        store(tally, i * LANES, splat(0.0))


@dataclass(frozen=True)
class NetworkProblem:
    inputs: np.ndarray
    observed: Observations
    """On the networks' scale."""
    splitter: Splitter
    layout: Layout
    noise: Noise
    prior: Prior
    recipe: ChainRecipe
    signs: np.ndarray = field(default_factory=NO_SIGNS.copy)

    @cached_property
    def rows(self) -> Tiles:
        """Shuffled, so that any few tiles make a fair mini-batch."""
        order = np.random.default_rng(self.recipe.seed).permutation(len(self.observed))
        return tile_rows(self.inputs, self.observed, order)

    def density(self, chosen: np.ndarray | None = None, keep_units: bool = False) -> Density:
        """A new density, for one thread, on all rows or the chosen ones."""
        with _TILING:  # or each chain might make its own copy
            rows = self.rows if chosen is None else tile_rows(self.inputs, self.observed, chosen)
        return make_density(rows, self.layout, self.noise, self.prior, keep_units, self.signs)
