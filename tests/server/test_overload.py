import json
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from credband.schemas import ErrorReply
from credband.server import scheduler
from credband.server.settings import ServerSettings
from tests.server.processes import PATIENCE, begin_post, eventually

ROW = [0, 50, 0.5]
BATCH = {"rows": [ROW] * 100}


def test_past_the_queue_batches_get_503_while_health_and_single_rows_are_answered(
    serve, hold, monkeypatch
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    http, (started, released) = serve(max_queue=3), hold
    with ThreadPoolExecutor(6) as pool:
        batches = [pool.submit(http.post, "/predict", json=BATCH) for _ in range(6)]
        (first,), _ = wait(batches, PATIENCE, FIRST_COMPLETED)
        assert started.acquire(timeout=PATIENCE) and started.acquire(timeout=PATIENCE)
        assert http.get("/health").json() == {"status": "ok"}
        for size in 0, 50_000:  # as long as a row of 2,000 named columns
            single = json.dumps({"rows": [ROW]}).ljust(size)
            assert http.post("/predict", content=single).status_code == 200
        assert not started.acquire(blocking=False)  # the others wait for a thread
        released.set()
    assert sorted(batch.result().status_code for batch in batches) == [200] * 5 + [503]
    assert first.result().headers["Retry-After"] == "1"
    assert "busy" in ErrorReply.model_validate_json(first.result().content).error
    assert http.post("/predict", json=BATCH).status_code == 200


@pytest.mark.parametrize("size", [0, 100_000], ids=["read at once", "read on the thread"])
@pytest.mark.parametrize(("path", "key"), [("/predict", "rows"), ("/invocations", "inputs")])
def test_a_queued_batch_is_dropped_when_its_caller_hangs_up(
    serve, hold, monkeypatch, size, path, key
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    http, (started, released) = serve(max_queue=1), hold
    body = json.dumps({key: BATCH["rows"]}).encode().ljust(size)
    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(http.post, path, content=body)
        assert started.acquire(timeout=PATIENCE)
        for count in 1, 2, 3:  # each frees its place in the queue for the next
            with closing(begin_post(http, {"Content-Length": len(body)}, path)) as leaving:
                leaving.send(body)
            dropped = f'status="499"}} {count}.0'
            eventually(lambda dropped=dropped: dropped in http.get("/metrics").text)
        waiting = pool.submit(http.post, path, content=body)
        released.set()
    assert running.result().status_code == waiting.result().status_code == 200
    assert started.acquire(blocking=False) and not started.acquire(blocking=False)


def test_waiting_bodies_are_bounded_in_bytes_too(serve, hold):
    http, (_, released) = serve(max_body_bytes=1_000_000), hold
    body = json.dumps(BATCH).encode().ljust(900_000)
    with ThreadPoolExecutor(5) as pool:
        batches = [pool.submit(http.post, "/predict", content=body) for _ in range(5)]
        done, _ = wait(batches, PATIENCE, FIRST_COMPLETED)
        assert {batch.result().status_code for batch in done} == {503}
        assert http.post("/predict", json={"rows": [ROW]}).status_code == 200
        released.set()
    assert {batch.result().status_code for batch in batches} == {200, 503}
    for _ in range(5):  # however a request ends, it gives its bytes back
        for sent, status in (body, 200), (body[1:], 422), (iter([body] * 2), 413):
            assert http.post("/predict", content=sent).status_code == status


@pytest.mark.parametrize(("cores", "workers", "threads"), [(1, 2, 1), (4, 2, 2), (16, 1, 16)])
def test_workers_share_the_cores_that_the_quota_allows(monkeypatch, cores, workers, threads):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    assert scheduler.Scheduler(ServerSettings(workers=workers)).threads == threads
