"""Write the results of `accuracy.py` into docs/benchmarks.md, and draw the README's figure.

python benchmarks/accuracy_page.py
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from accuracy import OURS, finished
from credband.report.style import AMBER, BLUE, GREEN, GREY, RED, axes, legend
from pages import DOCS, markdown, replace_section
from peers import PEERS
from protocol import SPLITS

TITLES = {
    "nll": "NLL",
    "rmse": "RMSE",
    "crps": "CRPS",
    "cover_50": "In 50%",
    "cover_95": "In 95%",
    "cpu_seconds": "CPU s",
}


def lines(results: pd.DataFrame) -> Iterator[dict[str, str]]:
    for table in SPLITS:
        for tool in [*OURS, *PEERS]:
            fits = results[(results.tool == tool) & (results.table == table)]
            if len(fits):
                name = f"**{table}**" if tool == "credband" else ""
                cells = {title: cell(key, fits[key]) for key, title in TITLES.items()}
                yield {"Table": name, "Tool": tool, **cells}


def cell(key: str, values: pd.Series) -> str:
    if values.isna().all():
        return "n/a"
    if key == "cpu_seconds":
        return f"{values.mean():.1f}"
    places = max(1 - int(np.floor(np.log10(values.sem()))), 0) if key in ("rmse", "crps") else 3
    return f"{values.mean():.{places}f} ± {values.sem():.{places}f}"


def draw(results: pd.DataFrame) -> None:
    crps = results.groupby(["table", "tool"]).crps.mean().unstack().loc[list(SPLITS)]
    ax = axes(None, height=3.2)
    ax.figure.set_figwidth(6.4)
    ax.axvline(1, color=BLUE, lw=2, label="credband")
    for peer, colour, marker in zip(PEERS, (RED, GREEN, AMBER), "osD", strict=True):
        ax.plot(crps[peer] / crps.credband, crps.index, marker, color=colour, ms=5, label=peer)
    ax.set(xscale="log", xlabel="Error (CRPS) relative to credband: further right is worse")
    ticks = [tick for tick in (1, 2, 3, 5, 10, 20, 50, 100, 200) if tick < ax.get_xlim()[1]]
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])  # noqa: RUF001
    ax.minorticks_off()
    ax.invert_yaxis()
    ax.grid(axis="y", color=GREY, alpha=0.2)
    legend(ax, 4)
    ax.figure.savefig(DOCS / "images" / "accuracy.png")


if __name__ == "__main__":
    results = finished().reset_index()
    replace_section("benchmarks.md", "accuracy", markdown(lines(results)))
    draw(results)
