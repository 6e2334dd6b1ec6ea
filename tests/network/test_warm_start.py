import numpy as np
import pandas as pd

from credband.inference.interface import unwatched
from credband.model.families import Families
from credband.network import warm_start
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.setup import set_up


def test_only_a_long_tables_start_is_polished_and_so_learns_how_the_noise_varies(monkeypatch):
    rng, recipe = np.random.default_rng(0), Recipe(target="y", hidden=(4,))
    a = rng.uniform(-1, 1, 2000)
    table = pd.DataFrame({"a": a, "y": a + 10**a * rng.normal(size=2000)})
    setup = set_up(open_dataset(table, recipe), recipe)

    def noise_ratio():
        start = warm_start.warm_start(setup.problem, rng, unwatched())
        low, high = (
            setup.model(Families(setup.posterior([[start, start]])))
            .predict([[-0.5], [0.5]])
            .noise_std
        )
        return high / low

    assert noise_ratio() == 1
    monkeypatch.setattr(warm_start, "MOST_ROWS_UNPOLISHED", 1000)
    assert 8 < noise_ratio() < 12
