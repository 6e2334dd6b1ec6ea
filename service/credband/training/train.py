"""From a table and a recipe to a model: trials, a check on held-out rows, and the fit on all."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

from credband.api import Model, load
from credband.checks import Table, table_warnings
from credband.errors import CredbandWarning, InputError
from credband.families.interface import Problem
from credband.features.encoder import Encoder
from credband.features.notes import explain
from credband.inference import METHODS, settings_of
from credband.io.table import held_open, name_of
from credband.model.fitted import readers_of_sources
from credband.model.lineage import provenance_of
from credband.model.records import Provenance
from credband.recipe import Recipe, make_recipe, read_toml
from credband.schemas import TABLE_CODES, ModelWarning
from credband.support.files import user_path
from credband.support.progress import Progress, Report, choose_progress
from credband.training.budget import affordable, expected_work
from credband.training.dataset import MOST_BATCHES, Dataset, open_dataset
from credband.training.fit import CHOOSING_SHARE, fit
from credband.training.holdout import CHECK_LENGTH, Check, check, holdout_folds
from credband.training.runs import runs_of
from credband.training.selection import Selection, select
from credband.training.target_types import propose

WORK_AN_HOUR = 3600 * 1e10  # on a recent core
FAILURES_SHARE = 0.4  # of the final fit, if any run failed
NO_BATCHES = (
    f"The groups get no offsets, which takes 2 to {MOST_BATCHES:,} groups, some of several rows. "
    "They still stay on one side of every split."
)

RecipeSource = str | PathLike[str] | Mapping[str, Any] | Model | None


class Training(NamedTuple):
    model: Model
    data: Dataset
    checks: list[Check]
    """One, or on a small table one for each fold. None without a holdout."""


def train(
    table: Any,
    recipe: RecipeSource = None,
    *,
    progress: bool | Progress | None = None,
    **choices: Any,
) -> Model:
    """Fit a model to a table (a path or a DataFrame).

    `recipe` is a TOML file, a dict, or a model or its file, to retrain. Keywords override it.
    Progress shows in a terminal or a notebook, unless `progress` is True or False. Warnings about
    the table are emitted as `CredbandWarning`.

    >>> model = train("concrete.csv", target="strength")  # doctest: +SKIP
    """
    started, parent = time.monotonic(), parent_of(recipe)
    asked = gather_recipe(parent or recipe, choices)
    with choose_progress(progress) as shown, held_open(table) as source:
        origin = provenance_of(source, name_of(table), parent)
        readers = readers_of_sources(table, recipe, asked.start.median_of)
        model = run_training(source, asked, shown, origin, started).model.restricted(readers)
    for each in model.diagnostics["warnings"]:
        if each["code"] in TABLE_CODES:
            warnings.warn(CredbandWarning(each["message"], each["code"]), stacklevel=2)
    return model


def parent_of(source: RecipeSource) -> Model | None:
    """The model that is being trained again, if any."""
    if isinstance(source, str | PathLike) and user_path(source).suffix == ".joblib":
        return load(source)
    return source if isinstance(source, Model) else None


def gather_recipe(source: RecipeSource, choices: Mapping[str, Any]) -> Recipe:
    if isinstance(source, str | PathLike):
        path = user_path(source)
        if not (path.suffix or path.exists() or "target" in choices):
            raise InputError(f"There is no recipe {path}. To predict it, give it as the target.")
        source = parent_of(path) or read_toml(path, "recipe")
    if isinstance(source, Model):
        source = source.asked.model_dump()
    if not isinstance(source, Mapping | None):
        raise InputError(
            f"A recipe is a file, a dict or a model, not a {type(source).__name__}. Give one table "
            "and target=NAME, or use BayesianRegressor().fit(X, y)."
        )
    recipe = make_recipe(source or {}, choices)
    given = (name for name in METHODS if getattr(recipe, name, None))
    checked = {name: settings_of(recipe, name).model_dump(exclude_defaults=True) for name in given}
    return recipe.model_copy(update=checked)


def run_training(
    table: Any, recipe: Recipe, progress: Progress, origin: Provenance, started: float
) -> Training:
    """Any time limit counts from `started`, by `time.monotonic`."""
    data = open_dataset(table, recipe)
    folds, sketch = holdout_folds(data, recipe), data.sketch(recipe)
    checking = len(folds) * CHECK_LENGTH  # as a share of the final fit
    hours = expected_work(sketch, [1.0, *[CHECK_LENGTH] * len(folds)]) / WORK_AN_HOUR
    found = introduce(data, recipe, sketch.encoder, progress)
    if hours > 1 and not recipe.time_limit:
        progress.note(
            f"This run will take roughly {hours:.1f} hours. To finish sooner, stop with "
            f"Ctrl-C and give {METHODS[recipe.method].faster} or --effort quick."
        )
    budget, recipe = affordable(sketch, 1 + len(folds), started)

    def stage(name: str, start: float, end: float) -> Report:
        return lambda done: progress.update(name, start + (end - start) * done or None)

    selection = _select(data.problem(recipe, sketch.encoder), stage("Choosing", 0, CHOOSING_SHARE))
    share = checking / (1 + checking)
    start = CHOOSING_SHARE + share * (1 - CHOOSING_SHARE)
    report = stage("Checking", CHOOSING_SHARE, start)
    held_out = check(data, recipe, folds, selection, budget.part(share), report)
    own = 1 - FAILURES_SHARE * bool(len(data.survey.failed))
    end = start + own * (1 - start)
    model = fit(recipe, data, stage("Fitting", start, end), budget.part(own), 1.0, selection)
    model = replace(model, runs=runs_of(model, data, stage("Fitting", end, 1), budget))
    later = [*model.diagnostics["warnings"], *held_out.warnings]
    if not len(model.ensemble.stored_rows(model.encoder)):
        for column in (column for column in sketch.encoder.columns if column.pooled):
            rare = f"{len(column.pooled):,} rare labels of {column.name!r}"
            progress.note(f"In this model, the {rare} count as one.")
    for warning in later:
        progress.note(f"Warning: {warning['message']}")
    diagnostics = model.diagnostics | {"warnings": [*found, *later]}
    scores = held_out.scores and dict(held_out.scores)
    for each in found:
        if scores and each["code"] == "dependent_rows":
            scores["caveat"] = each["message"]
    model = replace(model, scores=scores, diagnostics=diagnostics, provenance=origin)
    return Training(model, data, held_out.checks)


def _select(raw: Problem, report: Report) -> Selection:
    return select(raw, propose(raw), report)


def introduce(
    data: Dataset, recipe: Recipe, encoder: Encoder, progress: Progress
) -> list[ModelWarning]:
    """Tell the user what was understood of the table. Returns the warnings about it."""
    notes, discrete = data.survey.notes, data.seems_discrete(recipe)
    found = table_warnings(Table(data.whole, data.survey, recipe, data.rows, discrete))
    if recipe.group and not encoder.batch:
        notes = [*notes, NO_BATCHES]
    said = (f"Warning: {warning['message']}" for warning in found)
    for line in (*explain(data.whole, data.survey, encoder), *notes, *said):
        progress.note(line)
    return found
