"""Arbitrary cells and bodies, to each predict route of a model with every kind of column.

CREDBAND_EXAMPLES=5000 runs that many of each kind, from a fresh seed.
"""

import csv
import io
import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st

from credband.schemas import ErrorReply
from tests.searching import search

fuzz = search(40)
INFER = "/v2/models/shop/infer"
JSON_LENGTH = "Inference-Header-Content-Length"

# Plain random text is almost never near a number, a date or a time.
PIECES = [
    *"0159+-.,:/ %$€eETZ()<'\"\n\0²٣\ud800",
    *["00", "12", "31", "60", "999", "2024", "0001", "9" * 30, "Jan", "pm", "UTC", "inf", "nan"],
]
texts = st.one_of(
    st.lists(st.sampled_from(PIECES), max_size=10).map("".join),
    st.text(max_size=10),
    st.datetimes(timezones=st.none() | st.timezones()).map(str),
    st.times().map(str),
    st.floats().map(str),
)
scalars = st.one_of(
    texts, st.none(), st.booleans(), st.floats(), st.integers(), st.integers(-(10**400), 10**400)
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)
)


def own(rows):
    return "/predict", {"rows": rows, "levels": [0.5], "quantiles": [0.1], "thresholds": [9]}


def own_arrays(rows):
    return "/models/shop/predict", {"rows": [list(row.values()) for row in rows]}


def tensor_columns(rows):
    inputs = [
        {"name": name, "shape": [len(rows)], "datatype": "BYTES", "data": column}
        for name, column in by_column(rows).items()
    ]
    outputs = [{"name": "warnings", "parameters": {"binary_data": True}}, {"name": "mean"}]
    return INFER, {"id": "a", "inputs": inputs, "outputs": outputs, "parameters": {"levels": 0.5}}


def tensor_matrix(rows):
    data = [list(row.values()) for row in rows]
    inputs = [{"name": "x", "shape": [len(rows), len(rows[0])], "datatype": "BYTES", "data": data}]
    return INFER, {"inputs": inputs}


def mlflow_records(rows):
    return "/invocations", {"dataframe_records": rows, "params": {"thresholds": "9,10"}}


def mlflow_split(rows):
    split = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    return "/invocations", {"dataframe_split": split}


def mlflow_columns(rows):
    return "/models/shop/invocations", {"inputs": by_column(rows)}


def by_column(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def as_json(form):
    def request(rows):
        path, body = form(rows)
        return {"url": path, "content": json.dumps(body).encode()}

    return request


def as_bytes(text):
    return str(text).encode(errors="surrogatepass")


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    body = as_bytes(text.getvalue())
    return {"url": "/invocations", "content": body, "headers": {"Content-Type": "text/csv"}}


def as_binary(rows, **others):
    """Each column as text, unless `others` has its datatype and bytes."""
    inputs, blocks = [], []
    for name, column in by_column(rows).items():
        as_text = b"".join(struct.pack("<I", len(cell)) + cell for cell in map(as_bytes, column))
        datatype, block = others.get(name, ("BYTES", as_text))
        size = {"binary_data_size": len(block)}
        inputs.append(
            {"name": name, "shape": [len(rows)], "datatype": datatype, "parameters": size}
        )
        blocks.append(block)
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    content = b"".join([head, *blocks])
    return {"url": INFER, "content": content, "headers": {JSON_LENGTH: str(len(head))}}


FORMS = own, own_arrays, tensor_columns, tensor_matrix, mlflow_records, mlflow_split, mlflow_columns
REQUESTS = {form.__name__: as_json(form) for form in FORMS} | {"csv": as_csv, "binary": as_binary}


@pytest.fixture(scope="module")
def row(shop_model):
    return shop_model.describe()["example"]


@pytest.fixture
def check():
    """For each of a test's replies. Not all may be refusals."""
    statuses = []

    def check_reply(reply):
        assert_answered_or_refused(reply)
        statuses.append(reply.status_code)

    yield check_reply
    assert 200 in statuses


def assert_answered_or_refused(reply):
    if reply.status_code != 200:
        assert reply.status_code in (404, 409, 413, 415, 422), reply.text
        assert ErrorReply.model_validate_json(reply.content).detail
    elif length := reply.headers.get(JSON_LENGTH):
        result = triton.InferResult.from_response_body(reply.content, header_length=length)
        for output in result.get_response()["outputs"]:
            array = result.as_numpy(output["name"])
            assert output["datatype"] == "BYTES" or np.isfinite(array).all()
    else:
        assert not has_null(reply.json())


def has_null(value):
    if isinstance(value, dict):  # a warning about a whole row has no column
        return any(has_null(inner) for key, inner in value.items() if key != "column")
    return any(map(has_null, value)) if isinstance(value, list) else value is None


def with_one_change(draw, value):
    """The JSON value with one part, at any depth, replaced, renamed or left out."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 5)) == 5:
        return draw(values)
    changed = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    change = draw(st.sampled_from(["inside"] * 4 + ["drop", "rename"]))
    if change == "inside":
        changed[key] = with_one_change(draw, value[key])
    else:
        part = changed.pop(key)
        if change == "rename" and isinstance(value, dict):
            changed[draw(texts | st.sampled_from(["version", "model", "instances"]))] = part
    return changed


@pytest.mark.parametrize("form", REQUESTS)
def test_unchanged_each_request_is_answered(shops, row, form):
    assert shops.post(**REQUESTS[form]([row, row])).status_code == 200


@pytest.mark.parametrize("form", REQUESTS)
@fuzz
@given(data=st.data(), cells=st.lists(scalars | values, min_size=1, max_size=3))
def test_any_cells(shops, check, row, form, data, cells):
    name = data.draw(st.sampled_from(list(row)))
    check(shops.post(**REQUESTS[form]([{**row, name: c} for c in cells])))


@fuzz
@given(
    data=st.data(),
    typed=st.sampled_from(
        [
            ("BOOL", 1),
            ("INT8", 1),
            ("INT64", 8),
            ("UINT64", 8),
            ("FP16", 2),
            ("FP32", 4),
            ("FP64", 8),
        ]
    ),
)
def test_any_bits_in_a_binary_tensor(shops, check, row, data, typed):
    name, (datatype, size) = data.draw(st.sampled_from(list(row))), typed
    block = data.draw(st.binary(min_size=2 * size, max_size=2 * size))
    check(shops.post(**as_binary([row, row], **{name: (datatype, block)})))


@pytest.mark.parametrize("form", FORMS)
@fuzz
@given(data=st.data(), changes=st.sampled_from([0, 1, 1, 1, 1, 2]))
def test_any_change_to_the_json(shops, check, row, form, data, changes):
    path, body = form([row, row])
    for _ in range(changes):
        body = with_one_change(data.draw, body)
    check(shops.post(path, content=json.dumps(body)))


@pytest.mark.parametrize("form", REQUESTS)
@fuzz
@given(data=st.data(), patch=st.binary(max_size=8) | texts.map(as_bytes))
def test_any_change_to_the_bytes(shops, check, row, form, data, patch):
    request = REQUESTS[form]([row, row])
    body = request["content"]
    start = data.draw(st.integers(0, len(body)))
    end = start + data.draw(st.sampled_from([0, len(patch), len(body)]))
    request["content"] = body[:start] + patch + body[end:]
    check(shops.post(**request))
