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
    assert {line.removesuffix("already_tried") for line in picks} < set(lines)


def test_suggest_needs_no_candidates(run, model_path):
    space = "--vary", "a=-1:0", "--fix", "b=50", "--pending", "table.csv"
    rows = pd.read_csv(io.StringIO(run("suggest", model_path, "--count", 2, *space).out))
    assert rows.a.between(-1, 0).all() and rows.b.tolist() == [50, 50]


def test_optimise_says_when_nothing_meets_the_requirements(run, model_path):
    status, out, err = run("optimise", model_path, "--minimise", "b", "--require", "y>99")
    assert status == 0 and "no row surely meets" in err
    assert set(pd.read_csv(io.StringIO(out)).warnings) == {"requirements_not_met"}
    assert "NAME=" in run("optimise", model_path, "--minimise", "b", "--fix", "a").err


def test_one_space_file_serves_all_three_commands(run, model_path):
    Path("space.toml").write_text('maximise="y"\nfix={c=0.5}\n[vary]\na=[-1,1]\nb=[45,50,55]')
    asked = "--space", "space.toml", "--count", 3
    for command in ["design"], ["suggest", model_path], ["optimise", model_path]:
        rows = pd.read_csv(io.StringIO(run(*command, *asked, "--where", "a<0.5").out))
        assert rows.a.between(-1, 0.5).all() and rows.b.isin([45, 50, 55]).all()
        assert rows.c.tolist() == [0.5] * 3
    front = "optimise", model_path, *asked, "--report", "front.html"
    assert "two objectives" in run(*front).err
    assert run(*front, "--maximise", "y", "--minimise", "a").status == 0
    assert "Along these 3 rows" in Path("front.html").read_text("utf-8")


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
