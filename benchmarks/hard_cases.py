"""Do the intervals still hold on awkward tables, and far from the training rows?

python benchmarks/hard_cases.py [SECTION]...
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import credband
from credband.recipe import MethodName
from pages import markdown, replace_section
from protocol import data_folder, read

Parts = tuple[pd.DataFrame, pd.DataFrame]
REPEATS = 4
REPEATS_OF_FEW_ROWS = 12  # scores vary far more there


def clean(table: pd.DataFrame, rng: np.random.Generator, rows: int = 824) -> Parts:
    shuffled = table.sample(frac=1, random_state=rng)
    return shuffled[:rows], shuffled[rows:]


def thirty_rows(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    return clean(table, rng, 30)


def pure_noise(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    return clean(table.assign(strength=rng.standard_normal(len(table))), rng, 300)


def random_columns(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    train, test = (
        part.assign(**{f"random{i}": rng.standard_normal(len(part)) for i in range(50)})
        for part in clean(table, rng)
    )
    return train, test


def outliers(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    train, test = clean(table, rng)
    wrong = rng.permutation(len(train)) < 0.02 * len(train)
    error = wrong * rng.choice([-10, 10], len(train)) * train.strength.std()
    return train.assign(strength=train.strength + error), test


CASES: dict[str, Callable[..., Parts]] = {
    "Clean, 824 rows": clean,
    "30 rows": thirty_rows,
    "A target of pure noise": pure_noise,
    "50 random columns added": random_columns,
    "2% of training targets far off": outliers,
}


def mostly_zeros(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    return clean(table.assign(strength=table.strength * (rng.random(len(table)) < 0.05)), rng, 600)


def rare_large_values(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    added = rng.uniform(200, 600, len(table)) * (rng.random(len(table)) < 0.05)
    return clean(table.assign(strength=table.strength + added), rng, 300)


def pasted_twice(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    train, test = clean(table, rng, 150)
    return pd.concat([train, train]), test


def one_typo(table: pd.DataFrame, rng: np.random.Generator) -> Parts:
    train, test = clean(table, rng, 300)
    return train.assign(strength=np.r_[999_999, train.strength[1:]]), test


DECEPTIVE: dict[str, Callable[..., Parts]] = {
    "95% of targets zero": mostly_zeros,
    "5% of targets very large": rare_large_values,
    "150 rows pasted twice": pasted_twice,
    "One 999999 in 300 rows": one_typo,
}


def deceptive_lines() -> Iterator[dict[str, str]]:
    """Tables on which held-out coverage can look right while the mean or a tail is wrong."""
    for name, make in DECEPTIVE.items():
        figures = []
        for seed in range(REPEATS):
            train, test = make(read("concrete"), np.random.default_rng(seed))
            model = credband.train(train, target="strength", holdout=0)
            prediction, y, scores = model.predict(test), test.strength, model.evaluate(test)
            chance = prediction.exceedance(high := y.quantile(0.97)).mean()
            ratios = prediction.mean.mean() / y.mean(), chance / (y > high).mean()
            figures.append((*ratios, scores["rmse"], scores["coverage"]["0.95"]))
        titles = "Mean, over the true one", "Chance of the top 3%, the same", "RMSE", "In 95%"
        cells = (f"{value:.2f}" for value in np.mean(figures, 0))
        yield {"Concrete": name, **dict(zip(titles, cells, strict=True))}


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


def awkward_lines() -> Iterator[dict[str, str]]:
    for name, make in CASES.items():
        seeds = range(REPEATS_OF_FEW_ROWS if make is thirty_rows else REPEATS)
        draws = [make(read("concrete"), np.random.default_rng(seed)) for seed in seeds]
        line, errors = {"Concrete": name}, []
        for method in reversed(get_args(MethodName)):
            scores = [
                credband.train(
                    train, target="strength", method=method, family="network", holdout=0
                ).evaluate(test)
                for train, test in draws
            ]
            rmse, held = np.mean([(s["rmse"], s["coverage"]["0.95"]) for s in scores], 0)
            line[method.upper()] = f"{rmse:.2f} / {held:.2f}"
        for train, test in draws:
            ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 17)))
            ridge.fit(train.drop(columns="strength"), train.strength)
            misses = ridge.predict(test.drop(columns="strength")) - test.strength
            errors.append(np.sqrt(np.mean(misses**2)))
        yield line | {"Ridge": f"{np.mean(errors):.2f}"}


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
    sections = {
        "families": family_lines,
        "deceptive": deceptive_lines,
        "awkward": awkward_lines,
        "far": far_lines,
    }
    for name in sys.argv[1:] or sections:
        replace_section("benchmarks.md", name, markdown(sections[name]()))
