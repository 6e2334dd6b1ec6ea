"""The report's figures. Each draws on `ax`, or on a new figure, and returns the axes.

>>> plot_slice(model, "yacht.csv").figure.savefig("slice.png")  # doctest: +SKIP
"""

from credband.report.checks import (
    plot_calibration,
    plot_distribution,
    plot_intervals,
    plot_predicted,
    plot_qq,
    plot_residuals,
)
from credband.report.features import plot_importance
from credband.report.fronts import plot_front
from credband.report.reliability import plot_reliability
from credband.report.rows import fit_baselines
from credband.report.slices import plot_slice
from credband.report.traces import plot_trace, plot_weights

__all__ = [
    "fit_baselines",
    "plot_calibration",
    "plot_distribution",
    "plot_front",
    "plot_importance",
    "plot_intervals",
    "plot_predicted",
    "plot_qq",
    "plot_reliability",
    "plot_residuals",
    "plot_slice",
    "plot_trace",
    "plot_weights",
]
