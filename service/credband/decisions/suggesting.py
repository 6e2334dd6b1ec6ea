"""What to measure next: a varied batch from a table of candidates."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from credband.batch import TablePredictor, WarningCounts
from credband.errors import InputError
from credband.model.fitted import Model
from credband.model.prediction import Prediction, moments_of_draws, repeats
from credband.model.reading import read_parts
from credband.predictive.questions import Questions
from credband.recipe import Reading
from credband.support.limits import require_at_most

SIGNS = {"learn": 0, "maximise": 1, "maximize": 1, "minimise": -1, "minimize": -1}
SHORTLIST = 10_000  # the most candidates whose draws are held at once
MOST_SUGGESTIONS = 1000
DIRECTIONS = 128  # of the uncertainty, the strongest are kept: a pick costs their square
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
    predictor = TablePredictor(model, Reading.checked(reading), Questions(), prefix)
    sign = SIGNS[goal]
    given, values = _shortlist(predictor, candidates, sign)
    if count > len(given):
        raise InputError(f"There are only {len(given):,} candidates. Ask for a smaller count.")
    prediction = model.predict(values)
    means = moments_of_draws(prediction)[0]
    if sign:
        order = likeliest_best(sign * means, _ranks(prediction), np.random.default_rng(seed))
    else:
        order = most_informative(means, _noise(prediction) ** 2, _ranks(prediction))
    picks = list(islice(order, count))
    chosen = predictor.join(given.iloc[picks], values.iloc[picks], WarningCounts())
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


def _shortlist(
    predictor: TablePredictor, candidates: Any, sign: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The most promising candidates, as they were given and as values."""
    given = values = promise = None
    for part, parsed in read_parts(predictor.model, candidates, predictor.reading):
        p = predictor.model.predict(parsed)
        score = sign * p.mean + OPTIMISM * p.model_std if sign else p.model_std / _noise(p)
        promise = pd.concat([promise, pd.Series(score, part.index)]).nlargest(SHORTLIST)
        given = pd.concat([given, part]).loc[promise.index]
        values = pd.concat([values, parsed]).loc[promise.index]
    return given, values


def _noise(prediction: Prediction) -> np.ndarray:
    """A row that is certain to be zero has neither noise nor uncertainty."""
    return np.maximum(prediction.noise_std, 1e-6 * prediction.std + 1e-150)


def _ranks(prediction: Prediction) -> np.ndarray:
    """Repeats of a row come late. So do rows with gaps: measuring would not fill those."""
    gaps = [any(w["code"] == "missing_value" for w in row) for row in prediction.warnings]
    return np.array(gaps) + 2 * repeats(prediction)


# Both rules yield candidates in order, the lower `rank` first. `means` is candidates x draws.
def most_informative(means: np.ndarray, noise: np.ndarray, rank: np.ndarray) -> Iterator[int]:
    """Those whose measurement would remove the most variance, summed over the candidates (Cohn).

    That takes much of it beside the `noise` variance, and many similar candidates. After each pick
    the draws shrink as a Gaussian's would, whatever value is measured, so the batch is varied.
    """
    spread = (means - means.mean(1, keepdims=True)) / np.sqrt(noise.mean() * means.shape[1])
    spread = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -DIRECTIONS:]
    noise, counted, rank = noise / noise.mean(), rank == rank.min(), rank.astype(float)
    for _ in range(len(means)):
        total = noise + np.einsum("ij,ij->i", spread, spread)
        shared = np.einsum("ij,ij->i", spread @ (spread[counted].T @ spread[counted]), spread)
        yield (pick := _take(shared / total, rank))
        shrinking = 1 / (total[pick] + np.sqrt(total[pick] * noise[pick]))
        spread -= np.outer(spread @ spread[pick], shrinking * spread[pick])


def likeliest_best(means: np.ndarray, rank: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Thompson sampling: each pick is the highest candidate left, according to another draw."""
    rank = rank.astype(float)
    for draw in np.resize(rng.permutation(means.shape[1]), len(means)):
        yield _take(means[:, draw], rank)


def _take(scores: np.ndarray, rank: np.ndarray) -> int:
    pick = int(np.where(rank == rank.min(), scores, -np.inf).argmax())
    rank[pick] = np.inf
    return pick
