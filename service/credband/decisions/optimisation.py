"""Which row meets the requirements at least cost? A search where the data can vouch for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

from credband.decisions.explanation import background_of
from credband.decisions.expressions import Term, constant, parse_comparisons, parse_term
from credband.decisions.space import Space, texts
from credband.errors import InputError
from credband.features.encoder import label_key
from credband.io.notation import READERS
from credband.model.fitted import FittedModel
from credband.model.lineage import has_mass, is_yes_no, outcome_names
from credband.model.prediction import Prediction, at_least
from credband.support.limits import require_at_most, require_whole

POPULATION = 128
GENERATIONS = 120
MOST_ROWS = 100
APART = (0.1, 0.01, 0.0)  # of a column's range: the first that leaves enough rows
UNMET, FAR = "requirements_not_met", "unusual_combination"
# A row's cost is its tier, plus less than 1 for how it does within that tier.
MEETS, FALLS_SHORT, UNVOUCHED, INFEASIBLE = range(4)

Predictions = Mapping[str, Prediction]
Objective = Callable[[Mapping[str, np.ndarray], Predictions], np.ndarray]


class Requirement(NamedTuple):
    target: str
    bound: Term
    above: bool
    strict: bool


def optimise(
    models: FittedModel | Sequence[FittedModel],
    *,
    maximise: str | None = None,
    minimise: str | None = None,
    match: str | Mapping[str, float] | None = None,
    require: str | Iterable[str] | None = None,
    confidence: float = 0.95,
    count: int = 5,
    vary: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Up to `count` distinct rows, best first, with their predictions.

    `maximise` or `minimise` is a target, a feature or a formula of them. `match` is a target and
    its wanted value. A new measurement must meet all of `require` with probability `confidence`,
    where the errors of several models are taken to be independent. If no row does, the nearest are
    returned with the warning `requirements_not_met`.

    >>> optimise(model, minimise="cement", require="strength>40", fix={"age": 28})  # doctest: +SKIP
    """
    by_target = _by_target(models)
    require_whole(count, "count", 1)
    require_at_most(count, MOST_ROWS, "rows", "Ask for fewer.")
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"The confidence is a fraction such as 0.95, not {confidence!r}.")
    space = Space(list(by_target.values()), vary, fix, where)
    objective = _objective(space, by_target, maximise, minimise, match)
    required = list(_parse(texts(require, "require"), space, by_target))
    search = Search(space, by_target, objective, required, confidence)
    return search.table(search.best(count))


class Search:
    def __init__(
        self,
        space: Space,
        models: Mapping[str, FittedModel],
        objective: Objective,
        required: list[Requirement],
        confidence: float,
    ) -> None:
        self._space, self._models, self._objective = space, models, objective
        self._required, self._confidence = required, confidence
        self._spreads = {
            target: model.predict_values(background_of(model)).std.mean() or 1.0
            for target, model in models.items()
        }

    def best(self, count: int) -> np.ndarray:
        """Differential evolution, and then the best distinct points of all that it tried."""
        space, rng = self._space, np.random.default_rng(0)
        start = space.sample(POPULATION, rng)
        if (first := next(iter(self._models.values()))).features == space.names:
            start[: len(background_of(first))] = space.places(background_of(first))
        tried = [space.points(start)]
        usual = self._judge(tried[0])[0]
        usual = usual[np.isfinite(usual)] if np.isfinite(usual).any() else np.zeros(1)
        scale = float(np.median(usual)), float(np.ptp(usual)) or 1.0
        costs = [self._costs(tried[0], *scale)]

        def evaluate(places: np.ndarray) -> np.ndarray:
            tried.append(space.points(places.T))
            costs.append(self._costs(tried[-1], *scale))
            return costs[-1]

        if len(space.free):
            cube = [(0, 1)] * len(space.free)
            settings = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 0}
            differential_evolution(
                evaluate, cube, maxiter=GENERATIONS, init=start, seed=rng, **settings
            )
        points, cost = np.vstack(tried), np.concatenate(costs)
        space.require_feasible(points)
        ranked = np.argsort(cost, kind="stable")
        best_tier = ranked[np.floor(cost[ranked]) == np.floor(cost.min())]
        return _distinct(space, points[best_tier], count)

    def table(self, points: np.ndarray) -> pd.DataFrame:
        rows, chance = self._space.rows(points), self._judge(points)[1]
        answers = {"probability": chance}
        said = [[UNMET] if p < self._confidence else [] for p in chance]
        for target, model in self._models.items():
            found = model.predict(rows).to_frame()
            answers |= {
                f"{target}_{name}": found[name] for name in ("mean", "lower_95", "upper_95")
            }
            for codes, text in zip(said, found.warnings, strict=True):
                codes += text.split("; ")
        for at in np.flatnonzero(self._remoteness(points) > 1):
            said[at].append(FAR)
        warnings = ["; ".join(dict.fromkeys(filter(None, codes))) for codes in said]
        return pd.concat([rows, pd.DataFrame(answers | {"warnings": warnings})], axis=1)

    def _costs(self, points: np.ndarray, centre: float, spread: float) -> np.ndarray:
        violation, remoteness = self._space.violation(points), self._remoteness(points)
        tiers = np.select([violation > 0, remoteness > 1], [INFEASIBLE, UNVOUCHED], MEETS)
        within = np.where(violation > 0, violation, remoteness)
        if (vouched := tiers == MEETS).any():
            objective, chance, shortfall = self._judge(points[vouched])
            short = chance < self._confidence
            tiers[vouched] = np.where(short, FALLS_SHORT, MEETS)
            within[vouched] = np.where(short, shortfall, (objective - centre) / spread)
        return tiers + 0.5 + 0.3 * np.arctan(np.nan_to_num(within, nan=np.inf))

    def _judge(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The objective, the chance of meeting all requirements, and how far off that is."""
        space = self._space
        predictions = {
            t: m.predict_values(space.values(points, m)) for t, m in self._models.items()
        }
        values = dict(zip(space.names, points.T, strict=True))
        chance, beyond = np.ones(len(points)), np.zeros(len(points))
        for target, prediction in predictions.items():
            passing = {True: np.ones(len(points)), False: np.ones(len(points))}
            for _, term, above, strict in (
                each for each in self._required if each.target == target
            ):
                bound = np.nan_to_num(term(values), nan=np.inf if above else -np.inf)
                tail = (
                    prediction.exceedance(bound) if above == strict else at_least(prediction, bound)
                )
                passing[above] = np.minimum(passing[above], tail if above else 1 - tail)
                gap = (bound - prediction.mean) * (1 if above else -1)
                beyond += np.maximum(gap, 0) / self._spreads[target]
            chance *= np.maximum(passing[True] + passing[False] - 1, 0)
        objective = self._objective(values, predictions) + np.zeros(len(points))
        return objective, chance, (1 - chance) + beyond * (chance < 1e-6)

    def _remoteness(self, points: np.ndarray) -> np.ndarray:
        """Past 1, no training row is like the point. Going beyond a range does not count."""
        remoteness = np.zeros(len(points))
        for model in self._models.values():
            if (encoder := model.encoder).clusters:
                values = self._space.values(points, model)[:, : len(encoder.columns)]
                inputs, _ = encoder.inputs_of(
                    values.clip(*np.transpose([column.ends for column in encoder.columns]))
                )
                remoteness = np.maximum(remoteness, encoder.clusters.distances(inputs))
        return remoteness


def _distinct(space: Space, ranked: np.ndarray, count: int) -> np.ndarray:
    for apart in APART:
        chosen, left = list[np.ndarray](), ranked
        while len(left) and len(chosen) < count:
            chosen.append(left[0])
            left = left[space.differ(left, left[0]) > apart]
        if len(chosen) == count:
            break
    return np.array(chosen)


def _by_target(given: Any) -> dict[str, FittedModel]:
    models = list(given) if isinstance(given, list | tuple) else [given]
    if not (models and all(isinstance(model, FittedModel) for model in models)):
        raise InputError("Give a model, or a list of models. `credband.load` opens a model file.")
    by_target = {model.target: model for model in models}
    if len(by_target) < len(models):
        raise InputError("Two of the models predict the same target. Give one of them.")
    for name in by_target.keys() & {name for model in models for name in model.features}:
        raise InputError(
            f"One model predicts {name!r}, and another needs it. Train that one with --drop for it."
        )
    return by_target


def _objective(
    space: Space, models: Mapping[str, FittedModel], maximise: Any, minimise: Any, match: Any
) -> Objective:
    if sum(goal is not None for goal in (maximise, minimise, match)) != 1:
        raise InputError("Give one of --maximise NAME, --minimise NAME and --match NAME=VALUE.")
    if match is not None:
        return _nearness(match, models)
    sign, text = (1, minimise) if maximise is None else (-1, maximise)
    term = _of_numbers(parse_term(text, [*space.names, *models]), space, text)
    if not term.names:
        raise InputError(f"{text!r:.200} names no target or feature.")
    return lambda values, predictions: (
        sign * term({**values, **{t: predictions[t].mean for t in term.names & models.keys()}})
    )


def _nearness(match: Any, models: Mapping[str, FittedModel]) -> Objective:
    """The expected squared miss of a measurement, so a row that is uncertain or noisy is worse."""
    try:
        ((name, text),) = [match.rsplit("=", 1)] if isinstance(match, str) else match.items()
        wanted = np.asarray_chkfinite(float(text))
    except (AttributeError, TypeError, ValueError):
        raise InputError("Give one target and its value to match, as in strength=40.") from None
    if (target := parse_term(str(name), models).column) is None:
        raise InputError(f"Only a target can be matched, and {name!r:.200} is none.")
    return lambda _, found: np.hypot(found[target].mean - wanted, found[target].std)


def _parse(
    given: list[str], space: Space, models: Mapping[str, FittedModel]
) -> Iterable[Requirement]:
    for left, relation, right, text in parse_comparisons(given, [*space.names, *models]):
        above = right.column in models
        target, bound = (right.column, left) if above else (left.column, right)
        model = models.get(target or "")
        exact = relation == "==" and model and has_mass(model)
        if not model or not (relation[0] == "<" or exact) or bound.names & models.keys():
            raise InputError(
                f"A requirement has a target alone on one side of < or >, as in "
                f"'{next(iter(models))}>40', and {text!r:.200} has not. Features go in --where."
            )
        if bound.text is not None and is_yes_no(model):
            bound = constant(_outcome(model, bound.text))
        for side in (True, False) if exact else (above,):
            yield Requirement(str(target), _of_numbers(bound, space, text), side, relation == "<")


def _outcome(model: FittedModel, word: str) -> int:
    no, yes = outcome_names(model)
    *known, key = (label_key(each, boolean=True) for each in (no, yes, word))
    if key not in known:
        raise InputError(f"{model.target!r} is {no!r} or {yes!r}, and never {word!r:.100}.")
    return known.index(key)


def _of_numbers(term: Term, space: Space, text: str) -> Term:
    labels = {column.name for column in space.columns if column.kind not in READERS}
    if term.text is not None or term.names & labels:
        raise InputError(
            f"{text!r:.200} has a label where a number is needed. Set a label with --fix."
        )
    return term
