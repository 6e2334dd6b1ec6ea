"""What to measure next: a varied batch from a table of candidates."""

from collections import Counter
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from credband.acquisition import likeliest_best, most_informative
from credband.batch import Job
from credband.errors import InputError
from credband.limits import require_at_most
from credband.model import Model
from credband.prediction import Prediction
from credband.recipe import make_reading

SIGNS = {"learn": 0, "maximise": 1, "maximize": 1, "minimise": -1, "minimize": -1}
SHORTLIST = 10_000  # the most candidates whose draws are held at once
MOST_SUGGESTIONS = 1000
OPTIMISM = 3.0  # in standard deviations


def suggest(
    model: Model,
    candidates: Any,
    count: int,
    goal: str = "learn",
    *,
    seed: int = 0,
    prefix: str = "",
    **reading: Any,
) -> pd.DataFrame:
    """The `count` rows of `candidates` (a path or a DataFrame) that are most worth measuring.

    The `goal` is to "learn" the whole function, or to "maximise" or "minimise" the target. The rows
    come best first, with their predictions. They keep a frame's index, or a file's line numbers.

    >>> suggest(model, mixes, 8, goal="maximise")  # doctest: +SKIP
    """
    if not isinstance(model, Model):
        raise InputError("Give a model first. `credband.load` opens a model file.")
    _check(count, goal, seed)
    job, sign = Job(model, make_reading(reading), ([0.95], [], []), prefix), SIGNS[goal]
    given, values = _shortlist(job, candidates, sign)
    if count > len(given):
        raise InputError(f"There are only {len(given):,} candidates. Ask for a smaller count.")
    prediction = model.predict(values)
    means = np.vstack([part.by_draw[0] for _, part in prediction._parts()])
    if sign:
        order = likeliest_best(sign * means, _ranks(prediction), np.random.default_rng(seed))
    else:
        order = most_informative(means, _noise(prediction) ** 2, _ranks(prediction))
    picks = list(islice(order, count))
    chosen = job.join(given.iloc[picks], values.iloc[picks], Counter())
    if hasattr(candidates, "iloc"):
        return chosen.set_axis(candidates.index[chosen.index - 1])
    return chosen


def _check(count: int, goal: str, seed: int) -> None:
    if goal not in SIGNS:
        raise InputError(f"The goal is learn, maximise or minimise, not {goal!r}.")
    for name, value, least in ("count", count, 1), ("seed", seed, 0):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"The {name} must be a whole number from {least}, not {value!r}.")
    require_at_most(count, MOST_SUGGESTIONS, "suggestions", "Measure some, retrain and ask again.")


def _shortlist(job: Job, candidates: Any, sign: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The most promising candidates, as they were given and as values."""
    given = values = promise = None
    for part, parsed in job.read(candidates):
        p = job.model.predict(parsed)
        score = sign * p.mean + OPTIMISM * p.model_std if sign else p.model_std / _noise(p)
        promise = pd.concat([promise, pd.Series(score, part.index)]).nlargest(SHORTLIST)
        given = pd.concat([given, part]).loc[promise.index]
        values = pd.concat([values, parsed]).loc[promise.index]
    return given, values


def _noise(prediction: Prediction) -> np.ndarray:
    """A row that is certain to be zero has neither noise nor doubt."""
    return np.maximum(prediction.noise_std, 1e-6 * prediction.std + 1e-150)


def _ranks(prediction: Prediction) -> np.ndarray:
    """Repeats of a row come late. So do rows with gaps: measuring would not remove that doubt."""
    inputs, warnings = prediction._rows
    repeats = pd.DataFrame(inputs).duplicated().to_numpy()
    gaps = [row for row in warnings if any(w["code"] == "missing_value" for w in warnings[row])]
    return np.isin(np.arange(len(inputs)), gaps) + 2 * repeats
