import numpy as np
import pandas as pd
import pytest

import credband
from credband.checks import Table, dependent_rows
from credband.features.survey import survey_table
from credband.recipe import Recipe


def advice(table, **choices):
    recipe = Recipe(**{"target": "y"} | choices)
    frame, survey = survey_table(table, recipe)
    found = dependent_rows.check(Table(frame, survey, recipe, np.arange(len(frame))))
    return "".join(warning["message"] for warning in found)


def sites(rng, effect):
    """15 sites of 20 rows. `effect` gives each site's offset from its latitude."""
    latitude, height = rng.uniform(-2, 2, (2, 15))
    site, x = np.arange(300) // 20, rng.normal(size=300)
    y = x + effect(latitude)[site] + 0.3 * rng.normal(size=300)
    return pd.DataFrame({"latitude": latitude[site], "height": height[site], "x": x, "y": y})


def drifting(rng, name="day"):
    x = rng.normal(size=250)
    y = 2 * x + 0.5 * rng.normal(size=250).cumsum() + 0.5 * rng.normal(size=250)
    return pd.DataFrame({name: np.arange(250), "x": x, "y": y})


def test_sites_with_offsets_of_their_own_are_told():
    rng = np.random.default_rng(0)
    tables = [sites(rng, lambda at: rng.normal(0, 3, 15)) for _ in range(20)]
    assert sum("--group latitude" in advice(table) for table in tables) >= 19
    assert not advice(tables[0], group="latitude")


@pytest.mark.parametrize("effect", [np.zeros_like, np.exp, lambda x: 3 * np.sin(2 * x)])
def test_replicates_along_a_smooth_curve_are_not(effect):
    rng = np.random.default_rng(0)
    assert sum(bool(advice(sites(rng, effect).drop(columns="height"))) for _ in range(20)) <= 1


def test_drift_is_told_but_a_sweep_of_a_dose_is_not():
    rng = np.random.default_rng(0)
    assert sum("--order-by day" in advice(drifting(rng)) for _ in range(20)) >= 19
    dated = drifting(rng, "when").assign(when=pd.date_range("2024-01-01", periods=250))
    assert "--order-by when" in advice(dated) and not advice(dated, order_by="when")
    assert not advice(drifting(rng, "dose"))
    assert not advice(drifting(rng).assign(y=lambda t: t.x + t.day / 50 + rng.normal(size=250)))


def test_the_scores_say_which_rows_they_speak_for():
    table = drifting(np.random.default_rng(0))
    with pytest.warns(credband.CredbandWarning, match="--order-by day"):
        model = credband.train(table, target="y", family="linear", effort="quick")
    assert "not for later ones" in model.scores["caveat"]


@pytest.mark.parametrize("name", ["yacht", "concrete", "wine", "power"])
def test_public_tables_of_independent_rows_pass(data, name):
    table = pd.read_csv(data / "uci" / f"{name}.csv")
    assert not advice(table, target=table.columns[-1])
