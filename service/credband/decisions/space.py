"""The rows that a search may choose: ranges, fixed values and constraints on the features.

A point holds a value for each column, as `Encoder.values` gives them: labels are codes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from credband.decisions.explanation import background_of
from credband.decisions.expressions import Comparison, constant, parse_comparisons
from credband.errors import InputError
from credband.features.encoder import UNSEEN, Column
from credband.io.cells import Columns, match, suggestion
from credband.io.notation import DAY, READERS
from credband.model.fitted import FittedModel

DIGITS = 4  # of a range, that a chosen number keeps
OVERHANG = 0.03  # of a range: a sample beyond an end lies on it, where the best often is
TOLERANCE = 1e-9
NEWTON_STEPS = 12


class Space:
    def __init__(
        self,
        models: Sequence[FittedModel],
        vary: Mapping[str, Any] | None = None,
        fix: Mapping[str, Any] | None = None,
        where: str | Iterable[str] | None = None,
    ) -> None:
        self._models = models
        self._owners = {c.name: m for m in reversed(models) for c in m.encoder.columns}
        sized = {name: model for model in reversed(models) for name in model.encoder.sizes}
        self._owners |= sized  # whose parsers check an exposure or trials
        self.names = list(dict.fromkeys(name for model in models for name in model.features))
        self.columns = [_column_of(self._owners[name], name) for name in self.names]
        batches = [batch.name for model in models if (batch := model.encoder.batch)]
        varied, fixed = (
            _by_name(vary, self.names, "vary"),
            _by_name(fix, self.names + batches, "fix"),
        )
        if both := varied.keys() & fixed.keys():
            raise InputError(f"{min(both)!r} is both varied and fixed. Give it once.")
        self._batches = {name: fixed[name] for name in fixed.keys() - self.names}
        self._given = np.isin(self.names, [*varied, *fixed])
        self.held = {n: typical_size(m) for n, m in sized.items() if n not in varied | fixed}
        """An exposure or trials that the user left open. A search would win by changing it."""
        fixed |= self.held

        self._choices: dict[int, np.ndarray] = {}
        """The codes that each label may have."""
        self.low, self.high, self._step = np.zeros((3, len(self.names)))
        for at, column in enumerate(self.columns):
            cells = [fixed[column.name]] * 2 if column.name in fixed else varied.get(column.name)
            (self._add_range if column.kind in READERS else self._add_labels)(at, column, cells)
        self.whole = self._step >= 1
        self.free = np.flatnonzero(self.high > self.low)
        span = np.where(self.high > self.low, self.high - self.low, 1.0)
        fine = 10 ** (np.floor(np.log10(span)) - DIGITS + 1)
        self._span, self._step = span, np.where(self.whole, self._step, fine)
        self._constraints = [
            self._with_codes(comparison)
            for comparison in parse_comparisons(texts(where, "where"), self.names)
        ]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Places in the unit cube of the free columns. `count` is a power of two."""
        cube = qmc.Sobol(max(len(self.free), 1), seed=rng).random(count)[:, : len(self.free)]
        return (cube * (1 + 2 * OVERHANG) - OVERHANG).clip(0, 1)

    def points(self, places: np.ndarray) -> np.ndarray:
        """The points at these places, moved onto the constraints and onto round values."""
        points = np.tile(self.low, (len(places), 1))
        margin = (self._step / 2 * self.whole)[self.free]  # each whole value gets an equal share
        points[:, self.free] += places * (self._span[self.free] + 2 * margin) - margin
        points = points.clip(self.low, self.high)
        for at, codes in self._choices.items():
            points[:, at] = codes[points[:, at].round().astype(int)]
        bound = {name for each in self._constraints for name in each.names}
        numbers = [at for at in self.free.tolist() if at not in self._choices]
        moving = sorted((at for at in numbers if self.names[at] in bound), key=self._fineness)
        for at in set(numbers) - set(moving):
            points[:, at] = self._rounded(points[:, at], at)
        points = self._projected(points, moving)
        for turn, at in enumerate(moving):  # the columns that are left make up for each rounding
            trials = np.array([points, points])
            nearest = trials[0, :, at] = self._rounded(points[:, at], at)
            trials[1, :, at] = self._rounded(
                nearest + np.sign(points[:, at] - nearest) * self._step[at], at
            )
            near, far = np.split(self._projected(np.vstack(list(trials)), moving[turn + 1 :]), 2)
            met = [(self.violation(trial) == 0)[:, None] for trial in (near, far)]
            points = np.select(met, [near, far], near if self.whole[at] else points)
        return points

    def places(self, points: np.ndarray) -> np.ndarray:
        """Roughly the inverse of `points`."""
        points = points.copy()
        for at, codes in self._choices.items():
            points[:, at] = np.searchsorted(codes, points[:, at])
        return np.nan_to_num((points - self.low) / self._span, nan=0.5)[:, self.free].clip(0, 1)

    def differ(self, points: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The most that any column differs, as a share of its range. Another label is 1."""
        apart = np.abs(points - other) / self._span
        apart[:, list(self._choices)] = apart[:, list(self._choices)] > 0
        return apart[:, self.free].max(1, initial=0)

    def violation(self, points: np.ndarray) -> np.ndarray:
        """0 where every constraint holds."""
        gaps, sizes = self._gaps(points)
        return np.where(self._broken(gaps, sizes), np.abs(gaps) / sizes + TOLERANCE, 0).sum(1)

    def admits(self, points: np.ndarray) -> np.ndarray:
        """Which points agree with all that the user asked for. Training's ranges do not count."""
        inside = (self.low <= points) & (points <= self.high)
        for at, codes in self._choices.items():
            inside[:, at] = np.isin(points[:, at], codes)
        return inside[:, self._given].all(1) & (self.violation(points) == 0)

    def at_one_size(self, points: np.ndarray) -> np.ndarray:
        """With any exposure or trials at its held value, so that rows compare by their rates."""
        held = np.array([self.held.get(name, np.nan) for name in self.names])
        return np.where(np.isnan(held), points, held)

    def values(self, points: np.ndarray, model: FittedModel) -> np.ndarray:
        """The points in one model's own order and codes, with any batch last."""
        encoder, columns = model.encoder, []
        for own in encoder.columns:
            cells, ours = points[:, (at := self.names.index(own.name))], self.columns[at]
            if own.kind not in READERS and own is not ours:
                cells = own.codes(np.array(ours.labels + ours.pooled, object))[cells.astype(int)]
            columns.append(cells)
        if encoder.batch:
            columns.append(np.full(len(points), encoder.batches([self._batches])[0]))
        return np.column_stack(columns)

    def rows(self, points: np.ndarray) -> pd.DataFrame:
        """The points as a user would write them."""
        cells: dict[str, Any] = {}
        for column, whole, values in zip(self.columns, self.whole, points.T, strict=True):
            spelled = list(map(column.spell, values.tolist()))
            counts = whole and column.kind == "number" and np.abs(values).max() < 2**53
            cells[column.name] = values.astype(int) if counts else spelled
        return pd.DataFrame(cells | self._batches)

    def require_feasible(self, points: np.ndarray) -> np.ndarray:
        """The distinct ones among these that meet the constraints."""
        if (met := self.violation(points) == 0).any():
            return np.unique(points[met], axis=0)
        nearest = points[[self.violation(points).argmin()]]
        broken = self._constraints[self._broken(*self._gaps(nearest)).argmax()].source
        raise InputError(
            f"No row meets {broken!r:.200} together with the ranges and any other constraints. "
            "Loosen it, or widen a range with --vary: they are those of training by default."
        )

    def _add_range(self, at: int, column: Column, cells: Any) -> None:
        ranges = [_column_of(m, column.name).ends for m in self._sharing(column)]
        low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
        if cells is not None:
            if len(ends := self._read(column, cells)) != 2 or ends[0] > ends[1]:
                raise InputError(f"A range of {column.name!r} is its lowest and highest value.")
            low, high = ends
        elif low > high:
            raise InputError(f"The models saw no common range of {column.name!r}. Give --vary.")
        owner = self._owners[column.name]
        seen = np.r_[background_of(owner)[:, owner.features.index(column.name)], *column.ends]
        self.low[at], self.high[at] = low, high
        if column.kind != "number":
            self._step[at] = next((s for s in (DAY, 60) if not any(np.r_[seen, low, high] % s)), 1)
        elif seen.min() >= 0:  # a design's coded levels, such as -1 and 1, are no counts
            self._step[at] = not any(np.r_[seen, low, high] % 1)

    def _add_labels(self, at: int, column: Column, cells: Any) -> None:
        labels = np.array(column.labels + column.pooled, object)
        if cells is None:
            known = [_column_of(m, column.name).codes(labels) >= 0 for m in self._sharing(column)]
            if not len(codes := np.flatnonzero(np.all(known, 0))):
                raise InputError(f"The models saw no common label of {column.name!r}. Give --fix.")
        else:
            codes = np.unique(self._read(column, cells))
        self._choices[at], self.high[at], self._step[at] = codes, len(codes) - 1, 1

    def _sharing(self, column: Column) -> list[FittedModel]:
        models = [model for model in self._models if column.name in model.features]
        if any(_column_of(model, column.name).kind != column.kind for model in models):
            raise InputError(f"The models read {column.name!r} as different kinds of column.")
        return models

    def _read(self, column: Column, cells: Any) -> np.ndarray:
        """Text may hold several cells: `LOW:HIGH`, or labels between commas."""
        if isinstance(cells, str) and column.kind in READERS:
            parts = cells.split(":")  # a time has colons of its own
            cells = [
                ":".join(half) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
            ]
        elif isinstance(cells, str):
            cells = [cells] if column.codes(np.array([cells], object)) >= 0 else cells.split(",")
        given = np.fromiter(cells if isinstance(cells, Iterable) else [cells], object)
        parser, name = self._owners[column.name].encoder.parser(), column.name
        read = parser.read(Columns({name: given}, lambda _: "the search"), {name: column.kind})
        values = read[name] if column.kind in READERS else column.codes(read[name])
        if not len(values) or np.isnan(values).any():
            raise InputError(f"Give a value of {name!r}, or a range such as 100:500.")
        if column.kind not in READERS and values.min() == UNSEEN:
            label = read[name][values.argmin()]
            hint = suggestion(label, column.labels + column.pooled)
            raise InputError(f"Training saw no label {label!r:.100} of {name!r}.{hint}")
        return values

    def _with_codes(self, comparison: Comparison) -> Comparison:
        """Quoted text becomes a value of the column that it is compared with."""
        left, relation, right, source = comparison
        terms, others = [left, right], (right, left)
        labelled = {c.name for c in self.columns if c.kind not in READERS} & comparison.names
        for at, (term, other) in enumerate(zip((left, right), others, strict=True)):
            if term.text is not None and other.column:
                column = self.columns[self.names.index(other.column)]
                terms[at] = constant(self._read(column, [term.text])[0])
                labelled -= {other.column} if relation in ("==", "!=") else set()
        if labelled or any(term.text is not None for term in terms) or not comparison.names:
            raise InputError(
                f"Cannot use {source!r:.200}. Compare columns of numbers, or a label with == or != "
                "and quoted text."
            )
        return comparison._replace(left=terms[0], right=terms[1])

    def _fineness(self, at: int) -> tuple[bool, float]:
        return not self.whole[at], self._span[at] / self._step[at]

    def _rounded(self, values: np.ndarray, at: int) -> np.ndarray:
        step = self._step[at]
        rounded = (
            (values / step).round() * step if step >= 1 else values.round(-round(math.log10(step)))
        )
        return rounded.clip(self.low[at], self.high[at])

    def _gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points x constraints: the left side less the right, and the size of both."""
        values = dict(zip(self.names, points.T, strict=True))
        sides = np.empty((2, len(points), len(self._constraints)))
        for at, each in enumerate(self._constraints):
            sides[0, :, at], sides[1, :, at] = each.left(values), each.right(values)
        sides = np.where(np.abs(sides).max(0) < 1e150, sides, np.nan)  # such as a division by zero
        return np.nan_to_num(sides[0] - sides[1], nan=1e150), np.fmax(np.abs(sides).sum(0), 1e-150)

    def _broken(self, gaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        relation = np.array([each.relation for each in self._constraints], str)
        equal = np.abs(gaps) <= TOLERANCE * sizes
        cases = [relation == "==", relation == "!=", relation == "<"]
        return np.select(cases, [~equal, equal, gaps >= 0], gaps > 0)

    def _projected(self, points: np.ndarray, moving: list[int]) -> np.ndarray:
        """Gauss-Newton steps onto the broken constraints. A column that hits an end stays there."""
        points, span = points.copy(), self._span[moving]
        active = np.zeros((len(points), len(self._constraints)), bool)
        loose = np.ones((len(points), len(moving)), bool)
        slack = np.array([each.relation != "==" for each in self._constraints]) * TOLERANCE
        for _ in range(NEWTON_STEPS if moving else 0):
            gaps, sizes = self._gaps(points)
            if not (broken := self._broken(gaps, sizes) & loose.any(1, keepdims=True)).any():
                break
            active |= broken
            nudges = np.eye(len(self.names))[moving] * self._span * 1e-7
            nudged = self._gaps(np.vstack([points + nudge for nudge in nudges]))[0]
            slopes = np.stack(np.split(nudged, len(moving)), 2) - gaps[:, :, None]
            slopes *= active[:, :, None] * loose[:, None] / 1e-7
            lengths = np.linalg.norm(slopes, axis=2)
            lengths[lengths == 0] = np.inf
            slopes, misses = slopes / lengths[:, :, None], (gaps + slack * sizes) / lengths
            gram = slopes @ slopes.mT + 1e-12 * np.eye(len(slack))
            step = (slopes.mT @ np.linalg.solve(gram, misses[:, :, None]))[:, :, 0]
            moved = points[:, moving] - step * span * broken.any(1)[:, None]
            points[:, moving] = moved.clip(self.low[moving], self.high[moving])
            loose &= points[:, moving] == moved
        return points


def texts(given: str | Iterable[str] | None, role: str) -> list[str]:
    if not isinstance(given, Iterable | None) or isinstance(given, Mapping):
        raise InputError(f"Give {role} as text, or as a list of texts.")
    return [given] if isinstance(given, str) else list(given or ())


def typical_size(model: FittedModel) -> float:
    """Its exposure or trials in the example row, unless nothing could happen there."""
    (name,) = model.encoder.sizes
    example = model.encoder.example_values[model.features.index(name)]
    return float(example or _column_of(model, name).max)


def _column_of(model: FittedModel, name: str) -> Column:
    return model.encoder.columns[model.features.index(name)]


def _by_name(given: Mapping[str, Any] | None, names: list[str], role: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"Give {role} as a dict, with a column's name as each key.")
    given = {str(key): value for key, value in (given or {}).items()}
    found = match(list(given), names)
    for name in given.keys() - found.keys():
        raise InputError(f"There is no feature {name!r:.100} to {role}.{suggestion(name, names)}")
    return {found[name]: value for name, value in given.items()}
