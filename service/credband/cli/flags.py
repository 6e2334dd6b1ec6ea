"""Arguments that commands share, and the check on the files that they write.

A recipe's flags are derived from `Recipe`, so a new field needs no edit here. Their values stay
text, which the recipe converts and checks as it does for a file or a Python call.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from inspect import Parameter, signature
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from credband.errors import InputError
from credband.recipe import Reading, Recipe

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that `credband train` wrote.")
]
TablePath = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="CSV or other text, xlsx, Parquet, JSON Lines, or - for standard input.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Prefix = Annotated[str, typer.Option(help="Put this before each added column's name.")]
ReportPath = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Also write one page with a verdict and figures."),
]
SUFFIXES = {
    "model": ".joblib",
    "recipe": ".toml",
    "report": ".html .htm",
    "table": ".csv .tsv .txt .dat .xlsx .xls .ods .parquet .jsonl .ndjson",
}
KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes.split()}


FailOn = Annotated[
    list[str] | None,
    typer.Option(metavar="CODE,...", help="Exit with 3 if any of these warnings is raised."),
]

Command = Callable[..., None]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at tcp://HOST:PORT.")
]
# Only the table tells if a comma is part of a name.
NAME_LISTS = ("drop", "keep", "categorical", "increasing", "decreasing")
FIELDS = {
    name: schema
    for name, schema in Recipe.model_json_schema()["properties"].items()
    if "$ref" not in schema and schema.get("type") != "object"  # nested tables come from --recipe
}
PANELS = {
    "Start here (defaults in brackets)": ("target", "drop", "effort", "time_limit", "family"),
    "What the target is": ("target_type", "exposure", "trials", "success", "failed"),
    "Directions that you know (may repeat)": ("increasing", "decreasing"),
    "Reading the table": (*Reading.model_fields, "keep", "categorical"),
    "What the rows are": ("order_by", "group", "censored", "event", "sigma", "weight", "bounds"),
}
EXPERT = "The model in detail (rarely needed)"
_METAVARS = {"boolean": "true|false", "integer": "N", "number": "NUMBER", "string": "TEXT"}


def keyword(name: str, kind: Any, option: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def with_flags(flags: Iterable[Parameter]) -> Callable[[Command], Command]:
    """Show typer these options in place of a command's `**flags`."""
    added = list(flags)

    def decorate(command: Any) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        command.__signature__ = signature(command).replace(parameters=own + added)
        return command

    return decorate


def check_output(out: Path, kind: str, *inputs: Path | None, flag: str = "--out") -> None:
    """Before work is spent, refuse an output that cannot be written or would destroy a file."""
    flag = "--report" if kind == "report" else flag
    try:
        fault = _fault(out, kind, [path for path in inputs if path is not None])
    except OSError as error:
        fault = error.strerror
    if fault:
        raise InputError(f"Cannot write {out}: {fault}. Give another path with {flag}.")


def _fault(out: Path, kind: str, inputs: list[Path]) -> str | None:
    if out.is_dir():
        return "it is a folder"
    if out.exists() and not out.is_file():  # such as /dev/stdout
        return None
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        return "this command reads that file"
    if out.exists() and (present := KINDS.get(out.suffix.lower(), kind)) != kind:
        return f"a {kind} would replace that {present}"
    folder = out.resolve().parent
    if not folder.is_dir():
        return f"there is no folder {folder}"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is not writable"
    return None


def _metavar(form: dict[str, Any]) -> str:
    if "items" in form:
        return f"{_metavar(form['items'])},..."
    return "|".join(form.get("enum", [])) or _METAVARS.get(form.get("type", ""), "VALUE")


def _forms(name: str) -> list[dict[str, Any]]:
    """The JSON schemas of the values that a field takes."""
    return [
        form for form in FIELDS[name].get("anyOf", [FIELDS[name]]) if form.get("type") != "null"
    ]


def _is_list(name: str) -> bool:
    return _forms(name)[0].get("type") == "array"


def _panel(name: str) -> str:
    return next((title for title, names in PANELS.items() if name in names), EXPERT)


def _recipe_flag(name: str) -> Parameter:
    default = FIELDS[name].get("default")
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar="|".join(map(_metavar, _forms(name))),
        help=FIELDS[name].get("description", "")
        + ("" if default in (None, []) else f" ({default})"),
        rich_help_panel=_panel(name),
    )
    repeats = _is_list(name) or name == "target"
    return keyword(name, list[str] | None if repeats else str | None, option)


def with_recipe_flags(without: Collection[str] = ()) -> Callable[[Command], Command]:
    in_order = dict.fromkeys([*chain(*PANELS.values()), *FIELDS])
    return with_flags(_recipe_flag(name) for name in in_order if name not in without)


READING_FLAGS = list(map(_recipe_flag, Reading.model_fields))
with_reading_flags = with_flags(READING_FLAGS)


def choices_from(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as recipe choices."""
    target, *others = dict.fromkeys(flags.get("target") or [None])
    if others:
        raise InputError(
            f"This command takes one target, not both {target!r} and {others[0]!r}. Run it once "
            "for each, and --drop the other."
        )
    return {
        name: _split(value) if _is_list(name) and name not in NAME_LISTS else value
        for name, value in {**flags, "target": target}.items()
        if value not in (None, [])
    }


def _split(values: list[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item]
