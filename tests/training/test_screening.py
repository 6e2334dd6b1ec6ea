import numpy as np
import pandas as pd
import pytest

import credband
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.screening import find_outliers

QUICK = {"target": "y", "effort": "quick", "iterations": 100, "holdout": 0}


def screened(table, **choices):
    data = open_dataset(table, Recipe(target="y", **choices))
    return len(data), [warning["code"] for warning in data.screening.warnings]


def replicated(settings, times, seed=0):
    """Each of some settings is measured several times, with noise 1."""
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.normal(size=(settings, 3)), times, 0)
    return pd.DataFrame(x, columns=list("abc")).assign(y=20 + 3 * x[:, 0] + rng.normal(size=len(x)))


@pytest.mark.parametrize("digits", [0, 2])
@pytest.mark.parametrize("pasted", [15, 60])
def test_pasted_rows_count_once_even_under_new_identifiers(digits, pasted):
    table = replicated(60, 1).round({"y": digits})
    twice = pd.concat([table, table[:pasted]]).assign(id=range(60 + pasted))
    assert screened(twice) == (60, ["duplicates"])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("digits", [0, 1, 2])
def test_replicates_that_agree_by_chance_stay(seed, digits):
    assert screened(replicated(10, 20, seed).round({"y": digits})) == (200, [])


def test_rows_that_agree_on_zero_or_have_few_values_stay():
    rng, table = np.random.default_rng(0), replicated(10, 20)
    assert screened(table.assign(y=table.y * (rng.random(200) < 0.1))) == (200, [])
    a, b = rng.integers(3, size=(2, 200))
    assert screened(pd.DataFrame({"a": a, "b": b, "y": a + 0.5 * b})) == (200, [])


def test_a_pasted_table_gives_the_model_and_the_scores_of_the_original():
    table = replicated(50, 1)
    once, twice = (credband.train(t, QUICK, holdout=0.2) for t in (table, pd.concat([table] * 2)))
    np.testing.assert_array_equal(twice.draws, once.draws)
    assert (twice.scores, twice.rows) == (once.scores, 100)


@pytest.mark.parametrize("slips", [[1e9], [-999], [405.0], [999999, -999, 3e4]])
def test_slips_are_left_out_and_named_by_line(tmp_path, slips):
    table = replicated(120, 1)
    table.loc[5 : 4 + len(slips), "y"] = slips
    table.to_csv(tmp_path / "slips.csv", index=False)
    data = open_dataset(tmp_path / "slips.csv", Recipe(target="y"))
    (warning,) = data.screening.warnings
    assert (len(data), warning["code"], data.survey.has_negatives) == (
        120 - len(slips),
        "outlier",
        False,
    )
    assert ("line 7," if len(slips) == 1 else "lines 7, 8, 9,") in warning["message"]
    assert screened(table, keep="Y") == (120, [])


def test_a_model_with_a_slip_is_the_model_without_that_row(table):
    slipped = credband.train(table.assign(y=table.y.mask(table.index == 3, 1e9)), QUICK)
    np.testing.assert_array_equal(slipped.draws, credband.train(table.drop(3), QUICK).draws)
    assert slipped.diagnostics["warnings"][0]["code"] == "outlier"


@pytest.mark.parametrize("rows", [15, 200, 5000])
@pytest.mark.parametrize(
    "tail",
    [
        lambda rng, n: rng.lognormal(0, 3, n),
        lambda rng, n: rng.pareto(1, n),
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.lognormal(5, 1, n) * (rng.random(n) < 0.05),
    ],
    ids=["lognormal", "pareto", "cauchy", "mostly zero"],
)
def test_a_heavy_but_real_tail_keeps_its_rows(tail, rows):
    rng = np.random.default_rng(0)
    assert sum(find_outliers(tail(rng, rows)).any() for _ in range(1000)) < 15
