from pathlib import Path
from typing import Annotated, Any

import typer

from credband.cli import terminal
from credband.cli.arguments import ReportPath, TablePath, check_output
from credband.cli.choices import choice_lines
from credband.cli.recipe_flags import choices_from, with_recipe_flags
from credband.cli.scheduler import Scheduler
from credband.cli.scores import held_out_lines
from credband.errors import InputError
from credband.progress import ShownProgress


@with_recipe_flags
def train(
    table: TablePath,
    out: Annotated[
        Path | None,
        typer.Option(help="The model file. By default, the table's name with .joblib, here."),
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML file of choices, or a model. Flags override it.")
    ] = None,
    report: ReportPath = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Fit a model to a table and save it."""
    from credband.cluster import connect
    from credband.training import gather_recipe, run_training

    out = out or Path("model.joblib" if str(table) == "-" else f"{table.stem}.joblib")
    check_output(out, "model", table, recipe)
    asked = gather_recipe(recipe, choices_from(flags))
    if report:
        check_output(report, "report", table, recipe)
        _check_report(report, out, asked.holdout)
    with connect(scheduler), ShownProgress() as progress:
        model, data, check = run_training(table, asked, progress)
    model.save(out)
    terminal.show(
        f"Saved {out}: it predicts {model.target!r} from {len(model.features)} features, "
        f"fitted on {model.rows:,} rows.",
        *choice_lines(model.describe()["recipe"]),
        *held_out_lines(model.scores),
    )
    if report and check:
        from credband.report.pages import write_training

        write_training(model, check, data.frame, report)
        terminal.tell(f"Wrote the report {report}.")


def _check_report(report: Path, out: Path, holdout: float) -> None:
    if report.resolve() == out.resolve():
        raise InputError(f"The model and the report cannot both be {out}. Give them two paths.")
    if not holdout:
        raise InputError(
            "A report tests the model on held-out rows, and holdout is 0. Give --holdout 0.2, or "
            "leave --report out and run `credband evaluate --report` on other rows."
        )
