"""The commands of a campaign: `design`, `suggest` and `optimise`."""

from collections.abc import Iterable
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.decisions import Out, write_rows
from credband.cli.flags import (
    READING_FLAGS,
    Prefix,
    check_output,
    choices_from,
    keyword,
    with_flags,
)
from credband.errors import InputError
from credband.recipe import Reading
from credband.support.files import readers_of

if TYPE_CHECKING:
    import pandas as pd

Count = Annotated[int, typer.Option(metavar="N", help="How many rows to give.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same rows.")]
Pending = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="Rows that are being measured already.")
]
SpaceFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.toml", help="The flags below as keys, with [vary] and [fix] tables."
    ),
]


def _flags(panel: str, **flags: tuple[str, str]) -> list[Parameter]:
    return [
        keyword(
            name, list[str] | None, typer.Option(metavar=form, help=text, rich_help_panel=panel)
        )
        for name, (form, text) in flags.items()
    ]


SPACE = _flags(
    "Where to look (may repeat)",
    vary=("NAME=LOW:HIGH", "A range. Or levels, as in mesh=20,35,60, or labels, as in kind=a,b."),
    fix=("NAME=VALUE", "A feature that has one value."),
    where=("TEXT", 'A constraint on features, such as "water/cement<=0.6".'),
)
GOAL = _flags(
    "What for (may repeat)",
    maximise=("NAME", "A target, a feature or a formula of them. Two objectives are traded off."),
    minimise=("NAME", "The same, such as a cost."),
    match=("NAME=VALUE", "A target, and the value to hit."),
    require=("TEXT", 'For a measurement, as in "strength>40".'),
)
TOLERANCE = _flags(
    "What for (may repeat)",
    tolerance=("NAME=SD", "How far a feature errs when it is set, such as water=3 or cement=2%."),
)
PAIRED = ("vary", "fix", "match", "tolerance")
ADVICE = {
    "requirements_not_met": "no row surely meets the goal, so these are the nearest.",
    "unusual_combination": "some rows are unlike any of training, so the data cannot vouch for "
    "them. If your columns cannot be set freely, say so with --where.",
    "likely_to_fail": "some rows are more likely to fail than to give a result.",
    "already_tried": "some rows were tried before.",
}


@with_flags([*SPACE, *READING_FLAGS])
def design(
    *,
    count: Count,
    space: SpaceFile = None,
    pending: Pending = None,
    seed: Seed = 0,
    out: Out = None,
    **flags: Any,
) -> None:
    """Plan the first runs, with no model. They fill the space, in a random order."""
    if out is not None:
        check_output(out, "table", space, pending)
    rows = credband.design(count, space=space, pending=pending, seed=seed, **_keywords(flags, ()))
    write_rows(rows, out, space, pending)


@with_flags([*GOAL, *SPACE, *READING_FLAGS])
def suggest(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="MODEL... [CANDIDATES]",
            help="A model file for each target, and any table of rows that you could measure.",
        ),
    ],
    *,
    count: Count,
    goal: Annotated[
        str | None,
        typer.Option(
            metavar="learn|maximise|minimise",
            help="Learn the function, as with no objective, or find a lone target's best.",
        ),
    ] = None,
    space: SpaceFile = None,
    pending: Pending = None,
    seed: Seed = 0,
    prefix: Prefix = "",
    out: Out = None,
    **flags: Any,
) -> None:
    """Pick the rows that are most worth measuring next."""
    if out is not None:
        check_output(out, "table", *paths, space, pending)
    candidates = paths[-1] if paths[1:] and paths[-1].suffix.lower() != ".joblib" else None
    models = list(map(credband.load, paths[:-1] if candidates else paths))
    options = _keywords(flags, models)
    options |= {"space": space, "pending": pending, "seed": seed, "prefix": prefix}
    rows = credband.suggest(models, candidates, count, goal, **options)
    write_rows(rows, out, *paths, space, pending)
    _tell(rows, unsaid=["unusual_combination"] if candidates else [])


@with_flags([*GOAL, *TOLERANCE, *SPACE])
def optimise(
    paths: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="A model file for each target.")
    ],
    count: Count = 5,
    confidence: Annotated[
        float | None, typer.Option(help="The least chance that all requirements are met. (0.95)")
    ] = None,
    space: SpaceFile = None,
    out: Out = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Draw two objectives' trade-off.")
    ] = None,
    **flags: Any,
) -> None:
    """Find the best rows that meet the requirements, among those that the data vouch for."""
    from credband.problem import gather_problem

    for path, kind in (out, "table"), (report, "report"):
        if path is not None:
            check_output(path, kind, *paths, space)
    models = list(map(credband.load, paths))
    options = _keywords(flags, models)
    options["confidence"] = confidence
    if report and gather_problem(space, options).objectives != 2:
        raise InputError("--report draws a trade-off, which takes two objectives.")
    rows = credband.optimise(models, count=count, space=space, **options)
    write_rows(rows, out, *paths, space)
    if len(models) > 1:
        terminal.tell("The models' errors are taken to be independent.")
    _tell(rows)
    if report:
        from credband.report.pages import write_front

        write_front(rows, report, readers_of(*paths, space))
        terminal.tell(f"Wrote the report {report}.")


def _keywords(flags: dict[str, Any], models: "Iterable[credband.Model]") -> dict[str, Any]:
    """The flags that were given, as the library takes them."""
    names = [name for model in models for name in (*model.features, model.target) if "=" in name]
    given = {
        key: texts for key, texts in flags.items() if key not in Reading.model_fields and texts
    }
    paired = {key: _pairs(key, given[key], names) for key in PAIRED if key in given}
    return given | paired | choices_from({k: flags.get(k) for k in Reading.model_fields})


def _pairs(flag: str, texts: list[str], names: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name = next((n for n in names if text.startswith(f"{n}=")), text.partition("=")[0])
        if name == text or name.strip() in ("", *found):
            raise InputError(f"Give --{flag} NAME=..., once for each name, not {text!r}.")
        found[name if name in names else name.strip()] = text[len(name) + 1 :].strip()
    return found


def _tell(rows: "pd.DataFrame", unsaid: Iterable[str] = ()) -> None:
    warnings = rows.iloc[:, -1]  # its name depends on --prefix
    for note in rows.attrs["notes"]:
        terminal.tell(note)
    for code, advice in ADVICE.items():
        marked = [code in text for text in warnings]
        # Beside a row that meets the goal, those that do not are only further choices.
        if code not in unsaid and (all(marked) if code == "requirements_not_met" else any(marked)):
            terminal.tell(f"Warning: {code}: {advice}")
