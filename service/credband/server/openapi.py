"""The OpenAPI document: FastAPI's own, with each model's columns and an example that runs."""

from copy import deepcopy
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from credband.model import Model
from credband.schemas import PredictRequest
from credband.server.catalogue import Catalogue

Json = dict[str, Any]
JSON_TYPES = {
    "number": ["number"],
    "date": ["string"],
    "time": ["string"],
    "label": ["string", "number", "boolean"],
    "boolean": ["boolean", "string", "number"],
}


def describe_api(app: FastAPI) -> Json:
    """The document for the models that the app serves now."""
    catalogue: Catalogue = app.state.catalogue
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    document["components"]["schemas"]["PredictRequest"] = PredictRequest.model_json_schema()
    any_request = {"$ref": "#/components/schemas/PredictRequest"}
    names = sorted(catalogue.models, key=lambda name: name != catalogue.default)
    examples = {name: _example(catalogue.models[name]) for name in names}

    paths = document["paths"]
    by_body, by_path = paths["/predict"]["post"], paths["/models/{name}/predict"]["post"]
    by_body["requestBody"] = _body(
        any_request, {name: {"model": name, **example} for name, example in examples.items()}
    )
    by_path["requestBody"] = _body(any_request, {names[0]: examples[names[0]]})
    for operation in by_path, paths["/models/{name}"]["get"]:
        operation["parameters"][0]["example"] = names[0]
    for name, model in catalogue.models.items():
        paths[f"/models/{quote(name, safe='')}/predict"] = {
            "post": {
                "tags": ["predict"],
                "summary": f"Predict {model.target}",
                "operationId": f"predict_with_{quote(name, safe='')}",
                "requestBody": _body(_request_schema(model), {name: examples[name]}),
                "responses": deepcopy(by_path["responses"]),
            }
        }
    return document


def _example(model: Model) -> Json:
    return {"rows": [model.describe()["example"]], "levels": [0.5, 0.95]}


def _body(schema: Json, examples: dict[str, Json]) -> Json:
    named = {name: {"value": example} for name, example in examples.items()}
    content = {"application/json": {"schema": schema, "examples": named}}
    return {"required": True, "content": content}


def _request_schema(model: Model) -> Json:
    """`PredictRequest`, narrowed to rows with this model's columns."""
    cells = {feature["name"]: _cell_schema(feature) for feature in model.describe()["features"]}
    as_object = {"type": "object", "properties": cells, "required": list(cells)}
    as_array = {
        "type": "array",
        "prefixItems": [{"title": name, **cell} for name, cell in cells.items()],
        "minItems": len(cells),
        "maxItems": len(cells),
    }
    schema = PredictRequest.model_json_schema()
    schema["properties"]["rows"]["items"] = {"anyOf": [as_object, as_array]}
    del schema["title"]
    return schema


def _cell_schema(feature: Json) -> Json:
    """What training saw is advice, not a bound: any other value is answered with a warning."""
    kind = feature["kind"]
    if "labels" in feature:
        seen = {"examples": feature["labels"]}
        description = f"Trained on {', '.join(feature['labels'])}."
    else:
        seen = {"x-min": feature["min"], "x-max": feature["max"]}
        description = f"Trained on {feature['min']} to {feature['max']}."
    return {"type": [*JSON_TYPES[kind], "null"], "x-kind": kind, **seen, "description": description}
