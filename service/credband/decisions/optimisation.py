"""Which row meets the requirements at least cost? A search where the data can vouch for it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.decisions import fronts
from credband.decisions.explanation import background_of
from credband.decisions.goal import Goal, Objective, by_target, joined
from credband.decisions.space import OVERHANG, Space
from credband.decisions.tolerances import Tolerances
from credband.errors import InputError
from credband.model.fitted import FittedModel
from credband.problem import SearchProblem, SpaceSource, gather_problem
from credband.support.limits import require_at_most, require_whole
from credband.support.progress import Report

POPULATION, GENERATIONS = 128, 120
TOLERANT_SHARE = 0.5  # of each, where every point is judged under many errors
CROSSOVER = 0.7
NEIGHBOURS = 8  # on each side of a member, along a front
MOST_ROWS = 100
APART = (0.1, 0.01, 0.0)  # of a column's range: the first that leaves enough rows
UNMET, FAR = "requirements_not_met", "unusual_combination"
MEETS, FALLS_SHORT, UNVOUCHED, INFEASIBLE = range(4)
TOO_SURE = {"biased", "low_coverage", "uneven_coverage"}


def optimise(
    models: FittedModel | Sequence[FittedModel],
    *,
    maximise: str | Sequence[str] | None = None,
    minimise: str | Sequence[str] | None = None,
    match: str | Mapping[str, float] | None = None,
    require: str | Iterable[str] | None = None,
    confidence: float | None = None,
    tolerance: Mapping[str, float | str] | None = None,
    count: int = 5,
    vary: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    space: SpaceSource = None,
) -> pd.DataFrame:
    """Up to `count` distinct rows, best first, with their predictions.

    `maximise` or `minimise` is a target, a feature or a formula of them. `match` is a target and
    its wanted value. Two objectives give rows along their trade-off front, and none gives those
    likeliest to meet `require`. A run must meet all of that with probability `confidence` (0.95),
    though its inputs err by their `tolerance`. If no row does, the nearest are returned with the
    warning `requirements_not_met`. `space` is a TOML file or a dict with the same keys.

    >>> optimise(model, minimise="cement", require="strength>40", fix={"age": 28})  # doctest: +SKIP
    """
    goal = {"maximise": maximise, "minimise": minimise, "match": match, "require": require}
    safety = {"confidence": confidence, "tolerance": tolerance}
    problem = gather_problem(space, goal | safety | {"vary": vary, "fix": fix, "where": where})
    return best_rows(models, problem, count, lambda done: None)


def best_rows(models: Any, problem: SearchProblem, count: int, report: Report) -> pd.DataFrame:
    fitted = by_target(models)
    require_whole(count, "count", 1)
    require_at_most(count, MOST_ROWS, "rows", "Ask for fewer.")
    goal = Goal(problem, Space(list(fitted.values()), problem), fitted)
    if not goal.is_stated:
        raise InputError(
            "Give --maximise NAME, --minimise NAME, --match NAME=VALUE or --require TEXT."
        )
    search = Search(goal, Tolerances(goal.space, problem.tolerance), problem.confidence)
    return search.table(search.best(count, report))


def _doubts(goal: Goal) -> Iterator[str]:
    """A search goes where a model promises most, so it finds the places where that is too much."""
    for target, model in goal.models.items():
        codes = {each["code"] for each in model.diagnostics.get("warnings", [])}
        if codes & TOO_SURE and not model.ensemble.calibration:
            yield (
                f"Warning: the error bars of {target!r} failed on held-out rows, so these rows may "
                "promise too much. Measure one before you rely on it."
            )


class Judged(NamedTuple):
    """Points, and how they do."""

    points: np.ndarray
    tiers: np.ndarray
    shortfalls: np.ndarray
    """How far each is from the next better tier."""
    scores: np.ndarray
    """Points x objectives, which count in the best tier alone. Higher is better."""

    @classmethod
    def joined(cls, *parts: "Judged") -> "Judged":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, rows: np.ndarray) -> "Judged":
        return Judged(*(each[rows] for each in self))

    def costs(self, weights: np.ndarray) -> np.ndarray:
        """For each line of `weights` and each point: its tier, plus less than 1."""
        meets, within = self.tiers == MEETS, np.tile(self.shortfalls, (len(weights), 1))
        if meets.any():
            within[:, meets] = fronts.chebyshev(self.scores[meets], weights)
        return self.tiers + 0.6 * np.arctan(within)


class Search:
    def __init__(self, goal: Goal, tolerances: Tolerances, confidence: float) -> None:
        self._goal, self._space, self._tolerances = goal, goal.space, tolerances
        self._rng = np.random.default_rng(0)
        self._spreads = {
            target: model.predict_values(background_of(model)).std.mean() or 1.0
            for target, model in goal.models.items()
        }
        self._share = TOLERANT_SHARE if len(tolerances.weights) > 1 else 1
        self._start = self._space.sample(int(POPULATION * self._share), self._rng)
        first = next(iter(goal.models.values()))
        usual = self._space.places(self._space.from_values(background_of(first), first))
        # Those are training cells, which no answer should give away.
        self._start[: len(usual)] = self._rng.normal(usual, 0.01).clip(0, 1)
        points = self._space.points(self._start)
        goal.require_values(goal.scores(points, goal.predict(points)))
        # With nothing required, runs that fail anywhere must not leave the objective no say.
        self._needed = confidence
        if not goal.requirements:
            self._needed *= tolerances.average(goal.success(tolerances.around(points))).max()

    def best(self, count: int, report: Report) -> np.ndarray:
        """The best distinct points of all that the search tried."""
        tried = self._evolve(report)
        self._space.feasible(tried.points)  # it raises if none meets the constraints
        tried = tried.at(tried.tiers == tried.tiers.min())
        if tried.tiers[0] == MEETS and len(self._goal.objectives) > 1:
            return tried.points[fronts.evenly(tried.scores, count)]
        costs = tried.costs(np.ones((1, tried.scores.shape[1])))[0]
        return self._distinct(tried.points[np.argsort(costs, kind="stable")], count)

    def table(self, points: np.ndarray) -> pd.DataFrame:
        goal, rows, chance = self._goal, self._space.rows(points), self._outlook(points)[1]
        unmet = chance < self._needed
        for objective in goal.objectives:
            if objective.wanted is None:
                continue
            reach = self._reach(objective, points)
            if len(goal.objectives) == 1:
                chance, unmet = chance * reach, unmet | (reach < 1)
            else:  # a front trades the miss away, but one of its ends should hit
                unmet = unmet | (reach < 1).all()
        answers, warnings = goal.answers(rows)
        answers.insert(0, "probability", chance)
        names = [each.text for each in goal.objectives]
        for at, (text, term, sign, *_) in enumerate(goal.objectives):
            if term.column:
                names[at] = f"{term.column}_mean" if term.column in goal.models else term.column
            elif len(names) > 1:
                answers[text] = sign * goal.scores(points, goal.predict(points))[:, at]
        flags = zip(unmet.tolist(), warnings, (self._remoteness(points) > 1).tolist(), strict=True)
        answers["warnings"] = [joined(UNMET * short, text, FAR * far) for short, text, far in flags]
        table = pd.concat([rows, answers], axis=1)
        table.attrs |= {"notes": [*self._space.notes, *_doubts(goal)], "objectives": names}
        return table

    def _evolve(self, report: Report) -> Judged:
        """Differential evolution (Storn and Price). For two objectives, each member has its own
        weights on them, and breeds with its neighbours (Zhang and Li's MOEA/D)."""
        places, rng, size = self._start, self._rng, len(self._start)
        weights = fronts.weights(size, max(len(self._goal.objectives), 1))
        reach = NEIGHBOURS if weights.shape[1] > 1 else size
        own, members = np.arange(size), self._judge(places)
        mates = (own - reach).clip(0), (own + reach + 1).clip(0, size)
        tried, generations = [members], int(GENERATIONS * self._share) if self._space.free else 0
        for generation in range(generations):
            report(generation / generations)
            first, second = places[rng.integers(*mates, (2, size))]
            leaders = places[members.costs(weights).argmin(1)]
            crossed = rng.random(places.shape) < CROSSOVER
            crossed[own, rng.integers(places.shape[1], size=size)] = True
            trials = np.where(crossed, leaders + rng.uniform(0.5, 1) * (first - second), places)
            is_out = np.abs(trials - 0.5) > 0.5 + OVERHANG
            trials = np.where(is_out, rng.random(places.shape), trials.clip(0, 1))
            tried.append(self._judge(trials))
            both = Judged.joined(members, tried[-1])
            costs = both.costs(weights)
            kept = own + size * (costs[own, own + size] <= costs[own, own])
            places, members = np.vstack([places, trials])[kept], both.at(kept)
        return Judged.joined(*tried)

    def _judge(self, places: np.ndarray) -> Judged:
        points = self._space.points(places)
        violation, remoteness = self._space.constraints.violation(points), self._remoteness(points)
        tiers = np.select([violation > 0, remoteness > 1], [INFEASIBLE, UNVOUCHED], MEETS)
        shortfalls = np.where(violation > 0, violation, remoteness)
        scores = np.zeros((len(points), max(len(self._goal.objectives), 1)))
        if (vouched := tiers == MEETS).any():
            scores[vouched], chance, beyond = self._outlook(points[vouched])
            valued = ~np.isnan(scores[vouched]).any(1)
            tiers[vouched] = np.where(valued & (chance >= self._needed), MEETS, FALLS_SHORT)
            shortfalls[vouched] = np.where(valued, 1 - chance + beyond * (chance < 1e-6), np.inf)
        return Judged(points, tiers, shortfalls, scores)

    def _outlook(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores, the chance of a result that meets all requirements, and how far the means
        are from them. Each is an average over the inputs' errors."""
        goal, around = self._goal, self._tolerances.around(points)
        predictions, beyond = goal.predict(around), np.zeros(len(around))
        chance = goal.chance(around, predictions)
        for (target, _, above, _), bound in goal.bounds(around) if chance.min() < 1e-6 else ():
            gap = (bound - predictions[target].mean) * (1 if above else -1)
            beyond += np.maximum(gap, 0) / self._spreads[target]
        scores = goal.scores(around, predictions) if goal.objectives else chance[:, None]
        average = self._tolerances.average
        return average(scores), average(chance * goal.success(around)), average(beyond)

    def _reach(self, objective: Objective, points: np.ndarray) -> np.ndarray:
        """1 where a row hits the value, or else the chance that a measurement gets as far."""
        target, wanted = str(objective.term.column), np.float64(objective.wanted)
        found = self._goal.predict(points)[target]
        slack = 2 * found.model_std + found.noise_std / 4 + 1e-3 * abs(wanted)
        as_far = np.where(found.mean < wanted, found.exceedance(wanted), found.cdf(wanted))
        return np.where(np.abs(found.mean - wanted) <= slack, 1.0, as_far)

    def _remoteness(self, points: np.ndarray) -> np.ndarray:
        """Past 1, no training row is like the point. Going beyond a range does not count."""
        remoteness = np.zeros(len(points))
        for model in self._goal.models.values():
            if (encoder := model.encoder).clusters:
                values = self._space.values(points, model)[:, : len(encoder.columns)]
                inputs, _ = encoder.inputs_of(
                    values.clip(*np.transpose([column.ends for column in encoder.columns]))
                )
                remoteness = np.maximum(remoteness, encoder.clusters.distances(inputs))
        return remoteness

    def _distinct(self, ranked: np.ndarray, count: int) -> np.ndarray:
        places = self._space.places(ranked)
        for apart in APART:
            chosen, left = list[int](), np.arange(len(ranked))
            while len(left) and len(chosen) < count:
                chosen.append(left[0])
                left = left[self._space.differ(places[left], places[left[0]]) > apart]
            if len(chosen) == count:
                break
        return ranked[chosen]
