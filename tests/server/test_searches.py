import asyncio
from contextlib import suppress
from threading import Event

import httpx
import pandas as pd
import pytest

import credband
from credband.decisions import optimisation
from tests.server.processes import PATIENCE


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(optimisation, "GENERATIONS", 10)


def test_the_clients_find_the_librarys_rows(http, model, table, tmp_path):
    (space := tmp_path / "space.toml").write_text('maximise = "y"\nwhere = "a < 1"')
    asked = {"space": space, "vary": {"b": {45, 55}}, "count": 2}
    with credband.Client(str(http.base_url)) as client:
        found = client.optimise("model", require="y > 11", **asked)
    assert found.versions == {"model": model.version} and found.request_id
    pd.testing.assert_frame_equal(
        found.to_frame(), credband.optimise(model, require="y>11", **asked)
    )

    async def suggest(**asked):
        async with credband.AsyncClient(str(http.base_url)) as client:
            return (await client.suggest(["model"], **asked)).to_frame()

    asked = {"candidates": table[:30], "pending": table[:2], "goal": "minimise", "count": 3}
    asked["space"] = {"maximise": "y", "tolerance": {"a": 1}}
    expected = credband.suggest(model, **asked).reset_index(drop=True)
    pd.testing.assert_frame_equal(asyncio.run(suggest(**asked)), expected)
    assert len(asyncio.run(suggest(pending=pd.DataFrame(columns=model.features)))) == 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"models": ["other"]}, 404, "other"),
        ({"space": "space.toml"}, 422, "space"),
        ({"candidates": "table.csv"}, 422, "candidates"),
        ({"pending": "table.csv"}, 422, "pending"),
        ({"pending": [{"a": 1}]}, 422, "'b'"),
        ({"tolerance": {"a": 1}}, 422, "Only /optimise takes tolerance"),
        ({"goal": "minimise", "maximise": "y"}, 422, "either"),
        ({"goal": "learn", "require": "y > 1"}, 422, "takes no --require"),
        ({"vary": {"d": None}}, 422, "no feature 'd'"),
        ({"count": 101}, 422, "100"),
        ({"vary": {"a": [{}, []]}}, 422, "'a'"),
        ({"maximise": "y/0"}, 422, "no value"),
    ],
)
def test_a_bad_search_is_refused_and_opens_no_file(http, body, status, cause):
    reply = http.post("/suggest", json={"models": ["model"], **body})
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text


def test_a_search_ends_at_its_limit(serve):
    reply = serve(max_search_seconds=1e-9).post(
        "/optimise", json={"models": ["model"], "maximise": "y"}
    )
    assert reply.status_code == 413 and "MAX_SEARCH_SECONDS" in reply.text


def test_a_search_holds_up_no_prediction_and_stops_when_its_caller_has_gone(
    http, table, monkeypatch
):
    started, ended = Event(), Event()

    def endless(models, problem, count, report):
        started.set()
        try:
            for _ in range(100 * PATIENCE):
                report(0.0)
                ended.wait(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(optimisation, "best_rows", endless)

    async def ask():
        async with httpx.AsyncClient(base_url=http.base_url, trust_env=False) as caller:
            search = asyncio.create_task(caller.post("/optimise", json={"models": ["model"]}))
            assert await asyncio.to_thread(started.wait, PATIENCE)
            for rows in 1, 200:
                reply = await caller.post(
                    "/predict", json={"rows": table[:rows].to_dict("records")}
                )
                assert reply.status_code == 200 and not ended.is_set()
            search.cancel()
            with suppress(asyncio.CancelledError):
                await search

    asyncio.run(ask())
    assert ended.wait(PATIENCE / 4)
