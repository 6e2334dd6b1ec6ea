"""A feature column, as training saw it. Its cells become one float each: a label becomes a code."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, get_args

import numpy as np
from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

from credband.tables.names import fold
from credband.tables.notation import DAY, EPOCH, READERS, Kind

UNSEEN = -1.0
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true")
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), "false")


class RowWarning(TypedDict):
    """Why one row's answer deserves less trust."""

    code: str
    column: str
    message: str


def label_key(label: str, boolean: bool = False) -> str:
    """What all spellings of a label share: `Red` and `red`, or `020` and `20.0`."""
    key = fold(label)
    with suppress(ValueError):
        if len(key) <= 15 and key.replace(".", "", 1).lstrip("-").isdecimal():
            key = f"{float(key):.15g}"
    return TRUTHS.get(key, key) if boolean else key


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    min: float
    typical: float
    max: float
    labels: tuple[str, ...] = ()
    """Each has its position as its code."""
    pooled: tuple[str, ...] = ()
    """Rare labels, which share the next code."""
    convention: str | None = None
    """How the training file spelled what could be read in two ways."""

    def __post_init__(self) -> None:
        texts = (self.name, *self.labels, *self.pooled)
        if not (
            self.kind in get_args(Kind)
            and all(isinstance(text, str) for text in texts)
            and -math.inf < self.min <= self.typical <= self.max < math.inf
            and (self.kind in READERS or self.typical in range(len(self.labels)))
            and self.convention in (None, *READERS.get(self.kind, ()))
        ):
            raise ValueError(f"column {self.name!r} is not valid")

    def codes(self, labels: np.ndarray) -> np.ndarray:
        known = {label: self._code(label) for label in set(labels)}
        return np.array([known[label] for label in labels], float)

    def spell(self, value: float) -> Any:
        """The value as JSON gives it."""
        if self.kind == "number":
            return value
        if self.kind in READERS:
            moment = EPOCH + timedelta(
                seconds=value if self.kind == "date" else min(value, DAY - 1)
            )
            day, _, clock = moment.replace(tzinfo=None).isoformat().partition("T")
            return clock if self.kind == "time" else f"{day}T{clock}" if value % DAY else day
        return self.labels[int(value)]

    def describe(self) -> dict[str, Any]:
        seen = {"labels": list(self.labels), "rare_labels": len(self.pooled)}
        if self.kind in READERS:
            seen = {"min": self.spell(self.min), "max": self.spell(self.max)}
        return {"name": self.name, "kind": self.kind, **seen}

    def warning(self, value: float) -> RowWarning:
        """For a value that is missing, or outside `min` to `max`."""
        if math.isnan(value):
            code, message = "missing_value", "No value was given; the answer allows for that."
        elif self.kind in READERS:
            code, message = "out_of_range", f"{self._show(value)} is outside {self._range}."
        else:
            code, message = "unseen_category", "This label is new, so all known ones stand in."
        return {"code": code, "column": self.name, "message": message}

    def _show(self, value: float) -> str:
        with suppress(OverflowError):
            return f"{value:.15g}" if self.kind == "number" else self.spell(value)
        return "The date"

    @cached_property
    def _range(self) -> str:
        return f"the training range, {self._show(self.min)} to {self._show(self.max)}"

    def _code(self, label: str | None) -> float:
        if label is None:
            return math.nan
        if (code := self._by_spelling.get(label)) is None:
            return self._by_key.get(label_key(label, self.kind == "boolean"), UNSEEN)
        return code

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        rare = dict.fromkeys(self.pooled, len(self.labels))
        return rare | {label: code for code, label in enumerate(self.labels)}

    @cached_property
    def _by_key(self) -> dict[str, float]:
        """A key that two labels share names neither."""
        keys = {label: label_key(label, self.kind == "boolean") for label in self._by_spelling}
        shared = Counter(keys.values())
        return {key: self._by_spelling[label] for label, key in keys.items() if shared[key] == 1}
