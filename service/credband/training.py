"""From a table and a recipe to a model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from credband.chains import run_chains
from credband.defaults import complete
from credband.errors import InputError
from credband.evaluation import score
from credband.layout import Layout
from credband.likelihoods import Likelihood
from credband.model import Model
from credband.posterior import Posterior
from credband.problem import Problem
from credband.progress import Progress
from credband.recipe import Recipe, make_recipe, read_recipe
from credband.shapes import NORMAL
from credband.tables.columns import fit_encoder
from credband.tables.reading import read_table, target_values
from credband.transforms import Transform

FEWEST_ROWS = 10


def train(
    table: Any,
    recipe: str | PathLike[str] | Mapping[str, Any] | None = None,
    *,
    progress: Progress | None = None,
    **choices: Any,
) -> Model:
    """Fit a model to a table (a path or a DataFrame). Keywords override the recipe's fields."""
    base = read_recipe(Path(recipe)) if isinstance(recipe, str | PathLike) else recipe or {}
    settled = make_recipe(base, choices)
    progress = progress or Progress()
    frame = read_table(table)
    y = target_values(frame, settled.target)
    if len(y) < FEWEST_ROWS:
        raise InputError(f"Too few rows: the table has {len(y)}, and a fit needs {FEWEST_ROWS}.")
    for note in fit_encoder(frame, settled).notes:
        progress.note(note)
    scores, first = None, (1 - settled.holdout) / (2 - settled.holdout) if settled.holdout else 0

    def stage(name: str, start: float, share: float) -> Callable[[float], None]:
        return lambda done: progress.update(name, start + share * done if start or done else None)

    if settled.holdout:
        order = np.random.default_rng(settled.seed).permutation(len(y))
        held, kept = np.split(order, [max(1, round(settled.holdout * len(y)))])
        trial = fit(frame.iloc[kept], y[kept], settled, stage("Checking", 0, first))
        scores = score(trial.predict(frame.iloc[held]), y[held])
        inputs = trial._encoder.encode(frame).inputs.astype(float)
        ridge = RidgeCV(np.logspace(-4, 4, 17)).fit(inputs[kept], y[kept])
        scores["ridge_rmse"] = float(np.sqrt(np.mean((ridge.predict(inputs[held]) - y[held]) ** 2)))
    return replace(fit(frame, y, settled, stage("Fitting", first, 1 - first)), scores=scores)


def fit(
    frame: pd.DataFrame, y: np.ndarray, recipe: Recipe, report: Callable[[float], None]
) -> Model:
    if np.ptp(y) == 0:
        raise InputError(f"The target {recipe.target!r} is constant: there is nothing to predict.")
    encoder = fit_encoder(frame, recipe)
    transform = Transform(float(y.mean()), float(y.std(ddof=1)))
    full = complete(recipe, len(y), encoder.width)
    width = encoder.width
    noise = {"varying": (width, *(full.noise_hidden or ()), 1), "constant": (0, 1)}
    layout = Layout(
        (width, *(full.hidden or ()), 1), noise.get(str(full.noise), (1,)), full.activation
    )
    if isinstance(full.noise, str):
        likelihood = Likelihood(NORMAL, 1, 1e-12, 1.0)
    else:
        likelihood = Likelihood(NORMAL, 1, (full.noise / transform.spread) ** 2, 0.0)
    problem = Problem(encoder.encode(frame).inputs, transform.forward(y), layout, likelihood, full)
    chains = run_chains(problem, report)
    draws = np.array([chain.draws for chain in chains], np.float32)
    return Model(encoder, Posterior(draws, layout, likelihood, transform), full, len(y))
