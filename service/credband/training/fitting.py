"""From a table and a recipe to a model: first a check on held-out rows, then the fit on all."""

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from credband.errors import InputError
from credband.evaluation.findings import holdout_warnings
from credband.evaluation.scores import errors, score, score_rows
from credband.features.encoder import Encoder
from credband.features.fit import with_outline
from credband.features.notes import explain, table_warnings
from credband.gp.fitting import MOST_SAMPLED, fit_process
from credband.inference import METHODS, settings_of
from credband.io.reading import held_open, name_of
from credband.model.families import Families
from credband.model.fitted import (
    Model,
    asked_recipe,
    families_of,
    load,
    readers_of_sources,
    restricted,
    revised,
)
from credband.model.lineage import provenance_of
from credband.model.records import HeldOutScores, Provenance
from credband.network.adjustments import ADJUSTMENTS
from credband.observations import Split
from credband.recipe import Recipe, make_recipe, read_recipe
from credband.schemas import ModelWarning
from credband.support.files import user_path
from credband.support.progress import Progress, Report, choose_progress, within
from credband.training import defaults
from credband.training.baselines import ridge
from credband.training.blending import Weighing, weigh
from credband.training.budget import Budget, open_budget, sampling_work
from credband.training.chains import run_chains
from credband.training.dataset import MOST_BATCHES, Dataset, open_dataset
from credband.training.diagnostics import batch_scatter, diagnose, diagnose_process, shorten
from credband.training.screening import FEWEST_ROWS
from credband.training.selection import choose
from credband.training.setup import Setup, set_up

FEWEST_FOR_ONE_HOLDOUT = 100
MOST_FOLDS = 10
MOST_JUDGED = 10_000  # held-out rows: more would not move a score
CHECK_LENGTH = 1 / 3  # of the final chains'
CLUSTERED_ROWS = 4000
LONG_RUN_SECONDS = 3600
NO_BATCHES = (
    f"The groups get no offsets, which takes 2 to {MOST_BATCHES:,} groups, some of several rows. "
    "They still stay on one side of every split."
)

RecipeSource = str | PathLike[str] | Mapping[str, Any] | Model | None


class Check(NamedTuple):
    """A model fitted on `kept`, which has never seen `held`."""

    model: Model
    kept: Dataset
    held: Dataset


class Plan(NamedTuple):
    """What short trials settle before a fit."""

    chosen: dict[str, Any]
    weighing: Weighing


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
    Progress shows in a terminal or a notebook, unless `progress` is True or False.

    >>> model = train("concrete.csv", target="strength")  # doctest: +SKIP
    """
    started, asked = time.monotonic(), gather_recipe(recipe, choices)
    with choose_progress(progress) as shown, held_open(table) as source:
        origin = provenance_of(source, name_of(table), parent_of(recipe))
        readers = readers_of_sources(table, recipe, asked.start.median_of)
        return restricted(run_training(source, asked, shown, origin, started).model, readers)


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
        source = parent_of(path) or read_recipe(path)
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


def run_training(
    table: Any, recipe: Recipe, progress: Progress, origin: Provenance, started: float
) -> Training:
    """Any time limit counts from `started`, by `time.monotonic`."""
    data = open_dataset(table, recipe)
    encoder = data.encoder(recipe)
    notes = list(cost_notes(recipe, len(data), encoder.width))  # it refuses a job past the limits
    warnings = introduce(data, recipe, encoder, progress)
    for note in notes:
        progress.note(note)

    splits = [
        (data.subset(np.sort(kept)), data.subset(held).sample(MOST_JUDGED))
        for kept, held in _holdouts(data, recipe)
    ]
    budget, recipe = open_budget(recipe, data, encoder.width, len(splits), started)
    ends = np.cumsum([0, *(len(kept) / 2 for kept, _ in splits), len(data)])

    def stage(name: str, number: int) -> Report:
        start, end = ends[number : number + 2] / ends[-1]
        return lambda done: progress.update(name, float(start + (end - start) * done) or None)

    checks, plan = [], None
    for at, (kept, held) in enumerate(splits):
        plan = make_plan(kept, recipe, within(stage("Checking", at), 0, 0.6))
        part, report = (
            budget.part(1 / (len(splits) - at + 4)),
            within(stage("Checking", at), 0.6, 1),
        )
        checks.append(Check(carry_out(plan, kept, recipe, report, part, is_check=True), kept, held))
    scores, findings = _judge(checks) if checks else (None, [])
    report = stage("Fitting", len(splits))
    lends = len(checks) == 1 and len(checks[0].kept) >= 0.7 * len(data)
    plan = make_plan(data, recipe, within(report, 0, 0.2), plan if lends else None)
    model = carry_out(plan, data, recipe, within(report, 0.2, 1), budget)
    sampling = model.diagnostics["warnings"]
    diagnostics = model.diagnostics | {"warnings": [*warnings, *sampling, *findings]}
    model = replace(model, scores=scores and dict(scores), diagnostics=diagnostics)
    if not families_of(model).process:
        for column in (column for column in encoder.columns if column.pooled):
            rare = f"{len(column.pooled):,} rare labels of {column.name!r}"
            progress.note(f"With no Gaussian process in the model, the {rare} count as one.")
    for warning in model.diagnostics["warnings"][len(warnings) :]:
        progress.note(f"Warning: {warning['message']}")
    return Training(revised(model, origin), data, checks)


def _holdouts(data: Dataset, recipe: Recipe) -> list[Split]:
    """A handful of held-out rows would say little, so a small table is cross-validated."""
    if not recipe.holdout:
        return []
    rng, count = np.random.default_rng(recipe.seed), min(round(1 / recipe.holdout), MOST_FOLDS)
    if (
        len(data) < FEWEST_FOR_ONE_HOLDOUT
        and count > 1
        and (folds := data.usable_folds(count, rng))
    ):
        return folds
    kept, held = data.splitter.hold_out(recipe.holdout, rng)
    if len(kept) < FEWEST_ROWS / 2:
        raise InputError(
            f"--holdout {recipe.holdout:g} leaves {len(kept)} of the {len(data)} rows to fit on. "
            "Give a smaller share, such as 0.2."
        )
    return [(kept, held)]


def fit(data: Dataset, asked: Recipe) -> Model:
    return carry_out(make_plan(data, asked, _unheard), data, asked, _unheard, Budget())


def make_plan(data: Dataset, asked: Recipe, report: Report, earlier: Plan | None = None) -> Plan:
    """An `earlier` plan, made on most of these rows, lends its weighing if its scale holds."""
    family, chosen = defaults.family_of(asked), choose(data, asked, within(report, 0, 0.4))
    if family != "blend":
        return Plan(chosen, Weighing(float(family == "gp"), None))
    if earlier and earlier.chosen["transform"] == chosen["transform"]:
        return Plan(chosen, earlier.weighing)
    return Plan(chosen, weigh(data, asked, chosen, within(report, 0.4, 1)))


def carry_out(
    plan: Plan, data: Dataset, asked: Recipe, report: Report, budget: Budget, is_check: bool = False
) -> Model:
    """Fit each family. A check is briefer, so its scores err on the side of caution."""
    (weight, start), length = plan.weighing, CHECK_LENGTH if is_check else 1.0
    setup, done = set_up(data, asked, weight, length, **plan.chosen), 0.0
    network = process = None
    with threadpool_limits(1):
        if weight:
            done = 1.0 if setup.recipe.family == "gp" else 0.25
            rng, rough = np.random.default_rng(asked.seed), is_check and len(data) > MOST_SAMPLED
            process, chain = fit_process(setup.process, rng, start, within(report, 0, done), rough)
        encoder = with_outline(
            setup.encoder, setup.encoder.values(data.sample(CLUSTERED_ROWS).frame)
        )
    if setup.recipe.family == "gp":
        chains, diagnostics = [chain], diagnose_process(chain)
        lengths = {"chains": 1, "iterations": len(chain.log_density)}
        setup = setup._replace(recipe=setup.recipe.model_copy(update=lengths))
    else:
        if asked.time_limit:
            length = min(length, budget.share_of_length(asked, len(data), encoder.width, weight))
            setup = _with_lengths_fixed(set_up(data, asked, weight, length, **plan.chosen))
        (chains,) = run_chains([setup.problem], within(report, done, 1))
        network = setup.posterior([chain.draws for chain in chains])
        diagnostics = diagnose(chains, network, setup.problem, weight)
        for adjust in ADJUSTMENTS:
            network = adjust(network, setup.problem)
        if weight == 1:  # the network has no say
            diagnostics["warnings"] = []
    diagnostics["set_aside"] = data.survey.aside
    diagnostics["copies"] = setup.rows - len(data)
    families = Families(network, process, weight)
    if encoder.batch:
        diagnostics["batches"] = batch_scatter(families.posterior, encoder, data)
    return setup._replace(encoder=encoder).model(families, None, diagnostics, shorten(chains))


def _with_lengths_fixed(setup: Setup) -> Setup:
    """What the clock chose becomes part of what was asked, so that the fit can be repeated."""
    names = {"chains", "iterations", setup.recipe.method, *["draws"] * bool(setup.asked.draws)}
    fixed = setup.recipe.model_dump(include=names) | {"time_limit": None}
    return setup._replace(asked=setup.asked.model_copy(update=fixed))


def _unheard(done: float) -> None:
    pass


def introduce(
    data: Dataset, recipe: Recipe, encoder: Encoder, progress: Progress
) -> list[ModelWarning]:
    """Tell the user what was understood of the table. Returns the warnings about it."""
    notes = data.survey.notes
    warnings = table_warnings(data.whole, data.survey, recipe.bounds or ())
    if data.screening:
        notes, warnings = notes + data.screening.notes, warnings + data.screening.warnings
    if recipe.group and not encoder.batch:
        notes = [*notes, NO_BATCHES]
    said = (f"Warning: {warning['message']}" for warning in warnings)
    for line in (*explain(data.whole, data.survey, encoder), *notes, *said):
        progress.note(line)
    return warnings


def cost_notes(asked: Recipe, rows: int, inputs: int) -> Iterator[str]:
    """Said before a run starts, while it is cheap to change one's mind."""
    recipe, fits = defaults.resolve(asked, rows, inputs), 1 + CHECK_LENGTH * bool(asked.holdout)
    seconds = fits * (recipe.family != "gp") * sampling_work(recipe, rows, inputs) / Budget().rate
    if seconds > LONG_RUN_SECONDS and not asked.time_limit:
        yield (
            f"This run will take roughly {seconds / 3600:.1f} hours. To finish sooner, stop with "
            f"Ctrl-C and give {METHODS[recipe.method].faster} or --effort quick."
        )


def _judge(checks: Sequence[Check]) -> tuple[HeldOutScores, list[ModelWarning]]:
    ours = score_rows(*((model.predict(held.frame), held.observed) for model, _, held in checks))
    lines = (ridge(kept, asked_recipe(model)) for model, kept, _ in checks)
    linear = score(
        *(
            (line.predict(c.held.frame), c.held.observed)
            for line, c in zip(lines, checks, strict=True)
        )
    )
    scores: HeldOutScores = {
        **ours.summary(),
        "ridge_rmse": linear["rmse"],
        "ridge_crps": linear["crps"],
    }
    guesses = [errors(np.array(c.kept.observed.values.mean()), c.held.observed) for c in checks]
    scores["average_rmse"] = ours.average(np.square(np.concatenate(guesses))) ** 0.5
    dates = [name for name, kind in checks[0].kept.survey.features.items() if kind == "date"]
    if dates and not checks[0].kept.splitter.ordered:
        scores["caveat"] = (
            "The held-out dates lie among the training dates, so expect larger errors on later "
            f"ones. To test on the latest rows, train with --order-by {shlex.quote(dates[0])}."
        )
    if checks[1:]:
        scores["folds"] = len(checks)
    frame = pd.concat([check.held.frame for check in checks])
    return scores, list(holdout_warnings(checks[0].model, frame, ours, scores))
