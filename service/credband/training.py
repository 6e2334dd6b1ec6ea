"""From a table and a recipe to a model: first a check on held-out rows, then the fit on all."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from credband import cautions, defaults
from credband.baselines import ridge
from credband.cautions import Caution
from credband.dataset import Dataset, open_dataset
from credband.errors import InputError
from credband.evaluation import score
from credband.files import user_path
from credband.fitting import fit
from credband.model import Model, load
from credband.progress import Progress, choose_progress
from credband.recipe import Recipe, make_recipe, read_recipe
from credband.tables.encoding import Encoder
from credband.tables.explaining import explain
from credband.tables.suspicions import suspicions

RecipeSource = str | PathLike[str] | Mapping[str, Any] | Model | None


class Check(NamedTuple):
    """A model fitted on `kept`, which has never seen `held`."""

    model: Model
    kept: Dataset
    held: Dataset


class Training(NamedTuple):
    model: Model
    data: Dataset
    check: Check | None


def train(
    table: Any,
    recipe: RecipeSource = None,
    *,
    progress: bool | Progress | None = None,
    **choices: Any,
) -> Model:
    """Fit a model to a table (a path or a DataFrame).

    `recipe` is a TOML file, a dict, or a model or its file, to retrain. Keywords override it.
    Progress shows in a terminal or a notebook, unless `progress` is True or False.

    >>> model = train("concrete.csv", target="strength")  # doctest: +SKIP
    """
    with choose_progress(progress) as shown:
        return run_training(table, gather_recipe(recipe, choices), shown).model


def gather_recipe(source: RecipeSource, choices: Mapping[str, Any]) -> Recipe:
    if isinstance(source, str | PathLike):
        path = user_path(source)
        if not (path.suffix or path.exists() or "target" in choices):
            raise InputError(f"There is no recipe {path}. To predict it, give it as the target.")
        source = load(path) if path.suffix == ".joblib" else read_recipe(path)
    if isinstance(source, Model):
        source = source._asked.model_dump()
    if not isinstance(source, Mapping | None):
        raise InputError(
            f"A recipe is a file, a dict or a model, not a {type(source).__name__}. Give one table "
            "and target=NAME, or use BayesianRegressor().fit(X, y)."
        )
    return make_recipe(source or {}, choices)


def run_training(table: Any, recipe: Recipe, progress: Progress) -> Training:
    data = open_dataset(table, recipe)
    encoder = data.encoder(recipe)
    seconds = _seconds(recipe, len(data.y), encoder.width)
    doubts = introduce(data, encoder, progress)
    for note in cautions.about_cost(seconds, recipe.method):
        progress.note(note)

    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda done: progress.update(name, (start + (end - start) * done) or None)

    check, checked = None, 0.0
    if recipe.holdout:
        split = data.splitter.hold_out(recipe.holdout, np.random.default_rng(recipe.seed))
        kept, held = (data.subset(np.sort(rows)) for rows in split)
        checked = len(kept.y) / (len(kept.y) + len(data.y))
        check = Check(fit(kept, recipe, stage("Checking", 0, checked)), kept, held)
    model = fit(data, recipe, stage("Fitting", checked, 1))
    if check:
        model = _with_scores(model, _scores(check))
    for warning in model.diagnostics["warnings"]:
        progress.note(f"Warning: {warning['message']}")
    found = {"warnings": [*doubts, *model.diagnostics["warnings"]], "set_aside": data.survey.aside}
    return Training(replace(model, diagnostics=model.diagnostics | found), data, check)


def introduce(data: Dataset, encoder: Encoder, progress: Progress) -> list[Caution]:
    """Tell the user what was understood of the table. Returns the warnings about it."""
    doubts = suspicions(data.whole, data.survey)
    warnings = (f"Warning: {doubt['message']}" for doubt in doubts)
    for line in (*explain(data.whole, data.survey, encoder), *data.survey.notes, *warnings):
        progress.note(line)
    return doubts


def _seconds(recipe: Recipe, rows: int, inputs: int) -> float:
    full = defaults.complete(recipe, rows, inputs)
    fits = 2 - recipe.holdout if recipe.holdout else 1
    return fits * defaults.core_seconds(full, rows, inputs) / min(cpu_count(), full.chains or 1)


def _with_scores(model: Model, scores: dict[str, Any]) -> Model:
    warnings = [*model.diagnostics["warnings"], *cautions.about_holdout(scores)]
    return replace(model, scores=scores, diagnostics={**model.diagnostics, "warnings": warnings})


def _scores(check: Check) -> dict[str, Any]:
    model, kept, held = check
    ours = score(model.predict(held.frame), held.y)
    linear = score(ridge(kept, model._asked).predict(held.frame), held.y)
    return {**ours, "ridge_rmse": linear["rmse"], "ridge_crps": linear["crps"]}
