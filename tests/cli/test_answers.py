"""Inversions, bounds and totals on the command line are the library's."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from credband.errors import InputError


def read(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def with_recipe(model, **fields):
    return replace(model, recipe=model.recipe.model_copy(update=fields))


def test_invert_reads_a_files_conventions_and_keeps_a_row_with_no_target(run, model, model_path):
    Path("t.csv").write_text("id;b;c;y\np;50;0,5;10,5\nq;50;0,5;\nr;50;0,5;>11,5\n")
    outcome = run("invert", model_path, "t.csv", "--for=A", "--level=0.8", "--prefix=a_")
    found = read(outcome)
    expected = model.invert([{"b": 50, "c": 0.5, "y": y} for y in (10.5, ">11.5")], "a", level=0.8)
    np.testing.assert_allclose(found.iloc[[0, 2], 4:7], expected.iloc[:, :3], rtol=1e-12)
    assert found.a_estimate[0] == pytest.approx(np.arcsin(0.5 / 3), abs=0.15)
    assert found.id.tolist() == ["p", "q", "r"] and found.a_warnings[1] == "missing_value: y"
    assert "missing_value in 'y', in 1 row(s)" in outcome.err


def test_invert_writes_numbers_as_numbers(run, model, model_path):
    Path("t.csv").write_text("b,c,y\n50,0.5,10.5\n")
    assert run("invert", model_path, "t.csv", "--for=a", "--of=mean", "--out=o.jsonl").status == 0
    row = {"b": 50, "c": 0.5, "y": 10.5}
    (expected,) = model.invert([row], "a", of="mean").to_dict("records")
    assert pd.read_json("o.jsonl", lines=True, dtype=False, precise_float=True).to_dict(
        "records"
    ) == [row | expected]


def test_a_measurement_is_qualified_alike_in_a_file_and_in_python(run, model):
    qualified = with_recipe(model, event="seen", sigma="error")
    qualified.save("m.joblib")
    rows = pd.DataFrame({"b": 50, "c": 0.5, "y": 10.5, "seen": [1, 1, 0], "error": [0, 0.5, 0]})
    rows.to_csv("t.csv", index=False)
    found = qualified.invert(rows, "a")
    written = read(run("invert", "m.joblib", "t.csv", "--for=a"))
    np.testing.assert_allclose(written.iloc[:, 5:8], found.iloc[:, :3], rtol=1e-12)
    assert found.lower[1] < found.lower[0] and found.upper[0] < found.upper[1]
    assert found.upper[2] == np.inf
    with pytest.raises(InputError, match=r"'error' has -0\.5 in row 2"):
        qualified.invert(rows.assign(error=-rows.error), "a")


def test_predict_bounds_each_quantile(run, model, model_path, table):
    found = read(run("predict", model_path, "table.csv", "--quantile=0.05", "--confidence=0.9"))
    bounds = found[["quantile_0.05_lower", "quantile_0.05_upper"]].T
    np.testing.assert_allclose(bounds, model.predict(table).quantile_bounds(0.05, 0.9), rtol=1e-6)


def test_a_total_is_the_same_from_a_file_and_from_a_folder(run, model, model_path, table):
    Path("parts").mkdir()
    table[:7].to_parquet("parts/0.parquet")
    table[7:].to_parquet("parts/1.parquet")
    total = model.predict(table).total()
    expected = [200, total.mean, total.std, *total.interval(0.9), total.quantile(0.99)]
    for source in "table.csv", "parts":
        found = read(run("predict", model_path, source, "--total", "--level=.9", "--quantile=.99"))
        assert list(found) == ["rows", "mean", "std", "lower_90", "upper_90", "quantile_0.99"]
        np.testing.assert_allclose(found, [expected], rtol=1e-6)


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("invert", "--for=y", "no feature 'y' to solve for. It has a, b, c"),
        ("invert", "--for=a --of=median", "measurement or mean"),
        ("invert", "--for=a --level=95", "write 0.95"),
        ("invert", "--for=a --out=table.csv", "reads that file"),
        ("predict", "--confidence=0.95", "Ask for a quantile"),
        ("predict", "--total --threshold=3", "Leave out --threshold"),
        ("predict", "--total --quantile=0.0001", "from 0.001 to 0.999"),
    ],
)
def test_a_mistake_is_named(run, model_path, command, flags, cause):
    outcome = run(command, model_path, "table.csv", *flags.split())
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


def test_directions_are_told_by_the_features_own_names(run):
    flags = "--target=y", "--increasing=B,a", "--family=linear", "--holdout=0"
    told = run("train", "table.csv", *flags).out
    assert "The mean never falls as 'a' or 'b' rises (increasing)." in told
