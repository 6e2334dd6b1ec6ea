from pathlib import Path
from typing import Annotated, Any

import typer

import credband
from credband.cli import terminal
from credband.cli.arguments import TablePath, check_output
from credband.cli.progress_bar import progress_bar
from credband.cli.recipe_flags import choices_from, with_recipe_flags
from credband.cli.scores import held_out_lines


@with_recipe_flags
def train(
    table: TablePath,
    out: Annotated[
        Path | None,
        typer.Option(help="The model file. By default, the table's name with .joblib, here."),
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML file of choices. Flags override it.")
    ] = None,
    **flags: Any,
) -> None:
    """Fit a model to a table and save it."""
    from credband.tables.reading import read_table

    frame = read_table(table)
    out = out or Path(f"{table.stem}.joblib")
    check_output(out, table, recipe)
    choices = choices_from(flags, frame.columns)
    with progress_bar() as progress:
        model = credband.train(frame, recipe, progress=progress, **choices)
    model.save(out)
    terminal.show(
        f"Saved {out}: it predicts {model.target!r} from {len(model.features)} features, "
        f"fitted on {model.rows:,} rows.",
        *held_out_lines(model.scores),
    )
