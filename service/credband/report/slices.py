"""The prediction along one feature, with all the others held at a typical row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from credband.errors import InputError
from credband.model import Model
from credband.prediction import Prediction
from credband.report.importance import important_features, shuffle_effects
from credband.report.rows import MOST_POINTS, axis_features, positions, sample_rows
from credband.report.style import AMBER, BLUE, GREY, INK, axes, legend, literal

STEPS = 200
STRIP = 0.18  # the share of the axes' height that the noise takes


def plot_slice(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean, both 95% bands, the data and the noise along a feature: by default the strongest.

    The other features stay at the model's example row.
    """
    frame, y = sample_rows(model, table, MOST_POINTS)
    if feature is None:
        feature = _strongest_feature(model, frame)
    means, x, ax = model.predict(frame).mean, positions(model, frame, feature), axes(ax)
    described = axis_features(model)[feature]
    grid = np.linspace(described["min"], described["max"], STEPS)
    example = model.describe()["example"]
    curve = model.predict([{**example, feature: value} for value in grid.tolist()])

    _draw_bands(ax, grid, curve)
    # A row is near the slice if its other features move its prediction by less than the spread.
    near = np.abs(means - np.interp(x, grid, curve.mean)) <= np.interp(x, grid, curve.std)
    _draw_rows(ax, x, y, near)
    ax.set(xlabel=literal(feature), ylabel=literal(model.target))
    legend(ax)
    _draw_noise(ax, grid, curve.noise_std)
    return ax


def _strongest_feature(model: Model, table: Any) -> str:
    if not axis_features(model):
        raise InputError("The model has no numeric feature to draw a slice along.")
    return important_features(model, shuffle_effects(model, table))[0]


def _draw_bands(ax: Axes, grid: np.ndarray, curve: Prediction) -> None:
    measurement, mean = curve.interval(0.95), curve.mean_interval(0.95)
    ax.fill_between(grid, *measurement, color=BLUE, alpha=0.16, lw=0, label="95% of measurements")
    ax.fill_between(grid, *mean, color=BLUE, alpha=0.38, lw=0, label="95% for the mean")
    ax.plot(grid, curve.mean, color=BLUE, lw=1.6, label="Mean")


def _draw_rows(ax: Axes, x: np.ndarray, y: np.ndarray, near: np.ndarray) -> None:
    label = "Rows" if near.all() else "Rows near the slice"
    ax.plot(x[near], y[near], "o", color=INK, ms=3, mew=0, alpha=0.75, label=label)
    if not near.all():
        ax.plot(x[~near], y[~near], "o", color=GREY, ms=3, mew=0, alpha=0.35, label="Other rows")


def _draw_noise(ax: Axes, grid: np.ndarray, noise: np.ndarray) -> None:
    """A strip with its own scale: noise can be far too small to see on the target's."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(high - (high - low) / (1 - STRIP), high)
    strip = ax.inset_axes((0, 0, 1, STRIP), sharex=ax, facecolor="none")
    strip.fill_between(grid, noise, color=AMBER, alpha=0.25, lw=0)
    strip.plot(grid, noise, color=AMBER, lw=1.4)
    strip.set_ylim(0, 1.15 * noise.max())
    strip.set_ylabel("noise_std", fontsize="small")
    strip.xaxis.set_visible(False)
    strip.yaxis.set(ticks_position="right", label_position="right")
    strip.locator_params("y", nbins=3)
    strip.tick_params(color=GREY, labelsize="small")
    strip.spines[["top", "left", "bottom"]].set_visible(False)
    strip.spines["right"].set_color(GREY)
