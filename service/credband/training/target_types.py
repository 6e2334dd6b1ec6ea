"""Which types a target may have. The rows propose them, and cross-validation decides.

A discrete type is one more scale, on which the families see a latent value behind a link.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from credband.errors import InputError
from credband.families.interface import Problem
from credband.features.fit import are_few
from credband.observations import Observations, some_rows
from credband.predictive.transforms import UNBOUNDED, Transform, fit_transform
from credband.recipe import Recipe
from credband.targets import Binary, Count, Ordinal, TargetType
from credband.targets.densities import log_masses
from credband.targets.linked import sizes_of
from credband.targets.ordinal import MOST_LEVELS
from credband.training.scales import (
    FEWEST_ZEROS,
    SKEWED,
    Scale,
    recording_step,
    require_a_span,
    scales_for,
)

TYPICAL_COUNT = 50  # the highest median, among those above 0, of whole numbers taken for counts
HIGHEST_RATING, USUAL_TOPS = 10, (5, 10)
FIRM_END = 5  # rows at the lowest or the highest value, after which no further one is expected
ZERO_SHARE, FEWEST_POSITIVE = 0.1, 3  # for zeros to get a model of their own
HANDFUL = 10
CUT_ROWS, CUT_PASSES = 2000, 30


@dataclass(frozen=True, kw_only=True)
class DiscreteScale(Scale):
    """Its transform only says how large the targets are."""

    target: TargetType = field()

    @property
    def implied(self) -> dict[str, Any]:
        """To the families, the latent noise is normal."""
        noise = {} if self.target.has_noise else {"noise": self.target.floor**0.5}
        return {"likelihood": "normal", **noise}

    def pose(self, raw: Problem) -> Problem:
        rows = raw.observed.values, sizes_of(raw.inputs, self.target.size_at)
        values, outcome = self.target.working_response(*rows), self.target.outcome(*rows)
        return replace(
            raw,
            observed=replace(raw.observed, values=values, outcome=outcome, link=self.target.link),
            transform=self.transform,
            floor=self.target.floor,
            recipe=raw.recipe.model_copy(update=self.implied),
        )


class GateScale(DiscreteScale):
    def pose(self, raw: Problem) -> Problem:
        return super().pose(above_zero(raw))


class HurdleScale(Scale):
    def pose(self, raw: Problem) -> Problem:
        """A handful of values cannot show that their noise is small: they may agree by chance."""
        problem = super().pose(raw)
        if len(problem) >= HANDFUL:
            return problem
        least = 1 / len(problem) / self.transform.spread**2
        return replace(problem, floor=max(problem.floor, least))


def above_zero(raw: Problem) -> Problem:
    """With 1 for each target that is."""
    return replace(raw, observed=replace(raw.observed, values=1.0 * (raw.observed.values > 0)))


def propose(raw: Problem) -> list[Scale]:
    """The scales that are worth a trial, with the one to take on no evidence first."""
    y, scales = raw.observed.values, list[Scale]()
    if not raw.encoder.sizes or not y.any():
        require_a_span(y, raw.recipe)
    names = types_for(raw.observed, raw.recipe, _distinct(raw))
    if raw.encoder.batch:  # folds hold out whole batches, whose offsets hide the noise's shape
        names = names[:1]
    if names == ["continuous"] and _has_many_zeros(raw):
        scales.append(_hurdle(raw))
    for name in names:
        if name == "continuous":
            scales += scales_for(raw)
        else:
            scales.append(replace(_discrete(_make(name, raw), raw), proposal=name))
    return scales


def types_for(observed: Observations, recipe: Recipe, distinct: int) -> list[str]:
    """Of the recipe's types, and `rounded`. `distinct` is how many of the rows differ."""
    stated, reason = recipe.stated_type, next(_continuous_only(observed, recipe), None)
    if stated not in ("auto", "continuous") and reason:
        raise InputError(
            f"The target is {'a count' if stated == 'count' else stated}, so it cannot have "
            f"{reason}. Leave that out, or fit plain numbers with --target-type continuous."
        )
    low, high = recipe.bounds or (None, None)
    if (stated == "count" or recipe.trials) and (high is not None or (low or 0) > 0):
        raise InputError(
            "A count runs from 0, up to any number of --trials, so it cannot have --bounds. Leave "
            "them out, or give --target-type ordinal."
        )
    if stated != "auto" or reason:
        return ["continuous" if reason else stated]
    y = observed.values
    values, counts = np.unique(y, return_counts=True)
    if values.tolist() == [0, 1] or (len(values) == 2 and counts.min() > 1):
        return ["binary"]
    step, few = grid_step(values), len(values) > 2 and are_few(values, len(y))
    counted = ["count"] * _may_be_counts(y, values, recipe)
    if few and step and None not in (low, high):
        return ["ordinal", "continuous"]
    if few and _is_a_rating(y, step):
        return ["ordinal", *counted]
    if counted and (values[0] <= 1 or np.mean((y - y.mean()) ** 3) > SKEWED * y.std() ** 3):
        if few and step:  # a score could not show that the support ends, so a pile must
            return ["count", "ordinal" if counts[-1] >= max(FIRM_END, len(y) / 20) else "rounded"]
        return ["count", "continuous"]
    if few and step:
        piled = (counts[[0, -1]] >= np.maximum(2 * counts[[1, -2]], FIRM_END)).any()
        return ["continuous", "rounded", *["ordinal"] * int(piled)]
    # Values that only recur with their rows, as in a price list, say nothing of those between.
    if few and counts.min() > 1 and 2 * len(values) < distinct - len(values):
        return ["ordinal"]
    return ["continuous", *counted]


def grid_step(values: np.ndarray) -> float:
    """Of the grid that these sorted values lie on, if they fill half of it. Otherwise 0."""
    step = float(f"{np.diff(values).min():.9g}") if len(values) > 1 else 0.0
    places = (values - values[0]) / (step or 1)
    return step if places[-1] < 2 * len(values) and np.allclose(places, places.round()) else 0.0


def _continuous_only(observed: Observations, recipe: Recipe) -> Iterator[str]:
    """What a table or a recipe has that takes a continuous target."""
    if observed.censoring.any():
        yield "limits, since its likelihood has no term for a value that was not seen"
    if recipe.sigma:
        yield "--sigma, since its likelihood says how large the errors are"
    own_shape = {
        "--likelihood": recipe.likelihood != "auto",
        "--transform": recipe.transform in ("log", "log1p"),
        "--resolution": recipe.resolution,
        "a fixed --noise": not isinstance(recipe.noise, str),
        "--scale-target false": not recipe.scale_target,
        "start.median_of": recipe.start.median_of,
    }
    yield from (f"{flag}, since it has its own scale" for flag, given in own_shape.items() if given)


def _is_a_rating(y: np.ndarray, step: float) -> bool:
    """From 1, or else reaching a usual top and centred well up that scale, as few counts are."""
    whole, top = step == 1 and y.min() % 1 == 0, y.max()
    if whole and y.min() >= 1 and top <= HIGHEST_RATING:
        return True
    return (whole or step == 0.5) and y.min() >= 0 and top in USUAL_TOPS and y.mean() > 0.45 * top


def _may_be_counts(y: np.ndarray, values: np.ndarray, recipe: Recipe) -> bool:
    """Counts vary about as much as their mean, or more."""
    low, high = recipe.bounds or (None, None)
    unbounded = not low and high is None and recipe.nonnegative is not False
    small = y.min() >= 0 and y.any() and np.median(y[y > 0]) <= TYPICAL_COUNT and y.max() < 2**53
    in_ones = small and (y == y.round()).all() and np.gcd.reduce(values.astype(np.int64)) == 1
    return bool(unbounded and in_ones and y.var() > y.mean() / 2)


def _has_many_zeros(raw: Problem) -> bool:
    y, recipe = raw.observed.values, raw.recipe
    is_open = recipe.transform == "auto" and not any(_continuous_only(raw.observed, recipe))
    is_open = is_open and recipe.nonnegative is not False and y.min() == 0
    many = np.sum(y == 0) >= max(ZERO_SHARE * len(y), FEWEST_ZEROS)
    return bool(is_open and many and len(np.unique(y)) > FEWEST_POSITIVE)


def _hurdle(raw: Problem) -> Scale:
    """The values above zero are fitted behind a log."""
    y, (_, high) = raw.observed.values, raw.recipe.bounds or (None, None)
    logs = np.log(y[y > 0])
    spread = math.sqrt(logs.var() + 1 / len(logs))
    transform = Transform(float(logs.mean()), spread, True, 0.0, 0.0, high or UNBOUNDED)
    step = recording_step(y[y > 0])
    gate = yes_or_no(above_zero(raw), GateScale)
    return HurdleScale("log", transform, True, step, (y[y > 0].min() * 1e-9, np.inf), gate=gate)


def yes_or_no(raw: Problem, scale: type[DiscreteScale] = DiscreteScale) -> DiscreteScale:
    """For a target of 0 and 1, whatever any exposure or trials."""
    return _discrete(Binary.of(raw.observed.values, np.ones(len(raw)), None), raw, scale)


def _discrete(
    target: TargetType, raw: Problem, scale: type[DiscreteScale] = DiscreteScale
) -> DiscreteScale:
    y = raw.observed.values
    usual = fit_transform(np.append(y, 0), "none", False, True)
    return scale("none", usual, bool(y.min() >= 0), 0.0, target=target)


def _distinct(raw: Problem) -> int:
    rows = np.column_stack([raw.inputs[:CUT_ROWS], raw.observed.values[:CUT_ROWS]])
    return len(set(map(bytes, rows)))


def _make(name: str, raw: Problem) -> TargetType:
    y, size_at = raw.observed.values, raw.encoder.size_at
    if name == "count":
        return Count.of(y, sizes_of(raw.inputs, size_at), size_at)
    values, counts = np.unique(y, return_counts=True)
    if name == "rounded":  # the grid goes on for as far again
        values = _on_grid(values, raw.recipe, np.ptp(values), np.ptp(values))
        return Ordinal(values, ((values[1:] + values[:-1]) / 2 - y.mean()) / y.std())
    if name == "ordinal" and grid_step(values) and len(values) > 2:
        return _on_a_scale(values, counts, raw)
    if name == "binary" or len(values) == 2:
        return Binary.of(y, sizes_of(raw.inputs, size_at), size_at)
    _require_few(values)
    return _with_learned_cuts(values, raw)


def _on_a_scale(values: np.ndarray, counts: np.ndarray, raw: Problem) -> Ordinal:
    """Evenly spaced values. Unless the rows show that they end, they go on for as far again."""
    step, top = grid_step(values), values[-1]
    is_open = counts[[0, -1]] < FIRM_END
    if step <= 1 and top <= HIGHEST_RATING:  # few scales end at 8 or 9
        is_open[1] = top not in USUAL_TOPS and (is_open[1] or (top > 7 and counts[-1] < counts[-2]))
    below = min(np.ptp(values), max(values[0] - step, 0) if values[0] > 0 else np.inf)
    reach = np.array([below, np.ptp(values)]) * is_open * (raw.recipe.stated_type == "auto")
    grid = _on_grid(values, raw.recipe, *reach)
    _require_few(grid)
    # The rows tell the cuts as far as one step beyond them. Further ones keep the usual spacing.
    near = np.flatnonzero((values[0] - 1.5 * step < grid) & (grid < top + 1.5 * step))
    cuts = _with_learned_cuts(grid[near], raw).cuts
    places = np.arange(len(grid) - 1) - near[0]
    known = places.clip(0, len(cuts) - 1)
    return Ordinal(grid, cuts[known] + (places - known) * np.median(np.diff(cuts)))


def _require_few(values: np.ndarray) -> None:
    if len(values) > MOST_LEVELS:
        raise InputError(
            f"An ordinal target has at most {MOST_LEVELS} values, and this has {len(values):,}. "
            "Give --target-type continuous, with any --bounds."
        )


def _on_grid(values: np.ndarray, recipe: Recipe, below: float, above: float) -> np.ndarray:
    """The grid's points among these values, and as far beyond as given, or else to the bounds."""
    step, (low, high) = grid_step(values), recipe.bounds or (None, None)
    low = max(values[0] - below, 0 if values[0] >= 0 else -np.inf) if low is None else low
    high = values[-1] + above if high is None else high
    room = (MOST_LEVELS - 1 - round(np.ptp(values) / step)) // 2
    before, after = np.floor(np.array([values[0] - low, high - values[-1]]) / step + 1e-6)
    places = ((values - values[0]) / step).round().astype(int)
    wanted = np.arange(-min(before, max(room, 0)), places[-1] + min(after, max(room, 0)) + 1)
    grid = np.array([float(f"{value:.12g}") for value in values[0] + step * wanted])
    grid[np.isin(wanted, places)] = values
    return np.where(np.abs(grid) < 1e-9 * step, 0.0, grid)


def _with_learned_cuts(values: np.ndarray, raw: Problem) -> Ordinal:
    """Those of an ordered probit on the inputs, by EM: at which it predicts each value as often as
    it occurs, with half a row more. The latent variance is then made 1."""
    blank, weight = Ordinal(values, np.empty(0)), raw.observed.weight
    counts = np.bincount(blank.levels_of(raw.observed.values), weight / weight.mean(), len(values))
    shares = special.ndtri((counts + 0.5).cumsum()[:-1] / (counts + 0.5).sum())
    some = raw.subset(some_rows(len(raw), CUT_ROWS))
    x, share = some.inputs[:, : raw.encoder.width].astype(float), some.observed.weight
    share = share / share.sum()
    x -= share @ x
    solver = np.linalg.solve(
        x.T * share @ x + np.eye(x.shape[1]) * x.shape[1] / len(x), x.T * share
    )
    cuts, mean = shares, np.zeros(len(x))
    for _ in range(CUT_PASSES):
        ends = Ordinal(values, cuts).outcome(some.observed.values, mean).T
        mean = x @ (solver @ (mean + log_masses(blank.link, mean, 1.0, *ends)[1]))
        grid = np.linspace(mean.min() - 5, mean.max() + 5, 32)
        scores = special.ndtri((special.ndtr(grid[:, None] - mean) @ share).clip(1e-15, 1 - 1e-15))
        cuts = np.interp(shares, scores, grid) + 1e-6 * shares  # no two may meet
    return Ordinal(values, cuts / np.sqrt(1 + share @ np.square(mean)))
