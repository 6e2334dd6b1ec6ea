import re

import pytest

from credband.schemas import ErrorReply

KEY = "open-sesame"
BODY = {"rows": [[0, 50, 0.5]]}
FRIEND = "https://app.example.com"
OPEN = {"/health", "/ping", "/v2/health/live", "/v2/health/ready"}


@pytest.fixture(scope="module")
def guarded(serve):
    return serve(api_key=f"{KEY}\n", cors_origins=f"{FRIEND}/, https://other.example.com")


def test_every_route_but_the_health_checks_needs_the_key_and_says_so(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    assert {"/metrics", "/models", "/v2", "/invocations", *OPEN} < paths.keys()
    for path, methods in paths.items():
        for method, operation in methods.items():
            response = guarded.request(method, re.sub(r"{\w+}", "model", path))
            assert response.status_code == (200 if path in OPEN else 401), path
            assert ("security" in operation) == (path not in OPEN)


def test_the_pages_are_open_but_tell_nothing_of_the_models(guarded, model):
    scripts = re.findall(r'src="([^"]+)"', guarded.get("/docs").text)
    assert all(guarded.get(path).status_code == 200 for path in ["/", "/static/main.js", *scripts])
    assert model.version not in guarded.get("/openapi.json").text
    assert model.version in guarded.get("/openapi.json", headers={"X-API-Key": KEY}).text


@pytest.mark.parametrize(
    "headers",
    [{"Authorization": f"Bearer {KEY}"}, {"Authorization": f"bearer {KEY}"}, {"X-API-Key": KEY}],
)
def test_the_key_goes_in_either_header(guarded, headers):
    assert guarded.post("/predict", json=BODY, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"X-API-Key": ""},
        {"X-API-Key": KEY[:-1]},
        {"X-API-Key": KEY + "!"},
        {"X-API-Key": "clé".encode()},
        {"Authorization": "Bearer"},
        {"Authorization": f"Basic {KEY}"},
    ],
)
def test_any_other_key_is_refused(guarded, headers):
    response = guarded.post("/predict", json=BODY, headers=headers)
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "API key" in ErrorReply.model_validate_json(response.content).error


def allowed(response):
    return response.headers.get("Access-Control-Allow-Origin")


def preflight(client, origin):
    asked = {"Method": "POST", "Headers": "authorization,content-type"}
    headers = {f"Access-Control-Request-{name}": value for name, value in asked.items()}
    return client.options("/predict", headers={"Origin": origin, **headers})


def test_cors_is_off_unless_set(http):
    assert allowed(preflight(http, FRIEND)) is None
    assert allowed(http.post("/predict", json=BODY, headers={"Origin": FRIEND})) is None


def test_only_a_listed_origin_may_call_and_it_can_read_a_refusal(guarded):
    welcome = preflight(guarded, FRIEND)
    assert (welcome.status_code, allowed(welcome)) == (200, FRIEND)
    assert allowed(preflight(guarded, "https://example.org")) is None
    refused = guarded.post("/predict", json=BODY, headers={"Origin": FRIEND})
    assert (refused.status_code, allowed(refused)) == (401, FRIEND)
