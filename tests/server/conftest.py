import shutil
from contextlib import ExitStack
from threading import Event, Semaphore

import httpx
import pytest

from credband.server.jobs import Job
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings
from tests.networks import network_of, with_network
from tests.server.processes import PATIENCE


@pytest.fixture(scope="session")
def serve(model_path):
    """Start a service on a thread, and return a client of it. All stop together, at the end."""
    with ExitStack() as stack:

        def start(**settings):
            settings = ServerSettings(**{"paths": [model_path], "port": 0, **settings})
            url = stack.enter_context(serve_in_background(settings))
            return stack.enter_context(httpx.Client(base_url=url, timeout=PATIENCE))

        yield start


@pytest.fixture(scope="session")
def http(serve):
    """A client of a service whose only model is called `model`."""
    return serve()


@pytest.fixture(scope="session")
def shops(serve, shop_model, model_path, tmp_path_factory):
    """A client of a service with `model`, and with `shop` as its default."""
    path = tmp_path_factory.mktemp("shop") / "shop.joblib"
    shop_model.save(path)
    return serve(paths=[path, model_path], default="shop")


@pytest.fixture(scope="session")
def shifted(model):
    """Another version of `model`, whose answers are 100 higher."""
    posterior = network_of(model)
    transform = posterior.transform._replace(centre=posterior.transform.centre + 100)
    return with_network(model, transform=transform)


@pytest.fixture(scope="session")
def drifted(table):
    return table.assign(y=table.y + 2)


@pytest.fixture
def folder(model_path, tmp_path):
    """A folder with two models, and files that are not models."""
    for name in "first", "second one":
        shutil.copy(model_path, tmp_path / f"{name}.joblib")
    for name in "first.toml", "._first.joblib":
        (tmp_path / name).write_text("not a model")
    return tmp_path


@pytest.fixture
def hold(monkeypatch):
    """Jobs of more than one row signal `started`, and then wait until `released` is set."""
    started, released, run = Semaphore(0), Event(), Job.run

    def held(job):
        if job.measure(ServerSettings()) > job.questions.width:
            started.release()
            assert released.wait(PATIENCE)
        return run(job)

    monkeypatch.setattr(Job, "run", held)
    yield started, released
    released.set()
