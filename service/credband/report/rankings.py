"""The figures of a comparison, drawn from its plain result."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from credband.report.checks import calibration_axes
from credband.report.style import PALE, SERIES, axes, legend, literal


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
