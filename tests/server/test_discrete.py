"""Counts, yes/no outcomes, k of n, ratings and many zeros, through every route."""

import asyncio
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from credband import Client
from credband.model.prediction import listing_of
from credband.predictive.questions import Questions
from credband.schemas import PredictReply
from credband.server import outcomes
from credband.server.jobs import Job, write_predictions
from credband.server.scheduler import INLINE_NUMBERS, Pool
from credband.server.settings import ServerSettings
from tests.server.discrete import RECIPES, model_of, rows_of, save_all
from tests.server.processes import metric

ROWS = [
    {"x": 0.5, "n": 3},
    {"x": 9, "n": 101},
    {"x": -1, "n": 0},
    {"x": 1.5, "n": 100},
    {"x": 0, "n": 9000},
]
ASKED = {"levels": [0.8], "quantiles": [0.3], "thresholds": [1]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("discrete"))


@pytest.fixture(scope="module")
def http(serve, folder):
    return serve(paths=[folder])


def post(http, name, route, rows, **more):
    rows = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
    return http.post(f"/models/{name}/{route}", json={"rows": rows, **more})


def job_of(name, rows, questions=Questions()):  # noqa: B008
    model = model_of(name)
    return Job(
        name, model, rows, questions, write_predictions, listing_of(model.ensemble.posterior)
    )


@pytest.mark.parametrize("name", RECIPES)
def test_a_reply_lists_the_librarys_probabilities_alone_batched_and_pooled(http, name):
    reply, prediction = (
        post(http, name, "predict", ROWS * 20, **ASKED).json(),
        model_of(name).predict(ROWS),
    )
    answers = reply["predictions"]
    listed = [{p["value"]: p["probability"] for p in a.get("probabilities", ())} for a in answers]
    assert listed == prediction.probabilities * 20
    assert ["probabilities" in a for a in answers] == list(map(bool, listed))
    lengths = {"trials": [4, 0, 1, 101, 0], "stars": [5] * 5, "marks": [80] * 5}
    usual = [2 * (name in ("words", "bits"))] * 5
    assert list(map(len, listed[:5])) == lengths.get(name, usual)
    assert reply.get("values") == (
        list(listed[0]) if name in ("stars", "marks", "words", "bits") else None
    )
    for answer, chances in zip(answers[:5], listed, strict=False):
        if chances:
            assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
            assert np.dot(*zip(*chances.items(), strict=True)) == pytest.approx(
                answer["mean"], 1e-4
            )

    async def pooled():
        pool = Pool()
        return await asyncio.gather(*map(pool.summarise, jobs))

    jobs = [job_of(name, [row], Questions(*map(tuple, ASKED.values()))) for row in ROWS]
    for row, answer, job, summary in zip(ROWS, answers, jobs, asyncio.run(pooled()), strict=False):
        alone = post(http, name, "predict", [row], **ASKED)
        assert alone.json()["predictions"] == [answer]
        assert job.answer(summary).reply.body == alone.content


@pytest.mark.parametrize("name", ["words", "bits", "trials", "count", "stars"])
def test_openapi_describes_the_replies_and_its_examples_run(serve, folder, name):
    http = serve(paths=[folder / f"{name}.joblib"])
    document = http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    reply = post(http, name, "predict", ROWS).json()
    assert PredictReply.model_validate(reply).model_dump(exclude_unset=True) == reply
    assert "probabilities" not in schemas["RowPrediction"]["required"]
    assert reply.keys() <= schemas["PredictReply"]["properties"].keys()
    assert reply["predictions"][0].keys() <= schemas["RowPrediction"]["properties"].keys()

    def body_of(path):
        return document["paths"][path]["post"]["requestBody"]["content"]["application/json"]

    example = body_of("/models/{name}/outcomes")["examples"][name]["value"]
    assert http.post(f"/models/{name}/outcomes", json=example).json()["nll"] < 3
    as_object, _ = body_of(f"/models/{name}/predict")["schema"]["properties"]["rows"]["items"][
        "anyOf"
    ]
    size = as_object["properties"].get("n", {})
    assert size.get("type") == {"trials": "integer", "count": "number"}.get(name)
    labels = http.get(f"/models/{name}").json().get("target_labels")
    assert labels == (list(model_of(name).encoder.target_labels) or None)


@pytest.mark.parametrize("name", ["words", "trials", "count", "stars"])
def test_the_client_and_both_protocols_give_the_librarys_frame(http, name):
    rows = pd.DataFrame(ROWS)[model_of(name).features]
    prediction = model_of(name).predict(rows)
    frame = prediction.to_frame()
    added = [f"probability_{k}" for k in range(1, 6) if name == "stars"]
    chance = ["mean_lower_95", "mean_upper_95"] * (name == "words")
    assert list(frame)[6:] == [*chance, *added, "warnings"]
    for column, end in zip(chance, prediction.mean_interval(), strict=False):
        assert frame[column].tolist() == end.tolist()
    for k, column in enumerate(added, 1):
        assert frame[column].to_numpy() == pytest.approx(prediction.pmf(k))

    with Client(str(http.base_url), batch_rows=2) as client:
        reply = client.predict(rows, model=name)
    pd.testing.assert_frame_equal(reply.to_frame(), frame, check_exact=True)
    typed = [{p.value: p.probability for p in row.probabilities} for row in reply.predictions]
    assert typed == prediction.probabilities

    path, csv = f"/models/{name}/invocations", {"Content-Type": "text/csv"}
    for sent in (
        {"json": {"instances": ROWS}},
        {"content": rows.to_csv(index=False), "headers": csv},
    ):
        assert http.post(path, **sent).json()["predictions"] == frame.to_dict("records")
    tensor = {"name": "rows", "shape": rows.shape, "datatype": "FP64", "data": rows.values.tolist()}
    outputs = http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).json()["outputs"]
    assert {each["name"]: each["data"] for each in outputs} == frame.to_dict("list")
    assert [each["name"] for each in http.get(f"/v2/models/{name}").json()["outputs"]] == list(
        frame
    )


@pytest.mark.parametrize("name", RECIPES)
def test_explanations_and_contrasts_add_up_to_the_means(http, name):
    a, b = rows = [{"x": -1, "n": 5}, {"x": 1, "n": 20}]
    low, high = model_of(name).predict(rows).mean
    (found,) = post(http, name, "explain", [b]).json()["explanations"]
    assert found["base"] + sum(v["mean"] for v in found["values"].values()) == pytest.approx(high)
    (found,) = http.post(f"/models/{name}/contrast", json={"a": [a], "b": [b]}).json()["contrasts"]
    assert (found["mean"], found["probability"]) == (pytest.approx(high - low), 1)


@pytest.mark.parametrize(
    ("name", "size"),
    [("count", {}), ("count", {"n": None}), ("count", {"n": -1}), ("trials", {"n": 2.5})],
)
def test_a_bad_size_is_refused_with_its_place(http, name, size):
    rows = [{"x": 0, "n": 3, "y": 1}, {"x": 0, "y": 1, **size}]
    replies = [post(http, name, route, rows) for route in ("predict", "explain", "outcomes")]
    replies.append(http.post(f"/models/{name}/contrast", json={"a": rows[:1], "b": rows}))
    for reply, key in zip(replies, ["rows"] * 3 + ["b"], strict=True):
        assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, [key, 1, "n"])


def test_costly_requests_stay_off_the_event_loop_and_within_the_limits(serve, folder):
    def is_inline(name, count, quantiles=0):
        job = job_of(name, ROWS[:1] * count, Questions(quantiles=(0.5,) * quantiles))
        return job.measure(ServerSettings()) <= INLINE_NUMBERS

    assert all(is_inline(name, 1) for name in RECIPES)
    assert not any([is_inline("marks", 3), is_inline("count", 3), is_inline("count", 1, 5)])

    http = serve(paths=[folder], max_numbers=4000, max_explained=20)
    small, large = ({"x": 0, "n": n, "y": 1} for n in (3, 9000))
    for name, route, row, most in [
        ("count", "predict", large, 4000 // (8 + 2 * 39)),
        ("marks", "predict", small, 4000 // (8 + 80)),
        ("marks", "explain", small, 2),
        ("marks", "outcomes", small, 6),
        ("count", "outcomes", large, 2),
        ("trials", "outcomes", large, 2),
    ]:
        statuses = [post(http, name, route, [row] * n).status_code for n in (most, most + 1)]
        assert statuses == [200, 413]
    assert post(http, "count", "outcomes", [small] * 99).is_success


def test_many_values_take_little_memory():
    job = job_of("marks", ROWS * 20)
    tracemalloc.start()
    try:
        job.run()
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["words", "bits"])
def test_a_yes_or_no_may_be_spelled_in_any_way(http, name):
    chance, words = model_of(name).predict([[1]]).mean[0], name == "words"
    for truths, p in [
        ([1, 1.0, True, "yes", *["Pass"] * words], chance),
        ([0, False, "false", *["fail"] * words], 1 - chance),
    ]:
        for sent in truths, *([truth] for truth in truths):
            reply = post(http, name, "outcomes", [[1, truth] for truth in sent]).json()
            assert (reply["nll"], reply["counted"]) == (pytest.approx(-np.log(p)), len(sent))


@pytest.mark.parametrize(
    ("name", "truths"),
    [
        ("words", ["maybe", 2, 0.5, "<1", [1]]),
        ("bits", ["maybe", 2, 0.5, "<1", [1]]),
        ("trials", [4, -1, 1.5, True, "yes"]),
        ("count", [-1, 1.5, True, "yes", {}]),
        ("stars", [True, "good"]),
    ],
)
def test_a_truth_that_the_type_cannot_have_is_refused(http, name, truths):
    for truth in truths:
        reply = post(http, name, "outcomes", [{"x": 0, "n": 3, "y": y} for y in (1, truth)])
        assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["rows", 1, "y"])


@pytest.fixture
def watch(serve, folder, monkeypatch):
    """Send outcomes, and return what the alerts read: coverage, and the share below the median."""
    monkeypatch.setattr(outcomes, "_RANDOM", np.random.default_rng(0))

    def send(name, *requests):
        http = serve(paths=[folder / f"{name}.joblib"])
        counted = sum(post(http, name, "outcomes", rows).json()["counted"] for rows in requests)
        assert counted == sum(map(len, requests))
        covered = metric(http, "credband_outcomes_covered_total", level="0.95")
        below = metric(http, "credband_outcomes_rank_bucket", le="0.5")
        return covered / counted, below / counted

    return send


@pytest.mark.parametrize("name", ["words", "trials", "count", "stars", "zeros"])
def test_the_alerts_figures_tell_a_sound_model_from_a_wrong_one(watch, name):
    covered, below = watch(name, rows_of(name, 1))
    assert covered == pytest.approx(0.95, abs=0.04) and below == pytest.approx(0.5, abs=0.08)
    covered, below = watch(name, rows_of(name, 1, shift=3))
    assert covered < 0.9 and below < 0.35


def test_equal_requests_do_not_pile_up_on_one_rank(watch):
    _, below = watch("words", *[[[-2, "fail"]]] * 40)
    assert 0.35 < below < 0.65


def test_settings_that_are_measured_again_all_count_but_the_training_rows_do_not(watch, http):
    old = rows_of("bits", 0)
    covered, _ = watch("bits", rows_of("bits", 1, x=old.x))
    assert covered == pytest.approx(0.95, abs=0.02)
    mixed = pd.concat([old, rows_of("bits", 1, 50)])
    assert [post(http, "bits", "outcomes", rows).json()["counted"] for rows in (old, mixed)] == [
        0,
        50,
    ]


@pytest.mark.parametrize("name", ["count", "zeros"])
def test_only_an_absurd_error_is_capped(serve, folder, name):
    http = serve(paths=[folder / f"{name}.joblib"])
    rmse = post(http, name, "outcomes", [{"x": 0, "n": 3, "y": 500}]).json()["rmse"]
    assert metric(http, "credband_outcomes_squared_error_total") == pytest.approx(rmse**2)
    post(http, name, "outcomes", [{"x": 0, "n": 3, "y": 1e30}])
    assert 1e6 < metric(http, "credband_outcomes_squared_error_total") < 1e13
