"""The shipped Prometheus settings and rules, under promtool and a real Prometheus."""

import os
import re
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.server.processes import eventually, running

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"
pytestmark = pytest.mark.skipif(
    not (shutil.which("promtool") or os.environ.get("CREDBAND_REQUIRE_BROWSER")),
    reason="install Prometheus",
)


@contextmanager
def prometheus(url, folder, environment):
    """Started as the compose file starts it, but quick, and with the one target. Yields `ask`."""
    for name in "start", "prometheus.yml", "alerts.yml":
        text = (RULES / name).read_text("utf-8")
        (folder / name).write_text(text.replace("/tmp/", f"{folder}/"))
    settings = yaml.safe_load((folder / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    (job,) = settings["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [url.removeprefix("http://").rstrip("/")]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    command = ["sh", "start", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    with (
        (log := folder / "prometheus.log").open("w") as errors,
        subprocess.Popen(command, cwd=folder, stderr=errors, env=environment) as process,
    ):
        try:
            eventually(lambda: "ready to receive" in log.read_text())
            address = re.search(r"127\.0\.0\.1:[1-9]\d+", log.read_text())[0]

            def ask(query):
                reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
                return reply.json()["data"]["result"]

            yield ask
        finally:
            process.terminate()


def test_the_alerts_pass_their_own_tests():
    command = ["promtool", "test", "rules", "alerts_test.yml"]
    done = subprocess.run(command, cwd=RULES, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_has_the_key_and_alerts_until_a_swap_and_then_on_a_dead_service(
    model, drifted, tmp_path
):
    def alerts():
        return {alert["metric"]["alertname"] for alert in ask("ALERTS")}

    key, rows = "open 'sesame' $1 %s", {"rows": drifted.to_dict("records")}
    environment = {**os.environ, "CREDBAND_HTTP_API_KEY": key}
    model.save(path := tmp_path / "model.joblib")
    with running([path, "--workers=2"], tmp_path / "log", env=environment) as service:
        workers = service.connect_to_both_workers(headers={"X-API-Key": key})
        with prometheus(service.url(), tmp_path, environment) as ask:
            eventually(lambda: ask("credband_outcomes_total == 0"))
            for worker in workers:
                with closing(worker):
                    worker.post("/models/model/outcomes", json=rows).raise_for_status()
            eventually(lambda: ask("credband_outcomes_total == 400"))
            eventually(lambda: alerts() == {"CredbandBiased", "CredbandCoverageFalling"})
            model.calibrate(drifted).save(path)
            eventually(lambda: alerts() == set())
            service.process.terminate()
            eventually(lambda: alerts() == {"CredbandDown"})
