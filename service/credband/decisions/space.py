"""The rows that a search may choose: an axis for each column, and constraints among them.

A point holds a value for each axis. Its place lies in the unit cube of those that are free.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from credband.decisions.axes import (
    Axis,
    column_of,
    fixed_axis,
    read_known,
    recoded,
    varied_axis,
)
from credband.decisions.constraints import TOLERANCE, Constraints
from credband.decisions.expressions import Comparison, Term, constant, parse_comparisons
from credband.errors import InputError
from credband.features.encoder import label_key
from credband.io import cells
from credband.io.frames import in_zones, parse_part
from credband.io.notation import Kind
from credband.io.parser import Parser
from credband.io.table import open_table
from credband.io.values import floats
from credband.model.fitted import FittedModel
from credband.model.runs import MixtureTotal
from credband.model.tables import open_for
from credband.problem import SearchProblem
from credband.recipe import Reading
from credband.support.limits import MOST_COLUMNS, require_at_most

OVERHANG = 0.03  # of a range: a sample beyond an end lies on it, where the best often is
MOST_PENDING = 1000
REPLACING = "A --where on that sum replaces this."


class Space:
    def __init__(
        self, models: Sequence[FittedModel], problem: SearchProblem, keep_totals: bool = True
    ) -> None:
        """With no models, the problem alone says which columns there are."""
        self._models, self.notes = models, list[str]()
        self._batch_names = [batch.name for model in models if (batch := model.encoder.batch)]
        features = list(dict.fromkeys(name for model in models for name in model.features))
        # A column that was the same in every run so far is set aside, but is still to be set.
        aside = [name for model in models for name in model.diagnostics.get("set_aside", ())]
        aside = [name for name in aside if name not in [model.target for model in models]]
        known = [*features, *aside] if models else [*problem.vary, *problem.fix]
        varied = by_name(problem.vary, [n for n in known if n not in self._batch_names], "vary")
        fixed = by_name(problem.fix, [*known, *self._batch_names], "fix")
        if both := varied.keys() & fixed.keys():
            raise InputError(f"{min(both)!r} is both varied and fixed. Give it once.")
        self._batches = {name: fixed.pop(name) for name in self._batch_names if name in fixed}
        for name, cell in self._batches.items():
            if not pd.api.types.is_scalar(cell):
                raise InputError(f"Fix {name!r} at one label.")
        self.names = list(dict.fromkeys([*features, *varied, *fixed]))
        require_at_most(len(self.names), MOST_COLUMNS, "columns", "Keep only those that matter.")
        self._asked = varied.keys() | fixed.keys()
        for name in [*varied, *fixed] if models else ():
            if name not in features:
                self.notes.append(f"No model reads {name!r}, so its value changes no prediction.")

        sized = {name: model for model in reversed(models) for name in model.encoder.sizes}
        self.held = {n: _typical_size(m) for n, m in sized.items() if n not in self._asked}
        """An exposure or trials that the user left open. A search would win by changing it."""
        for name, size in self.held.items():
            self.notes.append(f"{name!r} is held at a typical {size:g}. Fix or vary it to choose.")
        self.axes = [self._axis(name, varied, fixed | self.held) for name in self.names]
        self.free = [at for at, axis in enumerate(self.axes) if axis.high > axis.low]

        stated = [self._with_codes(each) for each in parse_comparisons(problem.where, self.names)]
        self.trained_totals = [total for model in models for total in model.runs.totals]
        totals = list(self._totals(stated)) if keep_totals else []
        self.constraints = Constraints([*stated, *map(_as_comparison, totals)], self.axes)
        for total in totals:
            source = _as_comparison(total).source
            self.notes.append(f"Every training row has {source}, so these rows do too.")

    def sample(
        self, count: int, rng: np.random.Generator, overhang: float = OVERHANG
    ) -> np.ndarray:
        """Places from a Sobol sequence. `count` is a power of two."""
        cube = qmc.Sobol(max(len(self.free), 1), seed=rng).random(count)[:, : len(self.free)]
        return (cube * (1 + 2 * overhang) - overhang).clip(0, 1)

    def points(self, places: np.ndarray, stir: np.random.Generator | None = None) -> np.ndarray:
        """Those at these places, moved onto the constraints and onto round values."""
        points = np.tile([axis.low for axis in self.axes], (len(places), 1)).astype(float)
        for at, along in zip(self.free, places.T, strict=True):
            axis = self.axes[at]
            points[:, at] = axis.value_at(along)
            if axis.levels is None and at not in self.constraints.bound:
                points[:, at] = axis.rounded(points[:, at])
        points = self.constraints.projected(points, self.constraints.bound)
        return self.constraints.rounded(self.constraints.stirred(points, stir) if stir else points)

    def places(self, points: np.ndarray) -> np.ndarray:
        """Roughly the inverse of `points`."""
        places = [self.axes[at].place_of(points[:, at]) for at in self.free]
        return np.nan_to_num(np.reshape(places, (len(self.free), len(points))).T, nan=0.5).clip(
            0, 1
        )

    def differ(self, places: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The most that any column differs, as a share of its range. Another label is 1."""
        apart = np.abs(places - other)
        return np.where([self.axes[at].is_label for at in self.free], apart > 0, apart).max(
            1, initial=0
        )

    def admits(self, points: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Which points agree with all that the user asked for. Training's ranges do not count."""
        pairs = zip(self.axes, points.T, strict=True)
        inside = [axis.holds(values) for axis, values in pairs if axis.name in self._asked]
        return np.all([*inside, self.constraints.violation(points) <= slack], 0)

    def feasible(self, points: np.ndarray) -> np.ndarray:
        """The distinct ones among these that meet the constraints. There must be some."""
        if (met := self.constraints.violation(points) == 0).any():
            return distinct(points[met])
        hardest = self.constraints.hardest(points).source
        raise InputError(
            f"No row meets {hardest!r:.200} together with the ranges and any other constraints. "
            + "".join(f"{note} {REPLACING} " for note in self.notes if hardest in note)
            + "Loosen it, or widen a range with --vary"
            + (": they are those of training by default." if self._models else ".")
        )

    def at_one_size(self, points: np.ndarray) -> np.ndarray:
        """With any exposure or trials at its held value, so that rows compare by their rates."""
        held = np.array([self.held.get(name, np.nan) for name in self.names])
        return np.where(np.isnan(held), points, held)

    def values(self, points: np.ndarray, model: FittedModel) -> np.ndarray:
        """The points in one model's own order and codes, with any batch last."""
        encoder, columns = model.encoder, []
        for own in encoder.columns:
            at = self.names.index(own.name)
            columns.append(recoded(points[:, at], self.axes[at].column, own))
        if encoder.batch:
            columns.append(np.full(len(points), encoder.batches([self._batches])[0]))
        return np.column_stack(columns)

    def from_values(self, values: np.ndarray, model: FittedModel) -> np.ndarray:
        """The inverse of `values`. Other columns, and any size, are at their lowest."""
        points = np.tile([axis.low for axis in self.axes], (len(values), 1)).astype(float)
        for own, column in zip(model.encoder.columns, values.T, strict=False):
            if own.name not in model.encoder.sizes:
                at = self.names.index(own.name)
                points[:, at] = recoded(column, own, self.axes[at].column)
        return points

    def rows(self, points: np.ndarray) -> pd.DataFrame:
        """The points as a user would write them."""
        pairs = zip(self.axes, points.T, strict=True)
        return pd.DataFrame({axis.name: axis.spell(v) for axis, v in pairs} | self._batches)

    def read(self, source: Any, reading: Reading) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Each part of a table or of a list of rows, as it was given and as values."""
        if isinstance(source, list):
            cells.require_rows(source)
            lines = cells.lines(source, self.names)
            keyed = all(isinstance(row, Mapping) for row in source)
            source = pd.DataFrame(source if keyed else lines, None, None if keyed else self.names)
        if self._models:
            opened = open_for(self._models[0], source, reading)
        else:
            opened = open_table(source, reading, self.names)
        with opened as table:
            names = cells.locate(self.names, table.names)
            names |= cells.match(self._batch_names, table.names)
            kinds: dict[str, Kind] = dict.fromkeys(names, "label")
            kinds |= {axis.name: axis.column.kind for axis in self.axes}
            parser = self._parser(reading, table.separator)
            for part in table.parts:
                values = parse_part(part, names, kinds, parser, table.is_laid_out)
                fixed = {n: cell for n, cell in self._batches.items() if n not in values}
                yield part, in_zones(values, parser).assign(**fixed)

    def in_batch(self, values: pd.DataFrame) -> np.ndarray:
        """Which rows of a part that `read` gave are of the batch that the user fixed, if any."""
        same = np.ones(len(values), bool)
        for name, cell in self._batches.items():
            same &= [label_key(str(own)) == label_key(str(cell)) for own in values[name]]
        return same

    def from_frame(self, values: pd.DataFrame) -> np.ndarray:
        """The points of a part that `read` gave."""
        columns = [(axis.column, cells.as_array(values[axis.name])) for axis in self.axes]
        return np.column_stack(
            [
                column.codes(own) if column.labels else floats(own, column.kind, lambda _: None, ())
                for column, own in columns
            ]
        )

    def pending(self, table: Any, reading: Reading) -> np.ndarray:
        points = np.empty((0, len(self.axes)))
        if not (table is None or (isinstance(table, list | pd.DataFrame) and not len(table))):
            for _, values in self.read(table, reading):
                points = np.vstack([points, self.from_frame(values)])
                require_at_most(len(points), MOST_PENDING, "pending rows", "Train on some of them.")
        return points

    def _axis(self, name: str, varied: Mapping[str, Any], fixed: Mapping[str, Any]) -> Axis:
        models, parser = [m for m in self._models if name in m.features], self._parser(Reading())
        if name in fixed:
            return fixed_axis(name, models, parser, fixed[name])
        if not models and varied[name] is None:
            raise InputError(f"Give a range of {name!r}, such as 100:500, or its levels.")
        return varied_axis(name, models, parser, varied.get(name))

    def _parser(self, reading: Reading, separator: str = ",") -> Parser:
        """One that knows every model's conventions."""
        own = [model.encoder.parser(reading) for model in reversed(self._models)]
        formats = {name: each for parser in own for name, each in parser.formats.items()}
        sizes = {name: role for parser in own for name, role in parser.sizes.items()}
        return Parser(own[-1].reading if own else reading, separator, formats, sizes=sizes)

    def _totals(self, stated: Sequence[Comparison]) -> Iterator[MixtureTotal]:
        """Unless the user's own constraint, or fixed values, settle the parts' sum."""
        settled = [{axis.name for axis in self.axes if axis.low == axis.high}]
        for total in self.trained_totals:
            is_settled = any(names >= set(total.parts) for names in settled)
            if not (is_settled or any(self._reads_sum(each, total) for each in stated)):
                settled.append(set(total.parts))
                yield total

    def _reads_sum(self, comparison: Comparison, total: MixtureTotal) -> bool:
        """If so, it is the same however the total is shared out. A cost or a ratio is not."""
        shares = np.random.default_rng(0).dirichlet(np.ones(len(total.parts)), 2).T
        values = {axis.name: np.full(2, axis.high) for axis in self.axes}
        values |= dict(zip(total.parts, total.total * shares, strict=True))
        left, right = (side(values) * np.ones(2) for side in (comparison.left, comparison.right))
        is_same = np.ptp(left - right) <= TOLERANCE * (np.abs(left) + np.abs(right)).max()
        return comparison.names >= set(total.parts) and bool(is_same)

    def _with_codes(self, comparison: Comparison) -> Comparison:
        """Quoted text becomes a value of the column that it is compared with."""
        left, relation, right, source = comparison
        terms, others = [left, right], (right, left)
        labelled = {axis.name for axis in self.axes if axis.is_label} & comparison.names
        for at, (term, other) in enumerate(zip((left, right), others, strict=True)):
            if term.text is not None and other.column:
                column = self.axes[self.names.index(other.column)].column
                terms[at] = constant(read_known(column, self._parser(Reading()), [term.text])[0])
                labelled -= {other.column} if relation in ("==", "!=") else set()
        if labelled or any(term.text is not None for term in terms) or not comparison.names:
            raise InputError(
                f"Cannot use {source!r:.200}. Compare columns of numbers, or a label with == or != "
                "and quoted text."
            )
        return comparison._replace(left=terms[0], right=terms[1])


def distinct(points: np.ndarray) -> np.ndarray:
    """In their own order."""
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def by_name(given: Mapping[str, Any], names: Sequence[str], role: str) -> dict[str, Any]:
    found = cells.match(list(given), names)
    if unknown := [name for name in given if name not in found]:
        hint = cells.suggestion(unknown[0], names)
        raise InputError(f"There is no feature {unknown[0]!r:.100} to {role}.{hint}")
    return {found[name]: value for name, value in given.items()}


def _as_comparison(total: MixtureTotal) -> Comparison:
    summed = Term(lambda values: sum(values[name] for name in total.parts), frozenset(total.parts))
    text = f"{' + '.join(total.parts)} = {total.total:.15g}"
    return Comparison(summed, "==", constant(total.total), text)


def _typical_size(model: FittedModel) -> float:
    """Its exposure or trials in the example row, unless nothing could happen there."""
    (name,) = model.encoder.sizes
    example = model.encoder.example_values[model.features.index(name)]
    return float(example or column_of(model, name).max)
