"""The baselines and our methods, scored on the same cross-validation folds."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.evaluation.evaluating import CLEARLY
from credband.evaluation.scores import score
from credband.model.fitted import Model
from credband.observations import Split, Splitter
from credband.recipe import MethodName, Recipe, make_recipe
from credband.support.cluster import run_tasks
from credband.support.progress import Progress, digits
from credband.training.baselines import plain_network, ridge
from credband.training.dataset import Dataset, open_dataset
from credband.training.defaults import family_of
from credband.training.fitting import fit, introduce

Fold = dict[str, Any]
"""The scores on one fold, with the `seconds` that its fit took."""

NOISES = ("constant", "varying")
REHEARSAL_ROWS = 100  # enough for trial fits, and few enough for the process to be sampled

# Laid over a recipe, these leave a fit that takes no time and still calls the same kernels.
REHEARSAL = {
    "missing": (),
    "bounds": None,
    "group": None,
    "hidden": (2,),
    "noise_hidden": (2,),
    "chains": 1,
    "iterations": 10,
    "draws": None,
    "agess": {"warm_up": 10, "burn_in": 0.5},
    "mclmc": {"burn_in": 0.5},
}


class Candidate(NamedTuple):
    name: str
    fit: Callable[[Dataset, Recipe], Model]
    recipe: Recipe


class Lead(NamedTuple):
    """By how much the lowest CRPS beats the next, with the standard error of the paired gaps."""

    best: str
    runner_up: str
    gap: float
    gap_se: float

    @property
    def verdict(self) -> str:
        lead = f"{self.best!r} by {digits(self.gap, 2)} ± {digits(self.gap_se, 2)}"
        if self.gap > CLEARLY * self.gap_se:
            return f"The best by CRPS is {lead}, a clear lead over {self.runner_up!r}."
        return (
            f"The best by CRPS is {lead}, but these folds cannot tell it from {self.runner_up!r}."
        )


@dataclass(frozen=True)
class Comparison:
    target: str
    rows: int
    folds: int
    scores: dict[str, list[Fold]]

    @property
    def lead(self) -> Lead:
        crps = {name: _column(folds, "crps") for name, folds in self.scores.items()}
        best, runner_up, *_ = sorted(crps, key=lambda name: crps[name].mean())
        return Lead(best, runner_up, *_mean_and_error(crps[runner_up] - crps[best]))

    def to_plain(self) -> dict[str, Any]:
        models = [_summarise(name, folds) for name, folds in self.scores.items()]
        return {"target": self.target, "rows": self.rows, "folds": self.folds, "models": models}


def compare(table: Any, recipe: Recipe, folds: int, progress: Progress) -> Comparison:
    data = open_dataset(table, recipe)
    splits = _splits(data.splitter, folds, recipe.seed)
    introduce(data, recipe, data.encoder(recipe), progress)
    if recipe.start.median_of:
        progress.note("`start.median_of` is set aside: that model may have seen the held-out rows.")
    candidates = line_up(recipe)
    # Fold by fold, so that the bar moves evenly and a model that cannot be fitted fails early.
    tasks = [partial(run_trial, one, data, split) for split, one in product(splits, candidates)]

    def report(done: int) -> None:
        fold = min(done // len(candidates) + 1, folds)
        progress.update(f"Fold {fold} of {folds}", done / len(tasks) or None)

    report(0)
    results = run_tasks(tasks, report)
    scores = {one.name: results[at :: len(candidates)] for at, one in enumerate(candidates)}
    return Comparison(data.survey.target, len(data), folds, scores)


def line_up(recipe: Recipe) -> list[Candidate]:
    """The baselines, each method's network with each kind of noise, the process and the blend.

    A recipe that names a family, a method or a noise narrows the field.
    """
    given = recipe.model_fields_set
    methods = [recipe.method] if "method" in given else get_args(MethodName)
    noises = [recipe.noise] if "noise" in given else NOISES
    networks = {
        _name(m, n): {"family": "network", "method": m, "noise": n}
        for m, n in product(methods, noises)
    }
    changes = networks | {"Gaussian process": {"family": "gp"}, "blend": {"family": "blend"}}
    recipe = _changed(recipe, {"start": {"median_of": None}})
    narrowed = given & {"method", "noise"} and family_of(recipe) == "network"
    family = "network" if narrowed else recipe.family
    wanted = (name for name in changes if family in ("auto", changes[name]["family"]))
    ours = [Candidate(name, fit, _changed(recipe, changes[name])) for name in wanted]
    baselines = {"ridge": ridge, "plain network": plain_network}
    return [Candidate(name, fitter, recipe) for name, fitter in baselines.items()] + ours


def run_trial(candidate: Candidate, data: Dataset, split: Split) -> Fold:
    """Fit and score one model on one fold. It needs only its arguments, so any process will do."""
    kept, held = map(data.subset, split)
    try:
        _compile(candidate)
        started = time.perf_counter()
        model = candidate.fit(kept, candidate.recipe)
        seconds = time.perf_counter() - started
    except InputError as error:
        raise InputError(f"Cannot fit {candidate.name} on one of the folds. {error}") from None
    return {**score((model.predict(held.frame), held.observed)), "seconds": seconds}


def _compile(candidate: Candidate) -> None:
    """Rehearse on made-up rows, so that the clock counts no compiling or loading of kernels."""
    x, y = np.random.default_rng(0).normal(size=(2, REHEARSAL_ROWS))
    rows = open_dataset(pd.DataFrame({"x": x, "y": np.exp(y)}), Recipe(target="y"))
    candidate.fit(rows, _changed(candidate.recipe, REHEARSAL))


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


def _name(method: str, noise: str | float) -> str:
    return f"{method}, {noise} noise" if isinstance(noise, str) else f"{method}, noise {noise:g}"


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
