"""Gates, calibration, lineage and rejects, as a pipeline uses them."""

import hashlib
import io
import json
from pathlib import Path

import pandas as pd
import pytest

import credband
from tests.cli.discrete import model_of, rows_of

QUICK = "--target=y", "--method=vi", "--iterations=300", "--chains=2", "--hidden=4"


@pytest.fixture
def drifted(run, table):
    table.assign(y=table.y + 5).to_csv("later.csv", index=False)
    return "later.csv"


@pytest.mark.usefixtures("charts")
def test_a_gate_exits_with_3_until_the_model_is_calibrated(run, model_path, drifted):
    assert run("evaluate", model_path, drifted).status == 0
    failed = run("evaluate", model_path, drifted, "--fail-on=biased,leak", "--json", "--by=a")
    assert failed.status == 3 and "gate failed on biased." in failed.err
    assert sum(part["rows"] for part in json.loads(failed.out)["by"]["a"]) == 200
    assert run("calibrate", model_path, drifted, "--skip=102-", "--out=new.joblib").status == 0
    gate = drifted, "--skip=2-101", "--by=c", "--fail-on=biased,worse,schema_change"
    passed = run("evaluate", "new.joblib", *gate, "--against", model_path, "--report=r.html")
    assert passed.status == 0 and ": better." in passed.out
    assert "worse" in run("evaluate", model_path, *gate, "--against=new.joblib").err
    assert "corrected on 100 later rows" in run("inspect", "new.joblib").out


def test_a_column_of_another_tool_s_predictions_meets_the_gate(run, model_path, table):
    rows = table[:40].assign(y=table.y + 0.01)
    rows.assign(good=table.y, poor=table.y.mean()).to_csv("new.csv", index=False)
    asked = "evaluate", model_path, "new.csv", "--fail-on=worse"
    assert run(*asked, "--against=good").status == 3
    passed = run(*asked, "--against=poor")
    assert passed.status == 0 and passed.out.endswith(": better.\n")
    for flags, message in {
        ("--against=goood",): "Did you mean 'good'?",
        ("--against=gone.joblib",): "gone.joblib",
        ("--against=good", "--fail-on=schema_change"): "could never fail",
        ("--against=good", "--fail-on=no_solution"): "only `invert` or a search",
    }.items():
        refused = run(*asked, *flags)
        assert refused.status == 2 and message in refused.err


def test_evaluate_shows_each_misspelt_label(run):
    model_of("words").save("words.joblib")
    rows_of("words", 4).assign(line=["a", "aa", "b.", "aa"]).to_csv("new.csv", index=False)
    outcome = run("evaluate", "words.joblib", "new.csv", "--json", "--fail-on=unseen_category")
    (warning,) = (w for w in json.loads(outcome.out)["row_warnings"] if w["column"] == "line")
    assert (outcome.status, warning["code"], warning["rows"]) == (3, "unseen_category", 3)
    assert warning["message"] in outcome.err
    assert "Line 3: The label 'aa'" in outcome.err and "Line 4: The label 'b.'" in outcome.err


@pytest.mark.parametrize(("code", "hint"), [("biassed", "'biased'"), ("worse", "--against")])
def test_a_gate_that_could_never_fail_is_refused(run, model_path, code, hint):
    outcome = run("evaluate", model_path, "table.csv", "--fail-on", code)
    assert outcome.status == 2 and hint in outcome.err


def test_a_model_that_needs_a_new_column_does_not_replace_one_behind_a_gate(run):
    assert run("train", "table.csv", *QUICK, "--holdout=0", "--drop=c").status == 0
    before = Path("table.joblib").read_bytes()
    gated = run("train", "table.csv", *QUICK, "--holdout=0", "--fail-on=schema_change")
    assert gated.status == 3 and "needs 'c'" in gated.err
    assert Path("table.joblib").read_bytes() == before
    plain = run("train", "table.csv", *QUICK, "--holdout=0")
    assert plain.status == 0 and "needs 'c'" in plain.err


def test_provenance_names_the_table_and_the_parent_but_leaves_the_version_alone(run):
    run("train", "table.csv", *QUICK, "--holdout=0")
    run("train", "table.csv", "--recipe=table.joblib", "--out=child.joblib")
    first, child = (credband.load(f"{name}.joblib").describe() for name in ("table", "child"))
    origin = child["provenance"]
    assert origin["table_sha256"] == hashlib.sha256(Path("table.csv").read_bytes()).hexdigest()
    assert (origin["table"], origin["parent"]) == ("table.csv", first["version"])
    assert first["provenance"]["parent"] is None and first["version"] == child["version"]
    assert origin["trained_at"] in run("inspect", "child.joblib").out


def test_unreadable_rows_are_set_aside_and_the_others_answered(run, model, model_path):
    lines = Path("table.csv").read_text().splitlines()
    lines[7], lines[150] = "0.5,fifty,0.5,1", "1,2,3,4,5"
    Path("rows.csv").write_text("\n".join(lines))
    assert run("predict", model_path, "rows.csv").status == 2
    outcome = run("predict", model_path, "rows.csv", "--rejects=bad.csv", "--with-version")
    answers = pd.read_csv(io.StringIO(outcome.out), dtype={"version": str})
    whole = pd.read_csv(io.StringIO(run("predict", model_path, "table.csv").out))
    assert outcome.status == 0 and "2 unreadable" in outcome.err
    assert list(answers["mean"]) == list(whole["mean"].drop([6, 149]))
    assert set(answers.version) == {model.version}
    rejects = pd.read_csv("bad.csv")
    assert list(rejects.rejected_line) == [8, 151] and "fifty" in rejects.rejected_because[0]
    assert rejects.b[0] == "fifty" and rejects.surplus_1[1] == 5
