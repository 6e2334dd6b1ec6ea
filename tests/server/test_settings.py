import os
from pathlib import Path

import pytest

from credband import CredbandError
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
