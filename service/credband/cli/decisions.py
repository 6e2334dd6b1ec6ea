"""The command that says why: `explain`."""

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
from credband.recipe import Reading
from credband.support.files import readers_of
from credband.support.limits import require_at_most
from credband.support.progress import choose_progress, digits

if TYPE_CHECKING:
    import pandas as pd

    from credband.decisions.sensitivity import Sensitivity

MOST_EXPLAINED = 10_000  # rows
SHOWN_LINES = 15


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
    terminal.show("", whole.conclusion)
    terminal.show("--report draws each feature's effect, and --json has every number.")


def write_rows(rows: "pd.DataFrame", out: Path | None, *sources: Path | None) -> None:
    from credband.io import output

    if out is None:
        output.write_csv([rows], sys.stdout.buffer)
    else:
        output.save([rows], out, readers_of(*sources))
