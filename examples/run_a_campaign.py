"""From no data to a recipe that meets three specifications: `python examples/run_a_campaign.py`.

A made-up coating stands in for the lab. Under 1% of the recipes in coating.toml meet all three,
and a run fails if it is cured too hot.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import credband

SPACE = Path(__file__).with_name("coating.toml")
OUTCOMES = ["strength", "viscosity", "cost"]
PRICES = {"resin": 5, "hardener": 7, "filler": 1, "solvent": 2, "plasticiser": 3, "additive": 22}


def simulate(runs: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The runs with their measurements, or FAILED."""
    best_temp = runs.catalyst.map({"amine": 125, "tin": 150, "zinc": 140}).astype(float)
    cure = np.exp(-(((runs.temp - best_temp) / 80) ** 2)) * np.where(
        runs.catalyst == "zinc", 0.9, 1
    )
    balance = np.exp(-(((runs.hardener / runs.resin - 0.42) / 0.35) ** 2))
    softening = 1 - 0.012 * runs.solvent - 0.015 * runs.plasticiser
    thickness = 0.04 * runs.filler - 0.05 * runs.solvent - 0.06 * runs.plasticiser
    noise = rng.normal(size=(3, len(runs)))
    measured = runs.assign(
        strength=55 * cure * balance * softening + 0.2 * runs.filler + runs.additive + noise[0],
        viscosity=1000 * np.exp(thickness + 0.03 * noise[1]),
        cost=runs[list(PRICES)] @ pd.Series(PRICES) / 100 + 0.02 * noise[2],
    ).round(dict.fromkeys(OUTCOMES, 2))
    failed = rng.random(len(runs)) < expit((runs.temp + runs.hardener + runs.solvent - 185) / 3)
    return measured.assign(
        **{n: measured[n].astype(object).mask(failed, "FAILED") for n in OUTCOMES[:2]}
    )


def fit(table: pd.DataFrame) -> list[credband.Model]:
    """A model for each outcome, which may not read the others."""
    return [
        credband.train(table, target=name, drop=OUTCOMES, holdout=0, progress=False)
        for name in OUTCOMES
    ]


def campaign(seed: int, rounds: int = 3) -> tuple[pd.DataFrame, list[credband.Model]]:
    """All its runs, and the models of those."""
    lab = np.random.default_rng(seed)
    table = simulate(credband.design(18, space=SPACE, seed=seed), lab)
    for _ in range(rounds):
        runs = credband.suggest(fit(table), count=8, space=SPACE, seed=seed)
        settings = runs[table.columns.drop(OUTCOMES)]
        table = pd.concat([table, simulate(settings, lab)], ignore_index=True)
    return table, fit(table)


if __name__ == "__main__":
    table, models = campaign(seed=0)
    print(f"{(table.strength == 'FAILED').sum()} of {len(table)} runs failed. The recipe:")
    errors = {"hardener": "1%", "temp": 2}
    print(credband.optimise(models, space=SPACE, tolerance=errors, count=1).iloc[0].to_string())
