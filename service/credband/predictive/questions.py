"""What is asked about each row. Only this file knows the names and order of the answers."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError
from credband.schemas import RowWarning

MOMENTS = ("mean", "std", "noise_std", "model_std")
MEAN, STD, NOISE_STD, MODEL_STD = range(len(MOMENTS))
BOUNDS = ("lower", "upper", "mean_lower", "mean_upper")
MOST_CONFIDENCE = 0.995
ASKED = ("level", "p", "threshold")


class Questions(NamedTuple):
    levels: tuple[float, ...] = (0.95,)
    quantiles: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()
    confidence: float | None = None
    """That of each quantile's two one-sided bounds, if it is to have them."""

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> "Questions":
        lists = record["intervals"], record["quantiles"], record["exceedance"]
        pairs = zip(ASKED, lists, strict=True)
        levels, quantiles, thresholds = (tuple(each[key] for each in found) for key, found in pairs)
        # A record has the bounds, but does not say how confident they are.
        bounded = any(each.get("lower") is not None for each in record["quantiles"])
        return cls(levels, quantiles, thresholds, math.nan if bounded else None)

    @property
    def width(self) -> int:
        """How many numbers answer them, for each row."""
        intervals = len(BOUNDS) * len(self.levels)
        return (
            len(MOMENTS)
            + intervals
            + len(self.quantiles) * len(self.of_a_quantile)
            + len(self.thresholds)
        )

    @property
    def of_a_quantile(self) -> tuple[str, ...]:
        return ("value",) if self.confidence is None else ("value", "lower", "upper")

    def check(self) -> None:
        check_fractions(self.levels, "levels")
        check_fractions(self.quantiles, "quantiles")
        if self.confidence is not None:
            check_confidence(self.confidence)
            if not self.quantiles:
                raise InputError(
                    "A confidence is of the quantiles' bounds. Ask for a quantile.", ("confidence",)
                )
        if not all(isinstance(value, Real) and math.isfinite(value) for value in self.thresholds):
            raise InputError("Thresholds must be finite numbers.", ("thresholds",))

    def record(self, line: Iterable[Any]) -> dict[str, Any]:
        """A line of a `Summary`'s table, nested as a `schemas.RowPrediction` is."""
        cells = iter(line)
        return {
            **{name: next(cells) for name in MOMENTS},
            "intervals": [
                {"level": p, **{end: next(cells) for end in BOUNDS}} for p in self.levels
            ],
            "quantiles": [
                {"p": p, **{name: next(cells) for name in self.of_a_quantile}}
                for p in self.quantiles
            ],
            "exceedance": [{"threshold": y, "probability": next(cells)} for y in self.thresholds],
        }

    def line_of(self, record: Mapping[str, Any]) -> Iterator[float]:
        """The inverse of `record`."""
        yield from (record[name] for name in MOMENTS)
        yield from (interval[end] for interval in record["intervals"] for end in BOUNDS)
        yield from (each[name] for each in record["quantiles"] for name in self.of_a_quantile)
        yield from (exceedance["probability"] for exceedance in record["exceedance"])


@lru_cache(256)
def positions(questions: Questions) -> dict[str, Any]:
    """The record that has, in place of each number, its position in a line."""
    return questions.record(count())


class Listing(NamedTuple):
    """The values whose probabilities are listed. A row may have only the first few, or none."""

    values: tuple[float, ...] = ()
    flat: bool = False
    """Whether each has a column in the flat form, which all rows must then have."""
    yes_or_no: bool = False
    """Whether the mean is a probability. The flat form then has its interval."""

    def record(self, line: Iterable[Any]) -> dict[str, Any]:
        """What a row's probabilities add to `Questions.record`."""
        listed = [{"value": y, "probability": p} for y, p in zip(self.values, line, strict=False)]
        return {"probabilities": listed} if listed else {}

    def names(self) -> list[str]:
        """Of the flat form's columns. Each value has all its digits, so that no two are alike."""
        spelled = (repr(value).removesuffix(".0") for value in self.values if self.flat)
        return [f"probability_{value}" for value in spelled]


UNLISTED = Listing()


def _moment(at: int) -> Any:
    return property(lambda self: self.table[:, at])


def _by_question(kind: str, name: str) -> Any:
    return property(
        lambda self: self.table[:, [at[name] for at in positions(self.questions)[kind]]]
    )


@dataclass(frozen=True)
class Summary:
    """The answers. Matrices have a line for each row, and a column for each question."""

    questions: Questions
    table: np.ndarray
    """A line has the answers to `questions`, and then a probability for each listed value."""
    warnings: Mapping[int, list[RowWarning]]
    """Of the rows that have any."""
    listing: Listing = UNLISTED
    listed: Sequence[int] = ()
    """With a listing, how many of its values each row has."""

    mean, std, noise_std, model_std = map(_moment, range(len(MOMENTS)))
    lower, upper, mean_lower, mean_upper = (_by_question("intervals", end) for end in BOUNDS)
    quantiles = _by_question("quantiles", "value")
    quantile_lower, quantile_upper = (_by_question("quantiles", end) for end in BOUNDS[:2])
    exceedance = _by_question("exceedance", "probability")

    def columns(self) -> dict[str, Any]:
        """The flat form: `mean`, ..., `lower_95`, `quantile_0.1`, `exceed_40`, `probability_3`."""
        nested = self.questions.record(self.table.T)
        columns = {name: nested[name] for name in MOMENTS}
        ends = BOUNDS if self.listing.yes_or_no else BOUNDS[:2]
        for interval in nested["intervals"]:
            columns |= {interval_column(end, interval["level"]): interval[end] for end in ends}
        for quantile in nested["quantiles"]:
            columns[name := quantile_column(quantile["p"])] = quantile["value"]
            columns |= {f"{name}_{end}": quantile[end] for end in BOUNDS[:2] if end in quantile}
        columns |= {f"exceed_{e['threshold']:.15g}": e["probability"] for e in nested["exceedance"]}
        columns |= zip(self.listing.names(), self.table.T[self.questions.width :], strict=False)
        columns["warnings"] = texts = [""] * len(self.table)
        for row, warnings in self.warnings.items():
            texts[row] = spell_warnings(warnings)
        return columns


def interval_column(end: str, level: float) -> str:
    return f"{end}_{100 * level:.14g}"


def quantile_column(p: float) -> str:
    return f"quantile_{p:.15g}"


def spell_warnings(warnings: Iterable[RowWarning]) -> str:
    """As one cell of a table."""
    return "; ".join(": ".join(filter(None, (w["code"], w["column"]))) for w in warnings)


def check_confidence(confidence: Any) -> None:
    """A few hundred draws resolve no more."""
    if not (isinstance(confidence, Real) and 0.5 <= float(confidence) <= MOST_CONFIDENCE):
        message = (
            f"A confidence is from 0.5 to {MOST_CONFIDENCE}, such as 0.95, not {confidence!r:.40}."
        )
        raise InputError(message, ("confidence",))


def check_fractions(values: Iterable[Any], name: str) -> None:
    """Refuse levels or probabilities outside (0, 1). `name` is the request's key for them."""
    for index, value in enumerate(values):
        number = float(value) if isinstance(value, Real) else np.nan
        if not 0 < number < 1:
            hint = f" For {number:g}%, write {number / 100:g}." if 1 < number < 100 else ""
            message = f"A {name[:-1]} must be a fraction above 0 and below 1, not {value!r}.{hint}"
            raise InputError(message, (name, index))
