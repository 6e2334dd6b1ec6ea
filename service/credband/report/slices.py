"""The prediction along one feature, while the others stay at the model's example row."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from credband.api import Model
from credband.decisions.sensitivity import Sensitivity
from credband.errors import InputError
from credband.evaluation.scores import pit
from credband.features.encoder import Column
from credband.io.cells import suggestion
from credband.io.notation import DAY, READERS
from credband.model.lineage import has_mass, is_yes_no, mean_name
from credband.model.prediction import Prediction, as_measured
from credband.report.rows import MOST_POINTS, sample_rows
from credband.report.style import (
    AMBER,
    BLUE,
    GREY,
    INK,
    axes,
    date_ticks,
    draw_limits,
    legend,
    literal,
)
from credband.support.progress import digits

STEPS = 200
MOST_LABELS = 12
STRIP = 0.18  # the share of the axes' height that the noise takes
FARTHEST_TAIL = 0.002  # a row that is moved any further would squeeze the rest of the chart


def plot_slice(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean, both 95% bands, the rows and the noise along a feature: by default the strongest.

    The other features stay at the model's example row. Each row is moved there too, and keeps its
    rank in its own prediction. So it lies outside the band just if its own interval missed it.
    A yes/no target gets its chance with one band, and a few ordered values get each one's chance.
    """
    frame, observed, *_ = sample_rows(model, table, MOST_POINTS)
    if feature is None:
        feature = Sensitivity(model).importance.index[0]
    if feature not in model.features:
        hint = suggestion(feature, model.features)
        raise InputError(f"The model has no feature {feature!r} to draw along.{hint}")
    at, ax, encoder = model.features.index(feature), axes(ax), model.encoder
    column, x = encoder.columns[at], encoder.values(frame)[:, at]

    def along(values: np.ndarray) -> Prediction:
        lines = np.tile(encoder.example_values, (len(values), 1))
        lines[:, at] = values
        return model.predict_values(lines)

    y, stacked = observed.values, is_stacked(model)
    if moved := len(model.features) > 1 and not (stacked or is_yes_no(model)):
        own = as_measured(model.predict(frame), observed)
        rank = np.where(observed.censoring, own.cdf(y), pit(own, observed))
        y = along(x).quantile(rank.clip(FARTHEST_TAIL, 1 - FARTHEST_TAIL))
    grid = _grid(column, encoder.example_values[at])
    curve = along(
        grid := np.unique(grid.round()) if encoder.sizes.get(feature) == "trials" else grid
    )
    if bars := column.kind not in READERS or bool(column.values):
        grid, x = np.arange(len(grid)), _among_bars(ax, column, grid, x)
    else:
        grid, x = _on_axis(column, grid), _on_axis(column, x)
    if stacked:
        _draw_stack(ax, grid, curve, bars)
        ax.set_ylabel(f"Chance of each {literal(model.target, 24)}")
    elif is_yes_no(model):  # rows at 0 and 1 would flatten the curve of a rare event
        _draw_mean(ax, grid, curve, bars)
        ax.set_ylabel(literal(mean_name(model)))
    else:
        _fill(ax, grid, curve.interval(), bars, color=BLUE, alpha=0.16, label="95% of measurements")
        _draw_mean(ax, grid, curve, bars)
        exact, label = observed.censoring == 0, "Rows, at their ranks" if moved else "Rows"
        ax.plot(x[exact], y[exact], "o", color=INK, ms=2.5, mew=0, alpha=0.55, label=label)
        draw_limits(ax, x, y, observed.censoring)
        ax.set_ylabel(literal(model.target))
    ax.set_xlabel(literal(feature) + (", in hours" if column.kind == "time" else ""))
    legend(ax, columns=6 if stacked else 2)
    if column.kind == "date":
        ax.xaxis_date()
        date_ticks(ax)
    if not (bars or has_mass(model)):  # such noise mostly follows the mean
        _draw_noise(ax, grid, curve.noise_std)
    return ax


def is_stacked(model: Model) -> bool:
    """Whether its slices show the chance of each value."""
    if model.recipe.target_type != "ordinal":
        return False
    example = model.predict_values(model.encoder.example_values[None])
    return len(example.probabilities[0]) <= MOST_LABELS


def held_values(model: Model, most: int) -> str:
    example = list(model.describe()["example"].items())
    cells = (
        f"{n} {digits(v, 4) if isinstance(v, float) else v or 'empty'}" for n, v in example[:most]
    )
    more = f", and {len(example) - most} more" if len(example) > most else ""
    return ", ".join(cells) + more


def _grid(column: Column, example: float) -> np.ndarray:
    if column.kind not in READERS:
        return np.arange(min(len(column.labels + column.pooled), MOST_LABELS), dtype=float)
    if column.values:
        return np.array(column.values)
    if column.kind == "date" and column.max - column.min > 90 * DAY:
        # Any other step than whole weeks would draw a weekly pattern as a false, slower one.
        step = 7 * DAY * np.ceil((column.max - column.min) / (STEPS * 7 * DAY))
        return np.arange(column.min + (example - column.min) % step, column.max + 1, step)
    return np.linspace(column.min, column.max, STEPS)


def _on_axis(column: Column, values: np.ndarray) -> np.ndarray:
    return values / {"date": DAY, "time": DAY / 24}.get(column.kind, 1)


def _draw_mean(ax: Axes, grid: np.ndarray, curve: Prediction, bars: bool) -> None:
    _fill(ax, grid, curve.mean_interval(), bars, color=BLUE, alpha=0.38, label="95% for the mean")
    if bars:
        ax.hlines(curve.mean, grid - 0.35, grid + 0.35, color=BLUE, lw=1.6, label="Mean")
    else:
        ax.plot(grid, curve.mean, color=BLUE, lw=1.6, label="Mean")


def _draw_stack(ax: Axes, grid: np.ndarray, curve: Prediction, bars: bool) -> None:
    values = list(curve.probabilities[0])
    colours = colormaps["viridis"](np.linspace(0.1, 0.95, len(values)))
    for value, colour in zip(values, colours, strict=True):
        top = curve.cdf(value)
        _fill(ax, grid, (top - curve.pmf(value), top), bars, color=colour, label=digits(value, 5))
    ax.set_ylim(0, 1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _fill(
    ax: Axes, grid: np.ndarray, ends: tuple[np.ndarray, np.ndarray], bars: bool, **style: Any
) -> None:
    lower, upper = ends
    if bars:
        ax.bar(grid, upper - lower, 0.7, lower, **style)
    else:
        ax.fill_between(grid, lower, upper, lw=0, **style)


def _among_bars(ax: Axes, column: Column, grid: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Names the bars, and returns the rows spread out over them. One that has no bar gets NaN."""
    places, cells = np.arange(len(grid)), map(column.spell, grid.tolist())
    names = [literal(cell, 14) if isinstance(cell, str) else digits(cell, 5) for cell in cells]
    crowded = sum(map(len, names)) > 28
    ax.set_xticks(places, names, rotation=45 if crowded else 0, ha="right" if crowded else "center")
    ax.use_sticky_edges = False
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(x))
    return np.where(np.isin(x, grid), np.searchsorted(grid, x) + jitter, np.nan)


def _draw_noise(ax: Axes, grid: np.ndarray, noise: np.ndarray) -> None:
    """A strip with its own scale: noise can be far too small to see on the target's."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(high - (high - low) / (1 - STRIP), high)
    strip = ax.inset_axes((0, 0, 1, STRIP), sharex=ax, facecolor="none")
    strip.fill_between(grid, noise, color=AMBER, alpha=0.25, lw=0)
    strip.plot(grid, noise, color=AMBER, lw=1.4)
    strip.set_ylim(0, 1.15 * noise.max())
    strip.set_ylabel("Noise")
    strip.xaxis.set_visible(False)
    strip.yaxis.set(ticks_position="right", label_position="right")
    strip.locator_params("y", nbins=2)
    strip.tick_params(color=GREY)
    strip.spines[["top", "left", "bottom"]].set_visible(False)
    strip.spines["right"].set_color(GREY)
