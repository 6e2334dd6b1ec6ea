import json
import struct
from contextlib import closing

import pytest

from credband.schemas import ErrorReply
from credband.server import gateway
from credband.server.scheduler import INLINE_BYTES
from tests.server.processes import begin_post

ROW = [0, 50, 0.5]
BYTES = 2 * INLINE_BYTES


@pytest.fixture(scope="module")
def strict(serve):
    limits = {"max_body_bytes": BYTES, "max_values": 500, "max_depth": 6, "max_rows": 20}
    return serve(**limits, max_questions=5, max_numbers=200, grace_seconds=1)


def refusal(response, status):
    assert response.status_code == status
    return ErrorReply.model_validate_json(response.content).error


def padded(size):
    return json.dumps({"rows": [ROW]}).encode().ljust(size)


def with_note(note):
    return {"rows": [{"a": 0, "b": 50, "c": 0.5, "note": note}]}


@pytest.mark.parametrize(
    ("fits", "more", "setting"),
    [
        ({"rows": [ROW] * 20}, "rows", "MAX_ROWS"),
        ({"levels": [0.5] * 5}, "levels", "MAX_QUESTIONS"),
        ({"quantiles": [0.5] * 5}, "quantiles", "MAX_QUESTIONS"),
        ({"thresholds": [0.5] * 5}, "thresholds", "MAX_QUESTIONS"),
        ({"rows": [ROW] * 20, "quantiles": [0.1, 0.9]}, "quantiles", "MAX_NUMBERS"),
    ],
)
@pytest.mark.parametrize("size", [0, BYTES], ids=["on the event loop", "on a thread"])
def test_one_past_a_limit_is_refused_by_name(strict, fits, more, setting, size):
    body = {"rows": [ROW], **fits}
    assert strict.post("/predict", content=json.dumps(body).ljust(size)).status_code == 200
    body[more] = [*body[more], body[more][0]]
    response = strict.post("/predict", content=json.dumps(body).ljust(size))
    assert f"CREDBAND_HTTP_{setting}" in refusal(response, 413)


def test_the_standard_protocols_have_the_same_limits(strict):
    tensor = {"name": "x", "shape": [21, 3], "datatype": "FP64", "data": [ROW] * 21}
    csv = {"content": "a,b,c\n" + "0,50,1\n" * 21, "headers": {"Content-Type": "text/csv"}}
    for path, request in [
        ("/v2/models/model/infer", {"json": {"inputs": [tensor]}}),
        ("/invocations", {"json": {"instances": [ROW] * 21}}),
        ("/invocations", {"json": {"inputs": dict.fromkeys("abc", [0] * 21)}}),
        ("/invocations", csv),
    ]:
        assert "MAX_ROWS" in refusal(strict.post(path, **request), 413)


def test_values_are_counted_in_every_kind_of_body(strict):
    tensor = {"name": "x", "shape": [200, 3], "datatype": "FP32"}
    head = json.dumps({"inputs": [{**tensor, "parameters": {"binary_data_size": 2400}}]}).encode()
    binary = {"Inference-Header-Content-Length": str(len(head))}
    for path, body, headers in [
        ("/predict", json.dumps(with_note([0] * 500)), {}),
        ("/invocations", "a,b,c" + ",x" * 500, {"Content-Type": "text/csv"}),
        ("/v2/models/model/infer", head + struct.pack("600f", *ROW * 200), binary),
    ]:
        assert "MAX_VALUES" in refusal(strict.post(path, content=body, headers=headers), 413)


def test_nesting_is_limited_but_brackets_in_text_do_not_count(strict):
    for note in [[[0]]], "[" * 50, ['"', "{" * 50, "\\", "[" * 50]:
        assert strict.post("/predict", json=with_note(note)).status_code == 200
    for note in [[[[0]]]], ["]" * 50, "\\", [[[0]]]]:
        assert "MAX_DEPTH" in refusal(strict.post("/predict", json=with_note(note)), 422)


@pytest.mark.parametrize("chunked", [False, True])
def test_the_body_is_limited_to_the_byte(strict, chunked):
    def post(size):
        body = padded(size)
        return strict.post("/predict", content=iter([body[:9], body[9:]]) if chunked else body)

    for size in BYTES + 1, 5_000_000:
        assert "MAX_BODY_BYTES" in refusal(post(size), 413)
    assert post(BYTES).status_code == 200


@pytest.mark.parametrize(
    ("headers", "sent"),
    [
        ({"Content-Length": 100_000_000}, b""),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%b\r\n" % (BYTES + 1, padded(BYTES + 1))),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_it_ends(strict, headers, sent):
    with closing(begin_post(strict, headers)) as connection:
        connection.send(sent)
        assert connection.getresponse().status == 413


def test_a_caller_that_closes_still_reads_its_refusal(strict):
    response = strict.post("/predict", content=padded(20_000_000), headers={"Connection": "close"})
    assert "MAX_BODY_BYTES" in refusal(response, 413)


def test_a_refusal_waits_for_no_more_of_a_body_that_has_ended(serve, monkeypatch):
    waits = []

    async def discard(receive):
        waits.append(receive)

    monkeypatch.setattr(gateway, "discard", discard)
    http = serve(max_body_bytes=10)
    with closing(begin_post(http, {"Transfer-Encoding": "chunked"})) as connection:
        connection.send(b"20\r\n%b\r\n0\r\n\r\n" % padded(0x20))
        assert connection.getresponse().status == 413
    http.get("/health")  # by now the event loop has finished with the refusal
    assert not waits


def test_a_stalled_upload_is_given_up(strict):
    with closing(begin_post(strict, {"Content-Length": 100})) as connection:
        connection.send(b"{")
        assert connection.getresponse().status == 408


def test_a_compressed_body_is_told_so(strict):
    response = strict.post("/predict", content=b"x", headers={"Content-Encoding": "gzip"})
    assert "uncompressed" in refusal(response, 415)


def test_the_defaults_take_ten_thousand_rows_but_not_100_megabytes(http):
    body = {"rows": [ROW] * 10_000, "levels": [0.5, 0.9], "quantiles": [0.1], "thresholds": [9]}
    assert len(http.post("/predict", json=body).json()["predictions"]) == 10_000
    with closing(begin_post(http, {"Content-Length": 100_000_000})) as connection:
        assert connection.getresponse().status == 413
