"""A target's cells, and the columns that qualify it: limits, known errors and weights."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from credband.errors import InputError
from credband.io.cells import as_array, find, fold, match
from credband.io.notation import LIMIT
from credband.io.spelling import Speller
from credband.io.values import is_missing
from credband.observations import Observations
from credband.recipe import Recipe

SIDES = dict.fromkeys(("right", "1", "true", "yes", ">"), 1) | dict.fromkeys(
    ("left", "-1", "<"), -1
)
SIDES |= dict.fromkeys(("none", "0", "false", "no", "=", "-", ""), 0)
NO_LIMIT = re.compile(
    r"[<>≤≥]=? ?[a-z. ]*|n\.?\s?[dq]\.?|b[dq]l|b?[lu]?lo[dq]"
    r"|(?:not|non)[ -]?detect\w*|trace|run-? ?out",
    re.I,
)


class Roles(NamedTuple):
    """The table's own names for these columns."""

    target: str
    censored: str | None = None
    sigma: str | None = None
    weight: str | None = None

    @classmethod
    def required(cls, target: str, recipe: Recipe, present: Collection[str]) -> "Roles":
        named = {role: getattr(recipe, role) for role in cls._fields[1:]}
        found = {role: find(name, present, f"for {role}") for role, name in named.items() if name}
        if len({target, *found.values()}) <= len(found):
            raise InputError("The target, censored, sigma and weight each need their own column.")
        return cls(target, **found)

    @classmethod
    def optional(cls, target: str, recipe: Recipe, present: Collection[str]) -> "Roles":
        """Later tables need only the target."""
        named = [getattr(recipe, role) for role in cls._fields[1:]]
        found = match([name for name in named if name], present)
        return cls(target, *map(found.get, named))

    @property
    def qualifiers(self) -> dict[str, str]:
        """By column, its role."""
        return {name: role for role, name in self._asdict().items() if name and role != "target"}


def split_limits(
    part: pd.DataFrame, label: str, speller: Speller
) -> tuple[pd.DataFrame, np.ndarray]:
    """The part with `<0.05` in that column as `0.05`, and each row's side."""
    cells, sides = as_array(part[label]), np.zeros(len(part), np.int8)
    texts = (
        (cell for cell in cells.tolist() if isinstance(cell, str)) if cells.dtype == object else ()
    )
    if not re.search(r"[^-+.,\deE]", "".join(texts)):
        return part, sides
    for at, cell in enumerate(cells.tolist()):
        if not isinstance(cell, str) or is_missing(cell, speller.missing):
            continue
        if NO_LIMIT.fullmatch(cell.strip()):
            raise InputError(
                f"The target has {cell!r} in {part.index.name} {part.index[at]}, which gives no "
                "limit. Write the limit itself, as in <0.05 or >8064.",
                ("rows", at, label),
            )
        if found := LIMIT.fullmatch(cell.strip()):
            cells[at], sides[at] = found[2], -1 if found[1] in "<≤⩽" else 1
    part = part.copy(deep=False)
    part[label] = pd.Series(cells, part.index, object)
    return part, sides


def observe(
    frame: pd.DataFrame, side: np.ndarray, target: str, roles: Roles, speller: Speller
) -> Observations:
    """`side` is what `split_limits` found."""

    def refuse_any(wrong: np.ndarray, name: str, advice: str) -> None:
        if wrong.any():
            cell, place = frame[name].iloc[at := int(wrong.argmax())], frame.index[at]
            shown = (
                "no value"
                if pd.isna(cell)
                else repr(cell if isinstance(cell, str) else float(cell))
            )
            message = f"Column {name!r} has {shown} in {frame.index.name} {place}. {advice}"
            raise InputError(message, ("rows", at, name))

    known = {}
    if roles.censored:
        side = _sides(frame[roles.censored], side, refuse_any)
    if roles.sigma:
        sigma = frame[roles.sigma].to_numpy()
        known["sigma"] = sigma = np.where(np.isnan(sigma) & (side != 0), 0, sigma)
        refuse_any(~(sigma >= 0), roles.sigma, "Give a standard error, or 0 if there is none.")
        unit, own = speller.unit(target), speller.unit(roles.sigma)
        relative = roles.sigma in speller.percentages and target not in speller.percentages
        if relative or (unit and own and unit != own):
            raise InputError(f"Give the errors in {roles.sigma!r} in the units of {target!r}.")
    if roles.weight:
        known["weight"] = weight = frame[roles.weight].to_numpy()
        advice = "Give a weight from 0, which leaves the row out, to 1e6."
        refuse_any(~((weight >= 0) & (weight <= 1e6)), roles.weight, advice)
    return Observations.of(
        frame[target].to_numpy(), side=side if side.any() else np.int8(0), **known
    )


def _sides(
    column: pd.Series, marked: np.ndarray, refuse_any: Callable[[np.ndarray, str, str], None]
) -> np.ndarray:
    """`marked` has those that the target's own cells gave."""
    name, words = str(column.name), column.fillna("")
    side = words.map(
        {
            word: SIDES.get(fold(word).lstrip("+").replace("\u2212", "-").removesuffix(".0"))
            for word in set(words)
        }
    )
    advice = "Give right or 1 if the true value is higher, left or -1 if it is lower, or none or 0."
    refuse_any(side.isna().to_numpy(), name, advice)
    stated = side.to_numpy(np.int8)
    clash = (marked != 0) & (marked != stated) & (words != "").to_numpy()
    refuse_any(clash, name, "The target's own cell says otherwise. Make the two agree.")
    return np.where(marked, marked, stated)
