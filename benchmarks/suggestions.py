"""Do suggested measurements teach more than random ones?

python benchmarks/suggestions.py
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import credband
from pages import markdown, replace_section
from protocol import read

RUNS = 16
FIRST_ROWS, ROUNDS, BATCH = 20, 4, 10


def fit(rows: pd.DataFrame) -> credband.Model:
    return credband.train(rows, target=rows.columns[-1], holdout=0, effort="quick", progress=False)


def campaign(pool: pd.DataFrame, goal: str) -> pd.DataFrame:
    measured = pool[:FIRST_ROWS]
    for _ in range(ROUNDS):
        picks = credband.suggest(fit(measured), pool.drop(measured.index), BATCH, goal)
        measured = pd.concat([measured, pool.loc[picks.index]])
    return measured


def outcomes(table: pd.DataFrame, seed: int) -> dict[str, tuple[float, float]]:
    """With suggestions, and at random."""
    shuffled = table.sample(frac=1, random_state=seed)
    pool, test = shuffled[len(table) // 4 :], shuffled[: len(table) // 4]
    random = pool[: FIRST_ROWS + ROUNDS * BATCH]
    taught, luck = (fit(rows).evaluate(test) for rows in (campaign(pool, "learn"), random))
    best, lucky = (rows.iloc[:, -1].max() for rows in (campaign(pool, "maximise"), random))
    top = pool.iloc[:, -1].max()
    return {
        "Learn: test RMSE": (taught["rmse"], luck["rmse"]),
        "Learn: test CRPS": (taught["crps"], luck["crps"]),
        "Maximise: short of the best row by": (top - best, top - lucky),
    }


def lines() -> Iterator[dict[str, str]]:
    for name in "concrete", "yacht":
        runs = [outcomes(read(name), seed) for seed in range(RUNS)]
        for measure in runs[0]:
            both = np.array([run[measure] for run in runs]).T
            ours, random = (f"{x.mean():.2f} ± {x.std(ddof=1) / RUNS**0.5:.2f}" for x in both)
            better, worse = np.sum(both[0] < both[1]), np.sum(both[0] > both[1])
            cells = {"Suggested": ours, "Random": random, "Won, lost": f"{better}, {worse}"}
            yield {"Table": name, "Lower is better": measure, **cells}


if __name__ == "__main__":
    replace_section("benchmarks.md", "suggestions", markdown(lines()))
