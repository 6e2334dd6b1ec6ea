import numpy as np
import pandas as pd
import pytest
from scipy import stats

from credband.errors import InputError
from credband.evaluation.findings import no_gain
from credband.evaluation.scores import score_rows
from credband.evaluation.slices import slices
from credband.observations import Observations
from tests.cli.discrete import model_of, rows_of


def simulated(model, table, rows, seed=0):
    """Rows on which the model is exactly right."""
    x = table.drop(columns="y").sample(rows, replace=True, random_state=seed, ignore_index=True)
    return x.assign(y=model.predict(x).sample(1, seed)[0])


def findings(model, rows, **options):
    return {each["code"]: each["message"] for each in model.evaluate(rows, **options)["warnings"]}


def test_a_sound_model_raises_few_findings(model, table):
    assert sum(bool(findings(model, simulated(model, table, 120, seed))) for seed in range(40)) <= 2


def test_bias_is_told_from_narrow_intervals(model, table):
    rows = simulated(model, table, 300)
    mean, shifted = model.predict(rows).mean, rows.assign(y=rows.y + 5)
    scores, said = model.evaluate(shifted), findings(model, shifted)
    assert scores["bias"] == pytest.approx(np.mean(mean - shifted.y))
    assert scores["missed"]["above"] > 250 and scores["missed"]["below"] == 0
    assert "too low" in said["biased"] and "narrow" not in said["low_coverage"]
    said = findings(model, rows.assign(y=mean + 3 * (rows.y - mean)))
    assert "biased" not in said and "too narrow" in said["low_coverage"]


def test_a_tie_with_ridge_is_a_finding_only_where_neither_predicts():
    tie = {"rmse": 1.01, "crps": 0.51, "ridge_rmse": 1.0, "ridge_crps": 0.5}
    assert not list(no_gain(tie | {"average_rmse": 8.0}))
    assert [each["code"] for each in no_gain(tie | {"average_rmse": 1.0})] == ["no_gain"]


def test_the_worst_slice_is_named(model, table):
    rows = simulated(model, table, 400).assign(site=np.resize(list("ABCDEFGHIJ"), 400))
    rows.loc[rows.site == "D", "y"] += np.resize([3, -3], 40)
    assert "'site' is D" in findings(model, rows, by="site")["uneven_coverage"]
    parts = {part["value"]: part for part in model.evaluate(rows, by="SITE")["by"]["site"]}
    alone = model.evaluate(rows[rows.site == "D"])
    assert len(parts) == 10 and parts["D"]["rows"] == 40
    assert (parts["D"]["rmse"], parts["D"]["missed"]) == (alone["rmse"], alone["missed"])


def test_slices_are_labels_bins_or_periods():
    def sizes(cells):
        return {name: len(rows) for name, rows in slices(pd.Series(cells)).items()}

    assert sizes(["b", "a", None, "a"]) == {"a": 2, "b": 1, None: 1}
    assert sizes([0.0, 1.0, 1.0]) == {0: 1, 1: 2}
    assert sizes(np.arange(100.0)) == {f"{low} to {low + 19}": 20 for low in range(0, 100, 20)}
    months = sizes(pd.date_range("2012-01-01", "2012-12-31"))
    assert len(months) == 12 and months["2012-02"] == 29


def test_two_models_are_compared_row_by_row(model, table):
    rows = simulated(model, table, 200)
    wrong = model.calibrate(simulated(model, table, 50, 1).eval("y = y + 2"))
    observed = Observations.of(rows.y.to_numpy())
    new, old = (score_rows((m.predict(rows), observed)).crps for m in (wrong, model))
    against = wrong.evaluate(rows, against=model)["against"]
    assert against["crps_difference"] == pytest.approx(np.mean(new - old))
    assert against["standard_error"] == pytest.approx(np.std(new - old, ddof=1) / 200**0.5)
    assert "worse" in findings(wrong, rows, against=model)
    assert "worse" not in findings(model, rows, against=wrong)


def test_a_bias_is_never_called_too_high_beside_a_negative_figure(model, table):
    rows = simulated(model, table, 200)
    rows["y"] += np.where(rows.index < 5, 500, -1)
    assert model.evaluate(rows)["bias"] < 0
    said = findings(model, rows)["biased"]
    assert "too high" not in said and "lay below their medians" in said


def test_a_column_is_compared_by_squared_error_in_the_rows_that_it_has(model, table):
    rows = simulated(model, table, 60)
    mean = model.predict(rows).mean
    rows = rows.assign(Tool=mean + np.resize([2, -2, 1], 60), same=mean.round(6), truth=rows.y)
    rows.loc[3, "Tool"], rows.loc[7, "y"] = np.nan, np.nan
    scores = model.evaluate(rows, against="tool")
    kept = rows.drop([3, 7])
    own, theirs = (np.square(kept[name] - kept.y) for name in ("same", "Tool"))
    against = scores["against"]
    assert (against["column"], against["rows"], against["verdict"]) == ("Tool", 58, "better")
    assert against["rmse"] == pytest.approx(theirs.mean() ** 0.5)
    assert against["mse_difference"] == pytest.approx((own - theirs).mean(), rel=1e-4)
    assert against["standard_error"] == pytest.approx(stats.sem(own - theirs), rel=1e-4)
    assert any("'Tool' is blank in 1 row(s)" in each["message"] for each in scores["warnings"])
    assert model.evaluate(rows, against="same")["against"]["verdict"] == "tie"
    assert "worse" in findings(model, rows, against="truth")


def test_the_column_is_read_as_the_target_is(model, table, tmp_path):
    rows = table[:20].assign(tool=table.y + 0.5)
    rows.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    assert model.evaluate(tmp_path / "t.csv", against="tool")["against"]["rmse"] == pytest.approx(
        0.5
    )
    limits = rows.assign(y=[f">{y}" for y in rows.y])  # a prediction beyond a limit has no error
    assert model.evaluate(limits, against="tool")["against"]["rmse"] == 0
    yes_no, rows = model_of("words"), rows_of("words", 20, seed=1)
    rows = rows.assign(word=[None, *rows.y[1:]], chance=0.5, percent=50)
    assert yes_no.evaluate(rows, against="word")["against"]["rmse"] == 0
    assert yes_no.evaluate(rows, against="chance")["against"]["rmse"] == pytest.approx(0.5)
    with pytest.raises(InputError, match="the chance of 'pass', from 0 to 1, but row 1 has 50"):
        yes_no.evaluate(rows, against="percent")


@pytest.mark.parametrize(
    ("against", "cells", "message"),
    [
        ("tool", [1, "oops", 3], "'tool' needs a number, but row 2 has the text 'oops'"),
        ("tool", [1, 1e200, 3], "needs a smaller number, but row 2"),
        ("tool", [None, None, None], "a prediction in 0 of the rows"),
        ("Y", [1, 2, 3], "target or one of its features"),
        ("a", [1, 2, 3], "target or one of its features"),
        (3, [1, 2, 3], "a model, or a column's name"),
    ],
)
def test_a_column_that_cannot_be_compared_is_explained(model, table, against, cells, message):
    with pytest.raises(InputError, match=message):
        model.evaluate(table[:3].assign(tool=cells), against=against)
