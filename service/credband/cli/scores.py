"""Scores in plain words."""

from collections.abc import Mapping
from typing import Any


def held_out_lines(scores: Mapping[str, Any] | None) -> list[str]:
    if scores is None:
        return ["No rows were held out, so there are no scores."]
    return [f"On {scores['rows']:,} held-out rows:", *score_lines(scores)]


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    ridge = scores.get("ridge_rmse")
    beside = "" if ridge is None else f", against {ridge:.4g} for ridge regression"
    coverage = scores["coverage"]
    return [
        f"  The typical error (RMSE) was {scores['rmse']:.4g}{beside}.",
        f"  The 50% intervals held {coverage['0.5']:.0%} of the true values, "
        f"and the 95% intervals held {coverage['0.95']:.0%}.",
        f"  NLL was {scores['nll']:.4g} and CRPS {scores['crps']:.4g} (lower is better).",
    ]
