from dataclasses import replace

import numpy as np
import pytest

from credband.dataset import open_dataset
from credband.recipe import Recipe
from credband.setting_up import set_up
from credband.sharpening import sharpen


@pytest.mark.parametrize(("stated_noise", "share"), [(1.0, 1.0), (0.5, 1.0), (2.0, 0.25)])
def test_only_noise_that_is_clearly_too_wide_is_scaled(table, stated_noise, share):
    recipe = Recipe(target="y", hidden=(), noise="constant", likelihood="normal")
    setup = set_up(open_dataset(table, recipe), recipe)
    problem = replace(setup.problem, targets=np.random.default_rng(1).standard_normal(200))
    flat = [0, 0, 0, 0, -2 * np.log(stated_noise)]
    posterior = sharpen(setup.model([[flat, flat]])._posterior, problem)
    assert posterior.likelihood.learned == pytest.approx(share, abs=0.06)
