"""Inversions, bounds and totals over HTTP and in the clients are the library's."""

import asyncio

import pandas as pd
import pytest

import credband
from credband.errors import ServiceError
from credband.server.jobs import Job
from tests.server.discrete import model_of

ROW = {"a": 0.5, "b": 50, "c": 0.5, "y": 10.5}
BOUNDED = {"quantiles": [0.05], "confidence": 0.9}


@pytest.fixture(scope="module")
def small(serve, model_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    for name in "count", "stars":
        model_of(name).save(folder / f"{name}.joblib")
    return serve(paths=[model_path, folder], default="model", max_inverted=2, max_numbers=600)


def test_both_clients_get_the_librarys_inversions_in_batches_within_the_limit(small, model):
    rows = [ROW, ROW | {"y": 99}, ROW | {"y": ">11"}]

    async def ask():
        async with credband.AsyncClient(str(small.base_url)) as client:
            return await client.invert(rows[:1], "a", of="mean", level=0.8)

    with credband.Client(str(small.base_url)) as client:
        solved, none, limit = client.invert(rows, "a").inversions
    (of_mean,) = asyncio.run(ask()).inversions
    expected = model.invert(rows, "a").to_numpy()
    assert [solved.estimate, solved.lower, solved.upper] == expected[0, :3].tolist()
    assert (none.estimate, none.lower, none.warnings[0].code) == (None, None, "no_solution")
    assert (limit.lower, limit.upper) == (expected[2, 1], None)
    assert of_mean.upper == model.invert([ROW], "a", of="mean", level=0.8).upper[0]


def test_the_client_gets_the_librarys_bounds_and_one_total_of_all_rows(http, model, table):
    with credband.Client(str(http.base_url), batch_rows=7) as client:
        reply = client.predict(table[:20], total=True, **BOUNDED)
    prediction = model.predict(table[:20])
    pd.testing.assert_frame_equal(reply.to_frame(), prediction.to_frame(**BOUNDED))
    total, found = prediction.total(), reply.total
    assert (found.mean, found.std) == (total.mean, total.std)
    assert (found.intervals[0].lower, found.intervals[0].upper) == total.interval()
    assert found.quantiles[0].value == total.quantile(0.05)


def test_a_total_past_a_limit_is_not_split(small, table):
    with credband.Client(str(small.base_url)) as client, pytest.raises(ServiceError) as refused:
        client.predict(table, total=True)
    assert refused.value.status == 413 and "all its rows at once" in str(refused.value)


def test_even_a_total_of_one_row_leaves_the_event_loop(http, monkeypatch):
    on_threads, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: on_threads.append(job.total) or run(job))
    for total in False, True:
        assert (
            "total" in http.post("/predict", json={"rows": [ROW], "total": total}).json()
        ) == total
    assert on_threads == [True]


def test_the_standard_protocols_bound_quantiles_and_refuse_a_total(http, model):
    (lower,), _ = model.predict([ROW]).quantile_bounds(0.05, 0.9)
    reply = http.post("/invocations", json={"instances": [ROW], "params": BOUNDED}).json()
    assert reply["predictions"][0]["quantile_0.05_lower"] == lower
    body = {
        "inputs": [{"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [0.5, 50, 0.5]}],
        "parameters": {"quantiles": "0.05", "confidence": "0.9"},
        "outputs": [{"name": "quantile_0.05_lower"}],
    }
    assert http.post("/v2/models/model/infer", json=body).json()["outputs"][0]["data"] == [lower]
    refusal = http.post("/invocations", json={"instances": [ROW], "params": {"total": True}})
    assert "own routes" in refusal.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "loc"),
    [
        ("model/invert", {"feature": "z"}, 422, ["feature"]),
        ("model/invert", {"feature": "a", "level": 95}, 422, ["level"]),
        ("model/invert", {"feature": "a", "rows": [ROW, ROW | {"y": ""}]}, 422, ["rows", 1, "y"]),
        ("model/invert", {"feature": "a", "rows": [ROW] * 3}, 413, ["rows"]),
        ("count/invert", {"feature": "x", "rows": [{"n": 1, "y": 1}] * 2}, 413, ["rows"]),
        ("stars/invert", {"feature": "x", "rows": [{"y": 1}] * 2}, 413, ["rows"]),
        ("model/predict", {"confidence": 0.9}, 422, ["confidence"]),
        ("model/predict", {"total": True, "levels": [0.9999]}, 422, ["levels"]),
        ("model/predict", {"rows": [ROW] * 13, **BOUNDED}, 413, ["rows"]),
        ("stars/predict", {"rows": [[0]] * 5, "total": True}, 413, ["rows"]),
    ],
)
def test_a_refusal_names_its_place(small, path, body, status, loc):
    reply = small.post(f"/models/{path}", json={"rows": [ROW]} | body)
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (status, loc)
