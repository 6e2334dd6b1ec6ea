"""A made-up table and a quick model for each type of target. In all, `y` rises with `heat`."""

from functools import cache

import numpy as np
import pandas as pd

import credband
from tests.lengths import USUAL, lengths

RECIPES = {
    "count": {"exposure": "hours"},
    "words": {},
    "k of n": {"trials": "tested"},
    "rating": {},
    "zeros": {},
}
QUICK = {"family": "linear", "effort": "quick"}


def chance(heat):
    return 1 / (1 + np.exp(-(heat - 175) / 10))


def rows_of(kind, count=300, seed=0):
    rng = np.random.default_rng(seed)
    heat, hours = rng.uniform(150, 200, count).round(4), rng.uniform(1, 20, count).round(1)
    z, yes, tested = (heat - 175) / 15, rng.random(count) < chance(heat), rng.integers(5, 30, count)
    columns = {
        "count": {"hours": hours, "y": rng.poisson(0.2 * hours * np.exp(0.7 * z))},
        "words": {"y": np.where(yes, "pass", "fail")},
        "k of n": {"tested": tested, "y": rng.binomial(tested, chance(heat))},
        "rating": {"y": 1 + np.digitize(z + rng.normal(0, 0.6, count), [-1, 0, 0.7, 1.6])},
        "zeros": {"y": yes * rng.lognormal(3, 0.3, count)},
    }
    return pd.DataFrame({"heat": heat, "line": rng.choice(["a", "b"], count), **columns[kind]})


@cache
@lengths(USUAL)
def model_of(kind):
    return credband.train(rows_of(kind), target="y", **QUICK, **RECIPES[kind])
