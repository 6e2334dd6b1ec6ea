from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from credband.cli import terminal
from credband.cli.arguments import AsJson, ReportPath, TablePath, check_output
from credband.cli.recipe_flags import choices_from, with_recipe_flags
from credband.cli.scheduler import Scheduler
from credband.printing import rough
from credband.progress import ShownProgress
from credband.recipe import Method


# Folds take the holdout's place. `method` and `noise` have no default here, and so their own help.
@partial(with_recipe_flags, without=("holdout", "method", "noise"))
def compare(
    table: TablePath,
    folds: Annotated[int, typer.Option(metavar="N", help="Cross-validation folds.")] = 5,
    method: Annotated[
        str | None, typer.Option(metavar="|".join(get_args(Method)), help="Try only this method.")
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
    """Score ridge regression, a plain network and each method on the same folds."""
    from credband import comparison
    from credband.cluster import connect
    from credband.training import gather_recipe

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
