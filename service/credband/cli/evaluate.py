from typing import Any

import credband
from credband.cli import terminal
from credband.cli.arguments import AsJson, ModelPath, ReportPath, TablePath, check_output
from credband.cli.recipe_flags import choices_from, with_reading_flags
from credband.cli.scores import score_lines


@with_reading_flags
def evaluate(
    model: ModelPath,
    table: TablePath,
    as_json: AsJson = False,
    report: ReportPath = None,
    **flags: Any,
) -> None:
    """Score a model on a table that has the true values."""
    if report:
        check_output(report, "report", model, table)
    fitted = credband.load(model)
    measured = fitted._read(table, **choices_from(flags))
    scores = fitted._score(measured)
    if as_json:
        terminal.show_json(scores)
    else:
        terminal.show(f"On {scores['rows']:,} rows of {table}:", *score_lines(scores))
    for warning in scores["warnings"]:
        terminal.tell(f"Warning: {warning['message']}")
    if report:
        from credband.report.pages import write_evaluation

        write_evaluation(fitted, measured.frame, scores, report)
        terminal.tell(f"Wrote the report {report}.")
