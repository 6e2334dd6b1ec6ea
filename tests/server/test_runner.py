import json
import os
import socket
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from credband import CredbandError
from credband.server.runner import serve
from credband.server.settings import ServerSettings
from tests.server.processes import begin_post, eventually, refuses_connections, running

ROWS = [[0, 50, 0.5]] * 100
SERVE_ONCE = """
import sys, httpx
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

with serve_in_background(ServerSettings(paths=sys.argv[1:], port=0)) as url:
    httpx.post(url + "/predict", json={"rows": [[0, 50, 0]]}).raise_for_status()
    httpx.post(url + "/invocations", json={"inputs": [[0, 50, 0]]}).raise_for_status()
heavy = {"pandas", "sklearn", "matplotlib", "credband.training", "credband.inference"}
print(sorted(heavy & set(sys.modules)))
"""


def test_a_port_in_use_is_a_clear_error(model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CredbandError, match=f"port {port}.*another --port"):
            serve(ServerSettings(paths=[model_path], port=port))


def test_serving_imports_no_training_library(model_path):
    command = [sys.executable, "-c", SERVE_ONCE, model_path]
    assert subprocess.check_output(command, text=True).strip() == "[]"


@pytest.mark.parametrize("workers", [1, 2])
def test_with_no_home_it_serves_and_sigterm_finishes_the_request_in_flight(
    model, model_path, tmp_path, workers
):
    body, scratch = json.dumps({"rows": ROWS}).encode(), tmp_path / "scratch"
    scratch.mkdir()
    environment = {**os.environ, "HOME": os.devnull, "TMPDIR": str(scratch)}
    flags = [model_path, f"--workers={workers}", "--no-access-log"]
    with running(flags, tmp_path / "log", env=environment) as service:
        (http := service.connect()).close()
        head = {"Content-Length": len(body), "Expect": "100-continue"}
        with closing(begin_post(http, head)) as in_flight:
            assert in_flight.sock.recv(100).startswith(b"HTTP/1.1 100")  # the route is waiting
            service.process.terminate()
            eventually(lambda: refuses_connections(http))
            in_flight.send(body)
            reply = json.load(in_flight.getresponse())
        assert service.process.wait() == 0
    assert [row["mean"] for row in reply["predictions"]] == model.predict(ROWS).mean.tolist()
    assert [event["message"].split()[0] for event in service.events()] == ["Serving"]
    assert not list(scratch.iterdir())


def test_workers_end_when_their_parent_is_killed(model_path, tmp_path):
    def has_ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with running([model_path, "--workers=2"], tmp_path / "log", env=environment) as service:
        for http in service.connect_to_both_workers():
            http.close()
        workers = service.workers()
        service.process.kill()
        try:
            eventually(lambda: all(map(has_ended, workers)))
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
    assert refuses_connections(http)
