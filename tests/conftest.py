import os
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import credband
from tests.lengths import BRIEF
from tests.problems import weighted


def pytest_sessionstart(session):
    """Compile the usual kernels once, or every worker would, each with a process to help it."""
    if session.config.getoption("numprocesses", None):
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "y"])
        with weighted(0.25, 0.5, 0.25):
            credband.train(rows, target="y", effort="quick")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Beside other workers, BLAS threads spend most of their time waiting for each other."""
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own

    with threadpool_limits(1):
        yield


@pytest.fixture
def brief(monkeypatch):
    for name, value in BRIEF.items():
        monkeypatch.setattr(name, value)


@pytest.fixture
def dead_proxy(monkeypatch):
    """The environment names a proxy for every address, at a port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in "HTTP_PROXY", "http_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in "NO_PROXY", "no_proxy":
            monkeypatch.delenv(name, raising=False)
        yield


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


@pytest.fixture(scope="session")
def shop():
    """300 made-up rows with every kind of column, and prices as the target y."""
    rng = np.random.default_rng(0)
    size, colour = rng.lognormal(0, 1.5, 300), rng.choice(["red", "None", "Blue"], 300)
    colour[:2] = "jet", "tan"
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 900, 300), "D")
    age, new = rng.uniform(0, 9, 300), rng.random(300) < 0.5
    level = 0.4 * np.log(size) + (colour == "red") + 0.3 * new + 0.3 * (days.day_of_week > 4)
    columns = {"size": size, "colour": colour, "new": new, "day": days.strftime("%d/%m/%Y")}
    columns |= {"hour": [f"{h}:30" for h in rng.integers(0, 24, 300)]}
    columns |= {"age": np.where(age < 2, -200, age)}
    return pd.DataFrame(columns).assign(y=np.exp(3 + level + 0.1 * rng.normal(size=300)))


@pytest.fixture(scope="session")
def shop_model(shop):
    return credband.train(shop, target="y", missing=-200, hidden=6, effort="quick", holdout=0)


@pytest.fixture(scope="session")
def blend(shop):
    """Of all three families, behind a log."""
    with weighted(0.5, 0.25, 0.25):
        return credband.train(shop, target="y", missing=-200, effort="quick", holdout=0)


@pytest.fixture
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)
