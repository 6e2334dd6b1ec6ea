"""The one network kernel, forward and backward, on a tile that stays in the nearest cache.

A tile has a line per unit and `TILE` columns, of which `width` are in use. In training, lanes are
rows and `weights` is one draw. In prediction, lanes are draws and `weights` has a lane for each.
Loops take two vectors and four units at a time, which keeps eight sums in registers.
"""

from typing import Any, NamedTuple

import numpy as np

from credband.families.network.layout import RELU, TANH
from credband.jit.compiler import inline, inner
from credband.jit.elementary import tanh
from credband.jit.simd import (
    LANES,
    Vector,
    broadcast,
    fma,
    load,
    maximum,
    splat,
    store,
    where_positive,
)

TILE = 128
PAIR = 2 * LANES
Pair = tuple[Vector, Vector]
NO_BIASES = -1


class Product(NamedTuple):
    """Output lines = matrix x input lines. `down` and `across` are strides in the weights."""

    offset: int
    source: int
    inputs: int
    down: int
    destination: int
    outputs: int
    across: int
    kind: int  # of the output lines' activation
    biases: int  # their offset; or NO_BIASES, on the way back


@inline
def forward(layers: np.ndarray, weights: np.ndarray, tile: np.ndarray, width: int) -> None:
    """Fill in every unit from the inputs in the tile's first lines."""
    for i in range(len(layers)):
        _forward_layer(layers[i], weights, tile, width, 0, layers[i].fan_out)


@inline
def forward_from(
    index: int, layers: np.ndarray, weights: np.ndarray, tile: np.ndarray, width: int
) -> None:
    """Bring a filled tile up to date after weight `index` alone changed."""
    changed = -1
    for i in range(len(layers)):
        layer = layers[i]
        if 0 <= index - layer.offset < (layer.fan_in + 1) * layer.fan_out:
            first = (index - layer.offset) % layer.fan_out
            last = first + 1
        elif layer.source == changed:
            first, last = 0, layer.fan_out
        else:
            continue
        _forward_layer(layer, weights, tile, width, first, last)
        changed = layer.destination


@inner
def backward(
    layers: np.ndarray,
    weights: np.ndarray,
    tile: np.ndarray,
    slopes: np.ndarray,
    width: int,
    tally: np.ndarray,
) -> None:
    """Carry the outputs' `slopes` back, and add each weight's gradient to its lanes in `tally`."""
    for i in range(len(layers) - 1, -1, -1):
        layer = layers[i]
        _tally_layer(layer, tile, slopes, width, tally)
        if layer.source > 0:
            inputs = (layer.destination, layer.fan_out, 1)
            outputs = (layer.source, layer.fan_in, layer.fan_out)
            product = Product(layer.offset, *inputs, *outputs, layers[i - 1].kind, NO_BIASES)
            _multiply(product, weights, slopes, tile, width)


@inner
def _forward_layer(
    layer: Any, weights: np.ndarray, tile: np.ndarray, width: int, first: int, last: int
) -> None:
    inputs = (layer.source, layer.fan_in, layer.fan_out)
    outputs = (layer.destination + first, last - first, 1)
    biases = layer.offset + layer.fan_in * layer.fan_out + first
    product = Product(layer.offset + first, *inputs, *outputs, layer.kind, biases)
    _multiply(product, weights, tile, tile, width)


@inline
def _multiply(
    product: Product, weights: np.ndarray, lines: np.ndarray, tile: np.ndarray, width: int
) -> None:
    across, in_fours = product.across, product.outputs - product.outputs % 4
    unit = 0
    while unit < product.outputs:
        count = 4 if unit < in_fours else 1
        for column in range(0, width, PAIR):
            a = b = c = d = (splat(0.0), splat(0.0))
            at = (product.destination + unit) * TILE + column
            if count == 4:
                for i in range(product.inputs):
                    x = _load_pair(lines, (product.source + i) * TILE + column)
                    w = product.offset + i * product.down + unit * across
                    a = _add_scaled(a, broadcast(weights, w), x)
                    b = _add_scaled(b, broadcast(weights, w + across), x)
                    c = _add_scaled(c, broadcast(weights, w + 2 * across), x)
                    d = _add_scaled(d, broadcast(weights, w + 3 * across), x)
                _store_pair(lines, at + TILE, b)
                _store_pair(lines, at + 2 * TILE, c)
                _store_pair(lines, at + 3 * TILE, d)
            else:
                for i in range(product.inputs):
                    x = _load_pair(lines, (product.source + i) * TILE + column)
                    w = product.offset + i * product.down + unit * across
                    a = _add_scaled(a, broadcast(weights, w), x)
            _store_pair(lines, at, a)
            # Finishing now lets tanh's division overlap with the next block's products.
            for k in range(count):
                _finish(product, weights, lines, tile, unit + k, at + k * TILE)
        unit += count


@inline
def _finish(
    product: Product, weights: np.ndarray, lines: np.ndarray, tile: np.ndarray, unit: int, at: int
) -> None:
    """Forward, add the bias and activate. Backward, multiply by the activation's slope."""
    left, right = _load_pair(lines, at)
    if product.biases == NO_BIASES:
        left = _through(product.kind, left, load(tile, at))
        right = _through(product.kind, right, load(tile, at + LANES))
    else:
        bias = broadcast(weights, product.biases + unit)
        left, right = _activate(product.kind, left + bias), _activate(product.kind, right + bias)
    _store_pair(lines, at, (left, right))


@inline
def _activate(kind: int, x: Vector) -> Vector:
    if kind == TANH:
        return tanh(x)
    return maximum(x, 0.0) if kind == RELU else x


@inline
def _through(kind: int, slope: Vector, value: Vector) -> Vector:
    if kind == TANH:
        return slope * fma(value, 0.0 - value, 1.0)
    return where_positive(value, slope, 0.0)


@inline
def _tally_layer(
    layer: Any, tile: np.ndarray, slopes: np.ndarray, width: int, tally: np.ndarray
) -> None:
    """Four inputs by two units at a time. At an edge the last one stands in for the rest."""
    fan_in, fan_out, offset = layer.fan_in, layer.fan_out, layer.offset
    source, destination = layer.source * TILE, layer.destination * TILE
    for i in range(0, fan_in, 4):
        j, k, m = min(i + 1, fan_in - 1), min(i + 2, fan_in - 1), min(i + 3, fan_in - 1)
        for u in range(0, fan_out, 2):
            v = min(u + 1, fan_out - 1)
            first, gap = (offset + u) * LANES, (v - u) * LANES
            line = fan_out * LANES
            a = _load_pair(tally, first + i * line, gap)
            b = _load_pair(tally, first + j * line, gap)
            c = _load_pair(tally, first + k * line, gap)
            d = _load_pair(tally, first + m * line, gap)
            for column in range(0, width, LANES):
                slope = _load_pair(slopes, destination + u * TILE + column, (v - u) * TILE)
                a = _add_scaled(a, load(tile, source + i * TILE + column), slope)
                b = _add_scaled(b, load(tile, source + j * TILE + column), slope)
                c = _add_scaled(c, load(tile, source + k * TILE + column), slope)
                d = _add_scaled(d, load(tile, source + m * TILE + column), slope)
            _store_pair(tally, first + i * line, a, gap)
            _store_pair(tally, first + j * line, b, gap)
            _store_pair(tally, first + k * line, c, gap)
            _store_pair(tally, first + m * line, d, gap)
    for u in range(fan_out):
        bias = offset + fan_in * fan_out + u
        summed = broadcast(tally, bias)
        for column in range(0, width, LANES):
            summed += load(slopes, destination + u * TILE + column)
        store(tally, bias * LANES, summed)


@inline
def _load_pair(lines: np.ndarray, at: int, gap: int = LANES) -> Pair:
    return load(lines, at), load(lines, at + gap)


@inline
def _store_pair(lines: np.ndarray, at: int, pair: Pair, gap: int = LANES) -> None:
    store(lines, at, pair[0])
    store(lines, at + gap, pair[1])


@inline
def _add_scaled(sums: Pair, scale: Vector, pair: Pair) -> Pair:
    return fma(scale, pair[0], sums[0]), fma(scale, pair[1], sums[1])
