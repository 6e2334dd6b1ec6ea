import asyncio
import json
import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from credband import AsyncClient, Client
from credband.errors import ServiceError
from tests.server.processes import eventually, metric, running

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") or os.environ.get("CREDBAND_REQUIRE_BROWSER")),
    reason="install Prometheus",
)


@pytest.fixture(scope="module")
def drifted(table):
    return table.assign(y=table.y + 2)


def post(http, rows):
    return http.post("/models/model/outcomes", json={"rows": rows})


def test_outcomes_get_the_scores_of_evaluate_and_add_up_in_the_metrics(serve, model, drifted):
    http, wanted = serve(), model.evaluate(drifted)
    reply = post(http, drifted.to_dict("records")).json()
    assert {key: reply[key] for key in wanted} == json.loads(json.dumps(wanted))
    assert post(http, drifted.to_numpy().tolist()).json() == reply

    def total(name, **labels):
        return metric(http, f"credband_outcomes{name}", **labels) / 400

    assert total("_total") == total("_rank_count") == 1
    assert total("_covered_total", level="0.9") == pytest.approx(wanted["coverage"]["0.9"])
    assert 200 * total("_missed_total", side="above") == pytest.approx(wanted["missed"]["above"])
    errors = [total("_error_total", side=side) for side in ("below", "above")]
    assert errors[0] - errors[1] == pytest.approx(wanted["bias"])
    assert total("_squared_error_total") == pytest.approx(wanted["rmse"] ** 2)
    assert metric(http, "credband_rows_total") == 0


@pytest.mark.parametrize(
    "row", [[0, 50, 0.5], [0, 50, 0.5, "high"], [0, 50, 0.5, None], {"a": 0, "b": 50, "c": 0.5}]
)
def test_a_row_needs_its_target(http, row):
    assert post(http, [row]).status_code == 422


def test_one_row_and_a_limit_are_scored(http):
    assert post(http, [[0, 50, 0.5, ">99"]]).json()["missed"] == {"above": 1, "below": 0}


def test_limits_and_the_key_hold(serve):
    http = serve(max_rows=2, api_key="open-sesame")
    assert post(http, [[0, 50, 0.5, 9]]).status_code == 401
    http.headers["X-API-Key"] = "open-sesame"
    assert post(http, [[0, 50, 0.5, 9]] * 3).status_code == 413


def test_clients_send_outcomes_and_carry_a_request_id(http, model, drifted):
    async def send():
        async with AsyncClient(str(http.base_url)) as client:
            return await client.outcomes(drifted, request_id="lab-7")

    with Client(str(http.base_url)) as client:
        reply = client.outcomes(drifted, request_id="lab-7")
        assert reply.request_id == "lab-7" and reply.rmse == model.evaluate(drifted)["rmse"]
        assert client.predict(drifted[:1]).request_id != client.predict(drifted[:1]).request_id
        with pytest.raises(ServiceError) as refused:
            client.predict(drifted, version="other", request_id="lab-8")
    assert (refused.value.status, refused.value.request_id) == (409, "lab-8")
    assert asyncio.run(send()) == reply


@needs_prometheus
def test_the_alerts_pass_their_own_tests():
    command = ["promtool", "test", "rules", "alerts_test.yml"]
    done = subprocess.run(command, cwd=RULES, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_prometheus
def test_prometheus_adds_up_two_workers_and_alerts(model_path, drifted, tmp_path):
    with running([model_path, "--workers=2"], tmp_path / "log") as service:
        workers = service.connect_to_both_workers()
        targets = [{"targets": [service.url().removeprefix("http://").rstrip("/")]}]
        settings = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(RULES / "alerts.yml")],
            "scrape_configs": [{"job_name": "credband", "static_configs": targets}],
        }
        (tmp_path / "settings.yml").write_text(json.dumps(settings))
        command = ["prometheus", "--config.file=settings.yml", "--storage.tsdb.path=data"]
        with (
            (log := tmp_path / "prometheus.log").open("w") as errors,
            subprocess.Popen(
                [*command, "--web.listen-address=127.0.0.1:0"], cwd=tmp_path, stderr=errors
            ) as prometheus,
        ):
            try:
                eventually(lambda: "ready to receive" in log.read_text())
                address = re.search(r"127\.0\.0\.1:[1-9]\d+", log.read_text())[0]

                def ask(query):
                    reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
                    return reply.json()["data"]["result"]

                eventually(lambda: ask("credband_outcomes_total == 0"))
                for worker in workers:
                    with closing(worker):
                        post(worker, drifted.to_dict("records")).raise_for_status()
                eventually(lambda: ask("credband_outcomes_total == 400"))
                eventually(lambda: len(ask("ALERTS")) == 2)
                names = {alert["metric"]["alertname"] for alert in ask("ALERTS")}
                assert names == {"CredbandBiased", "CredbandCoverageFalling"}
            finally:
                prometheus.terminate()
