"""What a search wants of its rows: objectives to raise, requirements to meet, and a result."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from credband.decisions.expressions import Term, Values, constant, parse_comparisons, parse_term
from credband.decisions.space import Space
from credband.errors import InputError
from credband.features.encoder import label_key
from credband.model.fitted import FittedModel
from credband.model.lineage import has_mass, is_yes_no, outcome_names
from credband.model.prediction import Prediction, at_least
from credband.problem import SearchProblem

MOST_OBJECTIVES = 2
SHOWN = ("mean", "lower_95", "upper_95")
Predictions = Mapping[str, Prediction]


class Objective(NamedTuple):
    text: str
    term: Term
    sign: int
    wanted: float | None = None
    """The value to match, if the term is a target that is to hit one."""
    is_discrete: bool = False
    """If so, a match is of the mean alone: the scatter would only pull a count or a chance down."""

    def __call__(self, values: Values, scatter: Values) -> np.ndarray:
        """Higher is better. `values` has the features and the targets' means.

        A match counts the `scatter` of a measurement too, so an uncertain or noisy row is worse.
        """
        if self.wanted is None:
            return self.sign * self.term(values)
        spread = 0.0 if self.is_discrete else scatter[str(self.term.column)]
        return -np.hypot(self.term(values) - self.wanted, spread)


class Requirement(NamedTuple):
    target: str
    bound: Term
    above: bool
    strict: bool


class Goal:
    def __init__(
        self, problem: SearchProblem, space: Space, models: Mapping[str, FittedModel]
    ) -> None:
        self.space, self.models = space, models
        signed = [(text, 1) for text in problem.maximise] + [(t, -1) for t in problem.minimise]
        if problem.objectives > MOST_OBJECTIVES:
            raise InputError(
                "Give one objective, or two to trade off. Put the others in --require, or join "
                "them in one formula."
            )
        self.objectives = [self._objective(*each) for each in signed]
        self.objectives += [self._match(*each) for each in _matches(problem.match)]
        self.requirements = list(self._requirements(problem.require))

    @property
    def is_stated(self) -> bool:
        return bool(self.objectives or self.requirements)

    def without_rigid(self) -> "Goal":
        """The same, of the models' flexible parts."""
        other = copy(self)
        other.models = {
            target: replace(model, ensemble=model.ensemble.without_rigid())
            for target, model in self.models.items()
        }
        return other

    def predict(self, points: np.ndarray) -> Predictions:
        values = self.space.values
        return {target: m.predict_values(values(points, m)) for target, m in self.models.items()}

    def features(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.space.names, points.T, strict=True))

    def scores(self, points: np.ndarray, predictions: Predictions) -> np.ndarray:
        """Points x objectives. NaN is where a formula has no value."""
        read = [t for t in self.models if any(t in each.term.names for each in self.objectives)]
        values = self.features(points) | {target: predictions[target].mean for target in read}
        scatter = {target: predictions[target].std for target in read}
        return self.scores_of(values, scatter, (len(points),)).T

    def scores_of(self, values: Values, scatter: Values, shape: tuple[int, ...]) -> np.ndarray:
        scores = np.empty((len(self.objectives), *shape))
        for line, objective in zip(scores, self.objectives, strict=True):
            line[:] = objective(values, scatter)
        return np.where(np.abs(scores) < 1e150, scores, np.nan)

    def require_values(self, scores: np.ndarray) -> None:
        for objective, line in zip(self.objectives, scores.T, strict=True):
            if np.isnan(line).all():
                raise InputError(
                    f"{objective.text!r:.200} has no value in any row. Look for a division by "
                    "zero, or a log or a root of a negative number."
                )

    def bounds(self, points: np.ndarray) -> Iterator[tuple[Requirement, np.ndarray]]:
        """Where a bound has no value, nothing meets it."""
        for each in self.requirements:
            unmet = np.inf if each.above else -np.inf
            yield each, np.nan_to_num(each.bound(self.features(points)), nan=unmet)

    def tails(self, points: np.ndarray, predictions: Predictions) -> dict[str, np.ndarray]:
        """By target: the chances that a measurement is high enough, and that it is low enough."""
        tails: dict[str, np.ndarray] = {}
        for (target, _, above, strict), bound in self.bounds(points):
            found = predictions[target]
            beyond = found.exceedance(bound) if above == strict else at_least(found, bound)
            side = tails.setdefault(target, np.ones((2, len(points))))[0 if above else 1]
            np.minimum(side, beyond if above else 1 - beyond, out=side)
        return tails

    def chance(self, points: np.ndarray, predictions: Predictions) -> np.ndarray:
        """That a measurement meets all requirements, if the models' errors are independent."""
        return meeting_all(self.tails(points, predictions).values()) * np.ones(len(points))

    def success(self, points: np.ndarray) -> np.ndarray:
        """The chance of a result. Outcomes mostly fail in the same runs, so the lowest counts."""
        chances = [np.ones(len(points))]
        for model in self.models.values():
            if success := model.runs.success:
                rows = model.encoder.encode_values(self.space.values(points, model))
                chances.append(Prediction(success.posterior, rows).mean)
        return np.min(chances, 0)

    def answers(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """A few columns for each target, and each row's warnings."""
        frames = {target: model.predict(rows).to_frame() for target, model in self.models.items()}
        columns = {f"{t}_{name}": frame[name] for t, frame in frames.items() for name in SHOWN}
        by_row = zip(*(frame.warnings for frame in frames.values()), strict=True)
        return pd.DataFrame(columns), [joined(*texts) for texts in by_row]

    def _objective(self, text: str, sign: int) -> Objective:
        term = self._of_numbers(parse_term(text, [*self.space.names, *self.models]), text)
        if not term.names:
            raise InputError(f"{text!r:.200} names no target or feature.")
        return Objective(text, term, sign)

    def _match(self, name: str, wanted: float) -> Objective:
        if (term := parse_term(name, self.models)).column is None:
            raise InputError(f"Only a target can be matched, and {name!r:.200} is none.")
        return Objective(name, term, 1, wanted, bool(self.models[term.column].ensemble.target))

    def _requirements(self, texts: Iterable[str]) -> Iterator[Requirement]:
        models = self.models
        for left, relation, right, text in parse_comparisons(texts, [*self.space.names, *models]):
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
                yield Requirement(str(target), self._of_numbers(bound, text), side, relation == "<")

    def _of_numbers(self, term: Term, text: str) -> Term:
        labels = {axis.name for axis in self.space.axes if axis.is_label}
        if term.text is not None or term.names & labels:
            raise InputError(
                f"{text!r:.200} has a label where a number is needed. Set a label with --fix."
            )
        return term


def by_target(given: Any) -> dict[str, FittedModel]:
    models = list(given) if isinstance(given, list | tuple) else [given]
    if not (models and all(isinstance(model, FittedModel) for model in models)):
        raise InputError("Give a model, or a list of models. `credband.load` opens a model file.")
    found = {model.target: model for model in models}
    if len(found) < len(models):
        raise InputError("Two of the models predict the same target. Give one of them.")
    needed = {name for model in models for name in model.features}
    if name := min(found.keys() & needed, default=None):
        raise InputError(
            f"One model predicts {name!r}, and another needs it. Train that one with --drop for it."
        )
    return found


def meeting_all(tails: Iterable[np.ndarray]) -> Any:
    return np.prod([np.maximum(high + low - 1, 0) for high, low in tails], 0)


def tails_by_draw(tails: np.ndarray, prediction: Prediction, means: np.ndarray) -> np.ndarray:
    """2 x rows x draws. A probit in each draw's mean keeps their average, as for normals."""
    noise = np.maximum(prediction.noise_std, 1e-3 * prediction.std + 1e-150)[:, None]
    ahead = (means - means.mean(1, keepdims=True)) / noise
    middle = special.ndtri(tails)[:, :, None] * np.sqrt(1 + ahead.var(1, keepdims=True))
    return special.ndtr(middle + np.array([ahead, -ahead]))


def joined(*warnings: str) -> str:
    """As one cell of a table, with each warning once."""
    return "; ".join(dict.fromkeys(code for text in warnings for code in text.split("; ") if code))


def _matches(given: str | Mapping[str, Any] | None) -> list[tuple[str, float]]:
    try:
        pairs: Any = [given.rsplit("=", 1)] if isinstance(given, str) else (given or {}).items()
        return [(name, float(np.asarray_chkfinite(float(value)))) for name, value in pairs]
    except (OverflowError, TypeError, ValueError):
        raise InputError("Give a target and its value to match, as in strength=40.") from None


def _outcome(model: FittedModel, word: str) -> int:
    no, yes = outcome_names(model)
    *known, key = (label_key(each, boolean=True) for each in (no, yes, word))
    if key not in known:
        raise InputError(f"{model.target!r} is {no!r} or {yes!r}, and never {word!r:.100}.")
    return known.index(key)
