"""The trade-off between two objectives."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credband.errors import InputError
from credband.report.style import BLUE, INK, axes, legend, literal

MOST_NUMBERED = 12


def plot_front(rows: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The rows that `optimise` gave for two objectives, with the 95% interval of each target."""
    names = getattr(rows, "attrs", {}).get("objectives", ())
    if len(names) != 2:
        raise InputError("Give the rows that `optimise` returns for two objectives.")
    rows, ax = rows.loc[:, ~rows.columns.duplicated(keep="last")], axes(ax)
    y, x = (rows[name].to_numpy() for name in names)
    (down, y_ends), (across, x_ends) = (_measured(rows, name) for name in names)
    label = "95% interval of a measurement"
    if y_ends is not None:
        ax.vlines(x, *y_ends, color=BLUE, alpha=0.3, lw=2, label=label)
    if x_ends is not None:
        ax.hlines(y, *x_ends, color=BLUE, alpha=0.3, lw=2, label=label * (y_ends is None))
    ax.plot(x, y, "o-", color=BLUE, ms=5, lw=1, label="Mean")
    for number, place in enumerate(zip(x, y, strict=True), 1) if len(x) <= MOST_NUMBERED else ():
        ax.annotate(str(number), place, (4, 4), textcoords="offset points", color=INK, size="small")
    ax.set(xlabel=literal(across), ylabel=literal(down))
    legend(ax, 2)
    return ax


def _measured(rows: pd.DataFrame, column: str) -> tuple[str, np.ndarray | None]:
    """An objective's own name, and its intervals if it is a target."""
    target = column.removesuffix("_mean")
    if (lower := f"{target}_lower_95") not in rows:
        return column, None
    return target, rows[[lower, f"{target}_upper_95"]].to_numpy().T
