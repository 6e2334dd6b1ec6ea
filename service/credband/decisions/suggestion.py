"""What to measure next: a varied batch, from a table of candidates or from a space."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.batch import TablePredictor, WarningCounts
from credband.decisions.acquisition import PENDING, most_improving, most_informative
from credband.decisions.explanation import function_draws
from credband.decisions.space import Space, typical_size
from credband.errors import InputError
from credband.model.fitted import FittedModel
from credband.model.prediction import Prediction
from credband.model.tables import read_parts
from credband.predictive.questions import Questions
from credband.recipe import Reading
from credband.support.limits import require_at_most, require_whole

SIGNS = {"learn": 0, "maximise": 1, "maximize": 1, "minimise": -1, "minimize": -1}
SHORTLIST = 10_000  # the most candidates whose draws are held at once
MOST_SUGGESTIONS = 1000
MOST_MEASURED = 256  # the best of the training rows, which a pick must beat
OPTIMISM = 3.0  # in standard deviations
SAMPLED = 2048
ZOOMS = (0.2, 0.07, 0.02)  # of each range: how far from the best places each round looks
FOLLOWED, NEARBY = 12, 512  # those places, and the new ones of a round


def suggest(
    model: FittedModel,
    candidates: Any = None,
    count: int = 1,
    goal: str = "learn",
    *,
    pending: Any = None,
    vary: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    seed: int = 0,
    prefix: str = "",
    **reading: Any,
) -> pd.DataFrame:
    """The `count` rows that are most worth measuring, best first, with their predictions.

    The `goal` is to "learn" the whole function, or to "maximise" or "minimise" the target. The rows
    come from `candidates` (a path or a DataFrame), and keep its index or its line numbers.
    With no candidates they come from the training ranges. `vary`, `fix` and `where` narrow either.
    `pending` is a table of rows that are being measured already.

    >>> suggest(model, count=8, goal="maximise", fix={"age": 28})  # doctest: +SKIP
    """
    if not isinstance(model, FittedModel):
        raise InputError("Give a model first. `credband.load` opens a model file.")
    if goal not in SIGNS:
        raise InputError(f"The goal is learn, maximise or minimise, not {goal!r}.")
    require_whole(count, "count", 1)
    require_whole(seed, "seed", 0)
    require_at_most(count, MOST_SUGGESTIONS, "suggestions", "Measure some, retrain and ask again.")
    predictor = TablePredictor(model, Reading.checked(reading), Questions(), prefix)
    space, sign = Space([model], vary, fix, where), SIGNS[goal]
    waiting = _compared(_pending(predictor, pending), space, sign)
    picker = Picker(model, sign, _measured(model, space, sign), waiting)
    if candidates is None:
        rows = space.rows(_search(picker, space, count, np.random.default_rng(seed)))
        return predictor.join(rows, rows, WarningCounts())
    given, parsed = _shortlist(predictor, candidates, space, sign)
    values = _compared(model.encoder.values(parsed), space, sign)
    picks = picker.pick(values, function_draws(model, values), count)
    chosen = predictor.join(given.iloc[picks], parsed.iloc[picks], WarningCounts())
    if hasattr(candidates, "iloc"):
        return chosen.set_axis(candidates.index[chosen.index - 1])
    return chosen


class Picker(NamedTuple):
    model: FittedModel
    sign: int
    measured: np.ndarray
    pending: np.ndarray

    def pick(self, values: np.ndarray, means: np.ndarray, count: int) -> list[int]:
        """Repeats of a row come late. So do rows with gaps: measuring would not fill those."""
        if count > len(values):
            raise InputError(f"There are only {len(values):,} candidates. Ask for a smaller count.")
        first = len(self.pending)
        values, means = (
            np.vstack([self.pending, values]),
            np.vstack([self._of(self.pending, means), means]),
        )
        rank = np.isnan(values).any(1) + 2 * pd.DataFrame(values).duplicated().to_numpy()
        rank[:first] = PENDING
        if self.sign:
            measured = self._of(self.measured, means)
            order = most_improving(self.sign * means, self.sign * measured, rank)
        else:
            order = most_informative(means, _noise(self.model.predict_values(values)) ** 2, rank)
        return [pick - first for pick in islice(order, count)]

    def _of(self, values: np.ndarray, like: np.ndarray) -> np.ndarray:
        return function_draws(self.model, values) if len(values) else like[:0]


def _search(picker: Picker, space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    """A Sobol sample. A search for the best then looks ever closer around the leading picks."""
    points = space.require_feasible(space.points(space.sample(SAMPLED, rng)))
    means = function_draws(picker.model, points)
    for zoom in ZOOMS if picker.sign else ():
        leading = points[picker.pick(points, means, min(count + 2, FOLLOWED, len(points)))]
        centres = space.places(np.vstack([leading, picker.measured[:2]]))
        places = np.resize(centres, (NEARBY, centres.shape[1]))
        nearby = space.points((places + zoom * rng.normal(size=places.shape)).clip(0, 1))
        points = np.vstack([points, nearby[space.violation(nearby) == 0]])
        if len(points) > len(means):
            means = np.vstack([means, function_draws(picker.model, points[len(means) :])])
    points, first = np.unique(points, axis=0, return_index=True)
    return points[picker.pick(points, means[first], count)]


def _compared(values: np.ndarray, space: Space, sign: int) -> np.ndarray:
    """A larger exposure, or more trials, makes a row teach more, but makes it no better."""
    return space.at_one_size(values) if sign else values


def _measured(model: FittedModel, space: Space, sign: int) -> np.ndarray:
    """The most promising training rows within the space, if the model holds any."""
    values = model.ensemble.stored_rows(model.encoder)
    for at in map(model.features.index, model.encoder.sizes):  # stored rows have no size
        values[:, at] = np.clip(typical_size(model), space.low[at], space.high[at])
    values = values[space.admits(values)]
    if not (sign and len(values)):
        return values[:0]
    return values[np.argsort(-_promise(model.predict_values(values), sign))[:MOST_MEASURED]]


def _pending(predictor: TablePredictor, table: Any) -> np.ndarray:
    model = predictor.model
    if table is None or (isinstance(table, list | pd.DataFrame) and not len(table)):
        return np.empty((0, len(model.features)))
    if isinstance(table, list):
        return model.encoder.values(table)
    parts = read_parts(model, table, predictor.reading.model_copy(update={"skip": ()}))
    values = np.vstack([model.encoder.values(parsed) for _, parsed in parts])
    require_at_most(len(values), MOST_SUGGESTIONS, "pending rows", "Retrain with those measured.")
    return values


def _shortlist(
    predictor: TablePredictor, candidates: Any, space: Space, sign: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The most promising candidates within the space, as they were given and as values."""
    model, given, values, promise = predictor.model, None, None, None
    for part, parsed in read_parts(model, candidates, predictor.reading):
        own = model.encoder.values(parsed)
        alike = sign and space.held
        found = model.predict_values(space.at_one_size(own)) if alike else model.predict(parsed)
        admitted = pd.Series(_promise(found, sign), part.index)[space.admits(own)]
        promise = pd.concat([promise, admitted]).nlargest(SHORTLIST)
        given = pd.concat([given, part]).loc[promise.index]
        values = pd.concat([values, parsed]).loc[promise.index]
    if promise is None or promise.empty:
        raise InputError("No candidate agrees with --vary, --fix and --where. Loosen them.")
    return given, values


def _promise(p: Prediction, sign: int) -> np.ndarray:
    return sign * p.mean + OPTIMISM * p.model_std if sign else p.model_std / _noise(p)


def _noise(prediction: Prediction) -> np.ndarray:
    """A row that is certain to be zero has neither noise nor uncertainty."""
    return np.maximum(prediction.noise_std, 1e-6 * prediction.std + 1e-150)
