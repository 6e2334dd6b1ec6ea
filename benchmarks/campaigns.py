"""How soon does `suggest` find the best settings of four real lab tables, beside BayBE?

    python benchmarks/campaigns.py [--only TOOL]... [--redo]

Each run adds a line to results/campaigns.csv, and one that is already there is not repeated.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pages import markdown, replace_section
from protocol import data_folder

RESULTS = Path(__file__).parent / "results" / "campaigns.csv"
KEY, SCORES = ["tool", "table", "seed"], ["shortfall", "top", "cpu_seconds"]
TABLES = "amination", "arylation", "crossed-barrel", "silver"
SEEDS, STARTS, ROUNDS, BATCH = 20, 10, 6, 5


def ours(measured: pd.DataFrame, pool: pd.DataFrame) -> list[int]:
    import credband

    model = credband.train(measured, target=measured.columns[-1], holdout=0, progress=False)
    return list(credband.suggest(model, pool.drop(measured.index), BATCH, "maximise").index)


def baybe(measured: pd.DataFrame, pool: pd.DataFrame) -> list[int]:
    """Its default recommender, on the settings that are left."""
    from baybe import Campaign
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
    from baybe.searchspace import SearchSpace, SubspaceDiscrete
    from baybe.targets import NumericalTarget
    from baybe.utils.random import set_random_seed

    set_random_seed(0)
    parameters = [
        (NumericalDiscreteParameter if cells.dtype.kind in "fi" else CategoricalParameter)(
            name, values=cells.unique().tolist()
        )
        for name, cells in pool.items()
    ]
    space = SearchSpace(SubspaceDiscrete.from_dataframe(pool, parameters))
    target = NumericalTarget(measured.columns[-1])
    campaign = Campaign(space, target.to_objective(), allow_recommending_already_measured=False)
    campaign.add_measurements(measured)
    return list(campaign.recommend(BATCH).index)


def at_random(measured: pd.DataFrame, pool: pd.DataFrame) -> list[int]:
    return list(pool.drop(measured.index).sample(BATCH, random_state=measured.index[-1]).index)


TOOLS = {"credband": ours, "BayBE": baybe, "At random": at_random}


def campaign(tool: str, name: str, seed: int) -> tuple[float, int, float]:
    """The average shortfall, the rows measured among the best 5%, and the seconds of a round."""
    table = pd.read_csv(data_folder() / "campaigns" / f"{name}.csv")
    y, rows = table.iloc[:, -1], list(np.random.default_rng(seed).permutation(len(table))[:STARTS])
    shortfalls, started = [], time.process_time()
    for _ in range(ROUNDS):
        rows += TOOLS[tool](table.loc[rows], table.iloc[:, :-1])
        shortfalls.append((y.max() - y[rows].max()) / (y.max() - y.median()))
    seconds = (time.process_time() - started) / ROUNDS
    return np.mean(shortfalls), np.sum(y[rows] >= y.quantile(0.95)), seconds


def finished() -> pd.DataFrame:
    if not RESULTS.exists():
        RESULTS.write_text(",".join(KEY + SCORES) + "\n")
    return pd.read_csv(RESULTS).drop_duplicates(KEY, keep="last").set_index(KEY).sort_index()


def summary(results: pd.DataFrame) -> Iterator[dict[str, str]]:
    means, errors = (results.groupby(KEY[:2]).agg(how) for how in ("mean", "sem"))
    for tool in TOOLS:
        line = {"Shortfall / top rows": tool}
        for name in TABLES:
            mean, error = means.loc[tool, name], errors.loc[tool, name]
            line[name] = f"{mean.shortfall:.3f} ± {error.shortfall:.3f} / {mean.top:.1f}"
        ratio = np.exp(np.log(means.loc[tool] / means.loc["BayBE"]).mean())
        yield line | {"Over BayBE's": f"{ratio.shortfall:.2f} / {ratio.top:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=TOOLS, help="a tool to run")
    parser.add_argument("--redo", action="store_true", help="repeat runs that are finished")
    options, done = parser.parse_args(), finished().index
    warnings.simplefilter("ignore")
    for tool, seed, name in product(options.only or TOOLS, range(SEEDS), TABLES):
        if options.redo or (tool, name, seed) not in done:
            with threadpool_limits(1):
                scores = campaign(tool, name, seed)
            with RESULTS.open("a") as file:
                print(tool, name, seed, *(f"{score:.5g}" for score in scores), sep=",", file=file)
    if len(results := finished()) == len(TOOLS) * len(TABLES) * SEEDS:
        replace_section("benchmarks.md", "campaigns", markdown(summary(results)))


if __name__ == "__main__":
    main()
