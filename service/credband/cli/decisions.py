"""The commands that help to decide: `explain`, `optimise` and `suggest`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.flags import (
    AsJson,
    ModelPath,
    ReportPath,
    check_output,
    choices_from,
    with_reading_flags,
)
from credband.errors import InputError
from credband.recipe import Reading
from credband.support.files import readers_of
from credband.support.limits import require_at_most
from credband.support.progress import choose_progress, digits

if TYPE_CHECKING:
    import pandas as pd

    from credband.decisions.sensitivity import Sensitivity

MOST_EXPLAINED = 10_000  # rows
SHOWN_LINES = 15


def _space_flag(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="Where to look (may repeat)")


Vary = Annotated[
    list[str] | None,
    _space_flag("NAME=LOW:HIGH", "Another range than training's, or labels, as in kind=a,b."),
]
Fix = Annotated[list[str] | None, _space_flag("NAME=VALUE", "A feature that has one value.")]
Where = Annotated[
    list[str] | None, _space_flag("TEXT", 'A constraint on features, such as "water/cement<=0.6".')
]
Out = Annotated[
    Path | None, typer.Option(help="A .csv, .parquet or .jsonl file, not standard output.")
]


@with_reading_flags
def explain(
    model: ModelPath,
    table: Annotated[
        Path | None, typer.Argument(metavar="[TABLE]", help="Rows whose predictions to explain.")
    ] = None,
    as_json: AsJson = False,
    report: ReportPath = None,
    **flags: Any,
) -> None:
    """Say what drives the model or, given a table, each row's prediction."""
    from credband.decisions.sensitivity import Sensitivity

    if report:
        check_output(report, "report", model, table)
    loaded = credband.load(model)
    whole, rows = Sensitivity(loaded), None
    if table:
        rows = _explain_rows(loaded, table, Reading.checked(choices_from(flags)), as_json)
    elif as_json:
        terminal.show_json(whole.to_plain())
    else:
        _show_sensitivity(whole)
    if report:
        from credband.report.pages import write_explanation

        write_explanation(whole, rows, report, readers_of(model, table))
        terminal.tell(f"Wrote the report {report}.")


def _explain_rows(
    model: "credband.Model", table: Path, reading: Reading, as_json: bool
) -> "pd.DataFrame":
    """Returns the rows, as values."""
    import pandas as pd

    from credband.decisions.explanation import to_records
    from credband.model.tables import read_parts

    parts = []
    for _, values in read_parts(model, table, reading, note=terminal.tell):
        parts.append(values)
        require_at_most(sum(map(len, parts)), MOST_EXPLAINED, "rows to explain", "Take a sample.")
    rows, records, frames = pd.concat(parts), [], []
    with choose_progress(None) as progress:
        for start in range(0, len(rows), step := 8):
            progress.update("Explaining", start / len(rows) or None)
            explanation = model.explain(rows.iloc[start : start + step])
            records += to_records(explanation)
            frames.append(explanation.to_frame())
    if as_json:
        terminal.show_json({"target": model.target, "explanations": records})
    else:
        write_rows(pd.concat(frames), None)
    if warned := [record["warnings"][0] for record in records if record["warnings"]]:
        terminal.tell(
            f"Warning: {len(warned):,} row(s) have warnings, which `credband predict` lists. "
            f"The first is {warned[0]['code']}: {warned[0]['message']}"
        )
    return rows


def _show_sensitivity(whole: "Sensitivity") -> None:
    from credband.model.lineage import mean_name

    def cells(name: str, size: float, lower: float, upper: float) -> tuple[str, ...]:
        return name, digits(size), f"{digits(lower)} to {digits(upper)}"

    terminal.show(f"How far each feature typically moves {mean_name(whole.model)!r}:")
    lines = (cells(*line) for line in whole.importance[:SHOWN_LINES].itertuples())
    terminal.show_table(("feature", "importance", "95% interval"), lines)
    if len(whole.interactions):
        terminal.show("", "The strongest interactions:")
        pairs = whole.interactions[:5].itertuples(index=False)
        lines = (cells(f"{a} and {b}", *rest) for a, b, *rest in pairs)
        terminal.show_table(("features", "strength", "95% interval"), lines)
    terminal.show("", "--report draws each feature's effect, and --json has every number.")


def optimise(
    models: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="A model file for each target.")
    ],
    maximise: Annotated[
        str | None, typer.Option(metavar="NAME", help="A target, a feature or a formula of them.")
    ] = None,
    minimise: Annotated[
        str | None, typer.Option(metavar="NAME", help="The same, such as a cost.")
    ] = None,
    match: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="A target, and the value to hit.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help='For a measurement, as in "strength>40". May repeat.'),
    ] = None,
    confidence: Annotated[
        float, typer.Option(help="The least probability that all requirements are met.")
    ] = 0.95,
    count: Annotated[int, typer.Option(metavar="N", help="How many distinct rows to give.")] = 5,
    vary: Vary = None,
    fix: Fix = None,
    where: Where = None,
    out: Out = None,
) -> None:
    """Find the best rows that meet the requirements, among those that the data vouch for."""
    if out is not None:
        check_output(out, "table", *models)
    fitted = list(map(credband.load, models))
    asked = {"maximise": maximise, "minimise": minimise, "match": match, "require": require}
    options: dict[str, Any] = asked | _space(fitted, vary, fix, where)
    rows = credband.optimise(fitted, confidence=confidence, count=count, **options)
    write_rows(rows, out, *models)
    _tell_held(fitted, options)
    best = rows.iloc[0].to_dict()  # where a feature has an answer's name, the answer comes later
    chance, warnings = best["probability"], best["warnings"]
    if len(fitted) > 1:
        terminal.tell("The models' errors are taken to be independent.")
    if chance < confidence:
        terminal.tell(
            f"Warning: no row meets the requirements with probability {confidence:g}. "
            f"These are the nearest, and the best of them has {chance:.3g}."
        )
    if "unusual_combination" in warnings:
        terminal.tell(
            "Warning: the constraints leave no row that is like those of training, so the data "
            "cannot vouch for these. Measure one before you rely on it."
        )


@with_reading_flags
def suggest(
    model: ModelPath,
    candidates: Annotated[
        Path | None,
        typer.Argument(
            metavar="[CANDIDATES]",
            help="A table of rows that you could measure. By default, any in the training ranges.",
        ),
    ] = None,
    *,
    count: Annotated[int, typer.Option(metavar="N", help="How many rows to pick.")],
    goal: Annotated[
        str,
        typer.Option(
            metavar="learn|maximise|minimise", help="Learn the function, or find its best."
        ),
    ] = "learn",
    pending: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Rows that are being measured already.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the sample of the ranges.")] = 0,
    prefix: Annotated[str, typer.Option(help="Put this before each added column's name.")] = "",
    vary: Vary = None,
    fix: Fix = None,
    where: Where = None,
    out: Out = None,
    **flags: Any,
) -> None:
    """Pick the rows that are most worth measuring next."""
    if out is not None:
        check_output(out, "table", model, candidates, pending)
    fitted = credband.load(model)
    options = _space([fitted], vary, fix, where) | choices_from(flags)
    options |= {"pending": pending, "seed": seed, "prefix": prefix}
    rows = credband.suggest(fitted, candidates, count, goal, **options)
    write_rows(rows, out, model, candidates, pending)
    if candidates is None:
        _tell_held([fitted], options)
    warnings = rows.iloc[:, -1]  # its name depends on --prefix
    if candidates is None and warnings.str.contains("unusual_combination").any():
        terminal.tell(
            "Warning: some of these rows are unlike any of training. If your columns cannot be "
            "set freely, they may be impossible: give a table of candidates, or --where."
        )


def _tell_held(models: "list[credband.Model]", options: dict[str, Any]) -> None:
    from credband.decisions.space import Space

    for name, size in Space(models, options["vary"], options["fix"]).held.items():
        terminal.tell(f"{name!r} is held at a typical {size:g}. Give --fix or --vary to change it.")


def _space(models: "list[credband.Model]", vary: Vary, fix: Fix, where: Where) -> dict[str, Any]:
    names = [name for model in models for name in model.features if "=" in name]

    def pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
        found = {}
        for text in texts or ():
            name = next((n for n in names if text.startswith(f"{n}=")), text.partition("=")[0])
            if name == text or name in found:
                raise InputError(f"Give {flag} NAME=..., once for each name, not {text!r}.")
            found[name] = text[len(name) + 1 :].strip()
        return found

    return {"vary": pairs("--vary", vary), "fix": pairs("--fix", fix), "where": where}


def write_rows(rows: "pd.DataFrame", out: Path | None, *sources: Path | None) -> None:
    from credband.io import output

    if out is None:
        output.write_csv([rows], sys.stdout.buffer)
    else:
        output.save([rows], out, readers_of(*sources))
