"""A target's cells, and the columns that qualify it: limits, known errors and weights."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io.cells import as_array, find, fold, match
from credband.io.notation import FALSE, NO_LIMIT, TRUE, split_limit
from credband.io.parser import Parser
from credband.io.values import is_missing
from credband.observations import Observations
from credband.recipe import Recipe

# For each role, the side that a word gives its row's target, and the advice for other words.
MARKS = {
    "censored": (
        dict.fromkeys((*TRUE, "right", ">"), 1)
        | dict.fromkeys(("left", "-1", "<"), -1)
        | dict.fromkeys((*FALSE, "none", "=", "-", ""), 0),
        "Give right or 1 if the true value is higher, left or -1 if it is lower, or none or 0.",
    ),
    "event": (
        dict.fromkeys(TRUE, 0) | dict.fromkeys(FALSE, 1),
        "Give 1 or true if the failure was seen, and 0 or false if it was not.",
    ),
}
# In a column's name, these say that 1 is a failure that was seen, unless another word turns that.
EVENT_NAME = re.compile(
    r"\b(event|status|fail|die[ds]|dead|death|deceased|observed|uncensored|delta|broke|fracture"
    r"|rupture|relapse|recur|occur|churn)"
)
NO_EVENT_NAME = re.compile(r"\b(cens|no[nt]?\b|free\b|run ?out|limit|suspen)")


class Roles(NamedTuple):
    """The table's own names for these columns."""

    target: str
    censored: str | None = None
    event: str | None = None
    sigma: str | None = None
    weight: str | None = None

    @classmethod
    def named(cls, recipe: Recipe) -> dict[str, str]:
        """By role, the column that the recipe names."""
        return {role: name for role in cls._fields[1:] if (name := getattr(recipe, role))}

    @classmethod
    def required(cls, target: str, recipe: Recipe, present: Collection[str]) -> "Roles":
        if recipe.censored and recipe.event:
            raise InputError("--censored and --event both mark the limits. Give one of them.")
        named = cls.named(recipe)
        found = {role: find(name, present, f"for {role}") for role, name in named.items()}
        if len({target, *found.values()}) <= len(found):
            raise InputError(f"The target and {' and '.join(found)} each need their own column.")
        return cls(target, **found)

    @classmethod
    def optional(cls, target: str, recipe: Recipe, present: Collection[str]) -> "Roles":
        """Later tables need only the target."""
        named = cls.named(recipe)
        found = match(named.values(), present)
        return cls(target, **{role: found.get(name) for role, name in named.items()})

    @property
    def qualifiers(self) -> dict[str, str]:
        """By column, its role."""
        return {name: role for role, name in self._asdict().items() if name and role != "target"}


def read_sides(part: pd.DataFrame, label: str, parser: Parser) -> np.ndarray:
    """For each cell of that column: -1 for such as `<0.05`, 1 for `>8064`, or else 0."""
    cells, sides = as_array(part[label]), np.zeros(len(part), np.int8)
    for at, cell in enumerate(cells.tolist() if cells.dtype == object else ()):
        if isinstance(cell, str) and not (cell[:1].isdecimal() or is_missing(cell, parser.missing)):
            if NO_LIMIT.fullmatch(cell.strip()):
                raise InputError(
                    f"The target has {cell!r:.100} in {part.index.name} {part.index[at]}, which "
                    "gives no limit. Write the limit itself, as in <0.05 or >8064.",
                    ("rows", at, label),
                )
            sides[at], _ = split_limit(cell.strip())
    return sides


def observe(
    frame: pd.DataFrame, side: np.ndarray, target: str, roles: Roles, parser: Parser
) -> Observations:
    """`side` is what `read_sides` found."""

    def refuse_any(wrong: np.ndarray, name: str, advice: str) -> None:
        if wrong.any():
            cell, place = frame[name].iloc[at := int(wrong.argmax())], frame.index[at]
            cell = cell.item() if isinstance(cell, np.generic) else cell
            shown = "no value" if pd.isna(cell) else repr(cell)
            message = f"Column {name!r} has {shown} in {frame.index.name} {place}. {advice}"
            raise InputError(message, ("rows", at, name))

    known: dict[str, Any] = {}
    if roles.censored and not parser.formats:  # a model that exists keeps its meaning
        _require_no_events(roles.censored, _words(frame[roles.censored]))
    for name, role in roles.qualifiers.items():
        if role in MARKS:
            words, (sides, advice) = _words(frame[name]), MARKS[role]
            stated = words.map(sides).mask((words == "") & (side != 0), side).to_numpy(float)
            refuse_any(np.isnan(stated), name, advice)
            advice = "The target's own cell says otherwise. Make the two agree."
            refuse_any((side != 0) & (side != stated), name, advice)
            side = stated.astype(np.int8)
    if roles.sigma:
        sigma = frame[roles.sigma].to_numpy()
        known["sigma"] = sigma = np.where(np.isnan(sigma) & (side != 0), 0, sigma)
        refuse_any(~(sigma >= 0), roles.sigma, "Give a standard error, or 0 if there is none.")
        unit, own = parser.unit(target), parser.unit(roles.sigma)
        relative = roles.sigma in parser.percentages and target not in parser.percentages
        if relative or (unit and own and unit != own):
            raise InputError(f"Give the errors in {roles.sigma!r} in the units of {target!r}.")
    if roles.weight:
        known["weight"] = weight = frame[roles.weight].to_numpy()
        advice = "Give a weight from 0, which leaves the row out, to 1e6."
        refuse_any(~((weight >= 0) & (weight <= 1e6)), roles.weight, advice)
    return Observations.of(
        frame[target].to_numpy(), censoring=side if side.any() else np.int8(0), **known
    )


def _words(column: pd.Series) -> pd.Series:
    """In the spellings of `MARKS`."""
    labels = column.fillna("")
    plain = (fold(label).lstrip("+").replace("\u2212", "-") for label in labels.unique())
    words = (word.removesuffix(".0") for word in plain)
    return labels.map(dict(zip(labels.unique(), words, strict=True)))


def _require_no_events(name: str, words: pd.Series) -> None:
    """Survival tables mark the rows that are not censored, so --censored would turn them round."""
    spaced = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    named = EVENT_NAME.search(spaced) and not NO_EVENT_NAME.search(spaced)
    if named and set(words) - {""} <= {*TRUE, *FALSE}:
        raise InputError(
            f"--censored takes 1 or true for a limit, but in a column named {name!r} that usually "
            f"means a failure that was seen. If so, give --event {name!r} instead. If it does mark "
            "the limits, name the column 'censored', or write right and none in it."
        )
