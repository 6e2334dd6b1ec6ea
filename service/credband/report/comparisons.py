"""The charts of `compare`. A model has one colour and one mark, in all of them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes

from credband.evaluation.scores import coverage_band
from credband.report.checks import by_level, calibration_axes
from credband.report.style import GREY, HEIGHT, MARKS, PALE, SERIES, axes, legend, literal


def draw_ranges(ranges: Mapping[str, Sequence[float]], label: str) -> Axes:
    """By model: a value, and how far its bar reaches to each side."""
    ax = axes(None, 0.9 + 0.28 * len(ranges))
    for line, ((value, reach), style) in enumerate(zip(ranges.values(), _styles(), strict=False)):
        ax.errorbar(value, line, xerr=reach, capsize=3, **style)
    ax.set_yticks(range(len(ranges)), list(map(literal, ranges)))
    ax.set(xlabel=literal(label, 26), ylim=(len(ranges) - 0.5, -0.5), axisbelow=True)
    ax.locator_params("x", nbins=3)
    ax.grid(axis="y", color=PALE)
    return ax


def draw_gaps(gaps: Mapping[str, Sequence[float]]) -> Axes:
    ax = draw_ranges(gaps, "Difference in CRPS")
    ax.axvline(0, color=GREY, lw=1, ls="--")
    return ax


def draw_calibrations(result: Mapping[str, Any], mass: bool) -> Axes:
    models, rows = result["models"], result["rows"]
    bands = {level: coverage_band(float(level), rows) for level in models[0]["coverage"]}
    ax = calibration_axes(bands, rows, mass, axes(None, HEIGHT + 0.09 * len(models)))
    for model, style in zip(models, _styles(), strict=False):
        name = literal(model["name"].removesuffix(" noise"))
        ax.plot(*by_level(model["coverage"]), ms=4, lw=1.2, label=name, **style)
    legend(ax)
    return ax


def _styles() -> Iterator[dict[str, Any]]:
    return cycle({"color": c, "marker": mark} for c, mark in zip(SERIES, MARKS, strict=True))
