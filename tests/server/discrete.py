"""A small model of each type of target, and fresh rows from the truth that it learned."""

from functools import cache

import numpy as np
import pandas as pd

import credband
from tests.lengths import USUAL, lengths

RECIPES = {
    "words": {},
    "bits": {},
    "trials": {"trials": "n"},
    "count": {"exposure": "n"},
    "stars": {"target_type": "ordinal"},
    "marks": {"target_type": "ordinal"},
    "zeros": {},
}


def rows_of(name, seed, count=400, shift=0.0, x=None):
    """`shift` moves the truth."""
    rng = np.random.default_rng(seed)
    x, n = rng.uniform(-2, 2, count) if x is None else x, rng.integers(1, 30, count)
    level = 1.5 * x - 1 + shift
    p, latent = 1 / (1 + np.exp(-level)), level + rng.normal(size=count)
    happened = rng.random(count) < p
    targets = {
        "words": np.where(happened, "pass", "fail"),
        "bits": 1 * happened,
        "trials": rng.binomial(n, p),
        "count": rng.poisson(0.1 * n * np.exp(level / 2)),
        "stars": np.digitize(latent, [-2.5, -1.5, -0.5, 0.5]) + 1,
        "marks": (50 + 12 * latent).round().clip(1, 80),
        "zeros": happened * np.exp(2 + 0.3 * level + 0.4 * rng.normal(size=count)),
    }
    return pd.DataFrame(
        {"x": x, **({"n": n} if name in ("trials", "count") else {}), "y": targets[name]}
    )


@cache
@lengths(USUAL)
def model_of(name):
    quick = {"family": "linear", "effort": "quick", "holdout": 0.2 * (name == "words")}
    return credband.train(rows_of(name, 0), target="y", **quick, **RECIPES[name])


def save_all(folder):
    for name in RECIPES:
        model_of(name).save(folder / f"{name}.joblib")
    return folder
