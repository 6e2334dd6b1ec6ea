import numpy as np
import pandas as pd
import pytest

from credband.checks import Table, table_warnings
from credband.errors import InputError
from credband.recipe import Recipe
from credband.training.dataset import open_dataset

X = np.linspace(0, 1, 12).round(3)


def read(cells, tmp_path, separator=",", **choices):
    """The first targets are these cells, and further columns have them in the same way."""
    fill = {"y": X + 1, "status": 0, "seen": 1, "error": 0.1, "times": 1}
    table = pd.DataFrame({"x": X, **{name: fill[name] for name in {"y": 0} | cells}}).astype(object)
    for name, first in cells.items():
        table.loc[: len(first) - 1, name] = first
    text = table.to_csv(index=False, sep=separator)
    (tmp_path / "t.csv").write_text(text.replace(".", ",") if separator == ";" else text, "utf-8")
    return open_dataset(tmp_path / "t.csv", Recipe(target="y", **choices))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_limits_are_read_from_cells(separator, tmp_path):
    data = read({"y": ["<0.05", "≤ 0.05", " >8064", ">= 2.5", "≥3"]}, tmp_path, separator)
    assert data.observed.values[:5].tolist() == [0.05, 0.05, 8064, 2.5, 3]
    assert data.observed.censoring.tolist() == [-1, -1, 1, 1, 1] + [0] * 7


def test_a_limit_may_have_the_columns_unit_or_be_declared_missing(tmp_path):
    cells = ["<0.5 mg/L", *(f"{y} mg/L" for y in X[1:] + 1)]
    assert read({"y": cells}, tmp_path).observed.censoring[0] == -1
    assert len(read({"y": ["<0.05", "ND"]}, tmp_path, missing=["<0.05", "nd"])) == 10


def test_limits_are_read_from_a_column(tmp_path):
    marks = ["right", 1, "TRUE", "Left", -1, "none", "false", "", ""]
    data = read({"status": marks, "y": [1.0] * 8 + ["<2"]}, tmp_path, censored="Status")
    assert data.observed.censoring[:9].tolist() == [1, 1, 1, -1, -1, 0, 0, 0, -1]
    assert list(data.survey.features) == ["x"]


def test_an_event_column_marks_the_failures_that_were_seen(tmp_path):
    marks = [1, 0, "TRUE", "false", "1.0", "no", 0, ""]
    data = read({"seen": marks, "y": [1.0] * 6 + [">2", "<2"]}, tmp_path, event="Seen")
    assert data.observed.censoring[:8].tolist() == [0, 1, 0, 1, 0, 1, 1, -1]
    assert list(data.survey.features) == ["x"]


@pytest.mark.parametrize("name", ["event", "Status", "failed", "hasDied", "event_observed"])
@pytest.mark.parametrize("marks", [[0, 1, 1], [False, True, None], ["no", "yes", "yes"]])
def test_a_survival_column_is_not_taken_for_the_opposite(name, marks):
    table = pd.DataFrame({"x": X, "y": X + 1, name: marks * 4})
    with pytest.raises(InputError, match=f"give --event '{name}'"):
        open_dataset(table, Recipe(target="y", censored=name))


@pytest.mark.parametrize("name", ["censored", "censoring_status", "not failed", "prevented"])
def test_other_names_may_mark_limits_with_ones(name):
    table = pd.DataFrame({"x": X, "y": X + 1, name: [0, 0, 1] * 4})
    data = open_dataset(table, Recipe(target="y", censored=name))
    assert data.observed.censoring.tolist() == [0, 0, 1] * 4


@pytest.mark.parametrize(
    ("cells", "choices", "cause"),
    [
        ({"y": [1, "ND"]}, {}, "'ND' in line 3, which gives no limit"),
        ({"y": [1, "<LOD"]}, {}, "Write the limit itself"),
        ({"y": [1, "n.d."]}, {}, "Write the limit itself"),
        ({"y": [f">{x}" for x in X]}, {}, "Nearly every target is a limit"),
        ({"status": [0, "failed"]}, {"censored": "status"}, "'failed' in line 3. Give right"),
        ({"status": ["left"], "y": [">3"]}, {"censored": "status"}, "says otherwise"),
        ({"seen": [1, 2]}, {"event": "seen"}, "'2' in line 3. Give 1 or true"),
        ({"seen": [1, ""]}, {"event": "seen"}, "no value in line 3. Give 1 or true"),
        ({"seen": [1], "y": [">3"]}, {"event": "seen"}, "says otherwise"),
        ({"seen": [1], "status": [0]}, {"event": "seen", "censored": "status"}, "Give one"),
        ({"error": [0.1, -1]}, {"sigma": "error"}, "-1.0 in line 3"),
        ({"error": [0.1, ""]}, {"sigma": "error"}, "no value in line 3"),
        ({"error": ["5%"] * 12}, {"sigma": "error"}, "in the units of 'y'"),
        ({"times": [1, -2]}, {"weight": "times"}, "-2.0 in line 3"),
        ({"times": [0] * 12}, {"weight": "times"}, "Every weight"),
        ({"times": [1]}, {"weight": "times", "sigma": "times"}, "own column"),
        ({}, {"sigma": "eror"}, "no column 'eror' for sigma"),
        ({"y": [1, 101]}, {"bounds": "0,100"}, "101 in line 3, which is above its bound of 100"),
        ({"y": [1, -1]}, {"bounds": "0,"}, "below its bound"),
    ],
)
def test_what_cannot_be_used_is_named(cells, choices, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(cells, tmp_path, **choices)


@pytest.mark.parametrize(
    ("given", "bounds"),
    [("0,100", (0, 100)), (",1", (None, 1)), ([-5, np.inf], (-5, None)), ((None, 2), (None, 2))],
)
def test_bounds_have_several_spellings(given, bounds):
    assert Recipe(target="y", bounds=given).bounds == bounds


@pytest.mark.parametrize("given", ["5", "1,0", "a,b", "0,1,2", "nan,1", 3])
def test_other_bounds_are_refused(given):
    with pytest.raises(InputError, match="bounds cannot be"):
        Recipe.checked({"target": "y", "bounds": given})


def test_percentages_get_a_hint_and_a_pile_gets_a_warning():
    x = np.linspace(0, 1, 60)

    def told(y, **choices):
        data = open_dataset(
            pd.DataFrame({"x": x % 0.3, "y": y}), recipe := Recipe(target="y", **choices)
        )
        warnings = table_warnings(Table(data.whole, data.survey, recipe, data.rows))
        return " ".join([*data.survey.notes, *(w["code"] + w["message"] for w in warnings)])

    assert "--bounds 0,100" in told(20 + 79 * x) and "piled_up" not in told(20 + 79 * x)
    assert told(20 + 50 * x) == told(np.minimum(120 * x, 100), bounds="0,100") == ""
    assert "piled_up10 targets are at the highest value, 500" in told(np.minimum(600 * x, 500))
    assert "write them as <200" in told(np.maximum(600 * x, 200))
