"""Do the intervals still hold on few rows, among many labels, and far from the training rows?

python benchmarks/hard_cases.py [SECTION]...
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import credband
from pages import markdown, replace_section
from protocol import data_folder, read

Parts = tuple[pd.DataFrame, pd.DataFrame]


def central_composite(seed: int) -> Parts:
    """Twenty runs in three factors, on a quadratic surface with a noise of 1."""
    rng, axial = np.random.default_rng(seed), 1.682 * np.vstack([np.eye(3), -np.eye(3)])
    design = [*product([-1, 1], repeat=3), *axial, *np.zeros((6, 3))]
    table = pd.DataFrame([*design, *rng.uniform(-1, 1, (200, 3))], columns=list("abc"))
    surface = table.eval("70 + 4*a + 2*b - 3*c - 5*a**2 - 4*b**2 - 2*c**2 + 3*a*b")
    table["y"] = surface + rng.normal(size=len(table))
    return table[:20], table[20:]


def last_quarter(file: str, target: str) -> Parts:
    table = pd.read_csv(data_folder() / "tables" / file).rename(columns={target: "y"})
    return table[: -len(table) // 4], table[-len(table) // 4 :]


def family_lines() -> Iterator[dict[str, str]]:
    cases = {
        "A central composite design, 12 repeats": list(map(central_composite, range(12))),
        "municipalities.csv, 265 labels": [last_quarter("municipalities.csv", "expenditures")],
        "airfare.csv, 700 labels": [last_quarter("airfare.csv", "fare")],
    }
    for name, parts in cases.items():
        line = {"Table": name}
        for title, family in {"The default": "auto", "Its network alone": "network"}.items():
            choices = {"target": "y", "family": family, "effort": "quick", "holdout": 0}
            scores = [credband.train(train, **choices).evaluate(test) for train, test in parts]
            figures = [(s["rmse"] ** 2, s["width"]["0.95"], s["coverage"]["0.95"]) for s in scores]
            square, width, held = np.mean(figures, 0)
            line[title] = f"{square**0.5:.3g} / {width:.3g} / {held:.2f}"
        yield line


def far_lines() -> Iterator[dict[str, str]]:
    for name in ("yacht", "concrete", "energy"):
        table, line = read(name), {"Table": name}
        features = table.iloc[:, :-1]
        low, high, top = (features.quantile(p) for p in (1 / 3, 2 / 3, 0.9))
        regions = {
            "Top tenth": features >= top,
            "Middle third": (features > low) & (features <= high),
        }
        for region, inside in regions.items():
            # A column with few distinct values may have no such region.
            usable = [held for _, held in inside.items() if 0 < held.mean() < 0.45]
            shares = np.mean([coverages(table[~held], table[held]) for held in usable], 0)
            line[region] = "{:.2f} → {:.2f} → {:.2f}".format(*shares)
        yield line


def coverages(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Of 95% intervals: the network's without and with the added doubt, and the default's."""
    model = credband.train(train, target=train.columns[-1], family="network", holdout=0)
    (part,) = model.ensemble.parts
    part = part._replace(posterior=replace(part.posterior, gaps=part.posterior.gaps[:0]))
    bare = replace(model, ensemble=replace(model.ensemble, parts=(part,)))
    default = credband.train(train, target=train.columns[-1], holdout=0)
    return [each.evaluate(test)["coverage"]["0.95"] for each in (bare, model, default)]


if __name__ == "__main__":
    sections = {"families": family_lines, "far": far_lines}
    for name in sys.argv[1:] or sections:
        replace_section("benchmarks.md", name, markdown(sections[name]()))
