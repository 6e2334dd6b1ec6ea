"""Which features drive the mean and the noise."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credband.errors import InputError
from credband.model.fitted import Model, families_of
from credband.report.rows import sample_rows
from credband.report.style import AMBER, BLUE, GREY, axes, literal
from credband.support.progress import digits

PREDICTIONS = 16_000  # over all features, so a wide table gets fewer rows for each
FEWEST_ROWS, MOST_ROWS = 32, 1000
LEAST_NOISE = 1e-7
MOST_BARS = 10
IMPORTANT = 0.15  # of the strongest feature's effect
STRONG_ON_NOISE = 0.7  # a factor of two: where noise hardly varies, no feature matters to it

Effect = Literal["mean", "noise"]


def plot_importance(
    model: Model, table: Any, on: Effect = "mean", *, ax: Axes | None = None
) -> Axes:
    """The features whose shuffling most changes the `"mean"` or the `"noise"`."""
    if on not in ("mean", "noise"):
        raise InputError(f"Importance is on 'mean' or on 'noise', not {on!r}.")
    return draw_effects(shuffle_effects(model, table), on, model.target, ax)


def shuffle_effects(model: Model, table: Any) -> pd.DataFrame:
    """For each feature, the RMS change in the `mean` and in the log of the `noise`."""
    rows = min(max(PREDICTIONS // len(model.features), FEWEST_ROWS), MOST_ROWS)
    frame = sample_rows(model, table, rows).frame
    order = np.random.default_rng(0).permutation(len(frame))
    before = _answers(model, frame)

    def effects(name: str) -> np.ndarray:
        shuffled = frame.copy()
        shuffled[name] = frame[name].array[order]
        return np.sqrt(np.square(_answers(model, shuffled) - before).mean(1))

    return pd.DataFrame(map(effects, model.features), model.features, ["mean", "noise"])


def important_features(effects: pd.DataFrame) -> list[str]:
    """The two strongest and any others that matter, in that order."""
    on_mean = (effects["mean"] / effects["mean"].max()).fillna(0)
    on_noise = effects["noise"] / max(effects["noise"].max(), STRONG_ON_NOISE)
    strength = np.maximum(on_mean, on_noise / 2).sort_values(ascending=False)
    return list(strength.index[: max(2, (strength >= IMPORTANT).sum())])


def draw_effects(effects: pd.DataFrame, on: Effect, target: str, ax: Axes | None = None) -> Axes:
    top = effects[on].nlargest(MOST_BARS)
    ax = axes(ax, height=0.9 + 0.3 * len(top))
    bars = ax.barh(range(len(top)), top, 0.65, color=BLUE if on == "mean" else AMBER)
    ax.bar_label(bars, fmt=digits, padding=3, color=GREY, fontsize="small")
    ax.set_yticks(range(len(top)), [literal(name, 24) for name in top.index])
    changed = literal(target, 24) if on == "mean" else "log noise_std"
    ax.set(xlabel=f"Change in {changed}", xlim=(0, 1.2 * top.max() or 1))
    ax.set_ylim(len(top) - 0.4, -0.6)
    return ax


def _answers(model: Model, frame: pd.DataFrame) -> np.ndarray:
    prediction = model.predict(frame)
    # A row may be certain to be zero.
    least = LEAST_NOISE * families_of(model).posterior.transform.spread
    return np.array([prediction.mean, np.log(np.maximum(prediction.noise_std, least))])
