import inspect
import os
from pathlib import Path

import pytest

from credband import CredbandError
from credband.cli.serve import serve
from credband.server.settings import ServerSettings


def test_the_default_is_loopback_whatever_kubernetes_sets(monkeypatch):
    monkeypatch.setenv("CREDBAND_PORT", "tcp://credband:80")
    settings = ServerSettings()
    assert (settings.host, settings.port) == ("127.0.0.1", 8000)


def test_keywords_override_the_environment(monkeypatch):
    monkeypatch.setenv("CREDBAND_HTTP_PATHS", f"models{os.pathsep}my model.joblib")
    monkeypatch.setenv("CREDBAND_HTTP_WORKERS", "3")
    monkeypatch.setenv("CREDBAND_HTTP_PORT", "9000")
    settings = ServerSettings(port=9001)
    assert settings.paths == [Path("models"), Path("my model.joblib")]
    assert (settings.workers, settings.port) == (3, 9001)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("CREDBAND_HTTP_PORT", "eighty")
    with pytest.raises(CredbandError, match=r"CREDBAND_HTTP_PORT.*eighty"):
        ServerSettings()


@pytest.mark.parametrize(("name", "value"), [("api_key", "clé"), ("cors_origins", "example.com")])
def test_a_key_or_an_origin_that_could_never_match_is_refused(name, value):
    with pytest.raises(CredbandError, match=name.upper()) as caught:
        ServerSettings(**{name: value})
    assert "clé" not in str(caught.value)


def test_flags_settings_and_their_page_agree():
    assert inspect.signature(serve).parameters.keys() == ServerSettings.model_fields.keys()
    page = (Path(__file__).parents[2] / "docs" / "http.md").read_text("utf-8")
    for name in ServerSettings.model_fields.keys() - {"paths"}:
        assert f"`--{name.replace('_', '-')}`" in page
