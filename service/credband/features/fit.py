"""Make the encoder: from each column's training values, the inputs that stand for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from credband.features.background import draw_background
from credband.features.disclosure import shown_labels, shown_values
from credband.features.encoder import Column, Encoder
from credband.features.inputs import (
    ASINH,
    CODE,
    EQUALS,
    LINEAR,
    NO_LABEL_CODE,
    SINE,
    SIZES,
    WEEKEND,
    ZERO,
    Input,
)
from credband.features.novelty import fit_clusters
from credband.io.notation import DAY, READERS, Kind
from credband.io.parser import ColumnFormat
from credband.io.values import floats

LABEL_INPUTS = 1024  # for all columns together
LABELS = (4, 64)  # the least and the most that one column may keep
WEEK, YEAR = 7 * DAY, 365.2425 * DAY
ROUND_THE_CLOCK = DAY / 8  # the longest pause between times that fill the day
A_SATURDAY = 2 * DAY
FEW_VALUES = 12
FEWEST_DECADES, UNEVEN = 2, 0.08
HEAVY_KURTOSIS = 6.0
HEAVY_REACH = 8.0  # in robust standard deviations


def fit_encoder(
    arrays: Iterable[np.ndarray],
    kinds: Mapping[str, Kind],
    formats: Mapping[str, ColumnFormat],
    missing: tuple[str, ...],
    tame_tails: bool = True,
    sizes: Mapping[str, str] = {},
) -> Encoder:
    """`sizes` has the role of any column that is the exposure or the trials."""
    label_columns = sum(kind not in READERS for kind in kinds.values())
    most_labels = int(np.clip(LABEL_INPUTS // max(label_columns, 1), *LABELS))
    columns, inputs, codes, size = [], [], [], []
    for at, ((name, kind), cells) in enumerate(zip(kinds.items(), arrays, strict=True)):
        if kind in READERS:
            values = floats(cells, kind, lambda text: None, ())
            seen = _present(values)
            typical = float(np.quantile(seen, 0.5, method="lower"))
            whole_day = kind == "time" and _fill_the_day(seen)
            low, high = (0.0, DAY) if whole_day else (float(seen.min()), float(seen.max()))
            column_format = formats.get(name, ColumnFormat())
            column = Column(
                name,
                kind,
                low,
                typical,
                high,
                (),
                (),
                column_format.convention,
                column_format.zoned,
            )
            few, counts = np.unique(seen, return_counts=True)
            if kind == "number" and are_few(few, len(seen)):
                column = replace(
                    column, values=tuple(few.tolist()), shown=shown_values(few, counts)
                )
        else:
            column = _label_column(name, kind, cells, most_labels)
            values = column.codes(cells)
        columns.append(column)
        if name in sizes:
            size.append(Input(at, SIZES[sizes[name]]))
            continue
        inputs += _inputs(at, column, values, tame_tails)
        if kind not in READERS:
            learned = learns_from_gaps(int(np.isnan(values).sum()), len(values))
            codes.append(Input(at, CODE, absent=NO_LABEL_CODE if learned else np.nan))
    units = {
        name: column_format.unit for name, column_format in formats.items() if column_format.unit
    }
    return Encoder(tuple(columns), np.array(inputs + codes + size, float), missing, units)


def are_few(distinct: np.ndarray, rows: int) -> bool:
    return len(distinct) <= min(FEW_VALUES, rows / 2)


def learns_from_gaps(gaps: int, rows: int) -> bool:
    """Whether enough cells are empty for the networks to learn what an empty one means."""
    return gaps >= np.clip(0.05 * rows, 10, 40)


def fewest_for_a_label(rows: int) -> float:
    return max(min(rows // 20, 5), rows / 200, 2)


def _present(values: np.ndarray) -> np.ndarray:
    """A part of a table may have no value at all in a sparse column."""
    seen = values[~np.isnan(values)]
    return seen if len(seen) else np.zeros(1)


def _fill_the_day(times: np.ndarray) -> bool:
    """Whether they go round the clock, and midnight is a pause like any other."""
    pauses = np.diff(np.unique(times))
    usual = float(np.median(pauses)) if len(pauses) else 0.0
    return _on_a_clock(times) and DAY - np.ptp(times) <= usual <= ROUND_THE_CLOCK


def _on_a_clock(times: np.ndarray) -> bool:
    return bool(times.min() >= 0 and times.max() <= DAY)


def _label_column(name: str, kind: Kind, cells: np.ndarray, most: int) -> Column:
    counts = Counter(label for label in cells.tolist() if label is not None) or Counter("?")
    ranked = sorted(counts, key=lambda label: (-counts[label], label.casefold()))
    common = sum(count >= fewest_for_a_label(len(cells)) for count in counts.values())
    kept = max(min(common, most), 1)
    kept += len(ranked) == kept + 1  # a pool of one is that label
    labels, pooled = tuple(ranked[:kept]), tuple(ranked[kept:])
    shown = shown_labels(np.array([counts[label] for label in ranked]), len(cells))
    return Column(name, kind, 0.0, 0.0, float(kept - (not pooled)), labels, pooled, shown=shown)


def _inputs(at: int, column: Column, values: np.ndarray, tame_tails: bool) -> list[Input]:
    seen, gaps = _present(values), np.isnan(values)
    learned = learns_from_gaps(int(gaps.sum()), len(values))
    if column.kind == "number":
        inputs = [_number(at, seen) if tame_tails else Input(at, LINEAR, *_mean_and_std(seen))]
    elif column.kind == "date":
        inputs = [Input(at, LINEAR, *_mean_and_std(seen)), *_calendar(at, seen)]
    elif column.kind == "time":
        # Nothing tells a time of day from an elapsed one, so the networks get both where both fit.
        inputs = [Input(at, LINEAR, *_mean_and_std(seen))]
        if _on_a_clock(seen) and np.ptp(seen) > DAY / 2:
            inputs += [*_cycle(at, DAY), *_cycle(at, DAY / 2)]
    else:
        pooled = np.minimum(seen, column.max)
        codes = range(1 if column.max == 1 else int(column.max) + 1)
        inputs = [Input(at, EQUALS, code, 1.0, np.mean(pooled == code), 0.5) for code in codes]
    if not learned:
        return inputs
    flag = Input(at, ZERO, mean=gaps.mean(), std=0.5, absent=2 * (1 - gaps.mean()))
    return [*(each._replace(absent=0.0) for each in inputs), flag]


def _number(at: int, seen: np.ndarray) -> Input:
    """A long tail is drawn in by asinh, which is straight near its origin and a log beyond."""
    if _sweeps_decades(seen):
        unit = float(seen[seen > 0].min())
        return Input(at, ASINH, 0.0, unit, *_mean_and_std(np.arcsinh(seen / unit)))
    mean, std = _mean_and_std(seen)
    z = seen / std - mean / std
    apart = np.abs(z - np.median(z))
    spread = 1.48 * np.median(apart[apart > 0]) if apart.any() else 1.0
    if _kurtosis(z) < HEAVY_KURTOSIS or apart.max() < HEAVY_REACH * spread:
        return Input(at, LINEAR, mean, std)
    bends = [(float(np.median(seen)), spread * std)]
    if seen.min() >= 0:
        bends.append((0.0, float(np.quantile(seen[seen > 0], 0.05))))
    with np.errstate(over="ignore"):
        bent = {b: np.arcsinh(((seen - b[0]) / b[1]).clip(-1e300, 1e300)) for b in bends}
    best = min(bent, key=lambda bend: _kurtosis(bent[bend]))
    return Input(at, ASINH, *best, *_mean_and_std(bent[best]))


def _sweeps_decades(seen: np.ndarray) -> bool:
    """Whether its values lie evenly on a log scale, as a dilution series does.

    Any skewed measurement may do so over one decade, but a few repeated levels were chosen so.
    """
    logs = np.log10(np.unique(seen[seen > 0]))
    are_levels = len(logs) <= min(FEW_VALUES, 0.75 * len(seen))  # duplicates, less some lost
    fewest = 1 if are_levels else FEWEST_DECADES
    if seen.min() < 0 or len(logs) < 4 or not fewest <= np.ptp(logs) < 100:
        return False
    return np.abs(logs - np.linspace(logs[0], logs[-1], len(logs))).mean() < UNEVEN * np.ptp(logs)


def _calendar(at: int, seen: np.ndarray) -> Iterator[Input]:
    """Only cycles that the rows go round more than once, and sample more finely than that."""
    span = np.ptp(seen)
    step = np.median(np.diff(np.unique(seen))) if span else np.inf
    if span > 1.5 * YEAR and step < YEAR / 3:
        yield from _cycle(at, YEAR)
    if span > 2 * WEEK and step < WEEK / 2:
        yield from _cycle(at, WEEK)
        yield Input(at, WEEKEND, A_SATURDAY, WEEK, 2 / 7, 0.5)
    if span > 2 * DAY and len(np.unique(seen % DAY)) > 2:
        yield from (*_cycle(at, DAY), *_cycle(at, DAY / 2))


def _cycle(at: int, period: float) -> list[Input]:
    return [Input(at, SINE, origin, period, std=0.5**0.5) for origin in (0.0, -period / 4)]


def _mean_and_std(values: np.ndarray) -> tuple[float, float]:
    # Scaling by a power of two is exact, and keeps the squares of huge or tiny values finite.
    _, exponent = np.frexp(np.abs(values).max())
    unit = np.ldexp(values, -exponent)
    mean, std = np.ldexp([unit.mean(), unit.std()], exponent).tolist()
    return mean, max(std, float(np.finfo(float).tiny)) if np.ptp(unit) else 1.0


def _kurtosis(values: np.ndarray) -> float:
    squares = np.square(values - values.mean())
    return float(np.square(squares).mean() / (squares.mean() ** 2 or 1.0))


def with_outline(encoder: Encoder, values: np.ndarray) -> Encoder:
    """One that knows where these training rows lie."""
    typical = np.array([column.typical for column in encoder.columns])
    inputs, _ = encoder.inputs_of(values)
    clusters = fit_clusters(inputs, np.flatnonzero(np.isin(encoder.inputs[:, 1], (LINEAR, ASINH))))
    return replace(encoder, background=draw_background(values, typical), clusters=clusters)
