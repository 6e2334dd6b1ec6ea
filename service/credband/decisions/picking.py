"""From a goal and the runs so far, to the draws and ranks by which candidates are picked."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from credband.decisions import fronts
from credband.decisions.acquisition import PENDING, most_improving, most_informative, reached
from credband.decisions.goal import Goal, meeting_all, tails_by_draw
from credband.errors import InputError
from credband.model.fitted import FittedModel
from credband.model.prediction import Prediction, moments_of_draws
from credband.model.runs import LIKELY, digest_settings
from credband.support.progress import Report

DRAWS = 512
# Expected improvement explores more than a campaign of a few rounds can repay. So it is taken at
# a share of the doubt about an objective. That at the whole doubt has a small weight beside it,
# and leads once nothing is left to gain near the best rows.
CAUTION, BOLD_WEIGHT = 0.35, 0.03
PART_ROWS = 512
MOST_MEASURED = 256  # the best of the training rows, which a pick must beat
OPTIMISM, HUNCHES = 3.0, 32  # for a shortlist: a factor on the doubt, and draws from that
# What makes a row a later pick. They add up.
GAPS, LIKELY_TO_FAIL, LEFT_BLANK, REPEAT = 1, 2, 4, 8
NEAR = 0.1  # of each range, around a run that was left blank: it may have failed


class Pool(NamedTuple):
    points: np.ndarray
    success: np.ndarray
    values: np.ndarray
    """Points x draws of what is to be raised. To learn: points x models x draws of the means."""
    weights: np.ndarray
    """Points x draws of the chance that it counts. To learn: points x models of the noise."""

    def joined(self, *others: "Pool") -> "Pool":
        return Pool(*map(np.concatenate, zip(self, *others, strict=True)))


class Picker:
    def __init__(self, goal: Goal, sample: np.ndarray, pending: np.ndarray) -> None:
        """The `sample` of candidates only sets the objectives' scales."""
        self._space, self._models = goal.space, list(goal.models.values())
        self.goal = goal.without_rigid() if goal.is_stated else goal
        blanks = (self._space.from_values(m.runs.blank_rows, m) for m in self._complete())
        self._pending = np.vstack([pending, *islice(blanks, 1)])
        """With the runs that were left blank, which may still be under way."""
        self._given = len(pending)
        self.measured = self._stored() if goal.is_stated else sample[:0]
        """The most promising training rows within the space, if the models hold any."""
        if goal.objectives:
            self._floor, self._span = self._scales(np.vstack([sample, self.measured]))
        if len(self.measured):
            order = np.argsort(-self.promise(self.measured, optimism=0.5))
            self.measured = self.measured[order[:MOST_MEASURED]]
        self._best = self._incumbent() if goal.is_stated else np.empty(0)
        self._waiting = [self.look_at(self._pending)] if len(self._pending) else []

    def look_at(self, points: np.ndarray, report: Report = lambda done: None) -> Pool:
        parts = []
        for start in range(0, len(points), PART_ROWS):
            report(start / len(points))
            some = points[start : start + PART_ROWS]
            draws = self._to_improve(some) if self.goal.is_stated else self._to_learn(some)
            parts.append(Pool(some, self.goal.success(some), *draws))
        return Pool.joined(*parts)

    def pick(self, pool: Pool, count: int, report: Report, apart: float = 0.0) -> list[int]:
        """With a goal, picks differ by `apart` of some range while they can."""
        if count > len(pool.points):
            raise InputError(
                f"There are only {len(pool.points):,} candidates. Ask for a smaller count."
            )
        rank, first = self._ranks(pool), len(self._pending)
        points, success, values, weights = Pool.joined(*self._waiting, pool)
        rank = np.r_[np.full(first, PENDING), rank]
        if self.goal.is_stated:
            chances = weights * success[:, None].astype(np.float32)
            places = self._space.places(points)

            def near(pick: int) -> np.ndarray:
                return self._space.differ(places, places[pick]) < apart

            order = most_improving(values, chances, self._best, rank, near if apart else None)
        else:
            by_model = zip(values.swapaxes(0, 1), weights.T, strict=True)
            order = most_informative(list(by_model), success, rank)
        picks: list[int] = []
        for pick in islice(order, count):
            report(len(picks) / count)
            picks.append(pick - first)
        return picks

    def promise(self, points: np.ndarray, optimism: float = OPTIMISM) -> np.ndarray:
        """A quick guess at each point's worth, without joint draws."""
        if not self.goal.is_stated:
            return np.sum([p.model_std / _noise(p) for p in self.goal.predict(points).values()], 0)
        values, weights = self._to_improve(points, optimism)
        return (values * weights).max(1) * self.goal.success(points)

    def was_tried(self, points: np.ndarray) -> np.ndarray:
        return self._among("tried", points) | self._among("blank", points)

    def _ranks(self, pool: Pool) -> np.ndarray:
        """Measuring would not fill a row's gaps. A replicate may teach as much as a new row."""
        points = np.vstack([self._pending[: self._given], pool.points])
        repeats = pd.DataFrame(self._compared(points)).duplicated().to_numpy()[self._given :]
        repeats = repeats | (self.goal.is_stated & self._among("tried", pool.points))
        blank, places = self._among("blank", pool.points), self._space.places(pool.points)
        for place in self._space.places(self._pending[self._given :]):
            blank |= self._space.differ(places, place) < NEAR
        return (
            GAPS * np.isnan(pool.points).any(1)
            + LIKELY_TO_FAIL * (pool.success < 1 - LIKELY)
            + LEFT_BLANK * blank
            + REPEAT * repeats
        )

    def _among(self, record: str, points: np.ndarray) -> np.ndarray:
        found = np.zeros(len(points), bool)
        for model in self._complete():
            digests = digest_settings(model.encoder, self._space.values(points, model))
            found |= np.isin(digests, getattr(model.runs, record))
        return found

    def _complete(self) -> list[FittedModel]:
        """The models that read all that any reads. One that knows of failures is first."""
        read = {name for model in self._models for name in model.features}
        complete = [model for model in self._models if read <= set(model.features)]
        return sorted(complete, key=lambda model: not model.runs.success)

    def _stored(self) -> np.ndarray:
        stored = ((m.ensemble.stored_rows(m.encoder), m) for m in self._complete())
        points = [self._space.from_values(values, m) for values, m in stored if len(values)]
        if not points:
            return self._pending[:0]
        return points[0][self._space.admits(points[0], slack=0.01)]  # a lab rounds its parts

    def _scales(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each objective's value that is worth nothing, and its span above that."""
        points = self._compared(points)
        predictions = self.goal.predict(points)
        self.goal.require_values(scores := self.goal.scores(points, predictions))
        scores = np.where(np.isnan(scores), np.nanmin(scores, 0), scores)
        if scores.shape[1] == 1:
            return scores.min(0), np.ptp(scores, axis=0) + 1e-150
        likely = (chance := self.goal.chance(points, predictions)) >= chance.max() / 10
        best, span = fronts.extent(scores[likely])
        span = np.maximum(span, scores.std(0))
        return best - (1 + fronts.MARGIN) * span, span

    def _incumbent(self) -> np.ndarray:
        """The best so far, in each draw. A model with no rows still knows its extreme targets."""
        goal, best = self.goal, np.zeros(DRAWS * (2 if self.goal.objectives else 1), np.float32)
        if len(self.measured):
            return reached(*self._to_improve(self.measured), best)
        if len(goal.objectives) == 1 and not goal.requirements:
            ((_, term, sign, wanted, _),) = goal.objectives
            model = goal.models.get(term.column or "")
            if model and model.runs.extremes and wanted is None and not model.encoder.sizes:
                value = (max(sign * y for y in model.runs.extremes) - self._floor) / self._span
                best += value * np.repeat([1, BOLD_WEIGHT], DRAWS)
        return best

    def _to_improve(
        self, points: np.ndarray, optimism: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """With no objective, what is to be raised is the chance of meeting the requirements."""
        goal, points = self.goal, self._compared(points)
        predictions = goal.predict(points)
        means = dict(zip(predictions, _draws(predictions.values(), optimism), strict=True))
        shape = next(iter(means.values())).shape
        tails = goal.tails(points, predictions)
        by_draw = (tails_by_draw(tails[t], predictions[t], means[t]) for t in tails)
        chances = (meeting_all(by_draw) * np.ones(shape)).astype(np.float32)
        if not goal.objectives:
            return chances, np.ones(shape, np.float32)
        features = {name: values[:, None] for name, values in goal.features(points).items()}
        noise = {target: found.noise_std[:, None] for target, found in predictions.items()}
        values = []
        for share, weight in (CAUTION, 1), (1, BOLD_WEIGHT):
            shrunk = {t: m + (share - 1) * (m - m.mean(1, keepdims=True)) for t, m in means.items()}
            scores = goal.scores_of(features | shrunk, noise, shape)
            above = np.nan_to_num((scores.T - self._floor) / self._span).T.clip(-1e9, 1e9)
            values.append(weight * (fronts.volumes(above) if len(above) > 1 else above[0]))
        return np.hstack(values, dtype=np.float32), np.tile(chances, 2)

    def _to_learn(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predictions = self.goal.predict(points).values()
        noise = [np.square(_noise(each)) for each in predictions]
        return np.stack(list(_draws(predictions, None)), 1), np.transpose(noise)

    def _compared(self, points: np.ndarray) -> np.ndarray:
        """A larger exposure, or more trials, makes a row teach more, but makes it no better."""
        return self._space.at_one_size(points) if self.goal.is_stated else points


def _draws(predictions: Iterable[Prediction], optimism: float | None) -> Iterator[np.ndarray]:
    """Rows x draws of each model's mean, each in an order of its own, since they are independent.

    With `optimism` they are a few from each row's own doubt, which is much quicker.
    """
    for number, found in enumerate(predictions):
        shuffled = np.random.default_rng(number).permutation
        if optimism is None:
            means = moments_of_draws(found)[0]
            yield means[:, np.resize(shuffled(means.shape[1]), DRAWS)]
        else:
            scores = special.ndtri((shuffled(HUNCHES) + 0.5) / HUNCHES)
            yield found.mean[:, None] + optimism * found.model_std[:, None] * scores


def _noise(prediction: Prediction) -> np.ndarray:
    """A row that is certain to be zero has neither noise nor uncertainty."""
    return np.maximum(prediction.noise_std, 1e-6 * prediction.std + 1e-150)
