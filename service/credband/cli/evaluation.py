"""The commands that judge a model, and correct it: `evaluate`, `calibrate`, `inspect`."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.flags import (
    AsJson,
    FailOn,
    ModelPath,
    ReportPath,
    TablePath,
    check_output,
    choices_from,
    with_reading_flags,
)
from credband.cli.gates import enforce, gate_codes
from credband.cli.terminal import choice_lines, held_out_lines, score_lines
from credband.recipe import Reading, trace_name
from credband.support.files import readers_of
from credband.support.progress import digits

if TYPE_CHECKING:
    from credband.features.encoder import Column


@with_reading_flags
def evaluate(
    model: ModelPath,
    table: TablePath,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Split the scores by it. May repeat.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="OLD|COLUMN",
            help="Compare, row by row, with a model file or a column of point predictions.",
        ),
    ] = None,
    fail_on: FailOn = None,
    as_json: AsJson = False,
    report: ReportPath = None,
    **flags: Any,
) -> None:
    """Score a model on a table that has the true values."""
    from credband.evaluation.evaluate import evaluate as score
    from credband.evaluation.findings import lasting_warnings

    old = Path(against) if against and _is_model_file(against) else None
    gate_codes(fail_on, () if against else ("worse",), "give --against")
    codes = gate_codes(fail_on, () if old else ("schema_change",), "give --against a model file")
    if report:
        check_output(report, "report", model, table, old)
    fitted, rival = credband.load(model), credband.load(old) if old else against
    found = score(fitted, table, Reading.checked(choices_from(flags)), by or (), rival)
    if as_json:
        terminal.show_json(scores := found.result)
    else:
        _show_evaluation(fitted, scores := found.result, table)
    for warning in *scores["warnings"], *scores["row_warnings"]:
        terminal.tell(f"Warning: {warning['message']}")
    if report:
        from credband.report.pages import write_evaluation

        name = "standard input" if str(table) == "-" else table.name
        readers = readers_of(model, table, old)
        write_evaluation(fitted, found.measured, scores, report, readers, name)
        terminal.tell(f"Wrote the report {report}.")
    enforce(codes, chain(scores["warnings"], lasting_warnings(fitted), scores["row_warnings"]))


def _is_model_file(name: str) -> bool:
    """Or else it names a column."""
    path = Path(name)
    with suppress(OSError):  # a column's name may be too long for a file's
        return path.suffix == ".joblib" or (path.exists() and not path.is_dir())
    return False


def _show_evaluation(model: "credband.Model", scores: Mapping[str, Any], table: Path) -> None:
    from credband.evaluation.rivals import comparison_line
    from credband.evaluation.slices import spell_slice
    from credband.model.lineage import is_yes_no

    terminal.show(f"On {scores['rows']:,} rows of {table}:", *score_lines(model, scores))
    shown = 4 if is_yes_no(model) else None  # the later columns are about intervals
    for name, parts in scores["by"].items():
        lines = [
            (
                spell_slice(part["value"], "(empty)"),
                f"{part['rows']:,}",
                *(digits(part[key], 4) for key in ("rmse", "bias")),
                f"{part['coverage']['0.95']:.0%}",
                *(f"{count:,}" for count in part["missed"].values()),
            )
            for part in parts
        ]
        terminal.show("")
        header = name, "rows", "RMSE", "bias", "in 95%", "above", "below"
        terminal.show_table(header[:shown], [line[:shown] for line in lines])
    if model.scores:
        held_out = digits(model.scores["rmse"], 4)
        terminal.show("", f"On the rows that training held out, the RMSE was {held_out}.")
    if scores["against"]:
        terminal.show("", comparison_line(scores["against"]))


@with_reading_flags
def calibrate(
    model: ModelPath,
    recent: Annotated[
        Path, typer.Argument(metavar="RECENT", help="Measured rows that the model never saw.")
    ],
    out: Annotated[Path, typer.Option(help="The new model file. It may be MODEL itself.")],
    **flags: Any,
) -> None:
    """Correct a model's centre and spread on recent rows, with no refit."""
    from credband.evaluation import conformal
    from credband.evaluation.scores import score
    from credband.model.lineage import has_mass

    check_output(out, "model", recent)
    new, original, (frame, observed, *_) = conformal.calibrate(
        credband.load(model), recent, Reading.checked(choices_from(flags))
    )
    new.save(out)
    before, after = (score((each.predict(frame), observed)) for each in (original, new))
    levels = ", ".join(f"{level:.0%}" for level in new.describe()["calibration"]["levels"])
    terminal.show(
        f"Saved {out} (version {new.version}), calibrated on {len(frame):,} rows.",
        f"On further rows like these, its {levels} intervals hold at least that often on average."
        if levels
        else "For this type of target, the correction carries no guarantee of coverage.",
        "",
    )
    last = "NLL" if has_mass(new) else "in 90%"
    lines = [
        (
            name,
            *(digits(s[key], 4) for key in ("rmse", "crps")),
            digits(s["nll"], 4) if has_mass(new) else f"{s['coverage']['0.9']:.0%}",
        )
        for name, s in {"original": before, "calibrated, which they flatter": after}.items()
    ]
    terminal.show_table(("On these rows", "RMSE", "CRPS", last), lines)
    if after["crps"] >= before["crps"]:
        unless = ", unless you need the guarantee" if levels else ""
        terminal.tell(f"The original did as well on these rows. Keep it{unless}.")


def inspect(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model predicts, from which columns, and how well."""
    from credband.model.lineage import lineage_lines

    fitted = credband.load(model)
    about = fitted.describe() | {"diagnostics": fitted.diagnostics}  # the file's reader may see all
    if as_json:
        terminal.show_json(about)
        return
    posterior = about["posterior"]
    lead = next(iter(about["family"]["parts"].values()))
    by = f" by {lead['method']}" if lead.get("method") else ""
    sampled = posterior["draws"] > 1
    draws = f"Stored draws: {posterior['draws']:,}. Chains: {posterior['chains']}."
    terminal.show(
        f"{model.stem} (version {about['version']}) predicts {about['target']!r}.",
        f"It was fitted{by} on {about['rows']:,} rows.",
        f"Parameters: {posterior['parameters']:,}. "
        + (draws if sampled else "They were optimised, not sampled."),
        *choice_lines(fitted),
        *lineage_lines(about),
        "",
    )
    terminal.show_table(
        ("feature", "kind", "seen in training"),
        [
            (c.name, fitted.encoder.sizes.get(c.name, c.kind), _seen(c))
            for c in fitted.encoder.columns
        ],
    )
    for name, reason in about["diagnostics"].get("set_aside", {}).items():
        terminal.show(f"Column {name!r} is set aside: {reason}.")
    terminal.show("", *held_out_lines(fitted))
    if sampled and "log_density" in about["diagnostics"]:
        _show_sampling(about["diagnostics"], lead)
    warnings = [f"Warning: {each['message']}" for each in about["diagnostics"].get("warnings", [])]
    terminal.show(*warnings or ["No warnings."])


def _seen(column: "Column") -> str:
    if column.labels:
        return ", ".join(column.labels)
    ends = column.spell(column.min), column.spell(column.max)
    return " to ".join(end if isinstance(end, str) else f"{end:.6g}" for end in ends)


def _show_sampling(diagnostics: Mapping[str, Any], lead: Mapping[str, Any]) -> None:
    """`lead` has the settings of the heaviest part."""
    density, predictions = diagnostics["log_density"], diagnostics["predictions"]
    rows = [
        (trace_name(lead.get("method")), density["r_hat"], density["ess"]),
        ("prediction, median row", predictions["r_hat"], predictions["ess"]),
        ("prediction, worst row", predictions["worst_r_hat"], predictions["worst_ess"]),
    ]
    terminal.show("")
    terminal.show_table(
        ("sampling", "R-hat", "effective draws"),
        [(name, _figure(r_hat, ".2f"), _figure(ess, ",.0f")) for name, r_hat, ess in rows],
    )
    if divergences := diagnostics.get("divergences"):
        terminal.show(f"{divergences:,} step(s) diverged, and were undone.")
    if lead.get("hidden"):
        terminal.show("R-hat above 1 is usual here: each chain of a network finds its own weights.")
    terminal.show("")


def _figure(value: float | None, spelling: str) -> str:
    return "n/a" if value is None else format(value, spelling)
