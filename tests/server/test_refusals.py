import numpy as np
import pytest

from credband.model.prediction import summarise_together
from credband.schemas import ErrorReply

ROWS = '"rows": [[0, 50, 0.5]]'


def with_b(text):
    return f'{{"rows": [[0, 50, 0.5], {{"a": 0, "b": {text}, "c": 0.5}}]}}'


def refusal(response, status):
    assert response.status_code == status
    assert len(response.content) < 4000
    return ErrorReply.model_validate_json(response.content)


@pytest.mark.parametrize(
    "cell",
    ["NaN", "Infinity", "-Infinity", "1e999", "9" * 400, '"tall"', '"NaN"', "true", "[1]", "{}"],
    ids=lambda cell: cell[:10],
)
def test_a_bad_cell_is_named(http, cell):
    reply = refusal(http.post("/predict", content=with_b(cell)), 422)
    assert reply.detail[0].loc == ["rows", 1, "b"]
    assert "'b'" in reply.error


@pytest.mark.parametrize(
    ("body", "loc", "words"),
    [
        ("", [], "Invalid JSON"),
        ("rows=1", [], "Invalid JSON"),
        (b'{"rows": [{"\xff": 1}]}', [], "Invalid JSON"),
        (with_b(r'"\ud800"'), [], "Invalid JSON"),
        (with_b("[" * 5000 + "]" * 5000), [], "nested more than 32"),
        ("[]", [], "JSON object"),
        ("{}", ["rows"], 'needs "rows"'),
        ('{"rows": []}', ["rows"], "at least one row"),
        ('{"rows": {"a": 1}}', ["rows"], "array"),
        ('{"rows": [0, 50, 0.5]}', ["rows", 0], "keyed by column"),
        ('{"rows": [[0, 50]]}', ["rows", 0], "3"),
        ('{"rows": [[0, NaN, 0.5]]}', ["rows", 0, "b"], "'b'"),
        ('{"rows": [{"a": 0, "c": 0}]}', ["rows", 0, "b"], "'b'"),
        (f'{{{ROWS}, "level": 0.9}}', ["level"], "levels"),
        (f'{{{ROWS}, "levels": [0.5, 95]}}', ["levels", 1], "write 0.95"),
        (f'{{{ROWS}, "levels": [0]}}', ["levels", 0], "above 0"),
        (f'{{{ROWS}, "levels": [1]}}', ["levels", 0], "below 1"),
        (f'{{{ROWS}, "levels": [-0.1]}}', ["levels", 0], "above 0"),
        (f'{{{ROWS}, "levels": [NaN]}}', ["levels", 0], "above 0"),
        (f'{{{ROWS}, "levels": [true]}}', ["levels", 0], "number"),
        (f'{{{ROWS}, "quantiles": [1]}}', ["quantiles", 0], "below 1"),
        (f'{{{ROWS}, "thresholds": [1e999]}}', ["thresholds", 0], "finite"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_request_names_its_cause(http, body, loc, words):
    reply = refusal(http.post("/predict", content=body), 422)
    assert reply.detail[0].loc == loc
    assert words in reply.error


@pytest.mark.parametrize(
    ("request_body", "status"),
    [
        ({"rows": [[0, "x" * 100_000, 0]]}, 422),
        ({"rows": [[0, 50, 0]], "x" * 100_000: 1}, 422),
        ({"rows": [[0, 50, 0]], "levels": ["high"] * 1000}, 422),
        ({"rows": [[0, 50, 0]], **dict.fromkeys(map(str, range(90)))}, 422),
        ({"rows": [[0, 50, 0]], **dict.fromkeys(map(str, range(9000)))}, 422),
        ({"rows": [[0, 50, 0]], "model": "x" * 100_000}, 404),
    ],
)
def test_nothing_large_is_echoed(http, request_body, status):
    assert refusal(http.post("/predict", json=request_body), status).error


def test_an_unknown_model_lists_the_known_ones(http):
    for response in http.get("/models/other"), http.post("/models/other/predict"):
        assert "['model']" in refusal(response, 404).error


def test_path_and_body_must_name_the_same_model(http):
    response = http.post("/models/model/predict", content=f'{{{ROWS}, "model": "other"}}')
    assert refusal(response, 422).detail[0].loc == ["model"]


def test_a_wrong_route_points_to_the_docs(http):
    assert "/docs" in refusal(http.get("/nowhere"), 404).error
    assert "/docs" in refusal(http.get("/predict"), 405).error
    assert http.get("/predict").headers["Allow"] == "POST"


def test_an_overflow_never_leaves_as_null(http, monkeypatch):
    def overflowing(*arguments):
        summaries = summarise_together(*arguments)
        summaries[0].table[1, 5] = np.inf
        return summaries

    monkeypatch.setattr("credband.server.scheduler.summarise_together", overflowing)
    assert refusal(http.post("/predict", content=with_b(50)), 422).detail[0].loc == ["rows", 1]
