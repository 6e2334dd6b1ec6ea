"""What a route is given: one request, and the parts of the service that answer it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from fastapi import Depends, Request, Response

from credband.server.catalogue import Catalogue
from credband.server.jobs import Answer, Job
from credband.server.metrics import Metrics
from credband.server.scheduler import Scheduler
from credband.server.settings import ServerSettings


class Service(NamedTuple):
    settings: ServerSettings
    catalogue: Catalogue
    scheduler: Scheduler
    metrics: Metrics


@dataclass(slots=True)
class Call:
    service: Service
    headers: dict[bytes, bytes]
    trusted: bool
    """It has the API key, or none is needed."""
    body: bytes = b""
    answer: Answer | None = None

    async def predict(self, read: Callable[[], Job]) -> Response:
        """`read` turns the body into a job. For a large body it runs on a thread."""
        self.answer = await self.service.scheduler.run(read, len(self.body))
        return Response(self.answer.body, media_type="application/json")


async def _from_gateway(request: Request) -> Call:
    return request.scope["credband.call"]


ThisCall = Annotated[Call, Depends(_from_gateway)]
