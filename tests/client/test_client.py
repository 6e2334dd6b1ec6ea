import asyncio
import json
import socket
import subprocess
import sys
import time
from decimal import Decimal
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import polars
import pytest

from credband import AsyncClient, Client
from credband.client.exchanges import Remote
from credband.errors import InputError, ServiceError
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

QUESTIONS = {"levels": [0.5, 0.975], "quantiles": [0.1], "thresholds": [40]}
ROWS = [[number] for number in range(9)]


@pytest.fixture(scope="module")
def url(model_path, shop_model, tmp_path_factory):
    shop_model.save(shop_path := tmp_path_factory.mktemp("client") / "shop.joblib")
    settings = ServerSettings(paths=[model_path, shop_path], default="model", port=0)
    with serve_in_background(settings) as url:
        yield url


@pytest.fixture(scope="module")
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the blocking client would have slept before each request."""
    waits = []
    monkeypatch.setattr("credband.client.time", SimpleNamespace(sleep=waits.append))
    return waits


class Scripted:
    """A service that takes one step a request: an error, a status, or a version to answer as."""

    def __init__(self, *steps):
        self.steps, self.bodies = iter(steps), []

    def __call__(self, request):
        self.headers = request.headers
        self.bodies.append(json.loads(request.content))
        match step := next(self.steps, "new"):
            case Exception():
                raise step
            case int():
                return self.refusal(step)
            case status, retry_after:
                return self.refusal(status, {"Retry-After": retry_after})
        rest = dict.fromkeys(("std", "noise_std", "model_std"), 0)
        rest |= {key: [] for key in ("intervals", "quantiles", "exceedance", "warnings")}
        means = (row[0] if isinstance(row[0], int) else 0 for row in self.bodies[-1]["rows"])
        header = {"model": "m", "version": step, "target": "y"}
        rows = [{"mean": mean, **rest} for mean in means]
        return httpx.Response(200, json={**header, "predictions": rows})

    def refusal(self, status, headers=None):
        body = {"error": f"Refused with {status}.", "detail": []}
        return httpx.Response(status, headers=headers, json=body)


def mocked(handler, **options):
    return Client("http://user:secret@127.0.0.1", transport=httpx.MockTransport(handler), **options)


@pytest.mark.parametrize(
    "convert",
    [lambda rows: rows, np.asarray, lambda rows: rows.to_dict("records")],
    ids=["frame", "array", "dicts"],
)
def test_results_are_typed_and_match_the_library(client, model, table, convert):
    rows = table[model.features].head(5)
    reply = client.predict(
        convert(rows), model="model", levels=np.array([0.9]), quantiles=[0.5], thresholds=[10]
    )
    p = model.predict(rows)
    assert reply.version == model.version
    assert [row.mean for row in reply.predictions] == p.mean.tolist()
    assert [row.intervals[0].lower for row in reply.predictions] == p.interval(0.9)[0].tolist()
    assert [row.quantiles[0].value for row in reply.predictions] == pytest.approx(p.quantile(0.5))
    assert reply.predictions[0].exceedance[0].probability == pytest.approx(p.exceedance(10)[0])


def test_models_can_be_discovered(client):
    details = client.describe(client.models().default)
    assert [feature["name"] for feature in details.features] == ["a", "b", "c"]
    assert client.predict([details.example]).predictions[0].warnings == []


@pytest.mark.parametrize("library", ["pandas", "nullable", "polars", "dicts"])
def test_frames_come_back_as_the_library_gives_them(url, shop, shop_model, library):
    rows = shop.head(7).set_axis(list("gfedcba"))
    days = pd.to_datetime(rows.day, dayfirst=True) + pd.Timedelta("90min")
    rows = rows.assign(
        day=days.dt.tz_localize("Europe/Oslo"),
        hour=pd.to_datetime(rows.hour, format="%H:%M").dt.time,
        colour=rows.colour.replace("jet", "mauve").astype("category"),
    )
    rows.loc["e", ["size", "colour", "day", "hour"]] = None
    expected = shop_model.predict(rows).to_frame(**QUESTIONS)
    assert "missing_value: day" in expected.warnings["e"]
    assert "unseen_category: colour" in expected.warnings["g"]
    convert = {
        "pandas": pd.DataFrame,
        "nullable": pd.DataFrame.convert_dtypes,
        "polars": polars.from_pandas,
        "dicts": lambda frame: frame.to_dict("records"),
    }[library]
    if library in ("polars", "dicts"):
        expected = expected.reset_index(drop=True)
    with Client(url, batch_rows=3) as client:
        frame = client.predict(convert(rows), model="shop", **QUESTIONS).to_frame()
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)


def test_the_async_client_gives_the_same(url, client, table):
    async def call():
        async with AsyncClient(url, batch_rows=64) as other:
            with pytest.raises(ServiceError, match="no model 'other'"):
                await other.describe("other")
            return await asyncio.gather(other.predict(table), other.models())

    assert asyncio.run(call()) == [client.predict(table), client.models()]


def test_numpy_and_decimal_cells_travel_as_json_values():
    service = Scripted()
    day = np.datetime64("2024-02-03", "ns")
    cells = [day, np.datetime64("NaT", "s"), np.float32("nan"), np.int8(3), Decimal("1.5"), pd.NA]
    mocked(service).predict([[*cells, pd.Timedelta(days=2)]])
    assert service.bodies[0]["rows"] == [["2024-02-03T00:00:00", None, None, 3, 1.5, None, 172800]]


@pytest.mark.parametrize(
    ("cell", "words"), [("row 2", r"row 8\b.*'row 2'|'row 2'.*row 8\b"), (np.inf, r"row 8\b")]
)
def test_an_error_names_the_row_within_the_whole_input(url, cell, words):
    rows = [[0, 50, 0.5]] * 7 + [[0, cell, 0.5]]
    with Client(url, batch_rows=3) as client, pytest.raises(ServiceError, match=words):
        client.predict(rows)


def test_batches_shrink_until_the_service_takes_them():
    service = Scripted(413, 413)
    reply = mocked(service).predict(ROWS)
    assert [len(body["rows"]) for body in service.bodies] == [9, 4, 2, 2, 2, 2, 1]
    assert reply.to_frame()["mean"].tolist() == list(range(9))
    with pytest.raises(ServiceError, match="Refused with 413"):
        mocked(Scripted(*[413] * 4)).predict(ROWS)


def test_all_batches_come_from_one_version():
    service = Scripted("old", "old")
    reply = mocked(service, batch_rows=3).predict(ROWS)
    assert [body["rows"][0][0] for body in service.bodies] == [0, 3, 6, 0, 3, 6]
    assert [body["model"] for body in service.bodies] == [None] + ["m"] * 5
    assert (reply.version, [row.mean for row in reply.predictions]) == ("new", list(range(9)))
    with pytest.raises(ServiceError, match="changed 4 times"):
        mocked(Scripted(*"ab" * 4), batch_rows=3).predict(ROWS)


def test_retries_back_off_and_honour_retry_after(waits):
    date = formatdate(time.time() + 30, usegmt=True)
    script = httpx.ConnectError("refused"), httpx.ReadError("reset"), (503, "5"), (503, date)
    assert len(mocked(Scripted(*script)).predict(ROWS).predictions) == 9
    for wait, least in zip(waits, (0, 0.25, 0.5, 5, 25), strict=True):
        assert least <= wait <= 1.8 * least


def test_the_async_client_retries_too():
    service = Scripted(503)
    client = AsyncClient("http://127.0.0.1", transport=httpx.MockTransport(service))
    assert asyncio.run(client.predict(ROWS)).version == "new"
    assert len(service.bodies) == 2


@pytest.mark.parametrize(
    ("failure", "tries", "words"),
    [
        ((503, "soon"), 3, "Refused with 503"),
        ((503, "3600"), 1, "Refused with 503"),
        (401, 1, "Refused with 401"),
        (httpx.ReadTimeout(""), 1, "No answer.*ReadTimeout"),
    ],
)
def test_retries_end(failure, tries, words):
    service = Scripted(*[failure] * 9)
    with pytest.raises(ServiceError, match=words):
        mocked(service, retries=2).predict(ROWS)
    assert len(service.bodies) == tries


@pytest.mark.parametrize(
    ("failure", "tries"),
    [
        ((503, "1"), 3),
        (429, 3),
        (httpx.ConnectError("refused"), 3),
        (503, 1),
        (502, 1),
        (httpx.ReadError("reset"), 1),
    ],
)
def test_outcomes_go_again_only_if_they_cannot_have_been_counted(failure, tries):
    service = Scripted(*[failure] * 9)
    with pytest.raises(ServiceError):
        mocked(service, retries=2).outcomes(ROWS, model="m")
    assert len(service.bodies) == tries


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_service_on_this_machine_is_called_past_any_proxy(url, host, dead_proxy):
    url = url.replace("127.0.0.1", host)

    async def call():
        async with AsyncClient(url, retries=0) as client:
            return await client.models()

    with Client(url, retries=0) as client:
        assert client.models() == asyncio.run(call())


def test_only_this_machine_counts_as_local():
    def is_local(host):
        return Remote(f"http://{host}:8000", None, 0, 1).is_local

    assert all(map(is_local, ["127.1.2.3", "[::1]", "0.0.0.0", "LOCALHOST"]))
    assert not any(map(is_local, ["192.0.2.1", "localhost.invalid"]))


def test_a_silent_service_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, timeout=0.05) as client, pytest.raises(ServiceError, match="timed out"):
            client.models()


def test_the_key_is_sent_as_a_bearer_token():
    service = Scripted()
    mocked(service, api_key="sesame\n").predict(ROWS)
    assert service.headers["Authorization"] == "Bearer sesame"


@pytest.mark.parametrize(
    "options",
    [{"url": "localhost:8000"}, {"api_key": "sesame\nb"}, {"retries": -1}, {"batch_rows": 0}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError) as caught:
        Client(**{"url": "http://127.0.0.1"} | options)
    assert "sesame" not in str(caught.value)


def test_the_client_imports_nothing_heavy():
    code = "import sys, credband.client; print({'numba', 'scipy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ({"rows": [[0, 50, 0.5]], "levels": [95]}, 422, "write 0.95"),
        ({"rows": [[0, 50, 0.5]], "model": "other"}, 404, "no model 'other'"),
        ({"rows": [{"a": 0, "b": np.inf, "c": 0}]}, 422, "'b'.*finite"),
    ],
)
def test_a_refusal_carries_the_servers_message(client, arguments, status, words):
    with pytest.raises(ServiceError, match=words) as caught:
        client.predict(**arguments)
    assert caught.value.status == status


def test_rows_that_json_cannot_hold_are_refused(client, table):
    with pytest.raises(InputError, match="type object"):
        client.predict([{"a": object()}])
    with pytest.raises(InputError, match="2 columns named 'a'"):
        client.predict(table[["a", "a", "b", "c"]])
    for rows in [], {"a": 0}, table.a:
        with pytest.raises(InputError, match="rows"):
            client.predict(rows)


@pytest.mark.parametrize("status", [200, 502])
def test_a_foreign_reply_is_a_service_error(status):
    with pytest.raises(ServiceError, match=f"answered {status}"):
        mocked(lambda request: httpx.Response(status, text="<html>")).models()


def test_an_unreachable_service_is_named_without_its_password():
    def refuse(request):
        raise httpx.ConnectError("refused")

    with pytest.raises(ServiceError, match=r"http://127\.0\.0\.1.*refused") as caught:
        mocked(refuse).models()
    assert caught.value.status is None
