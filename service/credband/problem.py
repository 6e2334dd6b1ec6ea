"""What a search is asked, as one validated type: a space, objectives and requirements.

Its fields are the keys of a space file, and the flags, keywords and JSON keys of `design`,
`suggest` and `optimise`. Each of those reads the fields that concern it.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from credband.errors import InputError
from credband.recipe import Texts, read_toml
from credband.support.files import user_path

OBJECTIVES = ("maximise", "minimise", "match")
AS_DICT = "a dict, with a column's name as each key"
AS_TEXTS = "text, or a list of texts"
FORMS = dict.fromkeys(("vary", "fix", "tolerance"), AS_DICT)
FORMS |= dict.fromkeys(("where", "require", "maximise", "minimise"), AS_TEXTS)
FORMS |= {
    "match": "a target and its value, as in strength=40",
    "confidence": "a fraction such as 0.95",
}


def _text_keys(given: Any) -> Any:
    return {str(key): cell for key, cell in given.items()} if isinstance(given, Mapping) else given


ByName = Annotated[dict[str, Any], BeforeValidator(_text_keys)]
SpaceSource = str | PathLike[str] | Mapping[str, Any] | None


class SearchProblem(BaseModel):
    """Where to look, and what for."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    vary: ByName = Field(
        default={}, description="By feature: a range as two numbers, more as levels, or labels."
    )
    fix: ByName = Field(default={}, description="By feature: its one value.")
    where: Texts = Field(default=(), description="Constraints, such as water/cement<=0.6.")
    maximise: Texts = Field(default=(), description="A target, a feature or a formula of them.")
    minimise: Texts = Field(default=(), description="The same, such as a cost.")
    match: Annotated[str | dict[str, Any] | None, BeforeValidator(_text_keys)] = Field(
        default=None, description="A target, and the value to hit."
    )
    require: Texts = Field(default=(), description="Bounds on a measurement, such as strength>40.")
    confidence: float = Field(
        default=0.95, gt=0, lt=1, description="The least chance that all requirements are met."
    )
    tolerance: ByName = Field(
        default={}, description="By feature: the standard deviation of its errors, such as 3 or 2%."
    )

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate({key: v for key, v in given.items() if v is not None})
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            if key in FORMS:
                raise InputError(f"Give {key} as {FORMS[key]}.", (key,)) from None
            near = get_close_matches(key[:100], FORMS, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else "A column's range goes under [vary]."
            raise InputError(f"A space has no key {key!r:.100}. {hint}", (key,)) from None

    @property
    def objectives(self) -> int:
        matched = 1 if isinstance(self.match, str) else len(self.match or ())
        return len(self.maximise) + len(self.minimise) + matched

    def without_objectives(self) -> Self:
        return self.model_copy(update={"maximise": (), "minimise": (), "match": None})

    def overlaid(self, later: "SearchProblem") -> "SearchProblem":
        """`later` sets columns anew and replaces the objectives, but takes no constraint away."""
        base = self.without_objectives() if later.objectives else self
        again = set(map(str.casefold, later.vary | later.fix))
        merged = dict(base) | {key: getattr(later, key) for key in later.model_fields_set}
        for key in "vary", "fix":
            kept = {n: cell for n, cell in getattr(base, key).items() if n.casefold() not in again}
            merged[key] = kept | getattr(later, key)
        for key in OBJECTIVES:
            merged[key] = getattr(later, key) or getattr(base, key)
        merged |= {"where": base.where + later.where, "require": base.require + later.require}
        return self.model_copy(update=merged | {"tolerance": base.tolerance | later.tolerance})


def gather_problem(space: SpaceSource, keywords: Mapping[str, Any]) -> SearchProblem:
    """From a TOML file or a dict, with the keywords that are not None laid over it."""
    if isinstance(space, str | PathLike):
        _require_in_place(space := read_toml(user_path(space), "space"))
    if not isinstance(space, Mapping | None):
        raise InputError(f"A space is a TOML file or a dict, not a {type(space).__name__}.")
    return SearchProblem.checked(space or {}).overlaid(SearchProblem.checked(keywords))


def _require_in_place(space: Mapping[str, Any]) -> None:
    """TOML puts a key that comes after [vary] into it, where a constraint would be a column."""
    for table, keys in space.items():
        for key, given in keys.items() if isinstance(keys, Mapping) else ():
            compares = key in ("where", "require", "match") and set("<=>") & set(str(given))
            if compares or key in ("maximise", "minimise"):
                raise InputError(f"Move {key} to the top of the space file, above [{table}].")
