"""The commands that say how good a model is: `evaluate` and `inspect`."""

from collections.abc import Mapping
from typing import Any

import credband
from credband.cli import terminal
from credband.cli.flags import (
    AsJson,
    ModelPath,
    ReportPath,
    TablePath,
    check_output,
    choices_from,
    with_reading_flags,
)
from credband.cli.terminal import choice_lines, held_out_lines, score_lines
from credband.recipe import Reading, trace_name


@with_reading_flags
def evaluate(
    model: ModelPath,
    table: TablePath,
    as_json: AsJson = False,
    report: ReportPath = None,
    **flags: Any,
) -> None:
    """Score a model on a table that has the true values."""
    from credband.evaluation.scores import evaluate as score_table

    if report:
        check_output(report, "report", model, table)
    fitted = credband.load(model)
    scores, rows = score_table(fitted, table, Reading.checked(choices_from(flags)))
    if as_json:
        terminal.show_json(scores)
    else:
        terminal.show(f"On {scores['rows']:,} rows of {table}:", *score_lines(scores))
    for warning in scores["warnings"]:
        terminal.tell(f"Warning: {warning['message']}")
    if report:
        from credband.report.pages import write_evaluation

        write_evaluation(fitted, rows, scores, report)
        terminal.tell(f"Wrote the report {report}.")


def inspect(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model predicts, from which columns, and how well."""
    about = credband.load(model).describe()
    if as_json:
        terminal.show_json(about)
        return
    posterior, recipe = about["posterior"], about["recipe"]
    by = "" if recipe["family"] == "gp" else f" by {recipe['method']}"
    terminal.show(
        f"{model.stem} (version {about['version']}) predicts {about['target']!r}.",
        f"It was fitted{by} on {about['rows']:,} rows, with {about['recipe']['noise']} noise.",
        f"Parameters: {posterior['parameters']:,}. Stored draws: {posterior['draws']:,}. "
        f"Chains: {posterior['chains']}.",
        *choice_lines(about),
        "",
    )
    terminal.show_table(
        ("feature", "kind", "seen in training"),
        [(f["name"], f["kind"], _seen(f)) for f in about["features"]],
    )
    for name, reason in about["diagnostics"].get("set_aside", {}).items():
        terminal.show(f"Column {name!r} is set aside: {reason}.")
    terminal.show("", *held_out_lines(about["scores"]))
    if about["diagnostics"]:
        _show_diagnostics(about["diagnostics"], about["recipe"]["method"])


def _seen(feature: Mapping[str, Any]) -> str:
    if "labels" in feature:
        return ", ".join(feature["labels"])
    ends = feature["min"], feature["max"]
    return " to ".join(end if isinstance(end, str) else f"{end:.6g}" for end in ends)


def _show_diagnostics(diagnostics: Mapping[str, Any], method: str) -> None:
    density, predictions = diagnostics["log_density"], diagnostics["predictions"]
    rows = [
        (trace_name(method), density["r_hat"], density["ess"]),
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
    terminal.show("R-hat above 1 is usual here: each chain finds its own network.", "")
    warnings = [f"Warning: {warning['message']}" for warning in diagnostics["warnings"]]
    terminal.show(*warnings or ["No warnings."])


def _figure(value: float | None, spelling: str) -> str:
    return "n/a" if value is None else format(value, spelling)
