"""What a reader needs first, in plain words. It builds on the warnings, so the two never differ."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from credband.evaluation.scores import judge_coverage
from credband.model.fitted import Model

LEVELS = ("0.95", "0.5")
FEWEST_ROWS = 20  # with fewer, a 95% interval is expected to miss less than once
NEGLIGIBLE = 0.025  # on many rows, a gap in coverage can be certain and still harm nobody
FLATTERING = 0.2  # share of rows trained on; tables often repeat a few of their rows


class Verdict(NamedTuple):
    tone: Literal["good", "caution", "bad"]
    headline: str
    findings: list[str]
    warnings: list[str]


def judge(model: Model, scores: Mapping[str, Any]) -> Verdict:
    """`scores` are those of `model.evaluate`, or the model's own from its holdout."""
    stored = model.diagnostics.get("warnings", [])
    current = scores.get("warnings", stored)
    warnings = list(dict.fromkeys(warning["message"] for warning in [*current, *stored]))
    codes = {warning["code"] for warning in current}
    findings = [_coverage_finding(scores), _error_finding(model.target, scores)]
    if scores.get("trained_rows", 0) > FLATTERING * scores["rows"]:
        headline = "These rows cannot test the model: it was trained on them."
    elif "biased" in codes:
        tone: Literal["bad", "caution"] = "bad" if "low_coverage" in codes else "caution"
        return Verdict(tone, "The predictions are off centre on these rows.", findings, warnings)
    elif "low_coverage" in codes:
        return Verdict("bad", "Do not trust these error bars yet.", findings, warnings)
    elif "uneven_coverage" in codes:
        headline = "The error bars hold overall, but fail on one kind of row."
    elif scores["rows"] < FEWEST_ROWS:
        headline = "There are too few rows to tell whether the error bars hold."
    elif any(_fault(scores, level) == "too narrow" for level in LEVELS):
        headline = "The error bars may be somewhat too narrow."
    elif any(_fault(scores, level) == "too wide" for level in LEVELS):
        headline = "The error bars are on the safe side: wider than they need be."
    elif warnings:
        headline = "The error bars hold on these rows, but read the warnings."
    else:
        return Verdict("good", "The error bars hold on these rows.", findings, warnings)
    return Verdict("caution", headline, findings, warnings)


def _fault(scores: Mapping[str, Any], level: str) -> str | None:
    material = abs(scores["coverage"][level] - float(level)) > NEGLIGIBLE
    return judge_coverage(scores, level) if material else None


def _coverage_finding(scores: Mapping[str, Any]) -> str:
    def held(level: str) -> str:
        low, high = scores["coverage_band"][level]
        return f"{scores['coverage'][level]:.0%} (chance allows {low:.0%} to {high:.0%})"

    return (
        f"Of {scores['rows']:,} true values, the 95% intervals held {held('0.95')}, "
        f"and the 50% intervals held {held('0.5')}."
    )


def _error_finding(target: str, scores: Mapping[str, Any]) -> str:
    ridge = scores.get("ridge_rmse")
    beside = "" if ridge is None else f", against {ridge:.4g} for a straight line (ridge)"
    return f"The typical error in {target} was {scores['rmse']:.4g}{beside}."
