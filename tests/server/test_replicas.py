"""The shipped nginx.conf, before replicas that die or lose their replies."""

from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pytest

from credband import Client
from credband.errors import ServiceError
from tests.server.processes import free_port, metric, nginx

SHIPPED = Path(__file__).parents[2] / "deploy" / "nginx.conf"
ROWS = [[0, 50, 0.5, 9]]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def proxy(stack, tmp_path):
    def start(*ports):
        port, servers = free_port(), "".join(f"server 127.0.0.1:{each};" for each in ports)
        text = SHIPPED.read_text("utf-8").replace("/tmp/", f"{tmp_path}/")
        text = text.replace("server replica:8000;", servers)
        text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
        return stack.enter_context(nginx(text, tmp_path, port))

    return start


@pytest.fixture
def lossy(stack):
    """A replica that has the service answer each POST, and then hangs up. It lists their paths."""

    def start(http, posted):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.send_response(204)
                self.end_headers()

            def do_POST(self):
                http.post(self.path, content=self.rfile.read(int(self.headers["Content-Length"])))
                posted.append(self.path)
                self.close_connection = True

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_port

    return start


@pytest.mark.parametrize("kept_alive", [False, True])
def test_outcomes_whose_reply_is_lost_count_once(serve, proxy, lossy, kept_alive):
    http = serve()
    url = proxy(*(lossy(http, []) for _ in range(3)))
    for _ in range(3 * kept_alive):  # nginx gives a connection that it has used before another try
        httpx.get(f"{url}/health").raise_for_status()
    with Client(url) as client, pytest.raises(ServiceError, match="may have been counted") as lost:
        client.outcomes(ROWS, model="model")
    assert lost.value.status == 502
    assert metric(http, "credband_outcomes_total") == 1


def test_predictions_whose_reply_is_lost_go_to_another_replica(http, proxy, lossy):
    with Client(proxy(lossy(http, posted := []), http.base_url.port), retries=0) as client:
        assert all(client.predict([ROWS[0][:3]]).predictions for _ in range(2))
    assert posted == ["/predict"]


def test_outcomes_pass_over_a_dead_replica(serve, proxy):
    http = serve()
    with Client(proxy(free_port(), http.base_url.port), retries=0) as client:
        assert [client.outcomes(ROWS, model="model").counted for _ in range(2)] == [1, 1]
    assert metric(http, "credband_outcomes_total") == 2


@pytest.mark.parametrize("route", ["predict", "outcomes"])
def test_the_proxys_own_refusals_have_the_services_shape(proxy, route):
    address = f"{proxy(free_port(), free_port())}/models/model/{route}"
    for _ in range(2):  # the second time, nginx knows that they are dead
        reply = httpx.post(address, json={"rows": ROWS})
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert "No replica" in reply.json()["error"]
    assert "too large" in httpx.post(address, content=bytes(50_000_001)).json()["error"]
