import asyncio
import json

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import credband
from credband import AsyncClient, Client
from credband.errors import ServiceError
from tests.server.processes import eventually, metric


def post(http, rows):
    return http.post("/models/model/outcomes", json={"rows": rows})


def test_outcomes_get_the_scores_of_evaluate_and_add_up_in_the_metrics(serve, model, drifted):
    http, wanted = serve(), model.evaluate(drifted)
    reply = post(http, drifted.to_dict("records")).json()
    assert {key: reply[key] for key in wanted} == json.loads(json.dumps(wanted))
    assert post(http, drifted.to_numpy().tolist()).json() == reply

    def total(name, **labels):
        return metric(http, f"credband_outcomes{name}", **labels) / 400

    assert total("_total") == total("_rank_count") == 1
    assert total("_covered_total", level="0.9") == pytest.approx(wanted["coverage"]["0.9"])
    assert 200 * total("_missed_total", side="above") == pytest.approx(wanted["missed"]["above"])
    errors = [total("_error_total", side=side) for side in ("below", "above")]
    assert errors[0] - errors[1] == pytest.approx(wanted["bias"])
    assert total("_squared_error_total") == pytest.approx(wanted["rmse"] ** 2)
    assert metric(http, "credband_rows_total") == 0


@pytest.mark.parametrize(
    "row", [[0, 50, 0.5], [0, 50, 0.5, "high"], [0, 50, 0.5, None], {"a": 0, "b": 50, "c": 0.5}]
)
def test_a_row_needs_its_target(http, row):
    assert post(http, [row]).status_code == 422


def test_outcomes_tell_of_their_rows_warnings(shops, shop_model):
    row = shop_model.describe()["example"] | {"y": 20}
    reply = shops.post("/models/shop/outcomes", json={"rows": [row, row | {"colour": "redd"}]})
    (warning,) = reply.json()["row_warnings"]
    assert (warning["code"], warning["column"]) == ("unseen_category", "colour")
    assert "Row 2: The label 'redd' is new" in warning["message"]


def test_a_misspelt_column_is_offered_and_not_told_to_be_null(shops, shop_model):
    row = shop_model.describe()["example"]
    row["color"] = row.pop("colour")
    for route, more in {"predict": {}, "explain": {}, "outcomes": {"y": 20}}.items():
        error = shops.post(f"/models/shop/{route}", json={"rows": [row | more]}).json()["error"]
        assert error.endswith("which the model needs. Did you mean 'color'?")
    error = shops.post("/models/shop/outcomes", json={"rows": [row | {"y.": 20}]}).json()["error"]
    assert error == "Row 1 has no 'y'. Did you mean 'y.'?"
    del row["color"]
    assert shops.post("/predict", json={"rows": [row]}).json()["error"].endswith("give null.")


def test_one_row_and_a_limit_are_scored(http):
    assert post(http, [[0, 50, 0.5, ">99"]]).json()["missed"] == {"above": 1, "below": 0}


def test_limits_and_the_key_hold(serve):
    http = serve(max_rows=2, api_key="open-sesame")
    assert post(http, [[0, 50, 0.5, 9]]).status_code == 401
    http.headers["X-API-Key"] = "open-sesame"
    assert post(http, [[0, 50, 0.5, 9]] * 3).status_code == 413


def test_clients_send_outcomes_and_carry_a_request_id(http, model, drifted):
    async def send():
        async with AsyncClient(str(http.base_url)) as client:
            return await client.outcomes(drifted, request_id="lab-7")

    with Client(str(http.base_url)) as client:
        reply = client.outcomes(drifted, request_id="lab-7")
        assert reply.request_id == "lab-7" and reply.rmse == model.evaluate(drifted)["rmse"]
        assert client.predict(drifted[:1]).request_id != client.predict(drifted[:1]).request_id
        with pytest.raises(ServiceError) as refused:
            client.predict(drifted, version="other", request_id="lab-8")
    assert (refused.value.status, refused.value.request_id) == (409, "lab-8")
    assert asyncio.run(send()) == reply


def outcome_metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (s.name, *s.labels.values()): s.value
        for s in samples
        if s.name.startswith("credband_outcomes") and not s.name.endswith("_created")
    }


def test_every_series_starts_at_zero(serve, drifted):
    before = outcome_metrics(http := serve())
    post(http, drifted.to_dict("records"))
    assert set(before.values()) == {0} and before.keys() == outcome_metrics(http).keys()


@pytest.mark.parametrize("truth", [1e30, 1e154, -1e154, ">1e154"])
def test_absurd_truths_are_misses_that_leave_the_counters_usable(serve, truth):
    http = serve()
    assert [post(http, [[0, 50, 0.5, truth]]).json()["counted"] for _ in range(3)] == [1] * 3
    assert np.isfinite(list(outcome_metrics(http).values())).all()
    assert metric(http, "credband_outcomes_missed_total") == 3
    before = metric(http, "credband_outcomes_squared_error_total")
    rmse = post(http, [[0, 50, 0.5, 11]]).json()["rmse"]
    gain = metric(http, "credband_outcomes_squared_error_total") - before
    assert gain == pytest.approx(rmse**2, rel=1e-3)


def test_scores_that_are_not_finite_are_refused_and_not_counted(serve):
    assert post(http := serve(), [[0, 50, 0.5, 1e308]]).status_code == 422
    assert set(outcome_metrics(http).values()) == {0}


def test_rows_that_the_model_has_seen_are_not_counted(serve, model, table, drifted, tmp_path):
    model.calibrate(drifted[:50]).save(tmp_path / "model.joblib")
    http = serve(paths=[tmp_path])
    reply = post(http, pd.concat([table, drifted]).to_dict("records")).json()
    assert (reply["rows"], reply["trained_rows"], reply["counted"]) == (400, 250, 150)
    assert post(http, table.to_dict("records")).json()["counted"] == 0
    assert metric(http, "credband_outcomes_total") == 150
    squares = metric(http, "credband_outcomes_squared_error_total")
    assert squares == pytest.approx(
        150 * post(http, drifted[50:].values.tolist()).json()["rmse"] ** 2
    )


def test_new_rows_that_equal_old_ones_by_chance_are_counted(serve, tmp_path):
    rng = np.random.default_rng(0)
    dose = rng.choice([1, 2, 4, 8, 16], 400)
    rows = pd.DataFrame({"dose": dose, "y": (20 + dose + rng.normal(0, 2, 400)).round()})
    small = {"method": "vi", "chains": 1, "iterations": 200, "hidden": 4, "holdout": 0}
    credband.train(rows[:300], target="y", **small).save(tmp_path / "model.joblib")
    reply = post(serve(paths=[tmp_path]), rows[300:].to_dict("records")).json()
    assert reply["trained_rows"] > 80 and reply["counted"] == 100


def test_each_version_has_its_own_counts(serve, model, shifted, drifted, tmp_path):
    model.save(path := tmp_path / "model.joblib")
    http = serve(paths=[path])
    post(http, drifted[:30].to_dict("records"))
    shifted.save(path)
    eventually(lambda: metric(http, "credband_model_info", version=shifted.version))
    post(http, drifted[30:40].to_dict("records"))
    counts = [metric(http, "credband_outcomes_total", version=m.version) for m in (model, shifted)]
    assert counts == [30, 10]


def test_a_dry_run_is_scored_and_not_counted(serve, drifted):
    http, rows = serve(), drifted.to_dict("records")
    dry = http.post("/models/model/outcomes", json={"rows": rows, "dry_run": True}).json()
    assert set(outcome_metrics(http).values()) == {0}
    assert dry == post(http, rows).json() | {"counted": 0}


def test_limits_are_read_as_in_a_table_and_long_text_is_refused(serve, model, drifted):
    http, rows = serve(), drifted[:2].assign(c=["< 0.1", 0.5], y=[">9", 11])
    assert post(http, rows.to_dict("records")).json()["nll"] == model.evaluate(rows)["nll"]
    for name in "cy":
        endless = rows.assign(**{name: "<" + " " * 50_000 + "x"})
        assert post(http, endless.to_dict("records")).status_code == 422
