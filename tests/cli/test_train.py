import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import credband
from credband.cli import app
from credband.recipe import Recipe

QUICK = ("--method", "vi", "--chains", "2", "--iterations", "100", "--draws", "16")


def test_flags_override_the_recipe_file_and_scores_are_told(run, table):
    table.assign(**{"id, old": "x", "d": "x"}).to_csv("wide.csv", index=False)
    Path("r.toml").write_text('target = "y"\nseed = 5\nhidden = [9]\n[vi]\ndecay = 0.5\n')
    flags = ("--hidden", "4,3", "--hidden", "2", "--drop", "id, old", "--drop", "c,d")
    status, out, err = run("train", "wide.csv", "--recipe", "r.toml", *flags, *QUICK)
    assert status == 0, err
    model = credband.load("wide.joblib")
    recipe = model.describe()["recipe"]
    assert (recipe["hidden"], recipe["seed"], recipe["vi"]["decay"]) == ([4, 3, 2], 5, 0.5)
    assert model.features == ["a", "b"]
    assert f"{model.scores['ridge_rmse']:.4g} for ridge regression" in out
    assert f"95% intervals held {model.scores['coverage']['0.95']:.0%}" in out


def test_every_plain_recipe_field_has_a_flag():
    options = {option for p in get_command(app).commands["train"].params for option in p.opts}
    fields = Recipe.model_fields.keys() - {"prior", "start", "agess", "vi", "mclmc"}
    assert {f"--{name.replace('_', '-')}" for name in fields} <= options


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.csv --target y", "gone.csv: No such file"),
        ("table.csv", "--target"),
        ("table.csv --target y --target a --out m.joblib", "--out names a folder"),
        ("table.csv --target y --target a --sigma c", "describe one target"),
        ("table.csv --target yy", "Did you mean 'y'"),
        ("tiny.csv --target y", "rows"),
        ("table.csv --target y --method best", "method cannot be 'best'"),
        ("table.csv --target y --hidden 4,x", "hidden cannot be 'x'"),
        ("table.csv --target y --recipe gone.toml", "gone.toml"),
        ("table.csv --target y --out gone/m.joblib", "there is no folder"),
        ("table.csv --target y --out .", "it is a folder"),
        ("table.csv --target y --out ./table.csv", "reads that file"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(run, table, arguments, cause):
    table.head(2).to_csv("tiny.csv", index=False)
    status, out, err = run("train", *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.usefixtures("run", "model")
def test_ctrl_c_exits_130_and_keeps_the_earlier_file():
    Path("table.joblib").write_text("earlier")
    command = "-m credband train table.csv --target y --method vi --iterations 10000000"
    with subprocess.Popen(
        [sys.executable, *command.split()],
        stderr=subprocess.PIPE,
        text=True,
        # A test runner started in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stderr.readline()
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in err
    assert Path("table.joblib").read_text() == "earlier"


def test_several_targets_get_a_model_each_and_none_is_a_feature(run, table):
    table.assign(**{"z/2": table.y.where(table.a > -1) ** 2}).to_csv("two.csv", index=False)
    status, _, err = run(
        "train", "two.csv", "--target", "y", "--target", "z/2", "--out", "m", *QUICK
    )
    assert status == 0, err
    first, second = (credband.load(f"m/two-{name}.joblib") for name in ("y", "z_2"))
    assert (first.target, second.target) == ("y", "z/2") and first.rows > second.rows
    assert first.features == second.features == ["a", "b", "c"]


def test_every_kind_of_measurement_goes_through_the_reports_and_compare(run, table):
    limited = table.y.round(2).where(table.y > 8, "<8")[:60]
    rows = table[:60].assign(y=limited, lot=table.index[:60] % 9, se=0.1, w=1 + table.c)
    rows.to_csv("lab.csv", index=False)
    flags = "--target y --group lot --sigma se --weight w --bounds 0,20 --iterations 50 --chains 2"
    status, out, err = run("train", "lab.csv", *flags.split(), "--report", "r.html")
    assert status == 0 and "between the 9 batches" in out and "targets are limits" in err, err
    assert "Scatter within a batch" in Path("r.html").read_text("utf-8")
    assert run("evaluate", "lab.joblib", "lab.csv", "--report", "e.html").status == 0
    assert run("compare", "lab.csv", *flags.split(), "--method", "vi", "--folds", "2").status == 0
    named = run("predict", "lab.joblib", "lab.csv").out.splitlines()[1].split(",")[7]
    assert float(named) == pytest.approx(credband.load("lab.joblib").predict(rows).mean[0])
