import numpy as np
import pandas as pd
import pytest

import credband


def truth(rows):
    return 10 + 4 * rows.a + 3 * rows["b b"] * rows.a + (rows.kind == "steel") + 0.2 * rows.layers


@pytest.fixture(scope="session")
def lab():
    """A known function, a column that does nothing, a name with a space, a label and a count."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((150, 3)), columns=["a", "b b", "idle"])
    rows = rows.assign(
        kind=rng.choice(["steel", "brass", "tin"], 150), layers=rng.integers(1, 9, 150)
    )
    return rows.assign(y=truth(rows) + 0.2 * rng.normal(size=150))


@pytest.fixture(scope="session")
def process(lab):
    return credband.train(lab, target="y", family="gp", holdout=0)


@pytest.fixture(scope="session")
def network(lab):
    return credband.train(lab, target="y", family="network", effort="quick", holdout=0)


@pytest.fixture(scope="session", params=["process", "network"])
def fitted(request):
    return request.getfixturevalue(request.param)
