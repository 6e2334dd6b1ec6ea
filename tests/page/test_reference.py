"""/docs in a real browser, and behind nginx, under a prefix that the service never sees."""

import json

import pytest
from playwright.sync_api import expect

from tests.server.processes import free_port, nginx

CONFIGURATION = """
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {
        listen 127.0.0.1:%d;
        location /lab/credband/ { proxy_pass %s/; }
        location / { return 404; }
    }
}
"""


@pytest.fixture(scope="module")
def models(model, shop_model):
    return {"plain": model, "shop": shop_model}


@pytest.fixture(scope="module")
def prefixed(url, tmp_path_factory):
    port = free_port()
    with nginx(CONFIGURATION % (port, url), tmp_path_factory.mktemp("nginx"), port) as address:
        yield f"{address}/lab/credband"


def opened(page, path):
    operation = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
    operation.locator(".opblock-summary-control").click()
    return operation


def execute(page, operation):
    with page.expect_response(lambda reply: reply.request.method == "POST") as reply:
        operation.get_by_role("button", name="Execute").click()
    return reply.value


def test_a_key_is_checked_keeps_what_was_typed_and_brings_examples_that_run(
    locked_page, url, key, shop_model
):
    page, body, fetched = locked_page, '{"rows": [[1, 2]]}', []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{url}/docs")
    expect(page.locator(".info")).to_contain_text("models and their examples are hidden")
    typed = opened(page, "/models/{name}/outcomes")
    typed.get_by_placeholder("name").fill("shop")
    typed.locator("textarea").fill(body)
    assert execute(page, typed).status == 401

    page.get_by_role("button", name="Authorize").first.click()
    dialog = page.locator(".auth-container").first
    for attempt, words in {"wrong": "That key was not accepted.", key: "Logout"}.items():
        dialog.locator("input").fill(attempt)
        dialog.locator("button.authorize").click()
        expect(dialog).to_contain_text(words)
        assert ("Authorized" in dialog.inner_text()) == (attempt == key)
    expect(dialog).not_to_contain_text("not accepted")
    page.locator(".close-modal").click()
    expect(page.locator(".info")).not_to_contain_text("hidden")

    sent = execute(page, typed).request
    assert (sent.url, sent.post_data) == (f"{url}/models/shop/outcomes", body)
    expect(opened(page, "/models/{name}/explain").get_by_placeholder("name")).to_have_value("plain")
    execute(page, own := opened(page, "/models/shop/predict"))
    reply = json.loads(own.locator(".live-responses-table pre code").first.text_content())
    expected = shop_model.predict([shop_model.describe()["example"]]).mean[0]
    assert reply["predictions"][0]["mean"] == pytest.approx(expected)
    assert all(address.startswith((url, "blob:", "data:")) for address in fetched)


def test_the_page_and_the_docs_predict_and_ask_for_nothing_outside_the_prefix(page, prefixed):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with page.expect_response(f"{prefixed}/predict") as from_page:
        page.goto(prefixed)
    assert from_page.value.ok

    page.get_by_role("link", name="API reference").click()
    operation = opened(page, "/predict")
    from_docs = execute(page, operation)
    assert from_docs.url == f"{prefixed}/predict" and from_docs.ok
    expect(operation.locator(".curl-command")).to_contain_text(f"{prefixed}/predict")
    assert [url for url in asked if not url.startswith((prefixed, "data:"))] == []
