"""From rows and a recipe to a model: choose its parts out of fold, then fit those on all rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from credband.api import Model
from credband.checks import outlier
from credband.families import FAMILIES, families_for
from credband.families.interface import Candidate, Fit, Problem
from credband.features.encoder import Encoder
from credband.features.fit import with_outline
from credband.model.ensemble import Ensemble, Part
from credband.model.records import BatchScatter
from credband.model.row_digests import digest_rows, remember
from credband.recipe import Recipe, ResolvedRecipe
from credband.support.progress import Report, within
from credband.training.budget import UNLIMITED, Budget
from credband.training.dataset import Dataset
from credband.training.scales import Scale
from credband.training.selection import Selection, select
from credband.training.target_types import propose
from credband.training.tasks import run_all
from credband.training.trials import Choice, Entry

PLAIN = {
    "likelihood": "normal",
    "target_type": "continuous",
    "transform": "none",
    "nonnegative": False,
    "resolution": 0,
    "scale_target": True,
}
OUTLINED_ROWS = 4000
SCATTER_ROWS = 256
CHOOSING_SHARE = 0.5  # of the work, for the progress shown


def fit(
    asked: Recipe,
    data: Dataset,
    report: Report,
    budget: Budget = UNLIMITED,
    length: float = 1.0,
    selection: Selection | None = None,
) -> Model:
    """The parts get at most this share of their usual `length`. A `selection` spares its trials."""
    raw = data.problem(asked)
    scales = propose(raw)
    if not (choices := selection and selection.on(scales)):
        choices = select(raw, scales, within(report, 0, CHOOSING_SHARE)).choices
        report = within(report, CHOOSING_SHARE, 1)
    scale = choices[0].entry.scale
    problems = _posed(raw, choices)
    length = min(length, budget.length(problems, choices))
    fits = _fit_parts(problems, choices, length, report)
    if asked.time_limit:
        asked = _with_lengths_fixed(asked, problems, choices, fits, length)
    model = _model(data, raw, asked, choices, fits)

    sample = data.sample(OUTLINED_ROWS).frame
    model = replace(model, encoder=with_outline(raw.encoder, raw.encoder.values(sample)))
    diagnostics: dict[str, Any] = dict(fits[0].sampling or {})
    warnings = (warning for each in fits if each.sampling for warning in each.sampling["warnings"])
    target = data.whole[data.survey.target].iloc[data.rows]
    outliers = outlier.check(target, scale.is_far(raw.observed)) if model.ensemble.tail else ()
    diagnostics |= {"warnings": [*outliers, *warnings], "set_aside": data.survey.aside}
    diagnostics["copies"] = model.rows - len(data)
    if raw.encoder.batch:
        diagnostics["batches"] = _batch_scatter(model, raw.encoder, data)
    return replace(model, diagnostics=diagnostics, traces=fits[0].traces)


def fit_baseline(
    family: str,
    candidate: Candidate,
    asked: Recipe,
    data: Dataset,
    report: Report = lambda done: None,
) -> Model:
    """With one level of noise and no batches. A continuous target is normal on its own scale."""
    plain: dict[str, Any] = {"family": family, "noise": "constant", "group": None}
    plain |= {"increasing": (), "decreasing": ()}
    plain |= {} if data.seems_discrete(asked) else PLAIN
    asked = Recipe.checked(asked.model_dump(exclude={"start", "draws"}) | plain)
    raw = replace(data.problem(asked), directions={})
    scale = propose(raw)[0]
    choices = [Choice(Entry(family, candidate, scale), 1.0)]
    return _model(data, raw, asked, choices, _fit_parts(_posed(raw, choices), choices, 1, report))


def fit_ensemble(raw: Problem, scale: Scale, report: Report, budget: Budget) -> Ensemble:
    """The parts alone, on a scale that is given."""
    choices = select(raw, [scale], within(report, 0, CHOOSING_SHARE)).choices
    problems = _posed(raw, choices)
    length = budget.length(problems, choices)
    fits = _fit_parts(problems, choices, length, within(report, CHOOSING_SHARE, 1))
    return Ensemble(_parts_on(scale, choices, fits), target=scale.target)


def _posed(raw: Problem, choices: Sequence[Choice]) -> list[Problem]:
    """One for each choice. Those on one scale share it."""
    scales = {id(choice.entry.scale): choice.entry.scale for choice in choices}
    problems = {key: scale.pose(raw) for key, scale in scales.items()}
    return [problems[id(choice.entry.scale)] for choice in choices]


def _fit_parts(
    problems: Sequence[Problem], choices: Sequence[Choice], length: float, report: Report
) -> list[Fit]:
    """All parts' tasks run together, and those that cannot be divided start first."""
    jobs = [
        choice.entry.candidate.job(problem, choice.run(length))
        for problem, choice in zip(problems, choices, strict=True)
    ]
    order = sorted(range(len(jobs)), key=lambda at: len(jobs[at].tasks))
    results = iter(run_all([task for at in order for task in jobs[at].tasks], report))
    fits = {at: jobs[at].finish(list(islice(results, len(jobs[at].tasks)))) for at in order}
    return [fits[at] for at in range(len(jobs))]


def _model(
    data: Dataset, raw: Problem, asked: Recipe, choices: Sequence[Choice], fits: Sequence[Fit]
) -> Model:
    scale = choices[0].entry.scale
    parts = _parts_on(scale, choices, fits)
    gate = None
    if scale.gate:
        gate = Ensemble(_parts_on(scale.gate, choices, fits), target=scale.gate.target)
    may_hold_rows = any(FAMILIES[name].stored_rows for name in families_for(asked))
    may_hold_rows &= not raw.directions  # a tail's own settings would be bumps in the mean
    ensemble = Ensemble(parts, scale.tail(raw, may_hold_rows), target=scale.target, gate=gate)
    inputs = data.inputs(raw.encoder)  # with their gaps, which `raw` has filled
    digests = remember(digest_rows(inputs, scale.transform.forward(raw.observed.values)))
    recipe = _resolved(raw.recipe, data, scale, parts)
    return Model(raw.encoder, ensemble, recipe, asked, int(data.counts.sum()), digests)


def _parts_on(scale: Scale, choices: Sequence[Choice], fits: Sequence[Fit]) -> tuple[Part, ...]:
    parts = []
    for choice, each in zip(choices, fits, strict=True):
        if choice.entry.scale is scale:
            settings = {
                key: value for key, value in each.settings.items() if key not in scale.implied
            }
            parts.append(Part(choice.entry.family, choice.weight, each.posterior, settings))
    return tuple(parts)


def _resolved(asked: Recipe, data: Dataset, scale: Scale, parts: Sequence[Part]) -> ResolvedRecipe:
    """With the settings of a lone part, or of the one in a blend that the recipe's describe."""
    first, *others = parts
    described = [part for part in parts if FAMILIES[part.family].described_by]
    settings = described[0].settings if described else {} if others else first.settings
    choices = dict(asked) | {
        "target": data.survey.target,
        "columns": data.survey.headless_names,
        "family": "blend" if others else first.family,
        "increasing": [name for name, way in data.survey.directions.items() if way > 0],
        "decreasing": [name for name, way in data.survey.directions.items() if way < 0],
        "transform": scale.name,
        "nonnegative": scale.nonnegative,
        "resolution": scale.resolution,
        "target_type": scale.target.name if scale.target else "continuous",
    }
    if not scale.target and asked.likelihood == "auto":
        choices["likelihood"] = "normal"
    if labels := data.survey.target_labels:
        choices["success"] = labels[1]
    return ResolvedRecipe.checked(choices | dict(settings))


def _with_lengths_fixed(
    asked: Recipe,
    problems: Sequence[Problem],
    choices: Sequence[Choice],
    fits: Sequence[Fit],
    length: float,
) -> Recipe:
    """What the clock chose becomes part of what was asked, so that the fit can be repeated."""
    fixed = dict[str, Any](time_limit=None)
    names = {"chains", "iterations", asked.method, *["draws"] * bool(asked.draws)}
    for problem, choice, each in zip(problems, choices, fits, strict=True):
        cost = choice.entry.candidate.cost
        has_chains = "chains" in each.settings  # other parts take no length from the recipe
        if has_chains and cost(problem, choice.run(length)) != cost(problem, choice.run(1)):
            fixed |= {name: value for name, value in each.settings.items() if name in names}
    return asked.model_copy(update=fixed)


def _batch_scatter(model: Model, encoder: Encoder, data: Dataset) -> BatchScatter:
    """From the noise at training rows, with their batches named and without."""
    assert encoder.batch
    named = data.sample(SCATTER_ROWS).frame
    inside, both = (
        np.mean(model.predict(rows).noise_std ** 2) for rows in (named, named[encoder.names])
    )
    return {
        "column": encoder.batch.name,
        "count": encoder.batch_count,
        "between": math.sqrt(max(both - inside, 0)),
        "within": math.sqrt(inside),
    }
