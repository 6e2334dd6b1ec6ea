"""The trade-off between two objectives."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credband.decisions.optimisation import UNMET
from credband.errors import InputError
from credband.report.style import BLUE, INK, axes, legend, literal
from credband.report.verdict import Verdict

MOST_NUMBERED = 12
UNNOTICED = 0.05  # of the width of a measurement's 95% interval


def plot_front(rows: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The rows that `optimise` gave for two objectives, with the 95% interval of each target."""
    names = getattr(rows, "attrs", {}).get("objectives", ())
    if len(names) != 2:
        raise InputError("Give the rows that `optimise` returns for two objectives.")
    rows, ax = _distinct_columns(rows), axes(ax)
    y, x = (rows[name].to_numpy() for name in names)
    (down, y_ends), (across, x_ends) = (_measured(rows, name) for name in names)
    label = "95% interval of a measurement"
    if y_ends is not None:
        ax.vlines(x, *y_ends, color=BLUE, alpha=0.3, lw=2, label=label)
    if x_ends is not None:
        ax.hlines(y, *x_ends, color=BLUE, alpha=0.3, lw=2, label=label * (y_ends is None))
    ax.plot(x, y, "o-", color=BLUE, ms=5, lw=1, label="Mean")
    for number, place in enumerate(zip(x, y, strict=True), 1) if len(x) <= MOST_NUMBERED else ():
        ax.annotate(str(number), place, (4, 4), textcoords="offset points", color=INK)
    ax.set(xlabel=literal(across), ylabel=literal(down))
    legend(ax, 2)
    return ax


def judge_front(rows: pd.DataFrame) -> Verdict:
    names, measure = rows.attrs["objectives"], "and measure it before you rely on it."
    rows = _distinct_columns(rows)
    if UNMET in rows["warnings"].iloc[0]:
        headline = "No row surely meets the requirements, so these are the nearest."
        return Verdict("caution", headline, "Loosen a requirement, and search again.")
    if len(rows) == 1:
        return Verdict("neutral", "One row stands for the whole front.", f"Take it, {measure}")
    labels, tied = [], []
    for name in names:
        label, ends = _measured(rows, name)
        labels.append(label)
        if ends is None or np.isin(ends, (0, 1)).all():  # those of a yes/no target give no scale
            continue
        if np.ptp(rows[name]) < UNNOTICED * np.diff(ends, axis=0).min():
            tied.append(label)
    if tied:
        headline = f"These {len(rows)} rows tie in {' and '.join(tied)}: they differ by far less "
        others = [label for label in labels if label not in tied]
        choice = f"Choose a row by {others[0]} alone" if others else "Take any row"
        return Verdict("neutral", headline + "than measurements do.", f"{choice}, {measure}")
    headline = f"Along these {len(rows)} rows, one objective gains only as the other loses."
    return Verdict("neutral", headline, f"Choose the row whose balance suits you, {measure}")


def _distinct_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """A feature may have the name of one of the columns that follow the features."""
    return rows.loc[:, ~rows.columns.duplicated(keep="last")]


def _measured(rows: pd.DataFrame, column: str) -> tuple[str, np.ndarray | None]:
    """An objective's own name, and its intervals if it is a target."""
    target = column.removesuffix("_mean")
    if (lower := f"{target}_lower_95") not in rows:
        return column, None
    return target, rows[[lower, f"{target}_upper_95"]].to_numpy().T
