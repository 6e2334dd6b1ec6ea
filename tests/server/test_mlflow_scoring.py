import numpy as np
import pandas as pd
import pytest

CSV = {"Content-Type": "text/csv; charset=utf-8"}


@pytest.fixture(scope="module")
def client(shops):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        from mlflow.pyfunc.scoring_server.client import ScoringServerClient

        yield ScoringServerClient(shops.base_url.host, shops.base_url.port)


@pytest.fixture
def rows(shop):
    rows = shop.head(5).assign(colour=["red", "None", "écru, 100%", None, "Blue"])
    rows.loc[0, "size"] = np.nan
    return rows[rows.columns[::-1]]


def records(prediction, *questions):
    return prediction.to_frame(*questions).to_dict("records")


def test_the_real_client_pings_and_sends_a_frame_with_gaps(client, rows, shop_model):
    client.ping()
    predictions = client.invoke(rows).get_predictions()
    pd.testing.assert_frame_equal(predictions, shop_model.predict(rows).to_frame())


def test_the_real_client_reads_a_version_that_has_this_protocol(client):
    assert int(client.get_version().split(".")[0]) >= 2


def test_the_real_client_sends_timestamps(client, rows, shop_model):
    rows["day"] = pd.to_datetime(rows["day"], dayfirst=True)
    assert client.invoke(rows)["predictions"] == records(shop_model.predict(rows))


def test_the_real_client_sends_arrays_and_params(client, model, table):
    frame = table[model.features].head(4).copy()
    frame.loc[1, "b"] = np.nan
    params = {"model": "model", "levels": [0.5, 0.9], "quantiles": 0.1, "thresholds": [9]}
    expected = records(model.predict(frame), [0.5, 0.9], [0.1], [9])
    by_name = {name: frame[name].to_numpy() for name in "cab"}
    upright = {name: column[:, None] for name, column in by_name.items()}
    for data in frame.to_numpy(), by_name, upright, pd.DataFrame(frame.to_numpy()):
        assert client.invoke(data, params)["predictions"] == expected


def test_the_real_client_shows_our_message(client, rows):
    with pytest.raises(Exception, match=r"422.*no column 'size'"):
        client.invoke(rows.drop(columns="size"))


def test_every_form_gets_the_librarys_answer(shops, rows, shop_model):
    plain = rows.astype(object).where(rows.notna(), None)
    for request in [
        {"json": {"dataframe_split": plain.to_dict("split")}},
        {"json": {"dataframe_records": plain.to_dict("records")}},
        {"json": {"instances": plain.to_dict("records")}},
        {"json": {"instances": plain[shop_model.features].to_numpy().tolist()}},
        {"json": {"inputs": plain.to_dict("list")}},
        {"json": {"inputs": plain.map(lambda cell: [cell]).to_dict("list")}},
        {"json": {"instances": plain.map(lambda cell: [cell]).to_dict("records")}},
        {"content": rows.to_csv(index=False), "headers": CSV},
    ]:
        reply = shops.post("/models/shop/invocations", **request).json()
        assert reply["predictions"] == records(shop_model.predict(rows))
        assert reply["version"] == shop_model.version


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"json": {}}, "exactly one"),
        ({"json": {"inputs": [[0, 50, 0]], "instances": [[0, 50, 0]]}}, "exactly one"),
        ({"json": {"instances": []}}, "no rows"),
        ({"json": {"inputs": {"a": [0], "b": [50, 51], "c": [0]}}}, "from 1 to 2 values"),
        ({"json": {"dataframe_split": {"columns": list("abc"), "data": [[0]]}}}, "1 values for 3"),
        ({"content": '{"inputs": [[0, Infinity, 0]]}'}, "'b'"),
        ({"json": {"inputs": {"a": [[0, 1]], "b": [[50]], "c": [[0]]}}}, "'a'"),
        ({"content": "", "headers": CSV}, "no rows"),
        ({"content": "a,b,c\n0,tall,0", "headers": CSV}, "'b'"),
        ({"content": 'a,b,c\n0,"5', "headers": CSV}, "CSV cannot be read"),
        ({"content": b"a,b,c\n0,\xff,0", "headers": CSV}, "UTF-8"),
    ],
)
def test_a_bad_invocation_names_its_cause(http, sent, words):
    response = http.post("/invocations", **sent)
    assert response.status_code == 422
    assert words in response.json()["error"]


@pytest.mark.parametrize(
    "content_type", ["application/vnd.apache.parquet", "application/x-www-form-urlencoded", ""]
)
def test_another_format_is_a_415_but_json_is_read_under_any_name(http, table, content_type):
    def post(body):
        return http.post("/invocations", content=body, headers={"Content-Type": content_type})

    for body in table.to_parquet(), table.to_csv():
        assert (refusal := post(body)).status_code == 415
        assert "text/csv" in refusal.json()["error"]
    assert post('\ufeff {"inputs": [[0, 50, 0]]}').status_code == 200
