"""What a reader needs first, in plain words. It builds on the warnings, so the two never differ."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special, stats

from credband.api import Model
from credband.evaluation.findings import few_events, lacks_skill, lasting_warnings
from credband.evaluation.rivals import comparison_line, rival_name
from credband.evaluation.scores import judge_coverage
from credband.evaluation.slices import worst_slice
from credband.model.lineage import COUNTED_IN_PART, has_mass, is_yes_no
from credband.report.reliability import reliability
from credband.report.rows import ScoredRows
from credband.support.progress import digits

LEVELS = ("0.95", "0.5")
FEWEST_JUDGED = 20  # with fewer, a 95% interval is expected to miss less than once
NEGLIGIBLE = 0.025  # on many rows, a gap in coverage can be certain and still harm nobody
FEWEST_IN_PART = 10
MUCH_LARGER = 1.5
CHANCE = 0.05
FLATTERING = 0.2  # share of rows trained on; tables often repeat a few of their rows
MATERIAL_GAP = 0.05  # between a chance and the observed rate
Tone = Literal["good", "caution", "bad", "neutral"]


class Verdict(NamedTuple):
    """What every report opens and closes with."""

    tone: Tone
    headline: str
    next_step: str
    findings: Mapping[str, str] = {}
    """Each sentence, under its title."""
    warnings: Sequence[str] = ()


class Fault(NamedTuple):
    """One that is too small for a warning."""

    headline: str
    harmful: bool


def judge(model: Model, scores: Mapping[str, Any], tested: ScoredRows | None = None) -> Verdict:
    """`scores` are those of `model.evaluate`, or the model's own from its holdout."""
    current = scores.get("warnings", model.diagnostics.get("warnings", []))
    every = [*current, *lasting_warnings(model)]
    # Most tables have an id, which is set aside.
    warned = any(each["code"] != "set_aside" for each in every)
    if is_yes_no(model):
        subject, (fault, held) = "chances", _judge_chances(tested)
    else:
        subject, fault = "error bars", _coverage_fault(scores)
        held = _coverage_finding(scores) + f" {COUNTED_IN_PART}" * has_mass(model)
    codes = {each["code"] for each in current}
    findings = {
        "Accuracy": _error_finding(model, scores),
        "Comparison": comparison_line(scores["against"]) if scores.get("against") else "",
        subject.capitalize(): held,
        "Weak spots": " ".join(filter(None, [tested and _weakest(tested), scores.get("caveat")])),
    }
    # The comparison has a finding of its own.
    messages = (each["message"] for each in every if each["code"] != "worse")
    return _conclude(model, scores, tested, codes, warned, subject, fault)._replace(
        findings={title: text for title, text in findings.items() if text},
        warnings=list(dict.fromkeys(messages)),
    )


def _conclude(
    model: Model,
    scores: Mapping[str, Any],
    tested: ScoredRows | None,
    codes: set[str],
    warned: bool,
    subject: str,
    fault: Fault | None,
) -> Verdict:
    """The first that applies. The `subject` is what should hold."""
    rows, enough = tested.scores if tested else None, scores["rows"] >= FEWEST_JUDGED
    calibrate = "Correct it with credband calibrate, on rows that it has not seen."
    use = "Use it on rows like these, and check it again as new measurements arrive."
    use = "Follow the advice in its warnings before you use it." if warned else use
    if scores.get("trained_rows", 0) > FLATTERING * scores["rows"]:
        headline = "These rows cannot test the model: it was trained on them."
        return Verdict("caution", headline, "Evaluate it on new rows.")
    if "worse" in codes:
        rival = rival_name(scores["against"])
        return Verdict("bad", f"The model predicts worse than {rival}.", "Keep what you use now.")
    # No correction of its centre or spread would make such a model useful.
    if enough and lacks_skill(model, scores if "average_rmse" in scores else model.scores, rows):
        headline = "The model predicts no better than always guessing the average."
        return Verdict("caution", headline, "Add columns that matter, and train again.")
    if "biased" in codes:
        tone: Tone = "bad" if "low_coverage" in codes else "caution"
        return Verdict(tone, "The predictions are off centre on these rows.", calibrate)
    if "low_coverage" in codes:
        return Verdict("bad", f"Do not trust these {subject} yet.", calibrate)
    if "uneven_coverage" in codes:
        headline = f"The {subject} hold overall, but fail on one kind of row."
        return Verdict("caution", headline, "Measure more rows of that kind, and train again.")
    if not enough:
        headline = f"There are too few rows to tell whether the {subject} hold."
        return Verdict("caution", headline, "Measure more rows: credband suggest picks them.")
    if rows and has_mass(model) and few_events(rows):
        headline = "These rows are too alike to test the model: nearly all have one true value."
        return Verdict("caution", headline, "Evaluate it on rows with more of the rarer values.")
    if fault:
        return Verdict("caution", fault.headline, calibrate if fault.harmful else use)
    if warned:
        return Verdict("caution", f"The {subject} hold on these rows, but read the warnings.", use)
    return Verdict("good", f"The {subject} hold on these rows.", use)


def _coverage_fault(scores: Mapping[str, Any]) -> Fault | None:
    faults = {_fault(scores, level) for level in LEVELS}
    if "too narrow" in faults:
        return Fault("The error bars may be somewhat too narrow.", True)
    if "too wide" not in faults:
        return None
    if scores["coverage"]["0.95"] < 0.95:
        return Fault(
            "The 95% error bars hold, but the 50% ones are wider than they need be.", False
        )
    return Fault("The error bars are on the safe side: wider than they need be.", False)


def _judge_chances(tested: ScoredRows | None) -> tuple[Fault | None, str]:
    """Of a yes/no target, by the groups of its reliability diagram. With the finding."""
    if not tested:
        return None, ""
    rows, groups = tested.scores, reliability(tested)
    finding = (
        f"The average chance was {rows.average(rows.mean):.1%}, "
        f"and the true rate {rows.average(rows.truth):.1%}."
    )
    low, high = groups.band(1 - CHANCE / len(groups.rows))
    beyond_luck = (groups.observed < low) | (groups.observed > high)
    gaps = np.abs(groups.observed - groups.predicted) * beyond_luck
    if gaps[worst := gaps.argmax()] <= MATERIAL_GAP:
        return None, finding
    return Fault("The chances are off for some rows.", True), (
        f"{finding} Of the rows that were given about {groups.predicted[worst]:.0%}, "
        f"{groups.observed[worst]:.0%} came true."
    )


def _weakest(tested: ScoredRows) -> str:
    """The part of the rows with the largest errors, by a rank-sum test against the others."""
    squares = np.square(tested.scores.error)
    ranks = stats.zscore(stats.rankdata(squares)) if np.ptp(squares) else np.zeros(len(squares))

    def log_chance(at: np.ndarray) -> float:
        return special.log_ndtr(-ranks[at].sum() / (len(at) * (1 - len(at) / len(ranks))) ** 0.5)

    columns = {name: tested.frame[name] for name in tested.model.features}
    worst = worst_slice(columns, log_chance, max(FEWEST_IN_PART, len(squares) / 10))
    if not worst:
        return "There are too few rows to look for any."
    inside, rest = np.sqrt(worst.means(squares))
    if inside < MUCH_LARGER * rest or worst.chance > CHANCE:
        return "No column marks out a large group of rows with much larger errors."
    return (
        f"The errors were largest where {worst.place}: typically "
        f"{digits(inside)}, against {digits(rest)} elsewhere."
    )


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


def _error_finding(model: Model, scores: Mapping[str, Any]) -> str:
    target = model.target + ", as 0 or 1," * is_yes_no(model)
    ridge = scores.get("ridge_rmse")
    line = scores.get("baseline", "a straight line (ridge)")
    beside = "" if ridge is None else f", against {digits(ridge, 4)} for {line}"
    if "average_rmse" in scores:
        beside += f" and {digits(scores['average_rmse'], 4)} for always guessing the average"
    elif held_out := model.scores:
        before = ", before it was calibrated" * bool(model.ensemble.calibration)
        beside += (
            f", against {digits(held_out['rmse'], 4)} on the {held_out['rows']:,} rows that "
            f"training held out{before}"
        )
    return f"The typical error in {target} was {digits(scores['rmse'], 4)}{beside}."
