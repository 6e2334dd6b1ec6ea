from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from credband.schemas import PredictReply

ROW = {"a": 0.5, "b": 50, "c": 0.5}


def predictions(http, rows, **questions):
    reply = http.post("/predict", json={"rows": rows, **questions}).raise_for_status()
    return reply.json()["predictions"]


@pytest.mark.parametrize("path", ["/predict", "/models/model/predict"])
@pytest.mark.parametrize("count", [1, 200])
def test_reply_holds_the_librarys_numbers(http, model, table, path, count):
    rows = table.head(count)
    questions = {"levels": [0.5, 0.9], "quantiles": [0.1, 0.7], "thresholds": [9, 11.5]}
    reply = http.post(path, json={"rows": rows.to_dict("records"), **questions}).json()
    p = model.predict(rows)

    assert PredictReply.model_validate(reply).model_dump(exclude_unset=True) == reply
    assert (reply["model"], reply["version"], reply["target"]) == ("model", model.version, "y")
    for name in "mean", "std", "noise_std", "model_std":
        assert [row[name] for row in reply["predictions"]] == getattr(p, name).tolist()
    expected = {
        ("intervals", "level"): np.full(count, 0.9),
        ("intervals", "lower"): p.interval(0.9)[0],
        ("intervals", "upper"): p.interval(0.9)[1],
        ("intervals", "mean_lower"): p.mean_interval(0.9)[0],
        ("intervals", "mean_upper"): p.mean_interval(0.9)[1],
        ("quantiles", "value"): p.quantile(0.7),
        ("exceedance", "probability"): p.exceedance(11.5),
    }
    for (group, name), values in expected.items():
        given = [row[group][1][name] for row in reply["predictions"]]
        np.testing.assert_allclose(given, values, rtol=1e-14, err_msg=name)


def test_only_rows_are_required(http):
    (prediction,) = predictions(http, [ROW])
    assert [interval["level"] for interval in prediction["intervals"]] == [0.95]
    assert prediction["quantiles"] == prediction["exceedance"] == prediction["warnings"] == []


def test_no_levels_means_no_intervals(http):
    assert predictions(http, [ROW], levels=[])[0]["intervals"] == []


def test_every_spelling_of_a_row_gets_the_same_answer(http):
    spellings = [dict(reversed(ROW.items())), {**ROW, "note": {"by": "hand"}}, list(ROW.values())]
    assert predictions(http, spellings) == predictions(http, [ROW]) * 3


def test_a_row_gets_the_same_answer_among_a_thousand(http, table):
    crowd = table.to_dict("records") * 5
    assert predictions(http, [*crowd, ROW])[-1] == predictions(http, [ROW])[0]


def test_concurrent_requests_get_the_answers_of_single_ones(http, table):
    batches = [table.iloc[i : 2 * i + 1].to_dict("records") for i in range(32)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda rows: predictions(http, rows), batches))
    assert together == [predictions(http, rows) for rows in batches]


@pytest.mark.parametrize("value", [100, 1e39, -1e308])
def test_a_far_row_gets_a_finite_answer_and_a_warning(http, value):
    reply = http.post("/predict", json={"rows": [{**ROW, "a": value}]})
    (prediction,) = PredictReply.model_validate_json(reply.content).predictions
    assert [(w.code, w.column) for w in prediction.warnings] == [("out_of_range", "a")]


def test_the_content_type_of_curl_is_accepted(http):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = http.post("/predict", content='{"rows": [[0.5, 50, 0.5]]}', headers=form)
    assert reply.json()["predictions"] == predictions(http, [ROW])


def test_models_are_listed_and_described(http, model):
    entry = {"name": "model", "version": model.version, "target": "y"}
    assert http.get("/models").json() == {"models": [entry], "default": "model", "broken": []}
    assert http.get("/models/model").json() == {"name": "model", **model.describe()}


def test_a_null_gets_the_same_answer_alone_and_in_a_batch(http):
    gap = {**ROW, "b": None}
    (alone,) = predictions(http, [gap])
    assert predictions(http, [ROW] * 70 + [gap, {**ROW, "a": None}])[70] == alone
    assert [(w["code"], w["column"]) for w in alone["warnings"]] == [("missing_value", "b")]


def test_intervals_nest(http):
    (prediction,) = predictions(http, [ROW], levels=[0.5, 0.9, 0.999])
    lower, upper = ([each[end] for each in prediction["intervals"]] for end in ("lower", "upper"))
    assert np.all(np.diff(lower[::-1] + upper) > 0)


def test_none_is_a_label_and_an_unseen_one_gets_a_warning(shops, shop_model):
    example = shop_model.describe()["example"]
    rows = [{**example, "colour": label} for label in ("None", '100% "mauve" %b', None)]
    replies = predictions(shops, rows)
    assert [row["mean"] for row in replies] == shop_model.predict(rows).mean.tolist()
    codes = [[warning["code"] for warning in row["warnings"]] for row in replies]
    assert codes == [[], ["unseen_category"], ["missing_value"]]


def test_a_long_reply_with_warnings_keeps_its_rows_in_order(http, model):
    rows = [[a, 50, 0.5] for a in np.linspace(-1, 9, 5000).tolist()]
    replies, expected = predictions(http, rows), model.predict(rows)
    assert [row["mean"] for row in replies] == expected.mean.tolist()
    assert [row["warnings"] for row in replies] == expected.warnings


@pytest.mark.parametrize(
    "path",
    ["/", "/docs", "/health", "/ping", "/v2/", "/v2/health/live", "/v2/health/ready", "/models"],
)
def test_head_is_get_without_the_body(http, path):
    head, get = http.head(path), http.get(path)  # on one connection, where a stray body would show
    assert head.status_code == get.status_code == 200
    assert int(head.headers["Content-Length"]) == len(get.content) > 0
