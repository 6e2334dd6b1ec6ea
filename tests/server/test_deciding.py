"""The routes that explain and contrast, through the clients too."""

import asyncio

import numpy as np
import pytest

import credband

ROW = {"a": 0.5, "b": 50, "c": 0.5}


def test_the_client_gets_the_librarys_explanations_in_batches_within_the_limit(serve, model, table):
    http, rows = serve(max_explained=7), table[:5].drop(columns="y")
    refusal = http.post("/models/model/explain", json={"rows": [ROW] * 3})
    assert refusal.status_code == 413 and "MAX_EXPLAINED" in refusal.json()["error"]
    with credband.Client(str(http.base_url)) as client:
        reply = client.explain(rows)
    found = [
        [(v.mean, v.lower, v.upper) for v in each.values.values()] for each in reply.explanations
    ]
    expected = model.explain(rows)
    np.testing.assert_allclose(found, np.stack([expected.values, *expected.interval()], -1))
    assert (reply.explanations[0].base, reply.version) == (expected.base, model.version)


def test_the_async_client_gets_the_librarys_contrasts(http, model, table):
    async def ask():
        async with credband.AsyncClient(str(http.base_url), batch_rows=2) as client:
            return await client.contrast([ROW], table[:5], model="model", levels=[0.5, 0.9])

    found = [
        (c.mean, c.std, c.probability, c.intervals[1].upper) for c in asyncio.run(ask()).contrasts
    ]
    c = model.contrast([ROW], table[:5])
    np.testing.assert_allclose(
        found, np.transpose([c.mean, c.std, c.probability, c.interval(0.9)[1]])
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "loc"),
    [
        ("nobody/explain", {"rows": [ROW]}, 404, ["model"]),
        ("model/explain", {"rows": [ROW], "version": "old"}, 409, ["version"]),
        ("model/explain", {"rows": [ROW], "levels": []}, 422, ["levels"]),
        ("model/explain", {"rows": [ROW | {"b": "x"}]}, 422, ["rows", 0, "b"]),
        ("model/contrast", {"a": [ROW], "b": [ROW, {}]}, 422, ["b", 1, "a"]),
        ("model/contrast", {"a": [ROW], "b": [ROW], "levels": [95]}, 422, ["levels", 0]),
        ("model/contrast", {"a": [ROW], "b": [ROW] * 2001}, 413, ["b"]),
    ],
)
def test_refusals(http, path, body, status, loc):
    reply = http.post(f"/models/{path}", json=body)
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (status, loc)


def test_an_explanation_in_progress_holds_up_no_small_prediction(http, monkeypatch):
    explain, statuses = credband.Model.explain, []

    def predicting_meanwhile(model, rows):
        statuses.append(http.post("/predict", json={"rows": [ROW]}).status_code)
        return explain(model, rows)

    monkeypatch.setattr(credband.Model, "explain", predicting_meanwhile)
    assert http.post("/models/model/explain", json={"rows": [ROW]}).is_success and statuses == [200]
