"""A target of two words, such as Yes and No, as 0 and 1."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io.cells import fold
from credband.io.notation import FALSE, TRUE
from credband.support.limits import MORE_RUNS

PLAIN = dict.fromkeys(FALSE, 0) | dict.fromkeys(TRUE, 1)
KNOWN = PLAIN | dict.fromkeys(("fail", "failed", "failure"), 0)
KNOWN |= dict.fromkeys(("pass", "passed", "success"), 1)
MOST_SHOWN = 5


class TwoWords(NamedTuple):
    labels: tuple[str, ...] = ()
    """Those of a model that exists, with the one that counts as 1 last."""
    success: str | None = None

    @property
    def expected(self) -> bool:
        return bool(self.labels) or self.success is not None

    def failed(self, column: pd.Series, failures: Collection[str]) -> np.ndarray:
        """The runs with no result. Only beside two other words can `fail` be no outcome itself."""
        seen, wanted = column.dropna().unique(), set(map(fold, failures))
        others = {_key(label) for label in self.labels or seen if fold(label) not in wanted}
        is_pair = len(others) == 2 and (self.expected or {*map(KNOWN.get, others)} == {0, 1})
        marks = [label for label in seen if is_pair and fold(label) in wanted]
        return column.isin(marks).to_numpy()

    def read(self, column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
        """The labels of a target as numbers, and the two that 0 and 1 stand for."""
        counts = column.value_counts()
        keys = {label: _key(label) for label in counts.index}
        labels = self.labels or self._settle(column, keys)
        meanings = {_key(label): float(at) for at, label in enumerate(labels)}
        if not any(map(str.isdecimal, meanings)):  # predictions say 0 and 1, so outcomes may too
            meanings |= {"0": 0.0, "1": 1.0}
        numbers = column.map({label: meanings.get(key, np.nan) for label, key in keys.items()})
        if (unknown := numbers.isna().to_numpy()).any():
            at = int(unknown.argmax())
            raise InputError(
                f"The target {column.name!r} has {column.iloc[at]!r:.60} in {column.index.name} "
                f"{column.index[at]}. Give {labels[0]!r:.60} or {labels[1]!r:.60}.",
                ("rows", at, str(column.name)),
            )
        return numbers.to_numpy(float), labels

    def _settle(self, column: pd.Series, keys: dict[str, str]) -> tuple[str, ...]:
        """`keys` has the commonest label first."""
        target, commonest = column.name, dict[str, str]()
        for label, key in keys.items():
            commonest.setdefault(key, label)
        shown = ", ".join(f"{label!r:.40}" for label in list(commonest.values())[:MOST_SHOWN])
        shown += " and more" * (len(commonest) > MOST_SHOWN)
        if len(commonest) == 1:
            raise InputError(
                f"The target {target!r} is constant: it is {shown} wherever it has a value. If a "
                f"blank means no, write that in. {MORE_RUNS}"
            )
        if len(commonest) > 2:
            if len(commonest) == 3 and {"fail", "failed"} & set(map(str.lower, keys)):
                shown += ". If one marks runs that gave no result, name it with --failed"
            *_, rarest = commonest.values()
            place = f"{column.index.name} {column.eq(rarest).idxmax()}"
            raise InputError(
                f"The target {target!r} holds text, with {len(commonest):,} values: {shown}. "
                f"If {rarest!r:.40} in {place} is a slip, correct it. "
                "credband predicts numbers or one of two words, and not unordered classes. If they "
                "have an order, number them. If they are amounts, give all one unit, or none."
            )
        if self.success is not None:
            ranks = {key: int(key == _key(self.success)) for key in commonest}
        else:
            ranks = {key: KNOWN.get(key, -1) for key in commonest}
        if set(ranks.values()) != {0, 1}:
            wrong = "" if self.success is None else f", and not {self.success!r:.40}"
            raise InputError(
                f"The target {target!r} has {shown}{wrong}. Say which counts as 1, as in --success "
                f"{next(iter(commonest.values()))!r:.40}."
            )
        return tuple(commonest[key] for key in sorted(ranks, key=ranks.__getitem__))


def _key(label: str) -> str:
    """What all spellings of a word share: yes, Y and true are 1."""
    word = fold(label).removesuffix(".0")
    return str(PLAIN.get(word, word))
