"""The application factory."""

from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from credband.server.catalogue import Catalogue
from credband.server.openapi import describe_api
from credband.server.refusals import HANDLERS
from credband.server.routes import build_router
from credband.server.settings import ServerSettings


def create_app(settings: ServerSettings) -> FastAPI:
    """Load the models, compile their kernels, and return the ASGI app that serves them."""
    app = FastAPIOffline(
        title="credband",
        version=version("credband"),
        description="Regression with honest error bars. All numbers are in the target's units.",
        redoc_url=None,
        exception_handlers=HANDLERS,
        routes=build_router().routes,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.catalogue = Catalogue.open(settings.paths, settings.default)
    app.openapi = partial(describe_api, app)  # type: ignore[method-assign]
    return app
