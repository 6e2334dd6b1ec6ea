"""A caller who pins a version is answered by that version, or not at all."""

import pytest

import credband
from credband.errors import ServiceError
from credband.schemas import ErrorReply

ROWS = [[0, 50, 0.5]]
TENSORS = [{"name": "x", "shape": [1, 3], "datatype": "FP64", "data": ROWS}]
ROUTES = [
    ("/predict", {"rows": ROWS}, None),
    ("/predict", {"rows": ROWS * 9000}, None),  # it is read on a thread
    ("/models/model/predict", {"rows": ROWS}, None),
    ("/invocations", {"inputs": ROWS}, "params"),
    ("/models/model/invocations", {"inputs": ROWS}, "params"),
    ("/v2/models/model/infer", {"inputs": TENSORS}, "parameters"),
    ("/v2/models/model/versions/{}/infer", {"inputs": TENSORS}, "parameters"),
]


@pytest.mark.parametrize(("path", "body", "parameters"), ROUTES)
def test_every_way_to_pin_holds_on_every_route(http, model, path, body, parameters):
    def replies(pin):
        right = {"version": model.version}
        ways = [
            ({"version": pin}, body),
            ({"version": [model.version, pin, model.version]}, {**body, **right}),
            ({}, {**body, "version": pin}),
            (right, {**body, "version": pin}),
        ]
        if parameters:
            ways.append(({}, {**body, parameters: {"version": pin}}))
        return [http.post(path.format(model.version), params=q, json=sent) for q, sent in ways]

    assert {reply.status_code for reply in replies(model.version)} == {200}
    for reply in replies("0123456789ab") + replies(""):
        assert reply.status_code == 409
        (problem,) = ErrorReply.model_validate_json(reply.content).detail
        assert problem.loc == ["version"] and model.version in problem.msg


def test_a_csv_body_is_pinned_by_the_query(http, model):
    sent = {"content": "a,b,c\n0,50,0.5", "headers": {"Content-Type": "text/csv"}}
    assert http.post(f"/invocations?version={model.version}", **sent).status_code == 200
    assert http.post("/invocations?version=old", **sent).status_code == 409


def test_the_client_pins(http, model):
    with credband.Client(str(http.base_url)) as client:
        assert client.predict(ROWS, version=model.version).version == model.version
        with pytest.raises(ServiceError, match=f"at version {model.version}, not 'old'") as refusal:
            client.predict(ROWS, version="old")
    assert refusal.value.status == 409
