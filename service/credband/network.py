"""The one network kernel, forward and backward, on a tile that stays in the nearest cache.

A tile has a line per unit and `TILE` columns, of which `width` are in use. In training, lanes are
rows and `weights` is one draw. In prediction, lanes are draws and `weights` has a lane for each.
"""

from typing import Any

import numpy as np

from credband.compiling import inline, inner
from credband.elementary import tanh
from credband.layout import RELU, TANH
from credband.simd import LANES, broadcast, fma, load, maximum, splat, store, where_positive

TILE = 128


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
            _multiply(weights, layer.offset, inputs, outputs, slopes, width)
            _undo_activation(layers[i - 1], tile, slopes, width)


@inner
def _forward_layer(
    layer: Any, weights: np.ndarray, tile: np.ndarray, width: int, first: int, last: int
) -> None:
    inputs = (layer.source, layer.fan_in, layer.fan_out)
    outputs = (layer.destination + first, last - first, 1)
    _multiply(weights, layer.offset + first, inputs, outputs, tile, width)
    kind, biases = layer.kind, layer.offset + layer.fan_in * layer.fan_out
    for unit in range(first, last):
        bias = broadcast(weights, biases + unit)
        line = (layer.destination + unit) * TILE
        for at in range(line, line + width, LANES):
            value = load(tile, at) + bias
            if kind == TANH:
                value = tanh(value)
            elif kind == RELU:
                value = maximum(value, 0.0)
            store(tile, at, value)


@inline
def _multiply(
    weights: np.ndarray,
    offset: int,
    inputs: tuple[int, int, int],
    outputs: tuple[int, int, int],
    tile: np.ndarray,
    width: int,
) -> None:
    """Output lines = matrix x input lines. Each side is (first line, lines, stride in weights)."""
    source, fan_in, down = inputs
    destination, fan_out, across = outputs
    in_fours = fan_out - fan_out % 4
    for unit in range(0, in_fours, 4):
        for column in range(0, width, LANES):
            a = b = c = d = splat(0.0)
            for i in range(fan_in):
                x = load(tile, (source + i) * TILE + column)
                w = offset + i * down + unit * across
                a = fma(broadcast(weights, w), x, a)
                b = fma(broadcast(weights, w + across), x, b)
                c = fma(broadcast(weights, w + 2 * across), x, c)
                d = fma(broadcast(weights, w + 3 * across), x, d)
            at = (destination + unit) * TILE + column
            store(tile, at, a)
            store(tile, at + TILE, b)
            store(tile, at + 2 * TILE, c)
            store(tile, at + 3 * TILE, d)
    for unit in range(in_fours, fan_out):
        for column in range(0, width, LANES):
            a = splat(0.0)
            for i in range(fan_in):
                x = load(tile, (source + i) * TILE + column)
                a = fma(broadcast(weights, offset + i * down + unit * across), x, a)
            store(tile, (destination + unit) * TILE + column, a)


@inline
def _undo_activation(layer: Any, tile: np.ndarray, slopes: np.ndarray, width: int) -> None:
    kind = layer.kind
    for line in range(layer.destination, layer.destination + layer.fan_out):
        for at in range(line * TILE, line * TILE + width, LANES):
            value, slope = load(tile, at), load(slopes, at)
            if kind == TANH:
                store(slopes, at, slope * (1.0 - value * value))
            else:
                store(slopes, at, where_positive(value, slope, 0.0))


@inline
def _tally_layer(
    layer: Any, tile: np.ndarray, slopes: np.ndarray, width: int, tally: np.ndarray
) -> None:
    """Two inputs by two units at a time. At an odd edge the last one stands in for both."""
    fan_in, fan_out, offset = layer.fan_in, layer.fan_out, layer.offset
    source, destination = layer.source * TILE, layer.destination * TILE
    for i in range(0, fan_in, 2):
        j = min(i + 1, fan_in - 1)
        line_i, line_j = offset + i * fan_out, offset + j * fan_out
        for u in range(0, fan_out, 2):
            v = min(u + 1, fan_out - 1)
            iu, iv = broadcast(tally, line_i + u), broadcast(tally, line_i + v)
            ju, jv = broadcast(tally, line_j + u), broadcast(tally, line_j + v)
            for column in range(0, width, LANES):
                x_i = load(tile, source + i * TILE + column)
                x_j = load(tile, source + j * TILE + column)
                slope = load(slopes, destination + u * TILE + column)
                iu, ju = fma(x_i, slope, iu), fma(x_j, slope, ju)
                slope = load(slopes, destination + v * TILE + column)
                iv, jv = fma(x_i, slope, iv), fma(x_j, slope, jv)
            store(tally, (line_i + u) * LANES, iu)
            store(tally, (line_i + v) * LANES, iv)
            store(tally, (line_j + u) * LANES, ju)
            store(tally, (line_j + v) * LANES, jv)
    for u in range(fan_out):
        bias = offset + fan_in * fan_out + u
        summed = broadcast(tally, bias)
        for column in range(0, width, LANES):
            summed += load(slopes, destination + u * TILE + column)
        store(tally, bias * LANES, summed)
