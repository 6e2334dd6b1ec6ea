"""The plots of a yes/no target's chances, and of those of k of n."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.reliability import Reliability, reliability_of
from credband.model.lineage import is_yes_no, mean_name, outcome_names
from credband.report.checks import MOST_COUNTED
from credband.report.rows import ScoredRows, positions, score_sample
from credband.report.style import AMBER, BLUE, GREY, PALE, axes, legend, literal


def reliability(tested: ScoredRows) -> Reliability:
    model, frame, scores = tested
    size = next(iter(model.encoder.sizes), None)
    return reliability_of(scores, positions(model, frame, size) if size else np.ones(len(frame)))


def plot_reliability(model: Model, table: Any, *, ax: Axes | None = None) -> Axes:
    """The observed rate against the predicted chance, for a yes/no target or k of n."""
    if model.recipe.target_type != "binary":
        raise InputError("A reliability diagram needs a yes/no target, or k of n.")
    return draw_reliability(score_sample([(model, table)], MOST_COUNTED), ax)


def draw_reliability(tested: ScoredRows, ax: Axes | None = None) -> Axes:
    found, ax, along = reliability(tested), axes(ax), "chance of each trial"
    top = max(found.predicted.max(initial=0.01), found.observed.max(initial=0))
    if is_yes_no(tested.model):  # the trials of one row may go together, so those get no band
        (low, high), along = found.band(0.95), literal(mean_name(tested.model), 30)
        ax.vlines(found.predicted, low, high, color=PALE, lw=7, label="Range that luck allows")
        top = max(top, high.max())
    ax.plot([0, top], [0, top], "--", color=GREY, lw=1)
    ax.plot(found.predicted, found.observed, "o", color=BLUE, ms=5, label="Groups of rows")
    ax.set(xlabel=f"Predicted {along}", ylabel="Observed rate")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax)
    return ax


def draw_outcomes(tested: ScoredRows) -> Axes:
    """The chances that the rows of each outcome were given."""
    scores, ax = tested.scores, axes(None)
    edges = np.linspace(0, scores.mean.max(), 21)
    for value, colour in enumerate((AMBER, BLUE)):
        chances = scores.mean[scores.truth == value]
        shares = np.histogram(chances, edges)[0] / max(len(chances), 1)
        label = f"Was {literal(outcome_names(tested.model)[value], 16)} ({len(chances):,} rows)"
        ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=label)
    along = literal(mean_name(tested.model), 30)
    ax.set(xlabel=f"Predicted {along}", ylabel="Share of those rows")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax)
    return ax
