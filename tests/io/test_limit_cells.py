"""Cells such as <0.1 among a feature's numbers, and beside a workbook's percentages."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credband
from credband.errors import InputError
from credband.features.survey import survey_table
from credband.model.tables import read_parts
from credband.recipe import Reading, Recipe

X = np.linspace(0.2, 2.4, 12).round(1)


def surveyed(tmp_path, cells, separator=","):
    rows = len(cells)
    table = pd.DataFrame({"iron": cells, "x": np.arange(rows) % 5, "y": np.arange(rows) ** 2})
    table.to_csv(tmp_path / "t.csv", index=False, sep=separator)
    return survey_table(tmp_path / "t.csv", Recipe(target="y"))


@pytest.mark.parametrize(
    ("limits", "spelling", "separator"),
    [
        (["< 0.1", ">=3"], "{}", ","),
        (["≤0,1", "≥ 3"], "{}", ";"),
        (["<0.1 mg/L", ">3"], "{} mg/L", "\t"),
        (["<10%", ">300%"], "{:.0%}", ","),
    ],
)
def test_a_limit_in_a_feature_is_read_at_that_limit(tmp_path, limits, spelling, separator):
    cells = [spelling.format(x).replace(".", "," if separator == ";" else ".") for x in X]
    frame, survey = surveyed(tmp_path, limits + cells, separator)
    assert_allclose(frame.iron, [0.1, 3, *X])
    assert sum("'iron', a limit such as" in note for note in survey.notes) == 1


def test_most_cells_may_be_limits_each_with_its_own_number(tmp_path):
    frame, _ = surveyed(tmp_path, [*(f"<{x}" for x in X), 3, 4, 5])
    assert frame.iron.tolist() == [*X, 3, 4, 5]


@pytest.mark.parametrize(
    "classes",
    [
        ["<25", "25-35", ">35"],
        ["<=50K", ">50K"],
        ["<5 kg", "5 kg", ">5 kg"],
        ["<1", "1", "2", "3-5", "6-9", ">9"],
        ["<1 month", "1 year", "2 years", "3 years"],
    ],
)
def test_classes_that_are_named_by_limits_stay_labels(tmp_path, classes):
    frame, _ = surveyed(tmp_path, classes * 6)
    assert frame.iron.tolist() == classes * 6


def test_a_limit_with_no_number_is_named(tmp_path):
    with pytest.raises(InputError, match=r"line 3 has the text '<LOD'\. If that is a limit, write"):
        surveyed(tmp_path, ["<0.1", "<LOD", *X])


@pytest.mark.parametrize("limit", ["< 0.1", "≤0.1", " <=1e-1"])
def test_a_limit_gets_the_same_answer_in_every_form(model, table, tmp_path, limit):
    plain, rows = (table[:12].assign(c=[cell, *X[1:] / 3]) for cell in (0.1, limit))
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    notes = []
    ((_, read),) = read_parts(model, path, Reading(), note=notes.append)
    assert "a limit such as" in notes[0]
    for given in rows, rows.to_dict("records"), rows[model.features].to_numpy(), read:
        assert_array_equal(model.predict(given).mean, model.predict(plain).mean)
    assert model.evaluate(path) == model.evaluate(rows) == model.evaluate(plain)


def test_a_limit_in_a_request_is_spelled_as_in_training(tmp_path):
    cells = ["<0,1 mg/L", *(f"{x} mg/L".replace(".", ",") for x in X)]
    table = pd.DataFrame({"iron": cells, "y": np.sqrt([0.1, *X])})
    model = credband.train(table, target="y", hidden=2, iterations=10, chains=1, holdout=0)
    means = model.predict([[0.1], ["<0,1 mg/L"], ["< 0,1"], ["<0.1"]]).mean
    assert np.ptp(means) == 0
    with pytest.raises(InputError, match="The column is in mg/L"):
        model.predict([["<0,1 g/L"]])


def in_workbook(tmp_path, numbers, text, target):
    table = pd.DataFrame({"x": [*X, 9], "share": [*numbers, text], "y": np.arange(13) ** 2})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    return survey_table(tmp_path / "t.xlsx", Recipe(target=target))


@pytest.mark.parametrize("target", ["share", "y"])
@pytest.mark.parametrize(
    ("scale", "text", "value", "side"),
    [
        (0.35, "≥90%", 0.9, 1),
        (0.5, ">120 %", 1.2, 1),
        (0.4, "<1%", 0.01, -1),
        (0.4, "64%", 0.64, 0),
    ],
)
def test_a_workbook_holds_its_percentages_as_fractions(tmp_path, target, scale, text, value, side):
    frame, survey = in_workbook(tmp_path, scale * X, text, target)
    assert_allclose(frame.share, [*scale * X, value])
    assert survey.observed.censoring.tolist() == [0] * 12 + [side * (target == "share")]


@pytest.mark.parametrize(("scale", "text"), [(35, "≥90%"), (35, "<5%"), (0.4, "<0.05%")])
def test_numbers_that_may_be_in_percent_are_not_taken_for_fractions(tmp_path, scale, text):
    with pytest.raises(InputError, match="Give all a % sign, or none"):
        in_workbook(tmp_path, scale * X, text, "share")
