"""What commands print. Results go to standard output, and a user's text is never markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from credband.support.progress import digits, printable

if TYPE_CHECKING:
    from credband.model.fitted import FittedModel

results = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


def show(*lines: str) -> None:
    for line in lines:
        results.print(printable(line), soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(printable(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(c) if isinstance(c, str) else f"{c:.6g}" for c in row))
    results.print(table)


def tell(line: str) -> None:
    messages.print(printable(line), soft_wrap=True)


def choice_lines(model: "FittedModel") -> list[str]:
    from credband.model.lineage import target_line
    from credband.predictive.likelihoods import LIKELIHOODS

    about = model.describe()
    recipe, family = about["recipe"], about["family"]
    picked = " For another type, give --target-type." * (model.asked.stated_type == "auto")
    lines = [target_line(model) + picked, family["summary"]]
    if family["stored_rows"]:
        lines.append(
            f"The file holds {family['stored_rows']:,} encoded training rows. "
            "For one that holds none, give --family linear or --family network."
        )
    for name, settings in family["parts"].items():
        if likelihood := settings.get("likelihood"):
            shape = f"{LIKELIHOODS[likelihood].description} (likelihood {likelihood})"
            whose = f"In its {name} part, the" if len(family["parts"]) > 1 else "The"
            lines.append(f"{whose} noise is {settings['noise']} and {shape}.")
    if recipe["time_limit"] and recipe["chains"]:
        length = f"{recipe['chains']} chains of {recipe['iterations']:,} iterations"
        lines.append(f"The time limit allowed {length}.")
    if recipe["transform"] != "none":
        what = "Values above zero are" if model.ensemble.gate else "The target is"
        lines.append(f"{what} fitted on a log scale (transform {recipe['transform']}).")
    continuous = recipe["target_type"] == "continuous"  # any other type has values of its own
    if continuous and (bounds := recipe["bounds"]):
        ends = zip(("below", "above"), bounds, strict=True)
        limits = " or ".join(f"{side} {end:g}" for side, end in ends if end is not None)
        if limits:
            lines.append(f"No prediction is {limits} (bounds).")
    elif continuous and recipe["nonnegative"] and recipe["transform"] == "none":
        lines.append("No prediction is below 0 (nonnegative).")
    for way, never in ("increasing", "falls"), ("decreasing", "rises"):
        if names := recipe[way]:
            along = " or ".join(map(repr, names))
            lines.append(f"The mean never {never} as {along} rises ({way}).")
    if step := recipe["resolution"]:
        lines.append(f"The target is recorded in steps of {step:g}, which limits its precision.")
    if recipe["target_type"] == "count" and not recipe["exposure"]:
        lines.append("If rows differ in time or size, as in person-years, give --exposure COLUMN.")
    if recipe["sigma"]:
        lines.append(f"Predictions leave out the known errors in {recipe['sigma']!r}.")
    if batches := about["diagnostics"].get("batches"):
        lines.append(
            f"The scatter is {batches['between']:.3g} between the {batches['count']:,} batches of "
            f"{batches['column']!r}, and {batches['within']:.3g} within one. A row that names no "
            "known batch gets both."
        )
    return lines


def held_out_lines(model: "FittedModel") -> list[str]:
    if (scores := model.scores) is None:
        return ["No rows were held out, so there are no scores."]
    turns = f", in {scores['folds']} folds" if "folds" in scores else ""
    caveat = [scores["caveat"]] if "caveat" in scores else []
    return [f"On {scores['rows']:,} held-out rows{turns}:", *_summary_lines(model, scores), *caveat]


def score_lines(model: "FittedModel", scores: Mapping[str, Any]) -> list[str]:
    """The summary, and the coverage at every level."""
    from credband.model.lineage import is_yes_no

    if is_yes_no(model):
        return _summary_lines(model, scores)
    header = f"  {'interval':>8}  {'held':>6}  {'expected':>16}  {'mean width':>10}"
    levels = (_level_line(scores, level) for level in scores["coverage"])
    sides = (
        f"  The bias (prediction less truth) was {digits(scores['bias'])}. Of the 95% intervals' "
        "misses, {above:,} lay above and {below:,} below.".format(**scores["missed"])
    )
    return [*_summary_lines(model, scores), sides, "", header, *levels]


def _level_line(scores: Mapping[str, Any], level: str) -> str:
    from credband.evaluation.scores import judge_coverage

    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    verdict = f"  {judge_coverage(scores, level)}".removesuffix("  as promised")
    band, width = f"{low:.1%} to {high:.1%}", scores["width"][level]
    return f"  {float(level):>8.0%}  {held:>6.1%}  {band:>16}  {digits(width, 4):>10}{verdict}"


def _summary_lines(model: "FittedModel", scores: Mapping[str, Any]) -> list[str]:
    from credband.model.lineage import COUNTED_IN_PART, baseline_name, has_mass, is_yes_no

    ridge = scores.get("ridge_rmse")
    beside = "" if ridge is None else f", against {digits(ridge, 4)} for {baseline_name(scores)}"
    if "average_rmse" in scores:
        beside += f" and {digits(scores['average_rmse'], 4)} for guessing the average"
    coverage = scores["coverage"]
    held = [
        f"  The 50% intervals held {coverage['0.5']:.0%} of the true values, "
        f"and the 95% intervals held {coverage['0.95']:.0%}.",
        *[f"  {COUNTED_IN_PART}"] * has_mass(model),
    ]
    if is_yes_no(model):
        points, side = 100 * abs(scores["bias"]), "above" if scores["bias"] > 0 else "below"
        held = [f"  The average chance was {points:.1f} percentage points {side} the true rate."]
    return [
        f"  The typical error (RMSE) was {digits(scores['rmse'], 4)}{beside}.",
        *held,
        f"  NLL was {scores['nll']:.4g} and CRPS {digits(scores['crps'], 4)} (lower is better).",
    ]
