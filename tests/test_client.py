import json

import httpx
import numpy as np
import pytest

from credband import Client
from credband.errors import InputError, ServiceError
from credband.server.running import serve_in_background
from credband.server.settings import ServerSettings


@pytest.fixture(scope="module")
def client(model_path):
    settings = ServerSettings(paths=[model_path], port=0)
    with serve_in_background(settings) as url, Client(url) as client:
        yield client


def mocked(handler):
    return Client("http://user:secret@127.0.0.1", transport=httpx.MockTransport(handler))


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
    assert [row.quantiles[0].value for row in reply.predictions] == p.quantile(0.5).tolist()
    assert reply.predictions[0].exceedance[0].probability == p.exceedance(10)[0]


def test_models_can_be_discovered(client):
    details = client.describe(client.models().default)
    assert [feature["name"] for feature in details.features] == ["a", "b", "c"]
    assert client.predict([details.example]).predictions[0].warnings == []


def test_a_frames_nan_travels_as_null(table):
    sent = []

    def record(request):
        sent.append(json.loads(request.content)["rows"])
        return httpx.Response(
            200, json={"model": "m", "version": "", "target": "y", "predictions": []}
        )

    mocked(record).predict(table[["a"]].head(2).assign(a=[1.5, np.nan]))
    assert sent == [[{"a": 1.5}, {"a": None}]]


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
    with pytest.raises(InputError, match="different names"):
        client.predict(table[["a", "a", "b", "c"]])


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
