"""What commands print. Results go to standard output, and a user's text is never markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from credband.support.progress import digits, printable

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


def choice_lines(about: Mapping[str, Any]) -> list[str]:
    """`about` is what `Model.describe` returns."""
    from credband.predictive.likelihoods import LIKELIHOODS

    recipe, family = about["recipe"], about["family"]
    lines = [family["summary"]]
    if family["stored_rows"]:
        lines.append(
            f"The file holds {family['stored_rows']:,} encoded training rows. "
            "For one that holds none, give --family network."
        )
    for name, settings in family["parts"].items():
        if likelihood := settings.get("likelihood"):
            shape = f"{LIKELIHOODS[likelihood].description} (likelihood {likelihood})"
            lines.append(f"In its {name} part, the noise is {settings['noise']} and {shape}.")
    if recipe["time_limit"] and recipe["chains"]:
        length = f"{recipe['chains']} chains of {recipe['iterations']:,} iterations"
        lines.append(f"The time limit allowed {length}.")
    if recipe["transform"] != "none":
        lines.append(f"The target is fitted on a log scale (transform {recipe['transform']}).")
    if bounds := recipe["bounds"]:
        ends = zip(("below", "above"), bounds, strict=True)
        limits = " or ".join(f"{side} {end:g}" for side, end in ends if end is not None)
        if limits:
            lines.append(f"No prediction is {limits} (bounds).")
    elif recipe["nonnegative"] and recipe["transform"] == "none":
        lines.append("No prediction is below 0 (nonnegative).")
    if step := recipe["resolution"]:
        lines.append(f"The target is recorded in steps of {step:g}, which limits its precision.")
    if recipe["sigma"]:
        lines.append(f"Predictions leave out the known errors in {recipe['sigma']!r}.")
    if batches := about["diagnostics"].get("batches"):
        lines.append(
            f"The scatter is {batches['between']:.3g} between the {batches['count']:,} batches of "
            f"{batches['column']!r}, and {batches['within']:.3g} within one. A row that names no "
            "known batch gets both."
        )
    return lines


def held_out_lines(scores: Mapping[str, Any] | None) -> list[str]:
    if scores is None:
        return ["No rows were held out, so there are no scores."]
    turns = f", in {scores['folds']} folds" if "folds" in scores else ""
    caveat = [scores["caveat"]] if "caveat" in scores else []
    return [f"On {scores['rows']:,} held-out rows{turns}:", *_summary_lines(scores), *caveat]


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    """The summary, and the coverage at every level."""
    header = f"  {'interval':>8}  {'held':>6}  {'expected':>16}  {'mean width':>10}"
    levels = (_level_line(scores, level) for level in scores["coverage"])
    sides = (
        f"  The bias (prediction less truth) was {digits(scores['bias'])}. Of the 95% intervals' "
        "misses, {above:,} lay above and {below:,} below.".format(**scores["missed"])
    )
    return [*_summary_lines(scores), sides, "", header, *levels]


def _level_line(scores: Mapping[str, Any], level: str) -> str:
    from credband.evaluation.scores import judge_coverage

    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    verdict = f"  {judge_coverage(scores, level)}".removesuffix("  as promised")
    band, width = f"{low:.1%} to {high:.1%}", scores["width"][level]
    return f"  {float(level):>8.0%}  {held:>6.1%}  {band:>16}  {digits(width, 4):>10}{verdict}"


def _summary_lines(scores: Mapping[str, Any]) -> list[str]:
    ridge = scores.get("ridge_rmse")
    beside = "" if ridge is None else f", against {digits(ridge, 4)} for ridge regression"
    if "average_rmse" in scores:
        beside += f" and {digits(scores['average_rmse'], 4)} for guessing the average"
    coverage = scores["coverage"]
    return [
        f"  The typical error (RMSE) was {digits(scores['rmse'], 4)}{beside}.",
        f"  The 50% intervals held {coverage['0.5']:.0%} of the true values, "
        f"and the 95% intervals held {coverage['0.95']:.0%}.",
        f"  NLL was {scores['nll']:.4g} and CRPS {digits(scores['crps'], 4)} (lower is better).",
    ]
