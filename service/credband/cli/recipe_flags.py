"""Flags derived from `Recipe`: a new field needs no edit here.

Values stay text. The recipe converts and checks them, as it does for a file or a Python call.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, signature
from typing import Annotated, Any, Self

import typer

from credband.recipe import Reading, Recipe

NAME_LISTS = ("drop", "keep", "categorical")  # only the table tells if a comma is part of a name
_METAVARS = {"boolean": "true|false", "integer": "N", "number": "NUMBER", "string": "TEXT"}


@dataclass(frozen=True)
class Flag:
    name: str
    description: str
    default: Any
    forms: list[dict[str, Any]]
    """The JSON schemas of the values that the field takes."""

    @classmethod
    def from_schema(cls, name: str, schema: dict[str, Any]) -> Self:
        forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
        return cls(name, schema.get("description", ""), schema.get("default"), forms)

    @property
    def is_list(self) -> bool:
        return self.forms[0].get("type") == "array"

    def parameter(self) -> Parameter:
        option = typer.Option(
            f"--{self.name.replace('_', '-')}",
            metavar="|".join(map(_metavar, self.forms)),
            help=self.description + ("" if self.default in (None, []) else f" ({self.default})"),
            rich_help_panel=(
                "Reading the table"
                if self.name in Reading.model_fields
                else "Recipe (defaults in brackets)"
            ),
        )
        kind: Any = list[str] | None if self.is_list else str | None
        return Parameter(
            self.name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
        )


FLAGS = {
    name: Flag.from_schema(name, schema)
    for name, schema in Recipe.model_json_schema()["properties"].items()
    if "$ref" not in schema  # nested tables come from --recipe
}


def with_recipe_flags(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Show typer one option for each recipe field, in place of the command's `**flags`."""
    own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
    parameters = own + [flag.parameter() for flag in FLAGS.values() if flag.name not in without]
    command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


with_reading_flags = partial(with_recipe_flags, without=FLAGS.keys() - Reading.model_fields.keys())


def choices_from(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as recipe choices."""
    return {
        name: _split(value) if FLAGS[name].is_list and name not in NAME_LISTS else value
        for name, value in flags.items()
        if value not in (None, [])
    }


def _split(values: list[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item]


def _metavar(form: dict[str, Any]) -> str:
    if "items" in form:
        return f"{_metavar(form['items'])},..."
    return "|".join(form.get("enum", [])) or _METAVARS.get(form.get("type", ""), "VALUE")
