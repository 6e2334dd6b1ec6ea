import numpy as np
import pandas as pd
import pytest

from credband.evaluation.findings import no_gain
from credband.evaluation.scores import score_rows
from credband.evaluation.slices import slices
from credband.observations import Observations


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
