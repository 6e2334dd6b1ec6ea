"""Gates, calibration, lineage and rejects, as a pipeline uses them."""

import hashlib
import io
import json
from pathlib import Path

import pandas as pd
import pytest

import credband

QUICK = "--target=y", "--method=vi", "--iterations=300", "--chains=2", "--hidden=4"


@pytest.fixture
def drifted(run, table):
    table.assign(y=table.y + 5).to_csv("later.csv", index=False)
    return "later.csv"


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
