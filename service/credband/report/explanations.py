"""Charts from a model's file alone: why a row's mean is what it is, and what drives the model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from credband.decisions.explanation import explain
from credband.decisions.sensitivity import Sensitivity
from credband.io.notation import READERS
from credband.model.fitted import FittedModel
from credband.model.lineage import mean_name
from credband.report.style import AMBER, BLUE, GREY, INK, axes, date_ticks, literal
from credband.support.progress import digits

MOST_BARS = 10


def draw_explanation(model: FittedModel, row: pd.DataFrame) -> tuple[Axes, str]:
    """For a frame of one row: the chart, and its caption."""
    explanation, encoder = explain(model, row), model.encoder
    cells = [
        "no value" if np.isnan(v) else "new" if v < 0 and c.kind not in READERS else c.spell(v)
        for c, v in zip(encoder.columns, encoder.values(row)[0].tolist(), strict=True)
    ]
    names = [f"{literal(n, 16)} = {_cell(c)}" for n, c in zip(model.features, cells, strict=True)]
    names += map(literal, explanation.features[len(names) :])
    values, lower, upper = (each[0] for each in (explanation.values, *explanation.interval()))
    order = np.argsort(-np.abs(values), kind="stable")
    top, rest = order[:MOST_BARS], order[MOST_BARS:]
    ax = draw_bars([names[at] for at in top], values[top], lower[top], upper[top])
    ax.set_xlabel(f"Change in {literal(mean_name(model), 24)}")
    others = ""
    if len(rest):
        others = f" The other {len(rest)} features add {digits(values[rest].sum())}."
    start, end = (digits(value, 4) for value in (explanation.base, explanation.base + values.sum()))
    return ax, (
        f"The average prediction is {start}, and these values take it to {end}.{others} "
        "Lines are 95% credible intervals."
    )


def draw_interactions(whole: Sensitivity) -> Axes:
    top = whole.interactions[:MOST_BARS]
    pairs = zip(top["feature"], top["other"], strict=True)
    names = [f"{literal(a, 12)} and {literal(b, 12)}" for a, b in pairs]
    ax = draw_bars(names, top["strength"], top["lower_95"], top["upper_95"])
    ax.set_xlabel(f"Typical change in {literal(mean_name(whole.model), 20)}")
    return ax


def draw_effect(whole: Sensitivity, feature: str) -> Axes:
    lines = whole.effects[whole.effects.feature == feature]
    kind = whole.model.encoder.kinds[feature]
    effect, lower, upper = lines[["effect", "lower_95", "upper_95"]].to_numpy().T
    change = f"Change in {literal(mean_name(whole.model), 24)}"
    if kind not in READERS or len(lines) <= 3:
        ax = draw_bars(list(map(_cell, lines.value)), effect, lower, upper)
        ax.set_xlabel(change)
        return ax
    ax, x = axes(None, 2.8), lines.value.tolist()
    if kind == "date":
        x = pd.to_datetime(x, format="ISO8601")
    elif kind == "time":
        x, feature = pd.to_timedelta(x).total_seconds() / 3600, f"{feature}, in hours"
    ax.axhline(0, color=GREY, lw=1)
    ax.fill_between(x, lower, upper, color=BLUE, alpha=0.25, lw=0)
    ax.plot(x, effect, "o-", color=BLUE, ms=3)
    ax.set(xlabel=literal(feature), ylabel=change)
    if kind == "date":
        date_ticks(ax)
    return ax


def draw_bars(
    names: list[str], values: ArrayLike, lower: ArrayLike, upper: ArrayLike, ax: Axes | None = None
) -> Axes:
    ax, lines = axes(ax, height=0.9 + 0.3 * len(names)), range(len(names))
    ax.barh(lines, values, 0.65, color=np.where(np.less(values, 0), AMBER, BLUE).tolist())
    ax.hlines(lines, lower, upper, color=INK, lw=1.2)
    ax.axvline(0, color=GREY, lw=1)
    ax.set_yticks(lines, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.use_sticky_edges = False
    ax.locator_params("x", nbins=4)
    return ax


def _cell(value: Any) -> str:
    return literal(value, 12) if isinstance(value, str) else digits(value, 5)
