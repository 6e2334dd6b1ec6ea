from dataclasses import replace

import pytest

from credband.evaluation.findings import low_coverage
from credband.evaluation.scores import coverage_band
from credband.report.verdict import judge


def scores(rows, at_50, at_95, trained=0):
    found = {
        "rows": rows,
        "rmse": 1.0,
        "trained_rows": trained,
        "coverage": {"0.5": at_50, "0.95": at_95},
        "coverage_band": {level: coverage_band(float(level), rows) for level in ("0.5", "0.95")},
    }
    raised = {"low_coverage": low_coverage(found), "trained_rows": trained}
    return {**found, "warnings": [{"code": c, "message": c} for c in raised if raised[c]]}


@pytest.mark.parametrize(
    ("found", "tone", "words"),
    [
        (scores(200, 0.52, 0.94), "good", "hold"),
        (scores(100_000, 0.51, 0.94), "good", "hold"),
        (scores(200, 0.3, 0.7), "bad", "Do not trust"),
        (scores(2000, 0.48, 0.915), "caution", "somewhat too narrow"),
        (scores(200, 0.9, 1.0), "caution", "wider than they need be"),
        (scores(200, 0.5, 0.95) | {"average_rmse": 1.01}, "caution", "no better than"),
        (scores(8, 0.5, 1.0), "caution", "too few rows"),
        (scores(200, 0.5, 0.95, trained=200), "caution", "trained on them"),
        (scores(200, 0.5, 0.95, trained=2), "caution", "read the warnings"),
    ],
)
def test_the_headline_follows_the_evidence(model, found, tone, words):
    verdict = judge(replace(model, diagnostics={"warnings": []}), found)
    assert verdict.tone == tone
    assert words in verdict.headline


def test_no_skill_comes_before_any_advice_to_calibrate(model):
    useless = replace(model, scores=model.scores | {"average_rmse": model.scores["rmse"]})
    assert "calibrate" in judge(model, scores(200, 0.3, 0.7)).next_step
    assert "no better than" in judge(useless, scores(200, 0.3, 0.7)).headline


def test_a_warning_from_training_is_never_hidden_by_good_scores(model):
    warned = replace(
        model, diagnostics={"warnings": [{"code": "too_short", "message": "Run longer."}]}
    )
    verdict = judge(warned, scores(200, 0.5, 0.95))
    assert (verdict.tone, verdict.warnings) == ("caution", ["Run longer."])


def test_new_rows_overrule_what_the_holdout_said_of_the_intervals(model):
    warned = replace(model, diagnostics={"warnings": [{"code": "biased", "message": "Too low."}]})
    assert judge(warned, scores(200, 0.5, 0.95)).tone == "good"
