import re

import httpx
import orjson
from fastapi import APIRouter
from pydantic import BaseModel

from credband.server import app
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings
from tests.server.processes import metric


def test_every_example_runs_as_it_stands_and_counts_no_outcome(folder, shop_model):
    shop_model.save(folder / "first.joblib")
    statuses, bodies = [], {}
    with serve_in_background(ServerSettings(paths=[folder], port=0)) as url:
        for path, methods in httpx.get(f"{url}/openapi.json").json()["paths"].items():
            if operation := methods.get("post"):
                values = {
                    p["name"]: p["example"] for p in operation["parameters"] if "example" in p
                }
                examples = operation["requestBody"]["content"]["application/json"]["examples"]
                bodies[path] = next(iter(examples.values()))["value"]
                statuses += [
                    httpx.post(url + path.format(**values), json=example["value"]).status_code
                    for example in examples.values()
                ]
        with httpx.Client(base_url=url) as http:
            assert metric(http, "credband_outcomes_total") == 0
    assert statuses == [200] * len(statuses)
    for name in "first", "second%20one":
        assert {f"/models/{name}/{route}" for route in ("explain", "outcomes")} < set(bodies)
        (a,), (b,) = map(bodies[f"/models/{name}/contrast"].get, "ab")
        assert sum(a[key] != b[key] for key in a) == 1


def test_a_models_route_lists_its_columns(http, model):
    operation = http.get("/openapi.json").json()["paths"]["/models/model/predict"]["post"]
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    as_object, as_array = schema["properties"]["rows"]["items"]["anyOf"]
    assert list(as_object["properties"]) == as_object["required"] == model.features
    assert [cell["title"] for cell in as_array["prefixItems"]] == model.features


def test_the_document_is_strict_json_whose_references_resolve(http):
    text = http.get("/openapi.json").text
    referred = set(re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', text))
    assert referred == set(orjson.loads(text)["components"]["schemas"])
    names = re.findall(r'"operationId":"([^"]+)"', text)
    assert len(set(names)) == len(names)


def test_the_docs_page_needs_no_other_host(http):
    links = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert len(links) >= 2
    assert all(re.fullmatch(r"\w[\w./-]*", link) for link in links)
    assert all(http.get(link).is_success for link in links)


def test_a_new_post_route_is_plain_fastapi(model_path, monkeypatch):
    class Pair(BaseModel):
        a: int

    router = APIRouter()

    @router.post("/models/{name}/double")
    async def double(name: str, pair: Pair, times: int = 2) -> int:
        return times * pair.a

    monkeypatch.setattr(app, "ROUTERS", (*app.ROUTERS, router))
    settings = ServerSettings(paths=[model_path], port=0, max_body_bytes=100)
    with serve_in_background(settings) as url, httpx.Client(base_url=url) as http:
        path = "/models/model/double"
        assert http.post(path, json={"a": 2}).json() == 4
        assert http.post(path, json={"a": "x"}).json()["detail"][0]["loc"] == ["body", "a"]
        assert http.post(path, json={"a": "x" * 100}).status_code == 413
        assert "/models/{name}/double" in http.get("/openapi.json").json()["paths"]
