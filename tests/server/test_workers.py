"""One real service with two workers: reload, metrics and the log must hold in each."""

import shutil
from contextlib import closing
from datetime import datetime

import pytest

from tests.server.processes import eventually, metric, running

KEY = "open-sesame"
ROW = {"a": 0, "b": 50, "c": 0.5}


@pytest.fixture(scope="module")
def served(model_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copy(model_path, folder)
    return folder


@pytest.fixture(scope="module")
def service(served):
    flags = "--workers=2", "--reload-seconds=0.05", f"--api-key={KEY}"
    with running([served, *flags], served / "log") as service:
        yield service


@pytest.fixture(scope="module")
def workers(service):
    first, second = service.connect_to_both_workers(headers={"X-API-Key": KEY})
    with closing(first), closing(second):
        yield first, second


def test_each_worker_follows_a_file_that_is_added_replaced_broken_and_removed(
    service, workers, served, model, shifted
):
    path = served / "new.joblib"
    means = {each.version: each.predict([ROW]).mean[0] for each in (model, shifted)}

    def versions():
        """No request fails, and each reply has the numbers of the version that it names."""
        replies = [worker.post("/models/new/predict", json={"rows": [ROW]}) for worker in workers]
        replies = [reply.raise_for_status().json() for reply in replies]
        assert all(reply["predictions"][0]["mean"] == means[reply["version"]] for reply in replies)
        return {reply["version"] for reply in replies}

    def listed(key):
        return [[m["name"] for m in worker.get("/models").json()[key]] for worker in workers]

    model.save(path)
    eventually(lambda: listed("models") == [["model", "new"]] * 2)
    assert versions() == {model.version}
    assert all(w.post("/predict", json={"rows": [ROW]}).json()["model"] == "model" for w in workers)

    shifted.save(path)
    eventually(lambda: versions() == {shifted.version})
    assert metric(workers[0], "credband_model_info", model="new") == 1
    assert metric(workers[1], "credband_model_info", model="new", version=shifted.version) == 1

    (served / "cut").write_bytes(path.read_bytes()[:-100])
    (served / "cut").replace(path)
    eventually(lambda: versions() and listed("broken") == [["new"]] * 2)
    assert versions() == {shifted.version}
    assert [metric(worker, "credband_model_broken", model="new") for worker in workers] == [1, 1]
    eventually(lambda: len(service.events(level="error", model="new")) == 2)
    assert "new.joblib" in service.events(level="error", model="new")[0]["message"]

    model.save(path)
    eventually(lambda: versions() == {model.version} and listed("broken") == [[], []])

    path.unlink()
    eventually(lambda: listed("models") == [["model"]] * 2)
    assert workers[0].post("/models/new/predict", json={"rows": [ROW]}).status_code == 404


def test_either_worker_reports_the_sum_of_both(workers):
    def counts(worker):
        return [
            metric(worker, "credband_requests_total", route="/predict", status="200"),
            metric(worker, "credband_requests_total", route="/predict", status="422"),
            metric(worker, "credband_request_duration_seconds_count", route="/predict"),
            metric(worker, "credband_rows_total", model="model"),
            metric(worker, "credband_warnings_total", model="model", code="out_of_range"),
            metric(worker, "credband_warnings_total", model="model", code="missing_value"),
        ]

    before = counts(workers[0])
    workers[0].post("/predict", json={"rows": [ROW] * 100 + [[99, 999, 0.5]]})
    workers[1].post("/predict", json={"rows": [[99, None, 0.5]]})
    workers[1].post("/predict", json={"rows": []})
    for worker in workers:
        added = [now - then for now, then in zip(counts(worker), before, strict=True)]
        assert added == [2, 1, 3, 102, 3, 1]


def test_callers_cannot_add_labels_to_the_metrics(workers):
    for path in "/invented", "/models/invented", "/static/invented":
        assert workers[0].get(path).status_code == 404
    assert workers[0].post("/models/invented/predict").status_code == 404
    assert "invented" not in workers[0].get("/metrics").text


def test_the_log_has_request_ids_but_no_values_and_no_key(service, workers, model):
    far, bad = ({"rows": [{**ROW, "b": value}]} for value in (987654321.125, "Jane Doe"))
    answered = workers[0].post("/predict?b=Jane", json=far, headers={"X-Request-ID": "order-7"})
    refused = workers[1].post("/predict", json=bad, headers={"X-Request-ID": "Jane Doe"})
    assert answered.headers["X-Request-ID"] == "order-7"
    assert "Jane" in refused.text

    (entry,) = eventually(lambda: service.events(request_id="order-7"))
    assert datetime.fromisoformat(entry.pop("time")).tzinfo and entry.pop("ms") > 0
    assert entry == {
        "level": "info",
        "message": "request",
        "request_id": "order-7",
        "method": "POST",
        "route": "/predict",
        "status": 200,
        "model": "model",
        "version": model.version,
        "rows": 1,
        "warnings": {"out_of_range": 1},
    }
    eventually(lambda: service.events(request_id=refused.headers["X-Request-ID"], status=422))
    assert not any(secret in service.log.read_text() for secret in ("987654321", "Jane", KEY))
    assert not service.events(route="/health")


@pytest.mark.parametrize(
    ("row", "logged"),
    [
        (ROW | {"b": "secret"}, {"cause": "bad_value", "column": "b"}),
        ({"a": 0, "secret": 1}, {"cause": "missing_column"}),
    ],
)
def test_a_refusal_is_logged_with_its_model_and_cause(service, workers, model, row, logged):
    reply = workers[0].post("/models/model/predict", json={"rows": [row]})
    (entry,) = eventually(lambda: service.events(request_id=reply.headers["X-Request-ID"]))
    assert (logged | {"model": "model", "version": model.version}).items() <= entry.items()
    assert "secret" not in str(entry)


def test_a_replacement_that_breaks_callers_is_logged(service, workers, served, model, shop_model):
    model.save(served / "changing.joblib")
    for worker in workers:
        eventually(lambda worker=worker: worker.get("/models/changing").is_success)
    shop_model.save(served / "changing.joblib")
    entries = eventually(lambda: service.events(code="schema_change", model="changing"))
    assert "needs 'size'" in entries[0]["message"]
