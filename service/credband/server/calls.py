"""What a route is given: one request with its body, and the parts of the service that answer it."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import parse_qs

import numpy as np
import orjson
from fastapi import Depends, Request, Response
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.types import Receive

from credband.api import Model
from credband.errors import InputError
from credband.server.catalogue import Catalogue
from credband.server.jobs import Answer, Job
from credband.server.metrics import Metrics
from credband.server.options import refuse_unread
from credband.server.refusals import invalid, other_version, too_large
from credband.server.scheduler import Scheduler
from credband.server.settings import PREFIX, ServerSettings

Shape = TypeVar("Shape", bound=BaseModel)
MAX_KEYS = 100  # pydantic would build an error for each unknown one
_NOT_IN_QUERY = (
    "The address takes only ?version=. Name a model in the path, /models/NAME/..., "
    "and give other options in a JSON body."
)
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},"'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class Service(NamedTuple):
    settings: ServerSettings
    catalogue: Catalogue
    scheduler: Scheduler
    metrics: Metrics


@dataclass(slots=True)
class Call:
    service: Service
    headers: dict[bytes, bytes]
    query: bytes
    trusted: bool
    """It has the API key, or none is needed."""
    receive: Receive
    body: bytes = b""
    answer: Answer | None = None
    model: tuple[str, Model] | None = None
    """The one that was asked, once it is known."""
    refusal: InputError | None = None

    def find(self, name: str | None, *pins: str | None) -> tuple[str, Model]:
        """The model that will answer. Each version given, here or in the query, must be its own."""
        if self.query:
            query = parse_qs(self.query.decode("latin-1"), True)
            refuse_unread(query, ["version"], ("query",), _NOT_IN_QUERY)
            pins += tuple(query.get("version", ()))
        name, model = self.model = self.service.catalogue.find(name)
        for pin in pins:
            if pin not in (None, model.version):
                raise other_version(409, name, model.version, pin)
        return name, model

    async def predict(self, read: Callable[[], Job]) -> Response:
        """`read` turns the body into a job. For a large body it runs on a thread."""
        self.answer = await self.service.scheduler.run(read, len(self.body), self._departure)
        return self.answer.reply

    async def on_thread(self, work: Callable[[], Answer], stop: Event | None = None) -> Response:
        """For work that is never small. A search gives `stop`, and must end once that is set."""
        self.answer = await self.service.scheduler.on_thread(work, self._departure, stop)
        return self.answer.reply

    async def _departure(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass


async def _from_gateway(request: Request) -> Call:
    return request.scope["credband.call"]


ThisCall = Annotated[Call, Depends(_from_gateway)]


class RawBody(NamedTuple):
    shape: type[BaseModel]
    example: Callable[[str, Model], dict[str, Any]]
    """A body that runs as it stands, from a model's name and the model."""
    fast: bool
    """FastAPI's dispatch costs more than one row does, so the gateway calls this route itself."""


RAW_BODIES: dict[Callable[..., Any], RawBody] = {}


def reads_body(shape: type[BaseModel], example: Any, fast: bool = False) -> Callable[[Any], Any]:
    """Mark a route that parses `Call.body` itself, off the event loop, for the OpenAPI document."""

    def mark(endpoint: Any) -> Any:
        RAW_BODIES[endpoint] = RawBody(shape, example, fast)
        return endpoint

    return mark


class Parsed(NamedTuple):
    value: Any
    finite: bool
    """If not, some number in it may be NaN or infinite."""


def parse_json(body: bytes, settings: ServerSettings) -> Parsed:
    if len(body) > settings.max_values or body.count(b"[") + body.count(b"{") > settings.max_depth:
        _check_structure(body, settings)
    try:
        return Parsed(orjson.loads(body), finite=True)
    except orjson.JSONDecodeError:
        pass
    try:
        return Parsed(from_json(body.removeprefix(b"\xef\xbb\xbf")), finite=False)
    except ValueError as error:
        raise InputError(f"Invalid JSON: {error}.") from None


def validate(shape: type[Shape], value: Any) -> Shape:
    if isinstance(value, dict) and len(value) > MAX_KEYS:
        raise InputError(f"The body has {len(value):,} keys; it takes {list(shape.model_fields)}.")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise invalid(error, list(shape.model_fields)) from None


def _check_structure(body: bytes, settings: ServerSettings) -> None:
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(body.translate(None, _NOT_PUNCTUATION).replace(b'""', b""), np.uint8)
    if len(marks) > settings.max_values:  # a comma for each value, and the brackets
        raise too_large("values in the body", settings.max_values, "max_values")
    quoted = np.logical_xor.accumulate(marks == ord('"'))
    if _STEPS[marks[~quoted]].cumsum(dtype=np.int32).max(initial=0) > settings.max_depth:
        raise InputError(
            f"The JSON is nested more than {settings.max_depth} deep. "
            f"Flatten it, or raise {PREFIX}MAX_DEPTH."
        )
