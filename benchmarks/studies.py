"""Do the recipes in models/ reproduce the two published studies?

    python benchmarks/studies.py

It prints the figures of docs/studies.md and draws that page's pictures.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import credband
from credband import report
from credband.families.baselines import PLAIN_NETWORK, RIDGE
from credband.training.dataset import open_dataset
from credband.training.fit import fit_baseline
from credband.training.train import gather_recipe
from protocol import read

ROOT = Path(__file__).parents[1]
CONCRETE_SPLITS = 10
YACHT_SEEDS = 4  # one chain stays in one mode, so one run says little
# fmt: off
YACHT_TEST_ROWS = [
    2, 7, 9, 20, 23, 33, 53, 57, 67, 70, 89, 110, 114, 115, 116, 123, 128, 130, 136, 140, 153, 154,
    165, 166, 168, 170, 190, 191, 196, 199, 209, 214, 215, 224, 225, 230, 246, 248, 251, 261, 265,
    266, 267, 269, 283, 287, 290, 297, 298, 300,
]
# fmt: on


def recipe(name: str) -> Path:
    return ROOT / "models" / f"{name}.toml"


def yacht(seed: int, folder: Path) -> pd.DataFrame:
    table = read("yacht")
    train, test = table.drop(YACHT_TEST_ROWS), table.loc[YACHT_TEST_ROWS]
    slowest_and_fastest = np.quantile(table.froude_number, [0, 1])
    ends = pd.DataFrame([train.mean()] * 2).assign(froude_number=slowest_and_fastest)
    first, models, figures = folder / "yacht-constant.joblib", {}, {}
    for name, start in {"yacht-constant": {}, "yacht-varying": {"median_of": str(first)}}.items():
        started = time.process_time()
        model = models[name] = credband.train(train, recipe(name), start=start, seed=seed)
        seconds = time.process_time() - started
        model.save(folder / f"{name}.joblib")
        scores, (lowest, highest) = model.evaluate(test), model.predict(ends).noise_std
        figures[name, seed] = {
            "mean log density after burn-in": model.diagnostics["log_density"]["mean"],
            "test NLL": scores["nll"],
            "test RMSE": scores["rmse"],
            "50% coverage": scores["coverage"]["0.5"],
            "95% coverage": scores["coverage"]["0.95"],
            "noise at the lowest Froude number": lowest,
            "noise at the highest": highest,
            "CPU seconds": seconds,
        }
    if seed == 0:
        draw_yacht(models, train, test)
    return pd.DataFrame(figures)


def draw_yacht(models: dict[str, credband.Model], train: pd.DataFrame, test: pd.DataFrame) -> None:
    pictures = {
        "slice": lambda model, ax: report.plot_slice(model, train, "froude_number", ax=ax),
        "trace": lambda model, ax: report.plot_trace(model, ax=ax),
        "calibration": lambda model, ax: report.plot_calibration(model, test, ax=ax),
    }
    for picture, draw in pictures.items():
        figure = Figure(figsize=(11, 4), layout="constrained")
        for ax, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
            draw(model, ax)
            ax.set_xlabel(f"{ax.get_xlabel()}\n({name.removeprefix('yacht-')} noise)")
        figure.savefig(ROOT / "docs" / "images" / f"yacht-{picture}.png", dpi=100)


def concrete() -> pd.DataFrame:
    table, lines = read("concrete"), []
    published = gather_recipe(recipe("concrete-published"), {})
    fits = {
        "ridge": lambda rows: fit_baseline(*RIDGE, published, open_dataset(rows, published)),
        "plain network": lambda rows: fit_baseline(
            *PLAIN_NETWORK, published, open_dataset(rows, published)
        ),
        "concrete-published": lambda rows: credband.train(rows, recipe("concrete-published")),
        "concrete-learned": lambda rows: credband.train(rows, recipe("concrete-learned")),
    }
    for split in range(CONCRETE_SPLITS):
        shuffled = table.sample(frac=1, random_state=split)
        for name, fit in fits.items():
            started = time.process_time()
            model = fit(shuffled[:900])
            seconds = time.process_time() - started
            scores = model.evaluate(shuffled[900:])
            lines.append((name, scores["rmse"] ** 2, scores["coverage"]["0.98"], seconds))
    results = pd.DataFrame(lines, columns=["model", "MSE", "98% coverage", "CPU seconds"])
    summaries = {"MSE": ["mean", "sem"], "98% coverage": "mean", "CPU seconds": "median"}
    return results.groupby("model", sort=False).agg(summaries)


def main() -> None:
    print(concrete().to_string(float_format="{:.3f}".format), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        runs = pd.concat([yacht(seed, Path(folder)) for seed in range(YACHT_SEEDS)], axis=1)
    print(runs.sort_index(axis=1).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
