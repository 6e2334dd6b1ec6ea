from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import credband
from credband.families.baselines import RIDGE
from credband.training.train import gather_recipe
from tests.problems import baseline

PUBLISHED = Path(__file__).parents[2] / "models" / "concrete-published.toml"


def test_the_concrete_recipe_still_poses_the_published_problem(data):
    """A new default must not reach it: with tamed tails, ridge's error would halve."""
    table, recipe = pd.read_csv(data / "uci" / "concrete.csv"), gather_recipe(PUBLISHED, {})
    linear = baseline(RIDGE, table, recipe).evaluate(table)
    assert np.square(linear["rmse"]) == pytest.approx(107, abs=3)
    assert credband.train(table, PUBLISHED).evaluate(table)["coverage"]["0.98"] < 0.6
