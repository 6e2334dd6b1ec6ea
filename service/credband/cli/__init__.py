"""The `credband` command. Each command imports what is heavy only when it runs."""

from collections.abc import Sequence

import typer

from credband.cli import checking, predicting, serving, terminal, training
from credband.errors import CredbandError

app = typer.Typer(
    help="Regression with honest error bars: train a model, predict from it, serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serving.demo)
app.command()(training.train)
app.command()(predicting.predict)
app.command()(checking.evaluate)
app.command()(training.compare)
app.command()(predicting.suggest)
app.command()(checking.inspect)
app.command()(serving.serve)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with 0, with 2 for a user's mistake, or with 130 after Ctrl-C."""
    try:
        app(arguments, prog_name="credband")
    except CredbandError as error:
        terminal.tell(f"Error: {error}")
        raise SystemExit(2) from None
