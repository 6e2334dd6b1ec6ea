"""Predictions against what was measured. These are honest only on rows that the model never saw."""

from collections.abc import Mapping
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import ndtr, ndtri

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.scores import JUDGED, coverage_band, residuals
from credband.model.prediction import as_measured
from credband.observations import Observations
from credband.report.rows import (
    MOST_POINTS,
    Baselines,
    ScoredRows,
    measured,
    positions,
    score_sample,
)
from credband.report.style import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    PALE,
    RED,
    SERIES,
    axes,
    draw_limits,
    legend,
    literal,
)

MOST_INTERVALS = 100
MOST_COUNTED = 20_000
CURVE_LEVELS = np.append(np.arange(1, 20) / 20, [0.98, 0.99])
TAIL = 0.002


def plot_intervals(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each row's 95% interval, covered or missed: along a feature, or in order of prediction."""
    return draw_intervals(score_sample([(model, table)], MOST_INTERVALS), feature, ax)


def draw_intervals(tested: ScoredRows, feature: str | None = None, ax: Axes | None = None) -> Axes:
    (model, frame, scores), ax = tested, axes(ax)
    y, side, missed = scores.truth, scores.censoring, scores.missed != 0
    lower, upper = scores.lower[JUDGED], scores.upper[JUDGED]
    if feature is None:
        x, along = scores.mean.argsort().argsort() + 1, "Rows, in order of prediction"
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        x, along = positions(model, frame, feature), literal(feature)
    covered, undecided = ~missed & (side == 0), ~missed & (side != 0)
    ax.vlines(x[undecided], lower[undecided], upper[undecided], color=GREY, alpha=0.4, lw=2)
    for rows, name, colour, mark in (covered, "Covered", BLUE, "."), (missed, "Missed", RED, "x"):
        ax.vlines(x[rows], lower[rows], upper[rows], color=colour, alpha=0.4, lw=2)
        ax.plot(x[rows], y[rows], mark, color=colour, ms=5, label=f"{name} ({rows.sum()})")
    draw_limits(ax, x, y, side)
    ax.set(xlabel=along, ylabel=literal(model.target))
    legend(ax)
    return ax


def plot_predicted(model: Model, table: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted mean against the observed value."""
    return draw_predicted(score_sample([(model, table)], MOST_POINTS), ax)


def draw_predicted(tested: ScoredRows, ax: Axes | None = None) -> Axes:
    scores, ax = tested.scores, axes(ax)
    y, mean = scores.truth, scores.mean
    ends = [min(y.min(), mean.min()), max(y.max(), mean.max())]
    ax.plot(ends, ends, "--", color=GREY, lw=1, label="Perfect prediction")
    exact = scores.censoring == 0
    ax.plot(y[exact], mean[exact], "o", color=BLUE, ms=4, mew=0, alpha=0.6, label="Rows")
    draw_limits(ax, y, mean, scores.censoring, "><")
    target = literal(tested.model.target, 30)
    ax.set(xlabel=f"Observed {target}", ylabel=f"Predicted {target}")
    legend(ax)
    return ax


def plot_calibration(model: Model, table: Any, *, ax: Axes | None = None) -> Axes:
    """The share of rows that each central interval held, against the share that it promised."""
    return draw_calibration(score_sample([(model, table)], MOST_COUNTED), ax)


def draw_calibration(tested: ScoredRows, ax: Axes | None = None) -> Axes:
    level_needed = np.abs(2 * tested.scores.pit - 1)
    held = (level_needed <= CURVE_LEVELS[:, None]).mean(1)
    ax = calibration_axes(CURVE_LEVELS, len(tested.frame), ax)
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
    return draw_residuals(score_sample([(model, table)], MOST_POINTS), feature, ax)


def draw_residuals(tested: ScoredRows, feature: str | None = None, ax: Axes | None = None) -> Axes:
    (model, frame, scores), ax = tested, axes(ax)
    z, edge = residuals(scores.pit), ndtri(0.975)
    if feature is None:
        x, along = scores.mean, f"Predicted {literal(model.target, 30)}"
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


def plot_distribution(
    model: Model,
    table: Any,
    row: int = 0,
    *,
    baselines: Baselines | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The density for the row at a position, with its true value and the baselines' predictions."""
    (frame, observed), ax = _one_row(model, table, row), axes(ax)
    prediction = as_measured(model.predict(frame), observed)
    grid = np.linspace(prediction.quantile(TAIL), prediction.quantile(1 - TAIL), 300)
    grid = grid.clip(
        np.nextafter(grid[0], np.inf), np.nextafter(grid[-1], -np.inf)
    )  # off any bound
    y, density = grid[:, 0], np.exp(prediction.logpdf(grid))[:, 0]
    lower, upper = prediction.interval(0.95)
    ax.plot(y, density, color=BLUE, lw=1.6, label="This model")
    inside = (lower <= y) & (y <= upper)
    ax.fill_between(y[inside], density[inside], color=BLUE, alpha=0.16, lw=0, label="95% interval")
    truth = ("True value", "True value is higher", "True value is lower")[observed.censoring[0]]
    ax.axvline(observed.values[0], color=INK, lw=1.6, label=truth)
    if baselines is not None:
        ridge, plain = (baseline.predict(frame).mean[0] for baseline in baselines)
        ax.axvline(ridge, color=GREEN, ls=":", lw=1.8, label="Ridge regression")
        ax.axvline(plain, color=AMBER, ls="--", label="Plain network")
    ax.set(xlabel=literal(model.target), ylabel="Probability density", ylim=(0, None))
    legend(ax)
    return ax


def plot_qq(model: Model, table: Any, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """That row's predictive quantiles against a normal's with the same mean and spread."""
    prediction, ax = model.predict(_one_row(model, table, row)[0]), axes(ax)
    z = np.linspace(-3, 3, 31)
    normal = prediction.mean + prediction.std * z
    ax.plot(z, normal, "--", color=GREY, lw=1, label="A normal distribution")
    ax.plot(z, prediction.quantile(ndtr(z)[:, None]), "o", color=BLUE, ms=4, label="This model")
    ax.set(xlabel="Quantile of a standard normal", ylabel=literal(model.target))
    legend(ax)
    return ax


def _one_row(model: Model, table: Any, row: int) -> tuple[pd.DataFrame, Observations]:
    frame = (rows := measured(model, table)).frame
    if not isinstance(row, Integral) or not 0 <= row < len(frame):
        raise InputError(f"row is a position from 0 to {len(frame) - 1}, not {row!r}.")
    return frame.iloc[[row]], rows.observed[row : row + 1]


def draw_scores(result: Mapping[str, Any], score: str, label: str) -> Axes:
    models, ax = result["models"], axes(None)
    for line, (model, colour) in enumerate(zip(models, cycle(SERIES))):
        ax.errorbar(model[score], line, xerr=model[f"{score}_se"], fmt="o", color=colour, capsize=3)
    ax.set_yticks(range(len(models)), [literal(model["name"]) for model in models])
    ax.set(xlabel=literal(label, 32), ylim=(len(models) - 0.5, -0.5), axisbelow=True)
    ax.grid(axis="y", color=PALE)
    return ax


def draw_calibrations(result: Mapping[str, Any]) -> Axes:
    levels = list(result["models"][0]["coverage"])
    x = np.array(levels, float)
    ax = calibration_axes(x, result["rows"])
    for model, colour in zip(result["models"], cycle(SERIES)):
        held = [model["coverage"][level] for level in levels]
        ax.plot(x, held, "o-", color=colour, ms=3, lw=1.2, label=literal(model["name"]))
    legend(ax, columns=2)
    return ax
