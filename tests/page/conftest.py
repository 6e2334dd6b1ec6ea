import os
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

BROWSERS = "chromium", "chromium-browser", "google-chrome"
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CREDBAND_REQUIRE_BROWSER") else pytest.skip
        stop(f"the page's tests need one of {', '.join(BROWSERS)} on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # No name resolves, so whatever renders here renders with no internet.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[offline, "--disable-gpu"])


@pytest.fixture(scope="module")
def served(browser, models, tmp_path_factory):
    """The folder that the service watches. Each file of tests names the few `models` it needs."""
    folder = tmp_path_factory.mktemp("served")
    for name, each in models.items():
        each.save(folder / f"{name}.joblib")
    return folder


@pytest.fixture(scope="module")
def key():
    return "open-sesame-0123456789"


@pytest.fixture(scope="module")
def url(served, models, key):
    settings = ServerSettings(paths=[served], port=0, default=next(iter(models)), api_key=key)
    with serve_in_background(settings) as url:
        yield url


@pytest.fixture(scope="module")
def http(url, key):
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}) as client:
        yield client


@pytest.fixture(scope="module")
def window(browser):
    """A new one costs five times as much as a tab, and the page stores nothing in it."""
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def locked_page(window):
    """A tab that has no key. A script error or a breach of the page's policy fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with window.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note)
        yield page
    assert faults == []


@pytest.fixture
def page(locked_page, key):
    """A tab to which the service looks open, as it would behind a proxy that adds the key."""
    locked_page.set_extra_http_headers({"Authorization": f"Bearer {key}"})
    return locked_page
