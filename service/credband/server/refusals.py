"""Every refusal leaves as a `schemas.ErrorReply`, and echoes nothing large."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from credband.errors import InputError
from credband.schemas import ErrorReply, PredictRequest, Problem
from credband.server.catalogue import UnknownModelError

MAX_PROBLEMS = 10
MAX_KEY_LENGTH = 100

# Pydantic's own wording serves for the other kinds of error.
_MESSAGES = {
    "json_invalid": "{msg}.",
    "model_type": 'The body must be a JSON object, such as {{"rows": [...]}}.',
    "missing": 'The body needs "{place}".',
    "too_short": '"{place}" is empty; send at least one row.',
    "extra_forbidden": f'"{{place}}" is not among the keys {list(PredictRequest.model_fields)}.',
}


async def _bad_input(request: Request, error: InputError) -> Response:
    status = 404 if isinstance(error, UnknownModelError) else 422
    return _refuse(status, [Problem(loc=_clip(error.loc), msg=str(error))])


async def _bad_body(request: Request, error: ValidationError) -> Response:
    errors = error.errors(include_input=False, include_url=False)
    return _refuse(422, [_explain(details) for details in errors[:MAX_PROBLEMS]])


async def _bad_route(request: Request, error: HTTPException) -> Response:
    problem = Problem(loc=[], msg=f"{error.detail}: /docs lists the routes and their methods.")
    return _refuse(error.status_code, [problem], error.headers)


async def _caller_left(request: Request, error: ClientDisconnect) -> Response:
    return _refuse(400, [Problem(loc=[], msg="The connection closed before the body ended.")])


HANDLERS: dict[Any, Callable[..., Any]] = {
    InputError: _bad_input,
    ValidationError: _bad_body,
    HTTPException: _bad_route,
    ClientDisconnect: _caller_left,
}


def _explain(details: ErrorDetails) -> Problem:
    loc = _clip(details["loc"])
    place = "".join(f"[{part}]" if isinstance(part, int) else part for part in loc)
    template = _MESSAGES.get(details["type"], "{place}: {msg}.")
    return Problem(loc=loc, msg=template.format(place=place, msg=details["msg"]))


def _clip(loc: Sequence[str | int]) -> list[str | int]:
    return [part[:MAX_KEY_LENGTH] if isinstance(part, str) else part for part in loc]


def _refuse(
    status: int, problems: list[Problem], headers: Mapping[str, str] | None = None
) -> Response:
    body = ErrorReply(error=problems[0].msg, detail=problems).model_dump_json()
    return Response(body, status, headers, media_type="application/json")
