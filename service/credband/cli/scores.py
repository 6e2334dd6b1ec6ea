"""Scores in plain words."""

from collections.abc import Mapping
from typing import Any


def held_out_lines(scores: Mapping[str, Any] | None) -> list[str]:
    if scores is None:
        return ["No rows were held out, so there are no scores."]
    return [f"On {scores['rows']:,} held-out rows:", *_summary_lines(scores)]


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    """The summary, and the coverage at every level."""
    header = f"  {'interval':>8}  {'held':>6}  {'expected':>16}  {'mean width':>10}"
    levels = (_level_line(scores, level) for level in scores["coverage"])
    return [*_summary_lines(scores), "", header, *levels]


def _level_line(scores: Mapping[str, Any], level: str) -> str:
    held, (low, high) = scores["coverage"][level], scores["coverage_band"][level]
    verdict = "  too narrow" if held < low else "  too wide" if held > high else ""
    band, width = f"{low:.1%} to {high:.1%}", scores["width"][level]
    return f"  {float(level):>8.0%}  {held:>6.1%}  {band:>16}  {width:>10.4g}{verdict}"


def _summary_lines(scores: Mapping[str, Any]) -> list[str]:
    ridge = scores.get("ridge_rmse")
    beside = "" if ridge is None else f", against {ridge:.4g} for ridge regression"
    coverage = scores["coverage"]
    return [
        f"  The typical error (RMSE) was {scores['rmse']:.4g}{beside}.",
        f"  The 50% intervals held {coverage['0.5']:.0%} of the true values, "
        f"and the 95% intervals held {coverage['0.95']:.0%}.",
        f"  NLL was {scores['nll']:.4g} and CRPS {scores['crps']:.4g} (lower is better).",
    ]
