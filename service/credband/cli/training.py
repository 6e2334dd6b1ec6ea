"""The commands that fit models: `train` and `compare`."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from credband.cli import terminal
from credband.cli.flags import (
    AsJson,
    ReportPath,
    Scheduler,
    TablePath,
    check_output,
    choices_from,
    with_recipe_flags,
)
from credband.cli.terminal import choice_lines, held_out_lines
from credband.errors import InputError
from credband.recipe import MethodName
from credband.support.progress import ShownProgress, rough


@with_recipe_flags()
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
    from credband.support.cluster import connect
    from credband.training.fitting import gather_recipe, run_training

    out = out or Path("model.joblib" if str(table) == "-" else f"{table.stem}.joblib")
    check_output(out, "model", table, recipe)
    asked = gather_recipe(recipe, choices_from(flags))
    if report:
        check_output(report, "report", table, recipe)
        _check_report(report, out, asked.holdout)
    with connect(scheduler), ShownProgress() as progress:
        model, data, checks = run_training(table, asked, progress)
    model.save(out)
    terminal.show(
        f"Saved {out}: it predicts {model.target!r} from {len(model.features)} features, "
        f"fitted on {model.rows:,} rows.",
        *choice_lines(model.describe()),
        *held_out_lines(model.scores),
    )
    if report:
        from credband.report.pages import write_training

        write_training(model, checks, data.frame, report)
        terminal.tell(f"Wrote the report {report}.")


def _check_report(report: Path, out: Path, holdout: float) -> None:
    if report.resolve() == out.resolve():
        raise InputError(f"The model and the report cannot both be {out}. Give them two paths.")
    if not holdout:
        raise InputError(
            "A report tests the model on held-out rows, and holdout is 0. Give --holdout 0.2, or "
            "leave --report out and run `credband evaluate --report` on other rows."
        )


# Folds take the holdout's place. `method` and `noise` have no default here, and so their own help.
@with_recipe_flags(without=("holdout", "method", "noise"))
def compare(
    table: TablePath,
    folds: Annotated[int, typer.Option(metavar="N", help="Cross-validation folds.")] = 5,
    method: Annotated[
        str | None,
        typer.Option(metavar="|".join(get_args(MethodName)), help="Try only this method."),
    ] = None,
    noise: Annotated[
        str | None, typer.Option(metavar="varying|constant|NUMBER", help="Try only this noise.")
    ] = None,
    as_json: AsJson = False,
    report: ReportPath = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML file of choices, or a model. Flags override it.")
    ] = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Score two baselines, each method, the process and the blend on the same folds."""
    from credband.support.cluster import connect
    from credband.training import comparison
    from credband.training.fitting import gather_recipe

    if report:
        check_output(report, "report", table, recipe)
    asked = gather_recipe(recipe, choices_from({**flags, "method": method, "noise": noise}))
    with connect(scheduler), ShownProgress() as progress:
        outcome = comparison.compare(table, asked, folds, progress)
    result = outcome.to_plain()
    if as_json:
        terminal.show_json(result)
        terminal.tell(outcome.lead.verdict)
    else:
        _show_scores(result)
        terminal.show("", outcome.lead.verdict)
    if report:
        from credband.report.pages import write_comparison

        write_comparison(result, outcome.lead.verdict, report)
        terminal.tell(f"Wrote {report}.")


def _show_scores(result: dict[str, Any]) -> None:
    terminal.show(
        f"Predicting {result['target']!r} in {result['rows']:,} rows, over {result['folds']} "
        "folds: mean ± standard error, lower is better."
    )
    header = ["Model, noise", "RMSE", "NLL", "CRPS", "In 95%", "Fit, s"]
    terminal.show_table(header, map(_cells, result["models"]))


def _cells(model: dict[str, Any]) -> list[str]:
    scores = (f"{model[key]:.3g}±{rough(model[f'{key}_se'])}" for key in ("rmse", "nll", "crps"))
    name = model["name"].removesuffix(" noise")  # the header says it, and 80 columns are few
    return [name, *scores, f"{model['coverage']['0.95']:.0%}", f"{model['seconds']:.2f}"]
