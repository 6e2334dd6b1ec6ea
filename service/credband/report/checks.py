"""Predictions against what was measured. These are honest only on rows that the model never saw."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import ndtri

from credband.evaluation import coverage_band
from credband.model import Model
from credband.report.rows import MOST_POINTS, positions, sample_rows, standardised_residuals
from credband.report.style import BLUE, GREY, PALE, RED, axes, legend, literal

MOST_INTERVALS = 100
MOST_COUNTED = 20_000
CURVE_LEVELS = np.append(np.arange(1, 20) / 20, [0.98, 0.99])


def plot_intervals(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each row's 95% interval, covered or missed: along a feature, or in order of prediction."""
    frame, y = sample_rows(model, table, MOST_INTERVALS)
    prediction, ax = model.predict(frame), axes(ax)
    lower, upper = prediction.interval(0.95)
    if feature is None:
        x, along = prediction.mean.argsort().argsort() + 1, "Rows, in order of prediction"
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        x, along = positions(model, frame, feature), literal(feature)
    covered = (lower <= y) & (y <= upper)
    for rows, name, colour, mark in (covered, "Covered", BLUE, "."), (~covered, "Missed", RED, "x"):
        ax.vlines(x[rows], lower[rows], upper[rows], color=colour, alpha=0.4, lw=2)
        ax.plot(x[rows], y[rows], mark, color=colour, ms=5, label=f"{name} ({rows.sum()})")
    ax.set(xlabel=along, ylabel=literal(model.target))
    legend(ax)
    return ax


def plot_predicted(model: Model, table: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted mean against the observed value."""
    frame, y = sample_rows(model, table, MOST_POINTS)
    mean, ax = model.predict(frame).mean, axes(ax)
    ends = [min(y.min(), mean.min()), max(y.max(), mean.max())]
    ax.plot(ends, ends, "--", color=GREY, lw=1, label="Perfect prediction")
    ax.plot(y, mean, "o", color=BLUE, ms=4, mew=0, alpha=0.6, label="Rows")
    target = literal(model.target, 30)
    ax.set(xlabel=f"Observed {target}", ylabel=f"Predicted {target}")
    legend(ax)
    return ax


def plot_calibration(model: Model, table: Any, *, ax: Axes | None = None) -> Axes:
    """The share of rows that each central interval held, against the share that it promised."""
    frame, y = sample_rows(model, table, MOST_COUNTED)
    level_needed = np.abs(2 * model.predict(frame).cdf(y) - 1)
    held = (level_needed <= CURVE_LEVELS[:, None]).mean(1)
    ax = calibration_axes(CURVE_LEVELS, len(y), ax)
    ax.plot(CURVE_LEVELS, held, "o-", color=BLUE, ms=3.5, label="This model")
    legend(ax)
    return ax


def calibration_axes(levels: np.ndarray, rows: int, ax: Axes | None = None) -> Axes:
    """The diagonal, and the band in which chance keeps a calibrated model 95 times in 100."""
    ax = axes(ax)
    low, high = np.transpose([coverage_band(level, rows) for level in levels])
    ax.fill_between(levels, low, high, color=PALE, lw=0, label=f"Chance, on {rows:,} rows")
    ax.plot(levels, levels, "--", color=GREY, lw=1)
    ax.text(0.03, 0.95, "Too wide", color=GREY, va="top", transform=ax.transAxes)
    ax.text(0.97, 0.05, "Too narrow", color=GREY, ha="right", transform=ax.transAxes)
    ax.set(xlabel="Level of the interval", ylabel="True values that it held")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_residuals(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Standardised residuals along a feature, or along the predicted mean."""
    frame, y = sample_rows(model, table, MOST_POINTS)
    z, edge, ax = standardised_residuals(model, frame, y), ndtri(0.975), axes(ax)
    if feature is None:
        x, along = model.predict(frame).mean, f"Predicted {literal(model.target, 30)}"
    else:
        x, along = positions(model, frame, feature), literal(feature)
    inside, reach = np.abs(z) <= edge, max(3, np.abs(z).max() + 0.4)
    ax.axhspan(-edge, edge, color=PALE, alpha=0.6, lw=0, label="Should hold 95%")
    ax.axhline(0, color=GREY, lw=1, ls="--")
    ax.plot(x[inside], z[inside], "o", color=BLUE, ms=4, mew=0, alpha=0.6, label="Covered")
    ax.plot(x[~inside], z[~inside], "x", color=RED, ms=5, label="Missed")
    ax.set(xlabel=along, ylabel="Standardised residual", ylim=(-reach, reach))
    legend(ax)
    return ax
