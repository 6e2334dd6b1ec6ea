import json
import logging

import pytest

from credband.schemas import ErrorReply
from credband.server.jobs import Job
from credband.server.logs import Log


@pytest.mark.parametrize(("path", "key"), [("/predict", "rows"), ("/invocations", "inputs")])
def test_a_fault_of_ours_is_a_500_logged_by_id_without_the_requests_values(
    http, monkeypatch, capfd, path, key
):
    def fail(job, summary):
        raise RuntimeError(job.rows)

    log = Log()
    monkeypatch.setattr(Job, "answer", fail)
    monkeypatch.setattr(logging.getLogger("credband"), "handlers", [log])
    response = http.post(path, json={key: [[0, 987654321.125, 0]]})
    http.get("/health")  # the reply may come before the log has its line
    log.flush()
    written = capfd.readouterr().err
    entry = json.loads(written)

    assert response.status_code == 500
    assert "log" in ErrorReply.model_validate_json(response.content).error
    assert entry["request_id"] == response.headers["X-Request-ID"]
    assert entry["error"] == "RuntimeError" and "in fail" in entry["stack"][-1]
    assert "987654321" not in written + response.text


def test_every_reply_has_an_id_of_its_own(http):
    replies = [http.get("/health"), http.get("/nowhere"), http.post("/predict")]
    assert len({reply.headers["X-Request-ID"] for reply in replies}) == 3
