"""The OpenAPI document: FastAPI's own, with each model's columns and an example that runs."""

from typing import Any
from urllib.parse import quote

import orjson
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.json_schema import models_json_schema

from credband.api import Model
from credband.schemas import PredictRequest
from credband.server.calls import RAW_BODIES, RawBody, ThisCall
from credband.server.gateway import PUBLIC

router = APIRouter()

Json = dict[str, Any]
JSON_TYPES = {
    "number": ["number"],
    "date": ["string"],
    "time": ["string"],
    "label": ["string", "number", "boolean"],
    "boolean": ["boolean", "string", "number"],
}
SCHEMAS = "#/components/schemas/"
HIDDEN = (
    "\n\n**This service needs a key.** Its models and their examples are hidden until you give "
    "the key under Authorize."
)
PIN = {
    "name": "version",
    "in": "query",
    "description": PredictRequest.model_fields["version"].description,
    "schema": {"type": "string"},
}


@router.get("/openapi.json", include_in_schema=False)
async def read_document(call: ThisCall, request: Request) -> Response:
    """/docs must load it before it can ask for the key. Without the key it shows no model.

    Its addresses are relative, for a proxy that adds a path prefix.
    """
    catalogue = call.service.catalogue
    by_rank = sorted(catalogue.models.items(), key=lambda item: item[0] != catalogue.default)
    models = dict(by_rank) if call.trusted else {}
    document = orjson.loads(_routes_document(request.app))
    _add_models(document["paths"], models, _raw_bodies(request.app))
    if call.service.settings.api_key:
        _add_security(document)
    if not call.trusted:
        document["info"]["description"] += HIDDEN
    return Response(orjson.dumps(document), media_type="application/json")


def _routes_document(app: FastAPI) -> bytes:
    """What does not depend on the models. It is slow to build, and so is built once."""
    if not hasattr(app.state, "document"):
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=app.description,
            routes=app.routes,
            servers=[{"url": "."}],
        )
        raw = _raw_bodies(app)
        shapes: Any = {(body.shape, "validation") for body in raw.values()}
        _, bodies = models_json_schema(list(shapes), ref_template=SCHEMAS + "{model}")
        document["components"]["schemas"] |= bodies["$defs"]
        for path, body in raw.items():
            schema = {"$ref": SCHEMAS + body.shape.__name__}
            operation = document["paths"][path]["post"]
            operation["requestBody"] = _body(schema, {})
            operation.setdefault("parameters", []).append(PIN)
        app.state.document = orjson.dumps(document)
    return app.state.document


def _raw_bodies(app: FastAPI) -> dict[str, RawBody]:
    """By path, the bodies that FastAPI does not know of."""
    routes = (route for route in app.routes if isinstance(route, APIRoute))
    return {r.path: RAW_BODIES[r.endpoint] for r in routes if r.endpoint in RAW_BODIES}


def _example(body: RawBody, path: str, name: str, model: Model) -> Json:
    example = body.example(name, model)
    if path.startswith("/models/"):  # the path names the model
        example.pop("model", None)
    return example


def _add_models(paths: Json, models: dict[str, Model], raw: dict[str, RawBody]) -> None:
    """/docs picks a path's values apart from a body's example, and the two must agree. So a route
    that names a model has the first one's example, and each model has a copy of the route."""
    if not models:
        return
    first = next(iter(models))
    in_path = {"name": first, "version": models[first].version}
    for path, methods in paths.items():
        for operation in methods.values():
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path":
                    parameter["example"] = in_path.get(parameter["name"], "")
        if body := raw.get(path):
            names = [first] if "{name}" in path else models
            methods["post"]["requestBody"]["content"]["application/json"]["examples"] = {
                name: {"value": _example(body, path, name, models[name])} for name in names
            }
    copied = [path for path in raw if "{name}" in path and "{version}" not in path]
    for name, model in models.items():
        for path in copied:
            own = _own_operation(paths[path]["post"], raw[path], path, name, model)
            paths[path.format(name=quote(name, safe=""))] = {"post": own}


def _own_operation(general: Json, body: RawBody, path: str, name: str, model: Model) -> Json:
    action = path.rpartition("/")[2]
    schema = general["requestBody"]["content"]["application/json"]["schema"]
    own = {
        "tags": [f"model {name}"],
        "operationId": f"{action}_with_{quote(name, safe='')}",
        "parameters": [each for each in general["parameters"] if each["in"] != "path"],
    }
    if body.shape is PredictRequest:
        schema, own["summary"] = _request_schema(model), f"Predict {model.target}"
    return general | own | {"requestBody": _body(schema, {name: _example(body, path, name, model)})}


def _add_security(document: Json) -> None:
    document["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    for path in document["paths"].keys() - PUBLIC:
        for operation in document["paths"][path].values():
            operation["security"] = [{"bearer": []}, {"header": []}]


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
        description = f"Trained on {', '.join(feature['labels']) or 'rare labels'}."
    else:
        seen = {"x-min": feature["min"], "x-max": feature["max"]}
        description = f"Trained on {feature['min']} to {feature['max']}."
    if role := feature.get("role"):  # no row may lack it
        allowed = {"type": "integer" if role == "trials" else "number", "minimum": 0}
        return {**allowed, "x-kind": kind, **seen, "description": f"The {role}. {description}"}
    return {"type": [*JSON_TYPES[kind], "null"], "x-kind": kind, **seen, "description": description}
