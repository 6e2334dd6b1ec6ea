"""How does the default do on 32 varied tables, beside the best of three strong peers on each?

    python benchmarks/wide.py [--only TOOL]... [--redo]

Each table adds a line to results/wide.csv, and one that is already there is not repeated. Once all
are there, it writes the tables and the figure in docs/.
"""

import argparse
import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import credband
from credband.report.style import AMBER, BLUE, GREEN, GREY, RED, axes, legend
from pages import DOCS, markdown, replace_section
from protocol import data_folder
from strong_peers import PROBABILITIES, STRONG_PEERS, Forecast, Forecaster

RESULTS = Path(__file__).parent / "results" / "wide.csv"
COLUMNS = ["tool", "table", "crps", "rmse", "cover_95", "cpu_seconds", "cover_50"]


def ours(x: pd.DataFrame, y: np.ndarray, **choices: str) -> Forecaster:
    model = credband.train(
        pd.concat([x, pd.Series(y, x.index, name="_target")], axis=1),
        target="_target",
        holdout=0,
        progress=False,
        **choices,
    )

    def forecast(rows: pd.DataFrame) -> Forecast:
        prediction = model.predict(rows)
        return Forecast(prediction.mean, prediction.quantile(PROBABILITIES[:, None]).T)

    return forecast


TOOLS = {"credband": ours, "Its network alone": partial(ours, family="network"), **STRONG_PEERS}


def measure(tool: str, table: pd.DataFrame) -> list[float]:
    """Fold k tests the rows whose position is k modulo 5. The folds' rows are pooled."""
    x, y, scores, seconds = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float), [], []
    for fold in range(min(5, math.ceil(2000 / len(y)))):
        test, started = np.arange(len(y)) % 5 == fold, time.process_time()
        with threadpool_limits(1):
            forecast = TOOLS[tool](x[~test], y[~test])
            seconds.append(time.process_time() - started)
            scores.append(forecast(x[test]).by_row(y[test]))
    mean = pd.concat(scores).mean()
    return [mean.crps, mean.square**0.5, mean.cover_95, np.mean(seconds), mean.cover_50]


def finished() -> pd.DataFrame:
    """A later line for the same tool and table replaces an earlier one."""
    if not RESULTS.exists():
        RESULTS.write_text(",".join(COLUMNS) + "\n")
    return pd.read_csv(RESULTS).drop_duplicates(COLUMNS[:2], keep="last").set_index(COLUMNS[:2])


def relative(scores: pd.Series) -> pd.DataFrame:
    """Tables x tools, over the best peer's score on each table."""
    by_tool = scores.unstack("tool")
    return by_tool.div(by_tool[list(STRONG_PEERS)].min(axis=1), axis=0)


def summary(results: pd.DataFrame) -> Iterator[dict[str, str]]:
    crps, rmse = relative(results.crps), relative(results.rmse)
    for tool in TOOLS:
        held, half = results.cover_95[tool], results.cover_50[tool].mean(skipna=False)
        yield {
            "Tool": tool,
            "CRPS": f"{np.exp(np.log(crps[tool].clip(0.5, 2)).mean()):.3f}",
            "Tables won": str((crps[tool] <= 1).sum()),
            "Over 1.05": str((crps[tool] > 1.05).sum()),
            "RMSE": f"{np.exp(np.log(rmse[tool].clip(0.5, 2)).mean()):.3f}",
            "In 50%": "not recorded" if np.isnan(half) else f"{half:.3f}",
            "In 95%: mean, lowest": f"{held.mean():.3f}, {held.min():.3f}",
            "CPU s": f"{results.cpu_seconds[tool].sum():.0f}",
        }


def draw(results: pd.DataFrame) -> None:
    crps, ax = relative(results.crps).sort_values("credband").clip(0.5, 2), axes(None, height=6.0)
    ax.figure.set_figwidth(6.4)
    ax.axvline(1, color=GREY, lw=1)
    for peer, colour, marker in zip(STRONG_PEERS, (RED, GREEN, AMBER), "^sD", strict=True):
        ax.plot(crps[peer], crps.index, marker, color=colour, ms=4, alpha=0.8, label=peer)
    ax.plot(crps.credband, crps.index, "o", color=BLUE, ms=6, label="credband")
    ax.set(xscale="log", xlabel="Error (CRPS) over the best peer's: further left is better")
    ax.set_xticks([0.5, 0.7, 1, 1.4, 2], ["0.5 or less", "0.7", "1", "1.4", "2 or more"])
    ax.minorticks_off()
    ax.set_ylim(len(crps) - 0.3, -0.7)
    ax.grid(axis="y", color=GREY, alpha=0.2)
    legend(ax, 4)
    ax.figure.savefig(DOCS / "images" / "wide.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=TOOLS, help="a tool to run")
    parser.add_argument("--redo", action="store_true", help="repeat tables that are finished")
    options, done = parser.parse_args(), finished().index
    paths = sorted((data_folder() / "wide").glob("*.csv"))
    for tool in options.only or TOOLS:
        todo = [path for path in paths if options.redo or (tool, path.stem) not in done]
        if todo:  # imports and compiling are not part of a fit
            measure(tool, pd.read_csv(paths[0].with_name("trees.csv")))
        for path in todo:
            scores = measure(tool, pd.read_csv(path))
            with RESULTS.open("a") as file:
                print(tool, path.stem, *(f"{score:.5g}" for score in scores), sep=",", file=file)
    if len(results := finished()) == len(TOOLS) * len(paths):
        replace_section("benchmarks.md", "wide", markdown(summary(results)))
        draw(results)


if __name__ == "__main__":
    main()
