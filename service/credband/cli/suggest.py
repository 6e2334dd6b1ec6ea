import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import credband
from credband.cli.arguments import ModelPath, check_output
from credband.cli.recipe_flags import choices_from, with_reading_flags


@with_reading_flags
def suggest(
    model: ModelPath,
    candidates: Annotated[
        Path, typer.Argument(metavar="CANDIDATES", help="A table of rows that you could measure.")
    ],
    count: Annotated[int, typer.Option(metavar="N", help="How many rows to pick.")],
    goal: Annotated[
        str,
        typer.Option(
            metavar="learn|maximise|minimise", help="Learn the function, or find its best."
        ),
    ] = "learn",
    seed: Annotated[
        int, typer.Option(metavar="N", help="For the draws that a search follows.")
    ] = 0,
    prefix: Annotated[str, typer.Option(help="Put this before each added column's name.")] = "",
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet or .jsonl file, not standard output.")
    ] = None,
    **flags: Any,
) -> None:
    """Pick the rows that are most worth measuring next."""
    from credband.tables import writing

    if out is not None:
        check_output(out, "table", model, candidates)
    chosen = credband.suggest(
        credband.load(model),
        candidates,
        count,
        goal,
        seed=seed,
        prefix=prefix,
        **choices_from(flags),
    )
    if out is None:
        writing.write_csv([chosen], sys.stdout.buffer)
    else:
        writing.save([chosen], out)
