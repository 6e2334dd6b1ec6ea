"""Predictions against what was measured. These are honest only on rows that the model never saw."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import ndtr, ndtri

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.scores import JUDGED, residuals
from credband.model.lineage import has_mass, is_yes_no, outcome_names
from credband.model.prediction import Prediction, as_measured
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
    axes,
    draw_limits,
    legend,
    literal,
)
from credband.support.progress import digits

MOST_INTERVALS = 100
MOST_COUNTED = 20_000
STRIP = 0.18  # the share of the height that the marks under a distribution take
TAIL = 0.002
MOST_BARS = 40
MOST_TICKS = 12
RANGES_ABOVE_ZERO = 16  # more would be too low to see beside the bar of zero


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
    scores = score_sample([(model, table)], MOST_COUNTED).scores.summary()
    return draw_calibration(scores, has_mass(model), ax)


def draw_calibration(scores: Mapping[str, Any], mass: bool, ax: Axes | None = None) -> Axes:
    """From the record that the verdict and the table of coverage quote."""
    ax = calibration_axes(scores["coverage_band"], scores["rows"], mass, ax)
    ax.plot(*by_level(scores["coverage"]), "o-", color=BLUE, ms=3.5, label="This model")
    legend(ax)
    return ax


def by_level(record: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.array(list(record), float), np.array(list(record.values()))


def calibration_axes(
    bands: Mapping[str, Any], rows: int, mass: bool, ax: Axes | None = None
) -> Axes:
    """The diagonal, and the band in which chance keeps a calibrated model 95 times in 100."""
    (levels, ends), ax = by_level(bands), axes(ax)
    ax.fill_between(
        levels, ends[:, 0], ends[:, 1], color=PALE, lw=0, label=f"Chance, on {rows:,} rows"
    )
    ax.plot(levels, levels, "--", color=GREY, lw=1)
    above, below = ("Too unsure", "Too sure") if mass else ("Too wide", "Too narrow")
    ax.text(0.03, 0.95, above, color=GREY, va="top", transform=ax.transAxes)
    ax.text(0.97, 0.05, below, color=GREY, ha="right", transform=ax.transAxes)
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
    # A value with mass may be drawn outside the band, though its interval holds it.
    held, lost = ("Inside", "Outside") if has_mass(model) else ("Covered", "Missed")
    ax.plot(x[inside], z[inside], "o", color=BLUE, ms=4, mew=0, alpha=0.6, label=held)
    ax.plot(x[~inside], z[~inside], "x", color=RED, ms=5, label=lost)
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
    """The density or the chances for the row at a position, with its true value and baselines."""
    (frame, observed), ax = _one_row(model, table, row), axes(ax)
    prediction = as_measured(model.predict(frame), observed)
    ax.set_xlabel(literal(model.target))
    if has_mass(model):
        _draw_chances(ax, model, prediction)
    else:
        _draw_density(ax, prediction)
    truth = ("True value", "True value is higher", "True value is lower")[observed.censoring[0]]
    marks = [(observed.values[0], truth, INK, "^")]
    if baselines is not None:
        line, plain = baselines
        name = "A GLM's mean" if line.ensemble.target else "Ridge regression"
        if not is_yes_no(model):  # a chance is no place between two outcomes
            marks.append((line.predict(frame).mean[0], name, GREEN, "s"))
        if plain:
            marks.append((plain.predict(frame).mean[0], "Plain network", AMBER, "D"))
    _mark_below(ax, marks)
    legend(ax)
    return ax


def _mark_below(ax: Axes, marks: list[tuple[float, str, str, str]]) -> None:
    """Each on its own line under the distribution: lines across it would hide a spike."""
    top = ax.get_ylim()[1]
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    step = STRIP * top / 3
    for line, (x, label, colour, mark) in enumerate(marks, 1):
        ax.plot([x], [(0.3 - line) * step], mark, color=colour, ms=6, label=label)
    ax.axhline(0, color=GREY, lw=0.8)
    ax.set_ylim(-(len(marks) + 0.5) * step, top)


def _draw_density(ax: Axes, prediction: Prediction) -> None:
    # Even steps follow a long tail, and quantiles find a spike that they would step over.
    quantiles = prediction.quantile(np.linspace(TAIL, 1 - TAIL, 101)[:, None])
    grid = np.sort(np.vstack([quantiles, np.linspace(quantiles[0], quantiles[-1], 200)]), 0)
    grid = grid.clip(
        np.nextafter(grid[0], np.inf), np.nextafter(grid[-1], -np.inf)
    )  # off any bound
    y, density = grid[:, 0], np.exp(prediction.logpdf(grid))[:, 0]
    lower, upper = prediction.interval(0.95)
    ax.plot(y, density, color=BLUE, lw=1.6, label="This model")
    inside = (lower <= y) & (y <= upper)
    ax.fill_between(y[inside], density[inside], color=BLUE, alpha=0.16, lw=0, label="95% interval")
    ax.set_ylabel("Probability density")
    ax.locator_params("x", nbins=5)


def _draw_chances(ax: Axes, model: Model, prediction: Prediction) -> None:
    """A bar for each value, or where they are many, for each range of values."""
    if model.ensemble.gate:
        (above,) = prediction.exceedance(0)
        top = prediction.quantile(1 - max(TAIL * above, 1e-12))[0] or 1.0
        edges, step = np.linspace(0, top, RANGES_ABOVE_ZERO + 1, retstep=True)
        ax.bar(-step / 2, 1 - above, 0.85 * step, color=INK, alpha=0.45, label="Exactly 0")
        places, label = edges[1:] - step / 2, f"Ranges of {digits(float(step), 2)}"
        chances = -np.diff(prediction.exceedance(edges[:, None])[:, 0])
    elif 0 < len(listed := prediction.probabilities[0]) <= MOST_BARS or (
        model.recipe.target_type == "ordinal"
    ):
        places, chances = np.transpose(list(listed.items()))
        step, label = np.diff(places).min(initial=np.ptp(places) or 1.0), "This model"
        if len(places) <= MOST_TICKS:
            names = outcome_names(model) if is_yes_no(model) else [digits(x, 5) for x in places]
            ax.set_xticks(places, [literal(name, 24) for name in names])
    else:
        low, high = prediction.quantile([[TAIL], [1 - TAIL]])[:, 0]
        step = np.ceil((high - low + 1) / MOST_BARS)
        edges = np.arange(low, high + step + 1, step) - 0.5
        places, chances = edges[1:] - step / 2, np.diff(prediction.cdf(edges[:, None])[:, 0])
        label = "This model" if step == 1 else f"Ranges of {step:,.0f}"
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.bar(places, chances, 0.85 * step, color=BLUE, alpha=0.6, label=label)
    ax.set_ylabel("Probability")
    ax.yaxis.set_major_formatter(PercentFormatter(1))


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
