"""How does the default do on files as people keep them, beside ridge regression and CatBoost?

python benchmarks/real_tables.py [FILE]...
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from credband.decisions.sensitivity import Sensitivity
from credband.families.baselines import RIDGE
from credband.recipe import Recipe
from credband.training.dataset import Dataset, open_dataset
from credband.training.fit import fit, fit_baseline
from pages import markdown, replace_section
from protocol import data_folder

RESULTS = Path(__file__).parent / "results" / "real_tables.csv"
FOLDS = 5
FILES = {
    "concrete.csv": Recipe(target="Concrete compressive strength(MPa, megapascals)"),
    "auto-mpg.csv": Recipe(target="mpg"),
    "abalone.csv": Recipe(target="x9", effort="quick"),
    "insurance.csv": Recipe(target="charges"),
    "penguins.csv": Recipe(target="body_mass_g"),
    "mcycle.csv": Recipe(target="accel"),
    "bike-day.csv": Recipe(target="cnt", drop=("casual", "registered")),
    "forestfires.csv": Recipe(target="x13"),
    "energy.xlsx": Recipe(target="Y1", drop=("Y2",)),
    "air-quality.csv": Recipe(target="CO(GT)", missing=("-200",), effort="quick"),
    "ames.csv": Recipe(target="SalePrice", effort="quick"),
}


def score_fold(kept: Dataset, held: Dataset, recipe: Recipe) -> dict[str, float]:
    model, ridge = fit(recipe, kept, lambda done: None), fit_baseline(*RIDGE, recipe, kept)
    ours, linear = model.evaluate(held.frame), ridge.evaluate(held.frame)
    strongest = Sensitivity(model).importance.index[0]
    blinded = model.evaluate(held.frame.assign(**{strongest: None}))
    return {
        "CRPS": ours["crps"],
        "Ridge CRPS": linear["crps"],
        "RMSE": ours["rmse"],
        "CatBoost RMSE": catboost_rmse(kept, held),
        "In 95%": ours["coverage"]["0.95"],
        "In 95%, top feature null": blinded["coverage"]["0.95"],
    }


def catboost_rmse(kept: Dataset, held: Dataset) -> float:
    """At its defaults, with its own handling of labels and gaps."""
    kinds = kept.survey.features
    labels = [name for name, kind in kinds.items() if kind in ("label", "boolean")]

    def features(frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {n: frame[n].fillna("") if n in labels else pd.to_numeric(frame[n]) for n in kinds}
        )

    model = CatBoostRegressor(verbose=False, allow_writing_files=False, cat_features=labels)
    model.fit(features(kept.frame), kept.observed.values)
    misses = model.predict(features(held.frame)) - held.observed.values
    return float(np.sqrt(np.mean(misses**2)))


def measure(file: str) -> pd.Series:
    recipe = FILES[file]
    data = open_dataset(data_folder() / "tables" / file, recipe)
    folds = data.splitter.folds(FOLDS, np.random.default_rng(0))
    return pd.DataFrame([score_fold(*map(data.subset, fold), recipe) for fold in folds]).mean()


if __name__ == "__main__":
    results = pd.read_csv(RESULTS, index_col=0).T.to_dict("series") if RESULTS.exists() else {}
    for file in sys.argv[1:] or FILES:
        results[file] = measure(file)
        print(file, results[file].round(3).to_dict(), flush=True)
        pd.DataFrame(results).T.to_csv(RESULTS, float_format="%.5g")
    lines = (
        {"File": file + " (quick)" * (FILES[file].effort == "quick")}
        | {k: f"{v:.2f}" if "%" in k else f"{float(f'{v:.3g}'):g}" for k, v in scores.items()}
        for file, scores in results.items()
    )
    replace_section("benchmarks.md", "real", markdown(lines))
