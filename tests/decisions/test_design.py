import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

import credband
from credband.errors import InputError

CUBE = dict.fromkeys("abcd", (0, 1))


def test_the_runs_fill_the_space_better_than_any_of_many_random_designs():
    runs = credband.design(16, vary=CUBE)
    random = np.random.default_rng(0).random((50, 16, 4))
    assert qmc.discrepancy(runs) < min(map(qmc.discrepancy, random))
    assert pdist(runs).min() > max(pdist(each).min() for each in random)
    assert runs.equals(credband.design(16, vary=CUBE))
    assert not runs.equals(credband.design(16, vary=CUBE, seed=1))


def test_levels_and_labels_are_balanced_and_only_a_full_grid_is_repeated():
    grid = {"kind": "tin,zinc,amine", "mesh": {20, 35}}
    runs = credband.design(12, vary=grid | {"day": "2025-01-01:2025-01-31"}, fix={"lab": "B"})
    assert runs.groupby(["kind", "mesh"]).size().tolist() == [2] * 6
    assert runs.day.str.fullmatch(r"2025-01-\d\d").all() and set(runs.lab) == {"B"}
    assert sorted(credband.design(8, vary=grid).value_counts()) == [1, 1, 1, 1, 2, 2]


def test_a_mixture_is_filled_evenly_and_not_along_its_edges():
    runs = credband.design(60, vary=CUBE, where="a + b + c + d = 1")
    np.testing.assert_allclose(runs.sum(axis=1), 1)
    uniform = 1 - np.array([0.75, 0.5, 0.25]) ** (1 / 3)  # the quartiles of a Beta(1, 3)
    np.testing.assert_allclose(runs.quantile([0.25, 0.5, 0.75]).T - uniform, 0, atol=0.03)


def test_the_runs_keep_away_from_pending_ones(tmp_path):
    square = {"a": (0, 1), "b": (0, 1)}
    first = credband.design(8, vary=square, where="a < 0.5")
    first.assign(y="FAILED").to_csv(tmp_path / "first.csv", sep=";", decimal=",", index=False)
    later = credband.design(6, vary=square, pending=tmp_path / "first.csv")
    assert (later.a > 0.45).all() and cdist(first, later).min() > 0.1
    assert later.equals(credband.design(6, vary=square, pending=first.to_dict("records")))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "Say what to vary"),
        ({"vary": {"a": None}}, "Give a range"),
        ({"vary": {"a": (2, 1)}}, "lowest and highest"),
        ({"vary": {"a": []}}, "Give a value"),
        ({"vary": {"a": "1-10"}}, "such as 100:500"),
        ({"vary": {"a": "5mg:20mg"}}, "with no unit"),
        ({"vary": {"a": "[1, 10]"}}, "such as 100:500"),
        ({"vary": {"a": {"low": 1, "high": 10}}}, "such as 100:500"),
        ({"vary": {"a": np.array(3)}}, "'a'"),
        ({"vary": {"a": [[1, 10]]}}, "one number, date or label"),
        ({"vary": CUBE, "fix": {"z": [1, 2]}}, "one number, date or label"),
        ({"vary": {"a": "NA,K"}}, "'NA' means that 'a' has no value"),
        ({"vary": CUBE, "where": "a + b > 3"}, "No row meets"),
        ({"vary": CUBE, "pending": pd.DataFrame({"a": [1]})}, "'b'"),
        ({"space": "nowhere.toml"}, "Cannot read the space"),
    ],
)
def test_a_bad_request_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        credband.design(4, **asked)


@pytest.mark.parametrize(("where", "sums"), [("a + b <= 0.3", {0.3}), ("a + b < 0.8", {0.3, 0.7})])
def test_a_sum_of_decimals_is_compared_as_it_is_written(where, sums):
    runs = credband.design(4, vary={"a": {0.1, 0.5}, "b": {0.2, 0.7}}, where=where)
    assert set((runs.a + runs.b).round(9)) == sums


def test_a_constraint_below_the_ranges_is_not_taken_for_a_column(tmp_path):
    (path := tmp_path / "space.toml").write_text('[vary]\na = [0, 9]\nwhere = ["a < 5"]')
    with pytest.raises(InputError, match=r"Move where to the top .* above \[vary\]"):
        credband.design(2, space=path)
    path.write_text('[vary]\nwhere = ["lab", "plant"]')
    assert set(credband.design(2, space=path)["where"]) == {"lab", "plant"}
