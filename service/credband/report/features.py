"""Which features drive the mean and the noise, and the prediction along each."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credband.errors import InputError
from credband.model.fitted import Model, families_of
from credband.model.prediction import Prediction
from credband.report.rows import MOST_POINTS, axis_features, positions, sample_rows
from credband.report.style import AMBER, BLUE, GREY, INK, axes, draw_limits, legend, literal

PREDICTIONS = 16_000  # over all features, so a wide table gets fewer rows for each
FEWEST_ROWS, MOST_ROWS = 32, 1000
LEAST_NOISE = 1e-7
MOST_BARS = 10
IMPORTANT = 0.15  # of the strongest feature's effect
STRONG_ON_NOISE = 0.7  # a factor of two: where noise hardly varies, no feature matters to it

Effect = Literal["mean", "noise"]
STEPS = 200
STRIP = 0.18  # the share of the axes' height that the noise takes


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


def important_features(model: Model, effects: pd.DataFrame) -> list[str]:
    """Of those that fit an axis, the two strongest and any others that matter, in that order."""
    usable = effects.loc[list(axis_features(model))]
    on_mean = (usable["mean"] / usable["mean"].max()).fillna(0)
    on_noise = usable["noise"] / max(usable["noise"].max(), STRONG_ON_NOISE)
    strength = np.maximum(on_mean, on_noise / 2).sort_values(ascending=False)
    return list(strength.index[: max(2, (strength >= IMPORTANT).sum())])


def draw_effects(effects: pd.DataFrame, on: Effect, target: str, ax: Axes | None = None) -> Axes:
    top = effects[on].nlargest(MOST_BARS)
    ax = axes(ax, height=0.9 + 0.3 * len(top))
    bars = ax.barh(range(len(top)), top, 0.65, color=BLUE if on == "mean" else AMBER)
    ax.bar_label(bars, fmt="%.3g", padding=3, color=GREY, fontsize="small")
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


def plot_slice(
    model: Model, table: Any, feature: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean, both 95% bands, the data and the noise along a feature: by default the strongest.

    The other features stay at the model's example row.
    """
    frame, observed, *_ = rows = sample_rows(model, table, MOST_POINTS)
    if feature is None:
        feature = _strongest_feature(model, rows)
    means = model.predict(frame[model.features]).mean
    x = positions(model, frame, feature)
    ax = axes(ax)
    described = axis_features(model)[feature]
    grid = np.linspace(described["min"], described["max"], STEPS)
    example = model.describe()["example"]
    curve = model.predict([{**example, feature: value} for value in grid.tolist()])

    _draw_bands(ax, grid, curve)
    # A row is near the slice if its other features move its prediction by less than the spread.
    near = np.abs(means - np.interp(x, grid, curve.mean)) <= np.interp(x, grid, curve.std)
    exact = observed.side == 0
    _draw_rows(ax, x[exact], observed.exact, near[exact])
    draw_limits(ax, x, observed.values, observed.side)
    ax.set(xlabel=literal(feature), ylabel=literal(model.target))
    legend(ax)
    _draw_noise(ax, grid, curve.noise_std)
    return ax


def _strongest_feature(model: Model, table: Any) -> str:
    if not axis_features(model):
        raise InputError("The model has no numeric feature to draw a slice along.")
    return important_features(model, shuffle_effects(model, table))[0]


def _draw_bands(ax: Axes, grid: np.ndarray, curve: Prediction) -> None:
    measurement, mean = curve.interval(0.95), curve.mean_interval(0.95)
    ax.fill_between(grid, *measurement, color=BLUE, alpha=0.16, lw=0, label="95% of measurements")
    ax.fill_between(grid, *mean, color=BLUE, alpha=0.38, lw=0, label="95% for the mean")
    ax.plot(grid, curve.mean, color=BLUE, lw=1.6, label="Mean")


def _draw_rows(ax: Axes, x: np.ndarray, y: np.ndarray, near: np.ndarray) -> None:
    label = "Rows" if near.all() else "Rows near the slice"
    ax.plot(x[near], y[near], "o", color=INK, ms=3, mew=0, alpha=0.75, label=label)
    if not near.all():
        ax.plot(x[~near], y[~near], "o", color=GREY, ms=3, mew=0, alpha=0.35, label="Other rows")


def _draw_noise(ax: Axes, grid: np.ndarray, noise: np.ndarray) -> None:
    """A strip with its own scale: noise can be far too small to see on the target's."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(high - (high - low) / (1 - STRIP), high)
    strip = ax.inset_axes((0, 0, 1, STRIP), sharex=ax, facecolor="none")
    strip.fill_between(grid, noise, color=AMBER, alpha=0.25, lw=0)
    strip.plot(grid, noise, color=AMBER, lw=1.4)
    strip.set_ylim(0, 1.15 * noise.max())
    strip.set_ylabel("noise_std", fontsize="small")
    strip.xaxis.set_visible(False)
    strip.yaxis.set(ticks_position="right", label_position="right")
    strip.locator_params("y", nbins=3)
    strip.tick_params(color=GREY, labelsize="small")
    strip.spines[["top", "left", "bottom"]].set_visible(False)
    strip.spines["right"].set_color(GREY)
