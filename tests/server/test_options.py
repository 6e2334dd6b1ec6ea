"""An option that would change the answer is honoured or refused, wherever it is given."""

import pytest

ROWS = [[0, 50, 0.5]]
TENSOR = {"name": "x", "shape": [1, 3], "datatype": "FP64", "data": ROWS}
MLFLOW = "/models/model/invocations", {"inputs": ROWS}, "params"
V2 = "/v2/models/model/infer", {"inputs": [TENSOR]}, "parameters"


@pytest.mark.parametrize(("path", "body", "home"), [MLFLOW, V2])
@pytest.mark.parametrize("option", ["levels", "quantiles", "thresholds"])
def test_a_misplaced_question_is_refused_with_advice_that_works(http, path, body, home, option):
    other = "params" if home == "parameters" else "parameters"
    for wrong in {option: 0.5}, {other: {option: 0.5}}, {home: {option[:-1]: 0.5}}:
        reply = http.post(path, json=body | wrong)
        assert reply.status_code == 422
        assert f'"{home}": {{"{option}": ...}}' in reply.json()["error"]
    right, plain = (http.post(path, json=body | more) for more in ({home: {option: 0.5}}, {}))
    assert right.is_success and right.json() != plain.json()


def test_an_option_within_the_data_is_refused(http):
    tensors = {"inputs": [TENSOR | {"parameters": {"levels": 0.5}}]}
    (problem,) = http.post(V2[0], json=tensors).json()["detail"]
    assert problem["loc"] == ["inputs", 0, "parameters", "levels"]
    split = {"dataframe_split": {"data": ROWS, "model": "other"}}
    assert http.post("/invocations", json=split).status_code == 422


def test_invocations_take_the_model_at_the_top_level_too(shops):
    body = {"inputs": ROWS, "model": "model"}
    assert shops.post("/invocations", json=body).json()["model"] == "model"
    assert shops.post("/invocations", json=body | {"params": {"model": "shop"}}).status_code == 422


@pytest.mark.parametrize(("path", "body", "home"), [MLFLOW, V2])
def test_no_other_model_or_version_answers_than_the_one_named(shops, path, body, home):
    for named in {"model": "shop"}, {"model_name": "shop"}, {home: {"model": "shop"}}:
        assert shops.post(path, json=body | named).status_code == 422
    assert shops.post(path, json=body | {"model_version": "old"}).status_code in (409, 422)
    assert shops.post(path, json=body | {home: {"model": "model", "trace": 1}}).is_success


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict", {"rows": ROWS}),
        ("/invocations", {"inputs": ROWS}),
        ("/models/model/contrast", {"a": ROWS, "b": ROWS}),
        ("/models/model/outcomes", {"rows": [[0, 50, 0.5, 9]], "dry_run": True}),
        V2[:2],
    ],
)
def test_an_address_takes_no_option_but_the_version(http, path, body):
    for key in "model", "levels", "Level", "dry_run":
        (problem,) = http.post(path, params={key: "0.5"}, json=body).json()["detail"]
        assert problem["loc"] == ["query", key]
    assert http.post(path, params={"trace": "7"}, json=body).is_success


@pytest.mark.parametrize("path", ["/models/model", "/v2/models/model", "/v2/models/model/ready"])
def test_a_description_is_pinned_too(http, model, path):
    statuses = [http.get(path, params={"version": v}).status_code for v in (model.version, "old")]
    assert statuses == [200, 409]


def test_with_no_default_the_advice_works(serve, folder):
    http, table = serve(paths=[folder]), {"content": "a,b,c\n0,50,0.5"}
    assert 'set "model"' in http.post("/invocations", json={"inputs": ROWS}).json()["error"]
    assert http.post("/invocations", json={"inputs": ROWS, "model": "first"}).is_success
    table["headers"] = {"Content-Type": "text/csv"}
    assert "/models/NAME/invocations" in http.post("/invocations", **table).json()["error"]
    assert http.post("/models/first/invocations", **table).is_success
