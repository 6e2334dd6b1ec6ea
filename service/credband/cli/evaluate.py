import credband
from credband.cli import terminal
from credband.cli.arguments import AsJson, ModelPath, ReportPath, TablePath, check_output
from credband.cli.scores import score_lines


def evaluate(
    model: ModelPath, table: TablePath, as_json: AsJson = False, report: ReportPath = None
) -> None:
    """Score a model on a table that has the true values."""
    from credband.tables.reading import read_table

    if report:
        check_output(report, model, table, flag="--report")
    fitted, frame = credband.load(model), read_table(table)
    scores = fitted.evaluate(frame)
    if as_json:
        terminal.show_json(scores)
    else:
        terminal.show(f"On {scores['rows']:,} rows of {table}:", *score_lines(scores))
    for warning in scores["warnings"]:
        terminal.tell(f"Warning: {warning['message']}")
    if report:
        from credband.report.pages import write_evaluation

        write_evaluation(fitted, frame, scores, report)
        terminal.tell(f"Wrote the report {report}.")
