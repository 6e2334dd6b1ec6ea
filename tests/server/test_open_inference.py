import json
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from credband.schemas import ErrorReply

INFER = "/v2/models/model/infer"


@pytest.fixture(scope="module")
def client(shops):
    with closing(triton.InferenceServerClient(shops.base_url.netloc.decode())) as client:
        yield client


def tensor(name, array, **options):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    made.set_data_from_numpy(array, **options)
    return made


def assert_holds(result, expected):
    assert [output["name"] for output in result.get_response()["outputs"]] == list(expected)
    for name, column in expected.items():
        values = [v.decode() if isinstance(v, bytes) else v for v in result.as_numpy(name).tolist()]
        assert values == column.tolist(), name


def test_health_and_metadata(client, shop_model):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["name"] == "credband"
    assert client.is_model_ready("shop") and client.is_model_ready("shop", shop_model.version)
    assert not client.is_model_ready("other") and not client.is_model_ready("shop", "1")
    metadata = client.get_model_metadata("shop", shop_model.version)
    datatypes = {each["name"]: each["datatype"] for each in metadata["inputs"]}
    assert list(datatypes) == shop_model.features
    assert [datatypes[name] for name in ("size", "new", "day")] == ["FP64", "BOOL", "BYTES"]
    columns = shop_model.predict([shop_model.describe()["example"]]).to_frame()
    assert [each["name"] for each in metadata["outputs"]] == list(columns)


@pytest.mark.parametrize("options", [{}, {"binary_data": False}], ids=["binary", "json"])
@pytest.mark.parametrize("shape", [[-1], [-1, 1]])
def test_a_tensor_for_each_column_of_any_kind(client, shop, shop_model, options, shape):
    rows = shop.head(6).assign(colour=["red", "None", "écru", "", "Blue", "red"])
    rows.loc[0, "size"] = np.nan
    inputs = [tensor(name, rows[name].to_numpy().reshape(shape), **options) for name in rows]
    result = client.infer("shop", inputs[::-1])
    assert_holds(result, shop_model.predict(rows).to_frame())
    assert result.get_response()["model_version"] == shop_model.version


@pytest.mark.parametrize("options", [{}, {"binary_data": False}], ids=["binary", "json"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "int8"])
def test_one_tensor_for_all_columns(client, model, table, options, dtype):
    matrix = table[model.features].to_numpy(dtype)
    result = client.infer("model", [tensor("input-0", matrix, **options)])
    assert_holds(result, model.predict(matrix).to_frame())


@pytest.mark.parametrize(("name", "shape"), [("x", [3]), ("a", [1, 3])])
def test_one_tensor_for_one_row(client, model, name, shape):
    row = np.array([0, 50, 0.5])
    result = client.infer("model", [tensor(name, row.reshape(shape))])
    assert_holds(result, model.predict([row]).to_frame())


def test_parameters_ask_the_questions_and_outputs_pick_the_answers(client, model):
    matrix, wanted = np.array([[0, 50, 0.5]]), ["exceed_9", "lower_97.5", "quantile_0.1"]
    result = client.infer(
        "model",
        [tensor("x", matrix)],
        model_version=model.version,
        outputs=list(map(triton.InferRequestedOutput, wanted)),
        parameters={"levels": "0.5,0.975", "quantiles": 0.1, "thresholds": 9},
        request_id="order-7",
    )
    assert_holds(result, model.predict(matrix).to_frame([0.5, 0.975], [0.1], [9])[wanted])
    assert result.get_response()["id"] == "order-7"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"model_name": "other"}, "404.*no model 'other'"),
        ({"model_version": "1"}, "404.*not '1'"),
        ({"inputs": [tensor("a", np.zeros(2))]}, "422.*no column 'b'"),
        ({"inputs": [tensor("a", np.zeros(3))]}, "422.*no column 'b'"),
        ({"inputs": [tensor(" C", np.zeros(3))]}, "422.*no column 'a'"),
        ({"inputs": [tensor("a", np.zeros((3, 1)))]}, "422.*no column 'b'"),
        ({"inputs": [tensor("x", np.zeros((2, 4)))]}, "422.*a, b, c"),
        ({"inputs": [tensor("x", np.zeros((0, 3)))]}, "422.*no rows"),
        ({"inputs": [tensor("x", np.array([[0, np.inf, 0]]))]}, "422.*'b'"),
        ({"outputs": [triton.InferRequestedOutput("lower_90")]}, "422.*levels"),
        ({"parameters": {"levels": 95}}, "422.*write 0.95"),
    ],
)
def test_the_client_shows_our_message(client, arguments, words):
    with pytest.raises(InferenceServerException, match=words):
        client.infer(**{"model_name": "model", "inputs": [tensor("x", np.ones(3))], **arguments})


@pytest.mark.parametrize(
    ("by_default", "own", "in_binary"),
    [
        (None, {}, []),
        (True, {}, ["warnings", "std", "mean"]),
        (True, {"std": False}, ["warnings", "mean"]),
        (False, {"mean": True}, ["mean"]),
    ],
)
def test_outputs_are_binary_when_asked(http, model, by_default, own, in_binary):
    rows, names = [[0, 50, 0.5], [99, None, 0.5]], ["warnings", "std", "mean"]
    body = {
        "inputs": [{"name": "x", "shape": [2, 3], "datatype": "FP64", "data": rows}],
        "outputs": [{"name": n, "parameters": {"binary_data": own.get(n)}} for n in names],
        "parameters": {"binary_data_output": by_default},
    }
    reply = http.post(INFER, json=body)
    length = reply.headers.get("Inference-Header-Content-Length")
    result = triton.InferResult.from_response_body(reply.content, header_length=length)
    assert_holds(result, model.predict(rows).to_frame()[names])
    assert [o["name"] for o in result.get_response()["outputs"] if "data" not in o] == in_binary
    assert (reply.headers["Content-Type"] == "application/json") == (not in_binary)


def test_nested_data_and_a_clients_own_keys_are_accepted(http, model):
    rows = [[0, 50, 0.5], [1, None, 0.1]]
    sent = {"name": "x", "shape": [2, 3], "datatype": "FP32", "data": rows, "parameters": {"a": 1}}
    body = {"inputs": [sent], "parameters": {"content_type": "np"}, "model_name": "model"}
    assert http.post(INFER, json=body).json()["outputs"][0] == {
        "name": "mean",
        "datatype": "FP64",
        "shape": [2],
        "data": model.predict(rows).mean.tolist(),
    }


@pytest.mark.parametrize(
    ("datatype", "size", "binary", "words"),
    [
        ("FP64", 24, bytes(16), "2 values"),
        ("FP64", 23, bytes(23), "cannot be read"),
        ("FP64", 24, bytes(25), "25 follow"),
        ("BYTES", 12, b"\xff\xff\xff\x7f" + bytes(8), "do not fill"),
        ("BYTES", 13, b"\1\0\0\0\xff" + bytes(8), "UTF-8"),
    ],
)
def test_binary_data_must_match_its_description(http, datatype, size, binary, words):
    sent = {"name": "x", "shape": [1, 3], "datatype": datatype}
    head = json.dumps({"inputs": [{**sent, "parameters": {"binary_data_size": size}}]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    response = http.post(INFER, content=head + binary, headers=headers)
    assert response.status_code == 422
    assert words in ErrorReply.model_validate_json(response.content).error


def test_texts_take_as_long_as_their_bytes_whatever_shape_is_declared(serve):
    sent = {"name": "x", "shape": [2**31 - 1], "datatype": "BYTES"}
    body = {"inputs": [sent | {"parameters": {"binary_data_size": 0}}]}
    assert "it has 0 values" in serve(max_values=2**31).post(INFER, json=body).json()["error"]


@pytest.mark.parametrize("length", ["-1", "x", "999"])
def test_a_wrong_header_length_is_named(http, length):
    response = http.post(INFER, json={}, headers={"Inference-Header-Content-Length": length})
    assert "Inference-Header-Content-Length" in response.json()["error"]
