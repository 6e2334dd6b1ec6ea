"""The routes. All are `async`, so none waits for a thread unless it has real work for one."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from credband.errors import InputError
from credband.schemas import (
    ErrorReply,
    Health,
    ModelDetails,
    ModelEntry,
    ModelList,
    PredictReply,
    PredictRequest,
)
from credband.server.catalogue import Catalogue
from credband.server.replies import answer

Result = TypeVar("Result")

# Below these sizes, a hop to a thread would cost about as much as the work.
INLINE_BYTES = 16_384
INLINE_NUMBERS = 64

_REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {"model": ErrorReply, "description": "No model has that name."},
    422: {"model": ErrorReply, "description": "The request cannot be answered as it is."},
}


def build_router() -> APIRouter:
    """The prediction routes read and write their own JSON; `openapi` describes their bodies."""
    router = APIRouter()
    for path, route in ("/predict", predict), ("/models/{name}/predict", predict_with_model):
        router.post(path, response_model=PredictReply, responses=_REFUSALS, tags=["predict"])(route)
    router.get("/models", tags=["service"])(list_models)
    router.get("/models/{name}", responses=_REFUSALS, tags=["service"])(describe_model)
    router.get("/health", tags=["service"])(health)
    return router


async def predict(request: Request) -> Response:
    """Predict with the model that the body names, or with the default one."""
    asked = await _read(request)
    return await _reply(_catalogue(request), asked.model, asked)


async def predict_with_model(name: str, request: Request) -> Response:
    """Predict with the model that the path names."""
    _catalogue(request).find(name)
    asked = await _read(request)
    if asked.model not in (None, name):
        raise InputError(f'The path names {name!r} but "model" names another.', ("model",))
    return await _reply(_catalogue(request), name, asked)


async def list_models(request: Request) -> ModelList:
    """The models on offer."""
    catalogue = _catalogue(request)
    entries = [
        ModelEntry(name=name, version=model.version, target=model.target)
        for name, model in catalogue.models.items()
    ]
    return ModelList(models=entries, default=catalogue.default)


async def describe_model(name: str, request: Request) -> ModelDetails:
    """A model's features, an example row, its recipe, scores and diagnostics."""
    _, model = _catalogue(request).find(name)
    return ModelDetails(name=name, **model.describe())


async def health() -> Health:
    """Answers once the models are loaded and their kernels compiled."""
    return Health(status="ok")


def _catalogue(request: Request) -> Catalogue:
    return request.app.state.catalogue


async def _read(request: Request) -> PredictRequest:
    """The body is JSON whatever its content type says: `curl -d` calls it a form."""
    body = await request.body()
    return await _run(PredictRequest.model_validate_json, body, inline=len(body) <= INLINE_BYTES)


async def _reply(catalogue: Catalogue, name: str | None, asked: PredictRequest) -> Response:
    per_row = 4 + 4 * len(asked.levels) + len(asked.quantiles) + len(asked.thresholds)
    inline = len(asked.rows) * per_row <= INLINE_NUMBERS
    body = await _run(answer, *catalogue.find(name), asked, inline=inline)
    return Response(body, media_type="application/json")


async def _run(work: Callable[..., Result], *arguments: Any, inline: bool) -> Result:
    return work(*arguments) if inline else await run_in_threadpool(work, *arguments)
