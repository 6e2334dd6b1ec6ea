"""The page and /docs behind nginx, which serves them under a prefix that the service never sees."""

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
def prefixed(url, tmp_path_factory):
    port = free_port()
    with nginx(CONFIGURATION % (port, url), tmp_path_factory.mktemp("nginx"), port) as address:
        yield f"{address}/lab/credband"


def test_the_page_and_the_docs_predict_and_ask_for_nothing_outside_the_prefix(page, prefixed):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with page.expect_response(f"{prefixed}/predict") as from_page:
        page.goto(prefixed)
    assert from_page.value.ok

    page.get_by_role("link", name="API reference").click()
    operation = page.locator(".opblock", has=page.locator('[data-path="/predict"]'))
    operation.locator(".opblock-summary-control").click()
    with page.expect_response(lambda reply: reply.request.method == "POST") as from_docs:
        operation.get_by_role("button", name="Execute").click()
    assert from_docs.value.url == f"{prefixed}/predict" and from_docs.value.ok
    expect(operation.locator(".curl-command")).to_contain_text(f"{prefixed}/predict")
    assert [url for url in asked if not url.startswith((prefixed, "data:"))] == []
