"""Which features drive the mean and the noise."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from credband.api import Model
from credband.decisions.sensitivity import Sensitivity
from credband.errors import InputError
from credband.model.lineage import has_mass, mean_name
from credband.report.explanations import MOST_BARS, draw_bars
from credband.report.style import literal

IMPORTANT = 0.15  # of the strongest feature's importance
STRONG_ON_NOISE = 0.5  # in its log: where noise hardly varies, no feature matters to it

Effect = Literal["mean", "noise"]


def plot_importance(
    model: Model, table: Any, on: Effect = "mean", *, ax: Axes | None = None
) -> Axes:
    """The features that move the `"mean"` or the `"noise"` most.

    The importance is the model's own, over rows like those of training, whatever `table` holds.
    """
    if on not in ("mean", "noise"):
        raise InputError(f"Importance is on 'mean' or on 'noise', not {on!r}.")
    return draw_importance(Sensitivity(model), on, ax)


def draw_importance(whole: Sensitivity, on: Effect = "mean", ax: Axes | None = None) -> Axes:
    top = (whole.importance if on == "mean" else whole.noise_importance)[:MOST_BARS]
    names = [literal(name, 20) for name in top.index]
    ax = draw_bars(names, top["importance"], top["lower_95"], top["upper_95"], ax)
    changed = literal(mean_name(whole.model), 20) if on == "mean" else "log noise_std"
    ax.set_xlabel(f"Typical change in {changed}")
    return ax


def important_features(whole: Sensitivity) -> list[str]:
    """The two strongest and any others that matter, in the order of their importance."""
    # The mean is simply in proportion to an exposure or trials.
    mean = whole.importance["importance"].drop(list(whole.model.encoder.sizes))
    noise = 0 * mean if has_mass(whole.model) else whole.noise_importance["importance"]
    on_mean = (mean / mean.max()).fillna(0)
    on_noise = noise[mean.index] / max(noise.max(), STRONG_ON_NOISE)
    strength = np.maximum(on_mean, on_noise / 2).sort_values(ascending=False, kind="stable")
    chosen = strength.index[: max(2, (strength >= IMPORTANT).sum())]
    return [name for name in mean.index if name in chosen]
