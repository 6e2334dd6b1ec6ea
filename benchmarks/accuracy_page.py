"""Write the results of `accuracy.py` into docs/benchmarks.md, and draw the README's figure.

python benchmarks/accuracy_page.py
"""

from collections.abc import Iterator

import pandas as pd

from accuracy import OURS, finished
from credband.report.style import AMBER, BLUE, GREEN, GREY, RED, axes, legend
from pages import DOCS, markdown, replace_section
from peers import PEERS
from protocol import SPLITS


def lines(results: pd.DataFrame) -> Iterator[dict[str, str]]:
    means = results.groupby(["table", "tool"]).mean()
    for table in SPLITS:
        fits = means.loc[table]
        cells = {
            tool: cell(fits.loc[tool]) if tool in fits.index else "" for tool in [*OURS, *PEERS]
        }
        held = f"{fits.cover_50['credband']:.2f}, {fits.cover_95['credband']:.2f}"
        yield {"NLL / RMSE": table, **cells, "Ours in 50%, in 95%": held}


def cell(means: pd.Series) -> str:
    return f"{'n/a' if pd.isna(means.nll) else f'{means.nll:.2f}'} / {means.rmse:#.3g}"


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
