import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import credband


@pytest.fixture(scope="session")
def table():
    """200 made-up rows: features a, b and c on different scales, and the target y."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(-2, 2, 200), rng.normal(50, 10, 200), rng.uniform(0, 1, 200)
    y = 10 + 3 * np.sin(a) + 0.1 * (b - 50) + (0.2 + 0.4 * c) * rng.normal(size=200)
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y})


@pytest.fixture(scope="session")
def model(table):
    return credband.train(
        table, target="y", method="vi", chains=2, iterations=300, draws=64, hidden=(8,), holdout=0.2
    )


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.joblib"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not os.environ.get("CREDBAND_DATA"):
        pytest.skip("set CREDBAND_DATA to the folder of public data sets")
    return Path(os.environ["CREDBAND_DATA"])
