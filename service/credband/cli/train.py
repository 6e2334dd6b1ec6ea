"""The commands that fit models: `train` and `compare`."""

import re
import time
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

import credband
from credband.cli import terminal
from credband.cli.flags import (
    AsJson,
    FailOn,
    ReportPath,
    Scheduler,
    TablePath,
    check_output,
    choices_from,
    with_recipe_flags,
)
from credband.cli.gates import enforce, gate_codes
from credband.cli.terminal import choice_lines, held_out_lines
from credband.errors import InputError, ModelFileError
from credband.recipe import MethodName, Recipe
from credband.schemas import HOLDOUT_CODES, TRAINING_CODES, WARNING_CODES, ModelWarning
from credband.support.files import readers_of
from credband.support.progress import ShownProgress, digits

START_UP_SECONDS = 0.8  # of Python, before a command runs and after it


@with_recipe_flags()
def train(
    table: TablePath,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The model file: by default TABLE.joblib. For several targets, a folder."
        ),
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML file of choices, or a model. Flags override it.")
    ] = None,
    report: ReportPath = None,
    fail_on: FailOn = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Fit a model to a table and save it. With several --target flags, fit one for each."""
    started = launched = time.monotonic() - START_UP_SECONDS
    from credband.io.table import rereadable
    from credband.model.lineage import provenance_of
    from credband.support.cluster import connect
    from credband.training.train import parent_of, run_training

    jobs, fitted, warnings = _jobs(table, out, recipe, report, flags), [], []
    elsewhere = set(WARNING_CODES) - {*TRAINING_CODES, *HOLDOUT_CODES, "schema_change"}
    gate_codes(fail_on, elsewhere, "only `credband evaluate` raises it")
    codes = gate_codes(fail_on, () if jobs[0][0].holdout else HOLDOUT_CODES, "the holdout is 0")
    with connect(scheduler), rereadable(table) as source:
        for at, (asked, path, page) in enumerate(jobs):
            if limit := asked.time_limit:  # each target gets its part of the time that is left
                left = launched + limit - time.monotonic()
                started = time.monotonic() + left / (len(jobs) - at) - limit
            origin = provenance_of(source, table, parent_of(recipe))
            readers = readers_of(table, recipe, asked.start.median_of)
            with ShownProgress() as progress:
                model, data, checks = run_training(source, asked, progress, origin, started)
            model = model.restricted(readers)
            warnings += [*model.diagnostics["warnings"], *_replacement_warnings(path, model)]
            fitted.append((model, path))
            if not codes:  # with a gate, no model is written until all have passed
                _save(*fitted.pop())
            if page:
                from credband.report.pages import write_training

                write_training(model, checks, data, page, readers)
                terminal.tell(f"Wrote the report {page}.")
    enforce(codes, warnings, " No model was written.")
    for model, path in fitted:
        _save(model, path)


def _save(model: "credband.Model", path: Path) -> None:
    model.save(path)
    features = f"{len(model.features)} features" if len(model.features) > 1 else "1 feature"
    terminal.show(
        f"Saved {path}: it predicts {model.target!r} from {features}, "
        f"fitted on {model.rows:,} rows.",
        *choice_lines(model),
        *held_out_lines(model),
    )


def _replacement_warnings(path: Path, model: "credband.Model") -> list[ModelWarning]:
    from credband.model.lineage import schema_changes

    try:
        warnings = list(schema_changes(credband.load(path), model)) if path.is_file() else []
    except ModelFileError:
        return []
    for warning in warnings:
        terminal.tell(f"Warning: {path} holds an older model. {warning['message']}")
    return warnings


def _jobs(
    table: Path, out: Path | None, recipe: Path | None, report: Path | None, flags: dict[str, Any]
) -> list[tuple[Recipe, Path, Path | None]]:
    """Each model's recipe, its file and its report, all checked before any work is spent."""
    from credband.training.train import gather_recipe

    stem = "model" if str(table) == "-" else table.stem
    targets = [*dict.fromkeys(flags["target"] or ())]
    asked = gather_recipe(recipe, choices_from(flags | {"target": targets[:1]}))
    jobs = [(asked, out or Path(f"{stem}.joblib"), report)]
    if len(targets) > 1:
        jobs = []
        for target, name in zip(targets, _file_names(targets, asked, out), strict=True):
            others = [other for other in targets if other != target]
            own = asked.model_copy(update={"target": target, "drop": (*asked.drop, *others)})
            page = report and report.with_stem(f"{report.stem}-{name}")
            jobs.append((own, (out or Path()) / f"{stem}-{name}.joblib", page))
    for _, path, page in jobs:
        check_output(path, "model", table, recipe)
        if page:
            check_output(page, "report", table, recipe)
            _check_report(page, path, asked.holdout)
    return jobs


def _file_names(targets: list[str], asked: Recipe, folder: Path | None) -> list[str]:
    """The part of its file's name that each of several targets gets. It makes their `folder`."""
    if asked.censored or asked.event or asked.sigma:
        raise InputError(
            "--censored, --event and --sigma describe one target. Train each alone, and --drop "
            "the rest."
        )
    names = [re.sub(r"[^\w-]+", "_", target).strip("_")[:80] or "target" for target in targets]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{name}-{number}" for number, name in enumerate(names, 1)]
    if folder and folder.suffix == ".joblib":
        raise InputError(f"With several targets, --out names a folder, not the file {folder}.")
    try:
        (folder or Path()).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return names


def _check_report(report: Path, out: Path, holdout: float) -> None:
    if report.resolve() == out.resolve():
        raise InputError(f"The model and the report cannot both be {out}. Give them two paths.")
    if not holdout:
        raise InputError(
            "A report tests the model on held-out rows, and holdout is 0. Give --holdout 0.2, or "
            "leave --report out and run `credband evaluate --report` on other rows."
        )


# Folds take the holdout's place. `method` and `noise` have no default here, and so their own help.
@with_recipe_flags(without=("holdout", "method", "noise", "time_limit"))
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
    """Score the baselines, each family and the blend on the same folds."""
    from credband.support.cluster import connect
    from credband.training import comparison
    from credband.training.train import gather_recipe

    if report:
        check_output(report, "report", table, recipe)
    asked = gather_recipe(recipe, choices_from({**flags, "method": method, "noise": noise}))
    with connect(scheduler), ShownProgress() as progress:
        outcome = comparison.compare(table, asked, folds, progress)
    result = outcome.to_plain()
    if as_json:
        terminal.show_json(result)
        terminal.tell(" ".join(outcome.verdict))
    else:
        _show_scores(result, outcome.discrete)
        terminal.show("", " ".join(outcome.verdict))
    if report:
        from credband.report.pages import write_comparison

        write_comparison(outcome, report, readers_of(table, recipe))
        terminal.tell(f"Wrote {report}.")


def _show_scores(result: dict[str, Any], discrete: bool) -> None:
    from credband.model.lineage import COUNTED_IN_PART

    terminal.show(
        f"Predicting {result['target']!r} in {result['rows']:,} rows, over {result['folds']} "
        "folds: mean ± standard error, lower is better."
    )
    header = ["Model, noise", "RMSE", "NLL", "CRPS", "In 95%", "Fit, s"]
    terminal.show_table(header, map(_cells, result["models"]))
    if discrete:
        terminal.show(f"The target seems discrete, so the baseline is a GLM. {COUNTED_IN_PART}")


def _cells(model: dict[str, Any]) -> list[str]:
    scores = (
        f"{digits(model[key])}±{digits(model[f'{key}_se'], 2)}" for key in ("rmse", "nll", "crps")
    )
    name = model["name"].removesuffix(" noise")  # the header says it, and 80 columns are few
    return [name, *scores, f"{model['coverage']['0.95']:.0%}", f"{model['seconds']:.2f}"]
