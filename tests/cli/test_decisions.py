import io
import json
from pathlib import Path

import pandas as pd
import pytest

import credband


def test_suggested_rows_are_lines_that_predict_would_write(run, model_path):
    header, *lines = run("predict", model_path, "table.csv").out.splitlines()
    status, out, _ = run("suggest", model_path, "table.csv", "--count", 3, "--goal", "maximise")
    first, *picks = out.splitlines()
    assert (status, first, len(set(picks))) == (0, header, 3)
    assert set(picks) < set(lines)


def test_suggest_needs_no_candidates(run, model_path):
    space = "--vary", "a=-1:0", "--fix", "b=50", "--pending", "table.csv"
    rows = pd.read_csv(io.StringIO(run("suggest", model_path, "--count", 2, *space).out))
    assert rows.a.between(-1, 0).all() and rows.b.tolist() == [50, 50]


def test_optimise_says_when_nothing_meets_the_requirements(run, model_path):
    status, out, err = run("optimise", model_path, "--minimise", "b", "--require", "y>99")
    assert status == 0 and "no row meets" in err
    assert set(pd.read_csv(io.StringIO(out)).warnings) == {"requirements_not_met"}
    assert "NAME=" in run("optimise", model_path, "--minimise", "b", "--fix", "a").err


def test_explain_a_model_and_its_rows(run, blend, shop):
    blend.save("shop.joblib")
    shop[:2].to_csv("rows.csv", index=False)
    about = json.loads(run("explain", "shop.joblib", "--json").out)
    assert about["importance"][0]["feature"] in run("explain", "shop.joblib").out.splitlines()[3]
    assert about["effects"].keys() == set(blend.features) and len(about["interactions"]) == 15
    lines = pd.read_csv(io.StringIO(run("explain", "shop.joblib", "rows.csv").out))
    means = credband.load("shop.joblib").predict(shop[:2]).mean
    assert lines[["base", *blend.features]].sum(axis=1).tolist() == pytest.approx(means)
    out = run("explain", "shop.joblib", "rows.csv", "--json", "--report", "why.html").out
    assert json.loads(out)["explanations"][1]["values"]["size"]["mean"] == pytest.approx(
        lines["size"][1]
    )
    assert Path("why.html").read_text("utf-8").count("<img") == 2 + 2 + 6
