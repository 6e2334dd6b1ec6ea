"""What all figures share. Nothing here touches matplotlib's global settings."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from credband.support.progress import in_notebook

INK, GREY, PALE = "#1d2733", "#7b8794", "#dfe4ea"
# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREEN, AMBER = "#0072b2", "#d55e00", "#009e73", "#e69f00"
SERIES: tuple[str, ...] = (BLUE, RED, GREEN, AMBER, "#cc79a7", "#56b4e9", INK, GREY)
SERIES += ("#882255", "#999933", "#6a3d9a", "#8c510a")  # `compare` draws up to eleven models
MARKS = "osD^v<>PXph*"
WIDTH, HEIGHT = 4.3, 3.6  # inches: at a phone's width, 10 points are then over 11 pixels
LETTERS_PER_INCH = 12.5
KEY_LETTERS = 5  # the room of a legend's key, with its margins


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """The caller's axes as they are, or new ones in the report's style."""
    if ax is not None:
        return ax
    new_figure: Callable[..., Figure] = Figure
    if in_notebook():  # it shows pyplot's figures alone; elsewhere pyplot would only hoard them
        from matplotlib.pyplot import figure as new_figure
    ax = new_figure(figsize=(WIDTH, height), dpi=150, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 9))
    return ax


def literal(name: str, longest: int = 40) -> str:
    """A user's name as a label: on one line, of a length that fits, and never read as TeX."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(text) > longest:  # names often end in their units, so the middle goes
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def legend(ax: Axes, columns: int = 3) -> None:
    """Above the axes, where it hides no data, in as many of these columns as fit."""
    lengths = [len(label) + KEY_LETTERS for label in ax.get_legend_handles_labels()[1]]
    figure = ax.get_figure(root=True)
    room = LETTERS_PER_INCH * (figure.get_figwidth() if figure else WIDTH)
    while columns > 1 and sum(c.max(initial=0) for c in np.array_split(lengths, columns)) > room:
        columns -= 1
    ax.legend(
        loc="lower right",  # so that a wide one can reach over the scale on the left
        bbox_to_anchor=(1, 1.01),
        ncols=columns,
        frameon=False,
        labelspacing=0.3,
        borderaxespad=0,
        borderpad=0.1,
        columnspacing=1.0,
        handlelength=1.4,
        handletextpad=0.5,
    )


def date_ticks(ax: Axes) -> None:
    """Few enough to stay apart on a phone."""
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def draw_limits(
    ax: Axes, x: np.ndarray, y: np.ndarray, side: np.ndarray, marks: str = "^v"
) -> None:
    """Each as a triangle that points to where its true value lies."""
    for way, mark, label in zip(
        (1, -1), marks, ("Higher than this", "Lower than this"), strict=True
    ):
        if (rows := side == way).any():
            ax.plot(x[rows], y[rows], mark, color=GREEN, mfc="none", mew=0.8, ms=4.5, label=label)
