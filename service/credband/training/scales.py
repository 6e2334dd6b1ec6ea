"""The scales on which a target may be fitted. The rows propose them, and cross-validation decides.

A scale is a transform, with the range of values that the families see. Any few values beyond that
range become a tail, so that they neither sway the fit nor drop out of the prediction.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from credband.errors import InputError
from credband.families.interface import Problem
from credband.observations import Observations
from credband.predictive.likelihoods import has_mean_behind_log
from credband.predictive.tail import LARGEST, Tail
from credband.predictive.transforms import Transform, fit_transform
from credband.recipe import Recipe
from credband.support.limits import MORE_RUNS
from credband.targets import TargetType

EVERYTHING = (-math.inf, math.inf)
LEAST_VARIANCE = 1e-12  # float32 resolves nothing finer in a standardised target
LEAST_SPAN, MOST_SPAN = 1e-100, 1e100  # of the target, whose variance must stay a float64
SKEWED = 0.5
FEWEST_ZEROS = 3  # that make a pile
FAR = 4.0  # times as far from the median as every ordinary value
MOST_FAR_SHARE, MOST_FAR_ROWS = 0.2, 30  # or 1%. From more, a mixture learns where they occur
ODDS_AGAINST_CHANCE = 50
TAIL_COMPONENTS = 4
TAIL_WIDTH = 0.25  # of a far value's distance from the median
OWN_SETTING_ROWS = 7  # at a far value's own setting, the table's share counts as this many rows


@dataclass(frozen=True)
class Scale:
    name: str
    transform: Transform
    nonnegative: bool
    resolution: float
    ordinary: tuple[float, float] = EVERYTHING
    target: TargetType | None = None
    """If it is discrete."""
    gate: "Scale | None" = None
    """That of a yes/no model of whether a row is `ordinary`, in place of a tail."""
    proposal: str = "continuous"
    """Which of `types_for` it is."""

    @property
    def kind(self) -> tuple[Any, ...]:
        """What it shares with the scale that some of its rows would propose in its place."""
        return self.proposal, self.name, self.ordinary == EVERYTHING, self.gate is None

    @property
    def implied(self) -> dict[str, Any]:
        """Fields of the recipe that it sets for the families."""
        return {}

    def is_far(self, observed: Observations) -> np.ndarray:
        return (observed.values < self.ordinary[0]) | (observed.values > self.ordinary[1])

    def pose(self, raw: Problem) -> Problem:
        """The ordinary rows of a problem whose target is still in its own units."""
        far, recipe = self.is_far(raw.observed), raw.recipe
        raw = raw.subset(np.flatnonzero(~far)) if far.any() else raw
        y, side = raw.observed.values, raw.observed.censoring
        # A model's mass beyond a bound lies on it, so to the model a value there is a limit.
        on_bounds = [side != 0, y == self.transform.least, y == self.transform.most]
        if on_bounds[1].any() or on_bounds[2].any():
            side = np.select(on_bounds, [side, -1, 1]).astype(np.int8)
        slope = math.exp(self.transform.log_slope(np.median(y, keepdims=True))[0])
        std = self.resolution / math.sqrt(12) if isinstance(recipe.noise, str) else recipe.noise
        return replace(
            raw,
            observed=replace(raw.observed.mapped(self.transform.forward), censoring=side),
            transform=self.transform,
            floor=max((slope * std) ** 2, LEAST_VARIANCE),
        )

    def tail(self, raw: Problem, with_settings: bool) -> Tail | None:
        y, weight = raw.observed.values, raw.observed.weight
        if self.gate or not len(far := np.flatnonzero(self.is_far(raw.observed))):
            return None
        far, middle = far[np.argsort(y[far])], np.median(y)
        cuts = np.sort(np.argsort(-np.diff(np.arcsinh(y[far] - middle)))[: TAIL_COMPONENTS - 1])
        inputs, components, bumps = raw.inputs[:, : raw.encoder.width], [], []
        for number, rows in enumerate(np.split(far, cuts + 1)):
            z = self.transform.forward(y[rows])
            width = (
                TAIL_WIDTH * np.abs(y[rows] - middle) * np.exp(self.transform.log_slope(y[rows]))
            )
            location = np.average(z, weights=weight[rows])
            scale = math.hypot(z.std(), width.mean())
            components.append((weight[rows].sum() / weight.sum(), location, scale))
            for row in rows if with_settings and len(far) <= MOST_FAR_ROWS else ():
                squares = np.square(inputs - inputs[row]).sum(1)
                added = weight[row] / (
                    weight[squares == 0].sum() + OWN_SETTING_ROWS * weight.mean()
                )
                # It has all but faded halfway to the nearest other setting.
                bumps.append((number, added, squares[squares > 0].min(initial=9.0) / 9))
        return Tail(
            np.clip(components, -LARGEST, LARGEST),
            len(far),
            inputs[far[: len(bumps)]].astype(float),
            np.array(bumps).reshape(-1, 3).clip([0, 1 / LARGEST, 1 / LARGEST]),
        )


def scales_for(raw: Problem) -> list[Scale]:
    """Those worth a trial, with the one to take on no evidence first."""
    observed, recipe, y = raw.observed, raw.recipe, raw.observed.values
    require_a_span(y, recipe)
    step = recording_step(observed.exact) if recipe.resolution is None else recipe.resolution
    # A recipe that names the shape of the noise has said what to make of far values.
    shape_is_open = recipe.likelihood == "auto" and isinstance(recipe.noise, str)
    low, high = usual = ordinary_range(observed) if shape_is_open else EVERYTHING
    far = (y < low) | (y > high)
    names = _transforms(y[~far], observed, recipe, step)
    if explained := lie_together(raw.inputs[:, : raw.encoder.width], far):
        names = list(dict.fromkeys([*names, *_transforms(y, observed, recipe, step)]))
    ranges = dict.fromkeys([EVERYTHING if explained else usual, EVERYTHING])
    bodies = {(low, high): y[(low <= y) & (y <= high)] for low, high in ranges}
    scales = []
    for ordinary, body in bodies.items():
        for name in names:
            nonnegative = _is_nonnegative(y, name, recipe)
            transform = _bounded(
                fit_transform(body, name, nonnegative, recipe.scale_target), recipe
            )
            scales.append(Scale(name, transform, nonnegative, step, ordinary))
    return scales


def require_a_span(y: np.ndarray, recipe: Recipe) -> None:
    if np.ptp(y) == 0:
        raise InputError(
            f"The target {recipe.target!r} is constant: there is nothing to predict. {MORE_RUNS}"
        )
    if not LEAST_SPAN < np.ptp(y / 2) < MOST_SPAN:
        raise InputError("The target's values are too large or too small. Change their units.")


def ordinary_range(observed: Observations) -> tuple[float, float]:
    """All but the few exact values that lie beyond a wide gap. Many limits hide the spread."""
    if np.mean(observed.censoring != 0) > MOST_FAR_SHARE:
        return EVERYTHING
    middle = np.median(observed.values)
    distance = np.abs(observed.values - middle)
    order = np.argsort(-distance)[: max(MOST_FAR_ROWS, len(distance) // 100) + 1]
    beyond, within = distance[order[:-1]], distance[order[1:]]
    few = observed.weight[order[:-1]].cumsum() <= MOST_FAR_SHARE * observed.weight.sum()
    exact = np.logical_and.accumulate(observed.censoring[order[:-1]] == 0)
    gaps = np.flatnonzero((beyond > FAR * within) & (within > 0) & few & exact)
    if not len(gaps):
        return EVERYTHING
    reach = 2 * float(within[gaps[-1]])
    return middle - reach, middle + reach


def lie_together(inputs: np.ndarray, marked: np.ndarray) -> bool:
    """Whether, along some input, these rows are closer together or to an end than chance allows.

    A few held-out rows could not show that: a rise at the end of a sweep would pass for a tail.
    """
    count, rows = int(marked.sum()), len(marked)
    if count < 2:
        return False
    from_low, to_high = inputs >= inputs[marked].min(0), inputs <= inputs[marked].max(0)
    at_an_end = np.minimum(from_low.sum(0), to_high.sum(0)).min()
    among = (from_low & to_high).sum(0).min()
    ways = min(2 * math.comb(at_an_end, count), rows * math.comb(among - 1, count - 1))
    return ways * inputs.shape[1] * ODDS_AGAINST_CHANCE < math.comb(rows, count)


def recording_step(y: np.ndarray) -> float:
    """The spacing of the grid that nearly all values lie on, or 0 if there is none."""
    values, counts = np.unique(y, return_counts=True)
    repeated = values[counts > 1]
    if len(repeated) < 2:
        return 0.0
    step = float(f"{np.diff(repeated).min():.6g}")
    places = (y - repeated[0]) / step
    return step if np.mean(np.abs(places - places.round()) < 0.01) > 0.9 else 0.0


def _transforms(body: np.ndarray, observed: Observations, recipe: Recipe, step: float) -> list[str]:
    """A log is tried on a skewed `body` of ordinary values, and first if they span tenfold
    and it makes them more symmetric. It also comes first with run-outs, which hide both."""
    lowest, has_mean = observed.values.min(), recipe.likelihood == "auto"
    has_mean = has_mean or has_mean_behind_log(recipe.likelihood)
    if recipe.transform in ("log", "log1p"):
        if lowest < 0 or (lowest == 0 and recipe.transform == "log"):
            other = "log1p" if lowest == 0 else "none"
            raise InputError(
                f"The target has {lowest:g}, which has no log. Give --transform {other}."
            )
        if not has_mean:
            raise InputError(
                f"Behind a log, {recipe.likelihood} has no mean. Give --likelihood mixture."
            )
    if recipe.transform != "auto":
        return [recipe.transform]
    in_own_units = not isinstance(recipe.noise, str) or recipe.sigma
    if lowest < 0 or _stated_floor(recipe) is False or in_own_units or not has_mean:
        return ["none"]
    log = "log" if lowest > 10 * step else "log1p"  # a log would magnify rounding near zero
    if observed.censoring.max() > 0:
        return [log, "none"]
    if (skew := _skew(body)) <= SKEWED:
        return ["none"]
    is_wide = body.max() > 10 * body.min() > 0
    is_evened = is_wide and (observed.censoring.any() or abs(_skew(np.log(body))) < skew)
    return [log, "none"] if is_evened else ["none", log]


def _skew(values: np.ndarray) -> float:
    return float(np.mean(fit_transform(values, "none", False, True).forward(values) ** 3))


def _stated_floor(recipe: Recipe) -> bool | None:
    low = recipe.bounds and recipe.bounds[0]
    return recipe.nonnegative if recipe.nonnegative is not None or low is None else low >= 0


def _is_nonnegative(y: np.ndarray, transform: str, recipe: Recipe) -> bool:
    """It takes evidence: the user's word, a pile of zeros, or a log scale that wins."""
    if recipe.nonnegative and y.min() < 0:
        raise InputError(f"The target has {y.min():g}, so it cannot be nonnegative.")
    piled = y.min() == 0 and np.sum(y == 0) >= FEWEST_ZEROS
    return bool(transform != "none" or piled) if (said := _stated_floor(recipe)) is None else said


def _bounded(transform: Transform, recipe: Recipe) -> Transform:
    low, high = recipe.bounds or (None, None)
    least = transform.least if low is None else max(low, transform.least)
    return transform._replace(least=least, most=transform.most if high is None else high)
