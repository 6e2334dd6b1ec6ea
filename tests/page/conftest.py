import os
import shutil

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import credband
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

BROWSERS = "chromium", "chromium-browser", "google-chrome"
PATIENCE_MS = 30_000
AWKWARD_NAMES = [
    "<img src=x onerror=document.title=1>",
    'it\'s "$(echo no)" `echo no` \\n !x',
    "two\nlines",
    "__proto__",
    "größe 温度 🌡 \u202eoff",
    "a_very_long_name_" * 12,
]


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
def awkward_model():
    """80 columns, names that are markup and shell syntax, and a target that is often zero."""
    rng = np.random.default_rng(0)
    names = [*AWKWARD_NAMES, *(f"sensor {number}" for number in range(73))]
    table = pd.DataFrame(rng.uniform(-1, 1, (300, 79)).round(2), columns=names)
    table["maker"] = rng.choice(["<b>O'Neil</b>", 'say "hi"'], 300)
    table["<i>rain</i>"] = np.maximum(3 * table[names[0]] + rng.normal(size=300), 0)
    small = {"chains": 1, "iterations": 300, "draws": 32, "hidden": 4, "holdout": 0}
    return credband.train(table, target="<i>rain</i>", method="vi", noise=1.0, **small)


@pytest.fixture(scope="module")
def served(browser, model, shop_model, awkward_model, tmp_path_factory):
    """The folder that the service watches."""
    folder = tmp_path_factory.mktemp("served")
    for name, each in {"plain": model, "shop": shop_model, "it's #1": awkward_model}.items():
        each.save(folder / f"{name}.joblib")
    return folder


@pytest.fixture(scope="module")
def key():
    return "open-sesame-0123456789"


@pytest.fixture(scope="module")
def url(served, key):
    settings = ServerSettings(paths=[served], port=0, default="plain", api_key=key)
    with serve_in_background(settings) as url:
        yield url


@pytest.fixture(scope="module")
def http(url, key):
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}) as client:
        yield client


@pytest.fixture
def locked_page(browser):
    """A tab that has no key. A script error or a breach of the page's policy fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note)
        yield page
    assert faults == []


@pytest.fixture
def page(locked_page, key):
    """A tab to which the service looks open, as it would behind a proxy that adds the key."""
    locked_page.context.set_extra_http_headers({"Authorization": f"Bearer {key}"})
    return locked_page
