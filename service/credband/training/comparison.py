"""The baselines and our methods, scored on the same cross-validation folds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from credband.api import Model
from credband.errors import InputError
from credband.evaluation.rivals import CLEARLY
from credband.evaluation.scores import score
from credband.families import FAMILIES, families_for
from credband.families.baselines import PLAIN_NETWORK, RIDGE
from credband.observations import Split, Splitter
from credband.recipe import Recipe, make_recipe
from credband.support.progress import Progress, Report, digits
from credband.support.wording import listed
from credband.training.cross_validation import cross_validate
from credband.training.dataset import Dataset, open_dataset
from credband.training.fit import fit, fit_baseline
from credband.training.holdout import Fitter, learner
from credband.training.train import introduce

Fold = dict[str, Any]
"""The scores on one fold, with the `seconds` that its fit took."""
DEFAULT = "blend"


class Gap(NamedTuple):
    """One model's CRPS less another's, with the standard error of their fold-by-fold gaps."""

    mean: float
    error: float

    @property
    def is_lead(self) -> bool:
        return self.mean < -CLEARLY * self.error

    def __str__(self) -> str:
        return f"{digits(abs(self.mean), 2)} ± {digits(self.error, 2)}"


@dataclass(frozen=True)
class Comparison:
    target: str
    rows: int
    folds: int
    scores: dict[str, list[Fold]]
    changes: Mapping[str, Mapping[str, Any]]
    """To the recipe, for each model that `train` can fit. The others are baselines."""
    discrete: bool = False

    @property
    def ranked(self) -> list[str]:
        return sorted(self.scores, key=lambda name: _column(self.scores[name], "crps").mean())

    @property
    def reference(self) -> str:
        """What the others must beat: the default if it ran, or else the lowest CRPS."""
        return DEFAULT if DEFAULT in self.scores else self.ranked[0]

    def gap(self, name: str, other: str) -> Gap:
        ours, theirs = (_column(self.scores[each], "crps") for each in (name, other))
        return Gap(*_mean_and_error(ours - theirs))

    @property
    def verdict(self) -> tuple[str, str]:
        """The conclusion, and the next step."""
        field = self.ranked
        if DEFAULT in field:
            field = [name for name in field if self.gap(name, DEFAULT).is_lead]
            if not field:
                keep = "Keep it: train with no --family, --method or --noise."
                return "Nothing clearly beats the default.", keep
        best, *rest = field
        tied = [best, *(name for name in rest if not self.gap(best, name).is_lead)]
        if tied[1:]:
            conclusion = f"{listed(list(map(repr, tied)))} tie for the best CRPS"
            conclusion += ", ahead of the default." if DEFAULT in self.scores else "."
        else:
            other = DEFAULT if DEFAULT in self.scores else rest[0]
            beaten = "the default" if other == DEFAULT else repr(other)
            conclusion = (
                f"{best!r} has the best CRPS: it beats {beaten} by {self.gap(best, other)}."
            )
        pick = next(name for name in (*tied, *self.ranked) if name in self.changes)
        flags = " ".join(f"--{key} {value}" for key, value in self.changes[pick].items())
        if pick not in tied:
            return conclusion, f"A baseline cannot be saved. For the next best, train with {flags}."
        return conclusion, f"{'Any will do. ' * bool(tied[1:])}Train with {flags}."

    def to_plain(self) -> dict[str, Any]:
        models = [_summarise(name, folds) for name, folds in self.scores.items()]
        return {"target": self.target, "rows": self.rows, "folds": self.folds, "models": models}


def compare(table: Any, recipe: Recipe, folds: int, progress: Progress) -> Comparison:
    data = open_dataset(table, recipe)
    splits = _splits(data.splitter, folds, recipe.seed)
    introduce(data, recipe, data.encoder(recipe), progress)
    if recipe.start.median_of:
        progress.note("`start.median_of` is set aside: that model may have seen the held-out rows.")
    discrete = data.seems_discrete(recipe)
    fitters = line_up(recipe, discrete)

    def report(done: float) -> None:
        progress.update(f"Fold {min(int(done * folds) + 1, folds)} of {folds}", done or None)

    learners = [learner(partial(_named, *each), data) for each in fitters.items()]
    results = cross_validate(learners, splits, data.observed, report)
    scores = {
        name: [
            {**score(test), "seconds": seconds}
            for test, seconds in zip(found.tests, found.seconds, strict=True)
        ]
        for name, found in zip(fitters, results, strict=True)
    }
    return Comparison(data.survey.target, len(data), folds, scores, variants(recipe), discrete)


def variants(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Each family's, and the blend, as changes to the recipe, which may narrow the field."""
    families = families_for(recipe) if recipe.family != "blend" else []
    if recipe.family == "auto" and not recipe.model_fields_set & {"method", "noise"}:
        families = list(FAMILIES)
    if recipe.increasing or recipe.decreasing:
        families = [name for name in families if FAMILIES[name].keeps_directions] or families
    changes = {
        name: {"family": family, **variant}
        for family in families
        for name, variant in (FAMILIES[family].variants(recipe) or {family: {}}).items()
    }
    if len(families) != 1:
        changes[DEFAULT] = {"family": "blend"}
    return changes


def line_up(recipe: Recipe, discrete: bool = False) -> dict[str, Fitter]:
    """The baselines, and then the variants."""
    changes = variants(recipe)
    recipe = _changed(recipe, {"start": {"median_of": None}})
    baselines = {"GLM": RIDGE} if discrete else {"ridge": RIDGE, "plain network": PLAIN_NETWORK}
    return {name: partial(fit_baseline, *each, recipe) for name, each in baselines.items()} | {
        name: partial(fit, _changed(recipe, change)) for name, change in changes.items()
    }


def _named(name: str, fitter: Fitter, data: Dataset, report: Report) -> Model:
    try:
        return fitter(data, report)
    except InputError as error:
        raise InputError(f"Cannot fit {name} on one of the folds. {error}") from None


def _splits(splitter: Splitter, folds: int, seed: int) -> list[Split]:
    if folds < 2:
        raise InputError(f"A standard error needs at least 2 folds, not {folds}.")
    finer = "or choose a finer column for any `group` or `order_by`"
    if folds > (most := splitter.most_folds):
        raise InputError(f"These rows allow {most} folds, not {folds}. Ask for fewer, {finer}.")
    splits = list(splitter.folds(folds, np.random.default_rng(seed)))
    if any(np.ptp(splitter.block[kept]) == 0 for kept, _ in splits):
        raise InputError(
            "A fold would be fitted on a single group or date, which leaves none to choose a "
            f"penalty or a stopping point on. Try another number of folds, {finer}."
        )
    return splits


def _changed(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    return make_recipe(recipe.model_dump(), changes)


def _summarise(name: str, folds: list[Fold]) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": name}
    for key in ("rmse", "nll", "crps"):
        summary[key], summary[f"{key}_se"] = _mean_and_error(_column(folds, key))
    shares, rows = [fold["coverage"] for fold in folds], _column(folds, "rows")
    coverage = {
        level: float(np.average(_column(shares, level), weights=rows)) for level in shares[0]
    }
    return {**summary, "coverage": coverage, "seconds": float(_column(folds, "seconds").mean())}


def _column(folds: list[Fold], key: str) -> np.ndarray:
    return np.array([fold[key] for fold in folds])


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))
