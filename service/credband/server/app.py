"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from credband.server import openapi, routes, searches
from credband.server.calls import Service
from credband.server.catalogue import Catalogue
from credband.server.gateway import Gateway
from credband.server.logs import Log
from credband.server.metrics import Metrics
from credband.server.protocols import mlflow, open_inference
from credband.server.refusals import HANDLERS
from credband.server.scheduler import Scheduler
from credband.server.settings import ServerSettings

PAGE = Path(__file__).parent / "page"
ROUTERS = routes.router, searches.router, open_inference.router, mlflow.router, openapi.router


def create_app(
    settings: ServerSettings, catalogue: Catalogue | None = None, log: Log | None = None
) -> ASGIApp:
    """Load the models, compile their kernels, and return the ASGI app that serves them."""
    catalogue = catalogue or Catalogue.open(settings.paths, settings.default)
    service = Service(settings, catalogue, Scheduler(settings), Metrics(catalogue))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with catalogue.watching(settings.reload_seconds):
            yield
        service.scheduler.close()
        if log:
            log.flush()

    api = FastAPIOffline(
        title="credband",
        version=version("credband"),
        description="Regression with honest error bars. All numbers are in the target's units.",
        docs_url=None,
        redoc_url=None,
        exception_handlers=HANDLERS,
        routes=[route for router in ROUTERS for route in router.routes],
        redirect_slashes=False,
        lifespan=lifespan,
    )
    api.add_api_route("/", _home, include_in_schema=False)
    api.add_api_route("/docs", _reference, include_in_schema=False)
    api.mount("/static", StaticFiles(directory=PAGE))
    gateway = Gateway(api, service, log.add if log and settings.access_log else None)
    if not settings.cors_origins:
        return gateway
    return CORSMiddleware(
        gateway,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "HEAD", "POST"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "X-Request-ID", open_inference.JSON_LENGTH],
    )


async def _home() -> Response:
    return FileResponse(PAGE / "index.html")


async def _reference() -> Response:
    return FileResponse(PAGE / "docs.html")
