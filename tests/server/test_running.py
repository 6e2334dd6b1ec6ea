import re
import socket
import subprocess
import sys

import httpx
import pytest

from credband import CredbandError
from credband.server.running import serve
from credband.server.settings import ServerSettings

SERVE = """
import sys
from credband.server.running import serve
from credband.server.settings import ServerSettings

serve(ServerSettings(paths=sys.argv[1:], port=0, workers=2))
print(sorted({"pandas", "sklearn", "matplotlib", "credband.training"} & set(sys.modules)))
"""


def test_a_port_in_use_is_a_clear_error(model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CredbandError, match=f"port {port}.*another --port"):
            serve(ServerSettings(paths=[model_path], port=port))


def test_several_workers_serve_without_training_libraries_and_stop_cleanly(model, model_path):
    command = [sys.executable, "-c", SERVE, model_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as service:
        try:
            url = next(m[1] for line in service.stderr if (m := re.search(r" at (http\S+)", line)))
            reply = httpx.post(f"{url}/predict", json={"rows": [[0, 50, 0.5]]}, timeout=120)
        finally:
            service.terminate()
        heavy_imports, log = service.communicate(timeout=120)
    assert reply.json()["predictions"][0]["mean"] == model.predict([[0, 50, 0.5]]).mean[0]
    assert (service.returncode, heavy_imports.strip()) == (0, "[]"), log
