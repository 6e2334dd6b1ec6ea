from collections.abc import Mapping
from typing import Any

import credband
from credband.cli import terminal
from credband.cli.arguments import AsJson, ModelPath
from credband.cli.choices import choice_lines
from credband.cli.scores import held_out_lines


def inspect(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model predicts, from which columns, and how well."""
    about = credband.load(model).describe()
    if as_json:
        terminal.show_json(about)
        return
    posterior = about["posterior"]
    terminal.show(
        f"{model.stem} (version {about['version']}) predicts {about['target']!r}.",
        f"It was fitted by {about['recipe']['method']} on {about['rows']:,} rows, "
        f"with {about['recipe']['noise']} noise.",
        f"Parameters: {posterior['parameters']:,}. Stored draws: {posterior['draws']:,}. "
        f"Chains: {posterior['chains']}.",
        *choice_lines(about["recipe"]),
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
        ("ELBO" if method == "vi" else "log density", density["r_hat"], density["ess"]),
        ("prediction, median row", predictions["r_hat"], predictions["ess"]),
        ("prediction, worst row", predictions["worst_r_hat"], predictions["worst_ess"]),
    ]
    terminal.show("")
    terminal.show_table(
        ("sampling", "R-hat", "effective draws"),
        [(name, _figure(r_hat, ".2f"), _figure(ess, ",.0f")) for name, r_hat, ess in rows],
    )
    terminal.show("R-hat above 1 is usual here: each chain finds its own network.", "")
    warnings = [f"Warning: {warning['message']}" for warning in diagnostics["warnings"]]
    terminal.show(*warnings or ["No warnings."])


def _figure(value: float | None, spelling: str) -> str:
    return "n/a" if value is None else format(value, spelling)
