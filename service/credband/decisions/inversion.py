"""Inverse prediction: the value of one feature that explains a measurement, or gives a mean.

The interval is every value at which the target lies within the prediction's own interval, as in
Fieller's method. So it needs no prior on the feature, and it serves every type of target.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.features.encoder import Column
from credband.features.inputs import ASINH, Input
from credband.io import cells
from credband.io.frames import parse_part
from credband.io.notation import READERS, Kind
from credband.io.targets import MARKS, Roles, observe, read_sides
from credband.io.two_words import TwoWords
from credband.model.fitted import FittedModel
from credband.model.prediction import Prediction, as_measured, cdf_range, summarise, sums_counts
from credband.model.tables import feature_to_solve, labels_of
from credband.observations import Observations
from credband.predictive.questions import Questions, check_fractions, spell_warnings
from credband.schemas import RowWarning

POINTS = 96  # steps across the training range. The search goes on for half as far to each side
FINER, ROUNDS = 12, 4  # each end is found to this part of a step, so many times over
MOST_NAMED = 4
NUMBERS = ("estimate", "lower", "upper")

Probe = Callable[[np.ndarray], np.ndarray]
"""For values of the feature: how far the target is above the interval, the centre, and below it."""


class Inversion(NamedTuple):
    """As `Encoder.values` has them. NaN is no solution, and an infinite end is open."""

    estimate: float
    lower: float
    upper: float
    warnings: list[RowWarning]


class Inversions(NamedTuple):
    column: Column
    rows: list[Inversion]

    def to_records(self) -> list[dict[str, Any]]:
        """As JSON has them: null for no solution, and for an open end."""
        return [
            {
                **{
                    name: self.column.spell(value) if math.isfinite(value) else None
                    for name, value in zip(NUMBERS, row[:3], strict=True)
                },
                "warnings": row.warnings,
            }
            for row in self.rows
        ]

    def to_frame(self, index: pd.Index | None = None) -> pd.DataFrame:
        """A number's open end is infinite. Dates and times are spelled as in JSON."""
        lines = self.rows if self.column.kind == "number" else self.to_records()
        frame = pd.DataFrame(lines, index, Inversion._fields)
        return frame.assign(warnings=[spell_warnings(row.warnings) for row in self.rows])


def invert(model: FittedModel, rows: Any, feature: str, of: str, level: float) -> Inversions:
    """`rows` are a frame, or dicts. Any values that they have of the feature are not read."""
    check_fractions([level], "levels")
    if of not in PROBES:
        raise InputError(f"`of` is 'measurement' or 'mean', and not {of!r:.40}.", ("of",))
    column = _column(model, feature)
    at, frame = model.features.index(column.name), _with_a_stand_in(model, rows, column)
    values, observed = model.encoder.values(frame), _targets(model, rows, of)
    if model.encoder.batch:
        values = np.column_stack([values, model.encoder.batches(rows)])
    grid, found = _grid(model, column), []
    for row, warned in enumerate(model.predict(frame).warnings):
        probe = partial(_probe, model, values[row], at, observed[row : row + 1], of, level)
        found.append(_solve(probe, grid, column))
        found[-1].warnings.extend(
            each for each in warned if each["column"] not in (None, column.name)
        )
    return Inversions(column, found)


def _column(model: FittedModel, feature: str) -> Column:
    name = feature_to_solve(model, feature)
    column = model.encoder.columns[model.features.index(name)]
    if column.kind not in READERS:
        raise InputError(
            f"{name!r} has labels, so nothing lies between its values. Solve for a number, or "
            "predict a row with each label.",
            ("feature",),
        )
    return column


def _with_a_stand_in(model: FittedModel, rows: Any, column: Column) -> Any:
    """The rows with a typical value of the feature, so that they can be read as any others."""
    cells.require_rows(rows)
    typical = column.spell(column.typical)
    if cells.is_frame(rows):
        frame = cells.as_pandas(rows)
        own = cells.match([column.name], list(frame)).values()
        return frame.drop(columns=list(own)).assign(**{column.name: typical})
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            "Give each row as values keyed by column name, with its target.", ("rows",)
        )
    return [{**row, column.name: typical} for row in rows]


def _targets(model: FittedModel, rows: Any, of: str) -> Observations:
    """A measurement is read as `evaluate` reads it, with any columns that qualify it."""
    name, parser, measured = model.target, model.encoder.parser(), of == "measurement"
    named = Roles.named(model.recipe) if measured else {}
    given = pd.DataFrame(
        {each: cells.optional_column(rows, each) for each in (name, *named.values())},
        _numbering(rows),
    )
    roles = Roles(name, **{role: each for role, each in named.items() if given[each].notna().any()})
    roles, words = roles._replace(weight=None), TwoWords(labels_of(model) if measured else ())
    sides = np.zeros(len(given), np.int8) if words.expected else read_sides(given, name, parser)
    kinds: dict[str, Kind] = {name: "label" if words.expected else "number"}
    kinds |= {each: "label" if r in MARKS else "number" for each, r in roles.qualifiers.items()}
    frame = parse_part(given, {each: each for each in kinds}, kinds, parser, False)
    fault = "has no {!r}. Give the value to be explained or reached."
    _refuse(frame[name].isna(), fault, cells.MissingColumnError)
    if words.expected:
        frame[name], _ = words.read(frame[name])
    observed, y = observe(frame, sides, name, roles, parser), frame[name]
    is_limit = pd.Series(observed.censoring != 0, y.index, name=name)
    if not measured:
        _refuse(is_limit, "has a limit in {!r}. A mean to be reached is a number, and no limit.")
    elif sums_counts(model.ensemble.posterior):
        advice = "Give a whole number from 0 up, or ask for a mean."
        _refuse(((y < 0) | (y % 1 != 0)) & ~is_limit, "has no count in {!r}. " + advice)
    return observed


def _numbering(rows: Any) -> pd.Index:
    """A table that was read from a file keeps its own."""
    if isinstance(rows, pd.DataFrame) and rows.index.name in ("line", "row"):
        return rows.index
    return pd.RangeIndex(1, len(rows) + 1, name="row")


def _refuse(wrong: pd.Series, fault: str, error: type[InputError] = InputError) -> None:
    """`fault` has a place for the column's name."""
    if wrong.any():
        place, name = f"{wrong.index.name} {wrong.idxmax()}".capitalize(), str(wrong.name)
        raise error(f"{place} {fault.format(name)}", ("rows", int(wrong.argmax()), name))


def _probe(
    model: FittedModel,
    line: np.ndarray,
    at: int,
    target: Observations,
    of: str,
    level: float,
    x: np.ndarray,
) -> np.ndarray:
    lines = np.tile(line, (len(x), 1))
    lines[:, at] = x
    return PROBES[of](model.predict_values(lines), target[np.zeros(len(x), int)], level)


def _as_a_measurement(prediction: Prediction, target: Observations, level: float) -> np.ndarray:
    below, at_most = cdf_range(as_measured(prediction, target), target)
    return np.array([below - (1 + level) / 2, below + at_most - 1, (1 - level) / 2 - at_most])


def _as_a_mean(prediction: Prediction, target: Observations, level: float) -> np.ndarray:
    found, y = summarise(prediction, Questions((level,))), target.values
    return np.array([y - found.mean_upper[:, 0], y - found.mean, found.mean_lower[:, 0] - y])


PROBES = {"measurement": _as_a_measurement, "mean": _as_a_mean}


def _grid(model: FittedModel, column: Column) -> np.ndarray:
    """Even steps on the scale that the model sees. What was never negative stays so."""
    lines = model.encoder.inputs
    first = Input(*lines[lines[:, 0] == model.features.index(column.name)][0])
    ends, steps = (
        np.array([column.min, column.max]),
        np.arange(-POINTS // 2, 3 * POINTS // 2 + 1) / POINTS,
    )
    if first.function == ASINH:
        low, high = np.arcsinh((ends - first.origin) / first.unit)
        grid = first.origin + first.unit * np.sinh(low + (high - low) * steps)
    else:
        grid = ends[0] + (np.ptp(ends) or abs(ends[0]) or 1) * steps
    return np.unique(np.r_[grid.clip(0 if column.min >= 0 else -np.inf), ends])


def _solve(probe: Probe, grid: np.ndarray, column: Column) -> Inversion:
    found = probe(grid)
    inside = (grid[1:] > column.min) & (grid[:-1] < column.max)
    # Far from the rows anything is possible, so a stretch must reach them or hold a solution.
    fits, crossed = _fits(found), _crosses(found)
    edges = np.flatnonzero(np.diff(np.r_[False, fits, False])).reshape(-1, 2)
    stretches = [np.arange(*edge) for edge in edges]
    if near := [each for each in stretches if inside[each].any()]:
        stretches = near
    else:
        stretches = [each for each in stretches if crossed[each].any()]
    if not stretches:
        return Inversion(np.nan, np.nan, np.nan, [_no_solution(column, grid)])

    first, last = stretches[0][0], stretches[-1][-1]
    if first or found[::2, 0].max() > 0:
        lower = _narrow(probe, grid, first, _fits, 0)
    else:  # open, unless the grid stops at zero
        lower = -np.inf if grid[0] else 0.0
    is_closed = last < len(fits) - 1 or found[::2, -1].max() > 0
    upper = _narrow(probe, grid, last, _fits, -1) if is_closed else np.inf
    steps = np.concatenate([each[crossed[each]] for each in stretches])
    steps = steps[inside[steps]] if inside[steps].any() else steps
    if not len(steps):
        return Inversion(np.nan, lower, upper, [_no_solution(column, grid)])
    roots = [_narrow(probe, grid, step, _crosses, 0) for step in steps[:MOST_NAMED]]
    estimate, warnings = roots[0], []
    if len(stretches) > 1 or len(steps) > 1:
        warnings.append(_several(column, roots, len(steps)))
    if not column.min <= estimate <= column.max:
        warnings.append(column.warning(_rounded(column, estimate)))
    return Inversion(estimate, min(lower, estimate), max(upper, estimate), warnings)


def _fits(found: np.ndarray) -> np.ndarray:
    """For each step, whether the target can lie within the interval there."""
    return (np.minimum(found[::2, 1:], found[::2, :-1]) <= 0).all(0)


def _crosses(found: np.ndarray) -> np.ndarray:
    return np.diff(found[1] > 0)


def _narrow(
    probe: Probe, grid: np.ndarray, step: int, holds: Callable[[np.ndarray], np.ndarray], which: int
) -> float:
    """The first or the last place within a step of the grid at which a condition holds."""
    low, high = grid[step : step + 2]
    for _ in range(ROUNDS):
        x = np.linspace(low, high, FINER + 1)
        if len(places := np.flatnonzero(holds(probe(x)))):
            low, high = x[places[which] :][:2]
    return float(low + high) / 2


def _rounded(column: Column, value: float) -> float:
    """For a message: to a millionth of the training range."""
    span = column.max - column.min
    return round(float(value), 6 - math.ceil(math.log10(span))) if 0 < span < math.inf else value


def _no_solution(column: Column, grid: np.ndarray) -> RowWarning:
    span = " to ".join(column.show(_rounded(column, end)) for end in grid[[0, -1]])
    message = f"The prediction reaches the target at no value from {span}."
    return RowWarning(code="no_solution", column=column.name, message=message)


def _several(column: Column, roots: list[float], count: int) -> RowWarning:
    named = ", ".join(column.show(_rounded(column, root)) for root in roots)
    named += " and more" * (count > len(roots))
    message = (
        f"Values far apart can give the target. It is reached at {named}. The interval spans all. "
        "If the curve cannot turn, train with --increasing or --decreasing."
    )
    return RowWarning(code="several_solutions", column=column.name, message=message)
