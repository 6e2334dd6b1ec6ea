"""One row's whole predictive distribution."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtr

from credband.errors import InputError
from credband.model import Model
from credband.report.rivals import Baselines
from credband.report.style import AMBER, BLUE, GREEN, GREY, INK, axes, legend, literal

TAIL = 0.002


def plot_distribution(
    model: Model,
    table: Any,
    row: int = 0,
    *,
    baselines: Baselines | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The density for the row at a position, with its true value and the baselines' predictions."""
    frame, ax = _one_row(model, table, row), axes(ax)
    prediction, truth = model.predict(frame), frame[model.target].iloc[0]
    grid = np.linspace(prediction.quantile(TAIL), prediction.quantile(1 - TAIL), 300)
    grid = grid[1:]  # the first point may be a bound, where a mass lies
    y, density = grid[:, 0], np.exp(prediction.logpdf(grid))[:, 0]
    lower, upper = prediction.interval(0.95)
    ax.plot(y, density, color=BLUE, lw=1.6, label="This model")
    inside = (lower <= y) & (y <= upper)
    ax.fill_between(y[inside], density[inside], color=BLUE, alpha=0.16, lw=0, label="95% interval")
    ax.axvline(truth, color=INK, lw=1.6, label="True value")
    if baselines is not None:
        ridge, plain = (baseline.predict(frame).mean[0] for baseline in baselines)
        ax.axvline(ridge, color=GREEN, ls=":", lw=1.8, label="Ridge regression")
        ax.axvline(plain, color=AMBER, ls="--", label="Plain network")
    ax.set(xlabel=literal(model.target), ylabel="Probability density", ylim=(0, None))
    legend(ax)
    return ax


def plot_qq(model: Model, table: Any, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """That row's predictive quantiles against a normal's with the same mean and spread."""
    prediction, ax = model.predict(_one_row(model, table, row)), axes(ax)
    z = np.linspace(-3, 3, 31)
    normal = prediction.mean + prediction.std * z
    ax.plot(z, normal, "--", color=GREY, lw=1, label="A normal distribution")
    ax.plot(z, prediction.quantile(ndtr(z)[:, None]), "o", color=BLUE, ms=4, label="This model")
    ax.set(xlabel="Quantile of a standard normal", ylabel=literal(model.target))
    legend(ax)
    return ax


def _one_row(model: Model, table: Any, row: int) -> pd.DataFrame:
    frame = model._read(table).frame
    if not isinstance(row, Integral) or not 0 <= row < len(frame):
        raise InputError(f"row is a position from 0 to {len(frame) - 1}, not {row!r}.")
    return frame.iloc[[row]]
