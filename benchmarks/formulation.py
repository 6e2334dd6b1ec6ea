"""Does a whole campaign end in a recipe that truly meets its specifications?

    python benchmarks/formulation.py

The campaign and its simulator are those of examples/run_a_campaign.py.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd

import credband
from pages import markdown, replace_section

EXAMPLE = run_path(str(Path(__file__).parents[1] / "examples" / "run_a_campaign.py"))
SPACE, SEEDS, REPEATS = EXAMPLE["SPACE"], 10, 4000


def meets(runs: pd.DataFrame) -> pd.Series:
    found = EXAMPLE["simulate"](runs, np.random.default_rng(1))[EXAMPLE["OUTCOMES"]]
    found = found.apply(pd.to_numeric, errors="coerce")
    return found.eval("strength > 49 and viscosity < 1500 and cost < 4.6")


def line(what: str, values: pd.Series) -> dict[str, str]:
    return {"What": what, "Measured": f"{values.mean():.3f} ± {values.sem():.3f}"}


def one_campaign(seed: int) -> dict[str, float]:
    table, models = EXAMPLE["campaign"](seed)
    recipe, failed = credband.optimise(models, space=SPACE, count=1), table.strength == "FAILED"
    return {
        "True chance that the final recipe meets all three": meets(
            recipe.iloc[[0] * REPEATS].reset_index(drop=True)
        ).mean(),
        "Its stated `probability`": recipe.probability[0],
        "Designed runs that failed": failed[:18].mean(),
        "Suggested runs that failed": failed[18:].mean(),
    }


def formulation() -> Iterator[dict[str, str]]:
    anywhere = pd.concat([credband.design(500, space=SPACE, seed=seed) for seed in range(4)])
    yield line("Share of the space that meets all three", meets(anywhere.reset_index(drop=True)))
    for what, values in pd.DataFrame(map(one_campaign, range(SEEDS))).items():
        yield line(str(what), values)


def under_errors(seed: int) -> dict[str, float]:
    """The least of `a` that gives enough `y`, where `b` has a peak and both are set with errors."""
    rng = np.random.default_rng(seed)
    peak, noise = rng.uniform(40, 60), rng.uniform(0.2, 0.6)

    def measure(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return rng.normal(0.3 * a * np.exp(-(((b - peak) / 40) ** 2)), noise)

    table = credband.design(60, vary={"a": (20, 100), "b": (10, 90)}, seed=seed)
    model = credband.train(table.assign(y=measure(table.a, table.b)), target="y", holdout=0)
    chances = {}
    for name, tolerance in {"with": {"a": "4%", "b": 5}, "without": None}.items():
        row = credband.optimise(model, minimise="a", require="y>18", tolerance=tolerance).iloc[0]
        errors = rng.normal(size=(2, REPEATS))
        chances[name] = np.mean(measure(row.a * (1 + 0.04 * errors[0]), row.b + 5 * errors[1]) > 18)
    return chances


def tolerances() -> Iterator[dict[str, str]]:
    for name, values in pd.DataFrame(map(under_errors, range(SEEDS))).items():
        yield line(f"True chance under the errors, optimised at 95% {name} `tolerance`", values)


if __name__ == "__main__":
    warnings.simplefilter("ignore", credband.CredbandWarning)
    replace_section("benchmarks.md", "formulation", markdown([*formulation(), *tolerances()]))
