import json
from pathlib import Path

import pytest

COMPARE = ("compare", "table.csv", "--target", "y")
QUICK = ("--method", "vi", "--chains", 1, "--iterations", 300, "--folds", 2)


def test_json_has_every_models_scores(run):
    status, out, err = run(*COMPARE, *QUICK, "--json", "--report", "c.html")
    assert status == 0, err
    assert "plain network" in Path("c.html").read_text("utf-8")
    result = json.loads(out)
    ridge, network, *ours = result.pop("models")
    assert result == {"target": "y", "rows": 200, "folds": 2}
    assert [model["name"] for model in ours] == ["vi, constant noise", "vi, varying noise"]
    errors = {"rmse_se", "nll_se", "crps_se"}
    assert ridge.keys() == {"name", "rmse", "nll", "crps", "coverage", "seconds"} | errors
    assert network["rmse"] < ridge["rmse"] and ridge["coverage"]["0.95"] > 0.9


def test_a_model_file_is_a_recipe_and_the_table_ends_with_a_verdict(run, model_path):
    flags = ("--recipe", model_path, "--noise", "constant", "--folds", 2)
    status, out, err = run("compare", "table.csv", *flags)
    assert status == 0, err
    assert "vi, constant" in out and "agess" not in out and "varying" not in out
    assert out.endswith("with --family network --method vi --noise constant.\n")
    assert "Fold 2 of 2" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--folds 1", "at least 2 folds"),
        ("--folds 201", "allow 200 folds"),
        ("--group day", "allow 4 folds"),
        ("--order-by day --folds 3", "single group or date"),
        ("--holdout 0.2", "No such option"),
        ("--method best", "method cannot be 'best'"),
        ("--method agess --iterations 10 --draws 999", "Cannot fit agess, constant noise"),
        ("--report gone/c.html", "there is no folder"),
        ("--report table.csv", "reads that file"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(run, table, arguments, cause):
    table.assign(day=table.index // 50).to_csv("table.csv", index=False)
    status, out, err = run(*COMPARE, *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err
