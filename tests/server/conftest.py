import shutil

import httpx
import pytest

from credband.server.running import serve_in_background
from credband.server.settings import ServerSettings


@pytest.fixture(scope="session")
def http(model_path):
    """A client of a service whose only model is called `model`."""
    with (
        serve_in_background(ServerSettings(paths=[model_path], port=0)) as url,
        httpx.Client(base_url=url) as client,
    ):
        yield client


@pytest.fixture
def folder(model_path, tmp_path):
    """A folder with two models, and files that are not models."""
    for name in "first", "second one":
        shutil.copy(model_path, tmp_path / f"{name}.joblib")
    for name in "first.toml", "._first.joblib":
        (tmp_path / name).write_text("not a model")
    return tmp_path
