"""From a table and a recipe to a model: first a check on held-out rows, then the fit on all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from credband.errors import InputError
from credband.evaluation.scores import holdout_warnings, score
from credband.inference import METHODS, settings_of
from credband.model.fitted import Model, asked_recipe, load
from credband.model.records import HeldOutScores
from credband.network.adjustments import ADJUSTMENTS
from credband.recipe import Recipe, make_recipe, read_recipe
from credband.schemas import ModelWarning
from credband.support.files import user_path
from credband.support.progress import Progress, choose_progress
from credband.tables.encoding import Encoder
from credband.tables.notes import explain, table_warnings
from credband.training import defaults
from credband.training.baselines import ridge
from credband.training.chains import run_chains
from credband.training.dataset import Dataset, open_dataset
from credband.training.diagnostics import diagnose, shorten
from credband.training.screening import FEWEST_ROWS
from credband.training.selection import choose
from credband.training.setup import set_up

TRIALS_SHARE = 0.15
LONG_RUN_SECONDS = 3600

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
        source = asked_recipe(source).model_dump()
    if not isinstance(source, Mapping | None):
        raise InputError(
            f"A recipe is a file, a dict or a model, not a {type(source).__name__}. Give one table "
            "and target=NAME, or use BayesianRegressor().fit(X, y)."
        )
    recipe = make_recipe(source or {}, choices)
    given = (name for name in METHODS if getattr(recipe, name, None))
    checked = {name: settings_of(recipe, name).model_dump(exclude_defaults=True) for name in given}
    return recipe.model_copy(update=checked)


def run_training(table: Any, recipe: Recipe, progress: Progress) -> Training:
    data = open_dataset(table, recipe)
    encoder = data.encoder(recipe)
    notes = list(cost_notes(recipe, len(data), encoder.width))  # it refuses a job past the limits
    warnings = introduce(data, encoder, progress)
    for note in notes:
        progress.note(note)

    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda done: progress.update(name, (start + (end - start) * done) or None)

    check, checked = None, 0.0
    if recipe.holdout:
        split = data.splitter.hold_out(recipe.holdout, np.random.default_rng(recipe.seed))
        kept, held = (data.subset(np.sort(rows)) for rows in split)
        if len(kept) < FEWEST_ROWS / 2:
            raise InputError(
                f"--holdout {recipe.holdout:g} leaves {len(kept)} of the {len(data)} rows to fit "
                "on. Give a smaller share, such as 0.2."
            )
        checked = len(kept) / (len(kept) + len(data))
        check = Check(fit(kept, recipe, stage("Checking", 0, checked)), kept, held)
    model = fit(data, recipe, stage("Fitting", checked, 1), check and _scores(check), warnings)
    for warning in model.diagnostics["warnings"][len(warnings) :]:
        progress.note(f"Warning: {warning['message']}")
    return Training(model, data, check)


def fit(
    data: Dataset,
    asked: Recipe,
    report: Callable[[float], None] = lambda done: None,
    scores: HeldOutScores | None = None,
    warnings: Sequence[ModelWarning] = (),
) -> Model:
    """Trials settle what the recipe leaves open, the chains run, and their draws are adjusted.

    `report` hears the share of the work that is done. The model records the `scores` of an earlier
    check, and the `warnings` about its table.
    """
    chosen = choose(data, asked, lambda done: report(TRIALS_SHARE * done))
    setup = set_up(data, asked, **chosen)
    problem = setup.problem
    chains = run_chains([problem], lambda done: report(TRIALS_SHARE + (1 - TRIALS_SHARE) * done))[0]
    posterior = setup.posterior([chain.draws for chain in chains])
    diagnostics = diagnose(chains, posterior, problem)
    held_out = holdout_warnings(scores) if scores else ()
    diagnostics["warnings"] = [*warnings, *diagnostics["warnings"], *held_out]
    diagnostics["set_aside"] = data.survey.aside
    for adjust in ADJUSTMENTS:
        posterior = adjust(posterior, problem)
    return setup.model(posterior, scores, diagnostics, shorten(chains))


def introduce(data: Dataset, encoder: Encoder, progress: Progress) -> list[ModelWarning]:
    """Tell the user what was understood of the table. Returns the warnings about it."""
    notes, warnings = data.survey.notes, table_warnings(data.whole, data.survey)
    if data.screening:
        notes, warnings = notes + data.screening.notes, warnings + data.screening.warnings
    said = (f"Warning: {warning['message']}" for warning in warnings)
    for line in (*explain(data.whole, data.survey, encoder), *notes, *said):
        progress.note(line)
    return warnings


def cost_notes(asked: Recipe, rows: int, inputs: int) -> Iterator[str]:
    """Said before a run starts, while it is cheap to change one's mind."""
    recipe, fits = defaults.resolve(asked, rows, inputs), 2 - asked.holdout if asked.holdout else 1
    seconds = fits * defaults.core_seconds(recipe, rows, inputs) / min(cpu_count(), recipe.chains)
    if seconds > LONG_RUN_SECONDS:
        yield (
            f"This run will take roughly {seconds / 3600:.1f} hours. To finish sooner, stop with "
            f"Ctrl-C and give {METHODS[recipe.method].faster} or --effort quick."
        )


def _scores(check: Check) -> HeldOutScores:
    model, kept, held = check
    ours = score(model.predict(held.frame), held.observed)
    linear = score(ridge(kept, asked_recipe(model)).predict(held.frame), held.observed)
    return {**ours, "ridge_rmse": linear["rmse"], "ridge_crps": linear["crps"]}
