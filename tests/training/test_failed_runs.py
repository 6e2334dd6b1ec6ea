import numpy as np
import pandas as pd
import pytest

import credband
from credband.errors import InputError
from credband.features.survey import survey_table
from credband.recipe import Recipe


@pytest.fixture(scope="module")
def runs():
    """The yield rises with the heat, until the runs fail. With gold they always do."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"heat": np.linspace(50, 150, 44), "time": rng.uniform(1, 5, 44)})
    table["metal"] = np.resize(["tin", "tin", "tin", "gold"], 44)
    y = (0.5 * table.heat + table.time + rng.normal(0, 1, 44)).round(2)
    return table.assign(
        y=y.astype(object).mask((table.heat > 120) | (table.metal == "gold"), "Failed")
    )


@pytest.fixture(scope="module")
def failing(runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("failing") / "model.joblib"
    credband.train(runs, target="y", family="gp", holdout=0).save(path)
    return credband.load(path)


def test_a_prediction_where_runs_fail_says_so(failing, runs):
    rows = pd.DataFrame({"heat": [80, 145, 80], "time": 3, "metal": ["tin", "tin", "gold"]})
    found = failing.predict(rows)
    assert [[each["code"] for each in row] for row in found.warnings] == [
        [],
        *[["likely_to_fail"]] * 2,
    ]
    assert found.mean[0] == pytest.approx(43, abs=1) and failing.rows == 24
    assert failing.describe()["family"]["stored_rows"] == 44
    assert failing.evaluate(runs)["left_out"] == 20


def test_a_whole_batch_may_fail(runs, brief):
    lots = runs.assign(lot=[f"L{at // 4}" for at in range(len(runs))])
    model = credband.train(lots, target="y", group="lot", holdout=0)
    rows = pd.DataFrame({"heat": 80, "time": 3, "metal": "tin", "lot": ["L3", "L10", "new"]})
    assert model.predict(rows).mean == pytest.approx(43, abs=1.5)
    with pytest.raises(InputError, match="'lot', the group, is empty in 1 rows"):
        credband.train(lots.assign(lot=lots.lot[:-1]), target="y", group="lot")


def test_both_searches_keep_to_where_runs_give_a_result(failing):
    picks = credband.suggest(failing, count=4, maximise="y")
    assert set(picks.metal) == {"tin"} and picks.heat.between(100, 126).all()
    best = credband.optimise(failing, maximise="y", count=1)
    assert 80 < best.heat[0] < 120 and 0.8 < best.probability[0] < 1
    assert best.warnings[0] == ""


@pytest.mark.parametrize(
    ("cells", "choices", "failed"),
    [
        (["1.5", " FAIL ", "2", "failed", ""], {}, 2),
        (["gel", "1.5 MPa", "2 MPa", "3 MPa"], {"failed": "Gel"}, 1),
        (["1.5", "failed", "2"], {"missing": "failed"}, 0),
        (["pass", "fail", "pass"], {}, 0),
        (["yes", "FAILED", "no", "", "Yes"], {}, 1),
        (["pass", "fail", "FAILED", "pass"], {"failed": "FAILED"}, 1),
        (["cracked", "sound", "failed"], {"success": "sound"}, 1),
    ],
)
def test_failures_are_words_among_numbers_or_beside_two_outcomes(cells, choices, failed, tmp_path):
    table = pd.DataFrame({"x": np.arange(len(cells)) / 2, "y": cells})
    table.to_csv(tmp_path / "runs.csv", index=False)
    for source in table, tmp_path / "runs.csv":
        frame, survey = survey_table(source, Recipe(target="y", **choices))
        assert len(survey.failed) == failed
        assert sorted([*frame.x, *survey.failed.x, *survey.blank.x]) == table.x.tolist()


def test_a_failed_run_is_no_outcome_of_a_yes_no_model(runs, brief):
    checks = runs.assign(y=np.where(runs.time > 3, "pass", "fail"))
    checks.loc[runs.heat > 120, "y"] = "FAILED"
    model = credband.train(checks, target="y", failed="FAILED", family="linear", holdout=0)
    found = model.predict([[80, 4.8, "tin"], [148, 4.8, "tin"]])
    assert found.mean[0] > 0.8 and found.warnings[1][-1]["code"] == "likely_to_fail"
    assert model.evaluate(checks)["left_out"] == 13 == len(checks) - model.rows
    with pytest.raises(InputError, match="no value in any row"):
        model.evaluate(checks[-5:])


def test_a_failed_run_needs_no_error_and_an_unreadable_blank_row_stops_nothing():
    table = pd.DataFrame({"x": [1, 2, 3, "to do"], "y": [1, 2, "fail", None]})
    _, survey = survey_table(
        table.assign(s=[0.1, 0.1, "fail", None]), Recipe(target="y", sigma="s")
    )
    assert survey.failed.x.tolist() == [3] and survey.blank.empty


@pytest.mark.parametrize("y", [[0] * 12, ["FAILED"] * 12, [1, 2, 3, *["FAILED"] * 9]])
def test_a_table_with_nothing_to_learn_names_the_next_step(y):
    with pytest.raises(InputError, match="credband design --pending"):
        credband.train(pd.DataFrame({"x": np.arange(12) / 2, "y": y}), target="y")


def test_an_unknown_word_in_the_target_points_to_failed(runs):
    with pytest.raises(InputError, match=r"'gelled'.* --failed names the words"):
        credband.train(runs.replace("Failed", "gelled"), target="y")
