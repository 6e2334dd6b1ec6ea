import credband
from credband.cli import terminal
from credband.cli.arguments import AsJson, ModelPath, TablePath
from credband.cli.scores import score_lines


def evaluate(model: ModelPath, table: TablePath, as_json: AsJson = False) -> None:
    """Score a model on a table that has the true values."""
    scores = credband.load(model).evaluate(table)
    if as_json:
        terminal.show_json(scores)
    else:
        terminal.show(f"On {scores['rows']:,} rows of {table}:", *score_lines(scores))
