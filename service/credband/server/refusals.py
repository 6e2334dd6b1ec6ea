"""Every refusal leaves as a `schemas.ErrorReply`, and echoes nothing large."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException

from credband.api import Model
from credband.errors import InputError
from credband.io.cells import MissingColumnError
from credband.schemas import ErrorReply, Problem
from credband.server.settings import PREFIX

MAX_PROBLEMS = 10
MAX_KEY_LENGTH = 100
MAX_MESSAGE_LENGTH = 1500

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_MEANINGS = {
    400: "The body was cut short.",
    401: "The API key is missing or wrong.",
    404: "No model has that name.",
    408: "The upload stalled.",
    409: "Another version than the one asked for would answer.",
    413: "The request is past a limit.",
    415: "The body is compressed, or in a format that the route does not read.",
    422: "The request cannot be answered as it is.",
    503: "The service is busy. Try again after `Retry-After` seconds.",
}
_CAUSES = {
    401: "no_key",
    404: "not_found",
    409: "other_version",
    413: "too_large",
    499: "caller_gone",
    500: "fault",
    503: "busy",
}
# Pydantic's own wording serves for the other kinds of error.
_MESSAGES = {
    "model_type": "{place} must be a JSON object.",
    "list_type": "{place} must be a JSON array.",
    "missing": 'The body needs "{place}".',
    "too_short": '"{place}" is empty; send at least one row.',
    "extra_forbidden": '"{place}" is not among the keys {keys}.',
}


class RefusedError(InputError):
    """A refusal that sets its own status, or lists `others` after its first problem."""

    def __init__(
        self,
        status: int,
        message: str,
        loc: Sequence[str | int] = (),
        others: Sequence[InputError] = (),
    ) -> None:
        super().__init__(message, loc)
        self.status, self.others = status, others


def too_large(what: str, limit: int, setting: str, loc: Sequence[str] = ()) -> RefusedError:
    advice = f"Split the request, or raise {PREFIX}{setting.upper()}."
    return RefusedError(413, f"Too many {what}: the limit is {limit:,}. {advice}", loc)


def other_version(status: int, name: str, served: str, asked: str | None) -> RefusedError:
    message = f"The model {name!r} is at version {served}, not {asked!r:.100}."
    return RefusedError(status, message, ("version",))


def busy() -> RefusedError:
    return RefusedError(503, "The service is busy; try again in a moment.")


def failed() -> RefusedError:
    return RefusedError(500, "The service failed. Its log has this request's id.")


def invalid(error: ValidationError, keys: Sequence[str]) -> RefusedError:
    return _listed(error.errors(include_input=False, include_url=False), keys)


def _listed(errors: Sequence[ErrorDetails], keys: Sequence[str] = ()) -> RefusedError:
    first, *others = (_explain(details, keys) for details in errors[:MAX_PROBLEMS])
    return RefusedError(422, str(first), first.loc, others)


def refuse(error: InputError) -> Response:
    if isinstance(error, RefusedError):
        return _reply(error.status, [error, *error.others], _HEADERS.get(error.status))
    return _reply(422, [error], None)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`. With no status, those of a route that predicts."""
    return {s: {"model": ErrorReply, "description": _MEANINGS[s]} for s in statuses or _MEANINGS}


def describe_refusal(
    status: int, error: InputError | None, asked: tuple[str, Model] | None
) -> dict[str, str]:
    """For the log, so it holds the service's own words and names, and nothing of the caller's."""
    fields = {"cause": _CAUSES.get(status, "bad_request")}
    if asked:
        fields |= {"model": asked[0], "version": asked[1].version}
    if error and error.loc == ("model",) and status == 404:
        fields["cause"] = "unknown_model"
    if error and asked and status == 422:
        if column := next(
            (c for c in error.loc[1:] if c in (*asked[1].features, asked[1].target)), None
        ):
            fields |= {"cause": "bad_value", "column": str(column)}
        if isinstance(error, MissingColumnError):
            fields["cause"] = "missing_column"
    return fields


async def _bad_input(request: Request, error: InputError) -> Response:
    request.scope["credband.call"].refusal = error
    return refuse(error)


async def _bad_route(request: Request, error: HTTPException) -> Response:
    problem = InputError(f"{error.detail}: /docs lists the routes and their methods.")
    return _reply(error.status_code, [problem], error.headers)


async def _bad_shape(request: Request, error: RequestValidationError) -> Response:
    return refuse(_listed(error.errors()))


async def _fault(request: Request, error: Exception) -> Response:
    """Starlette would answer in plain text. It raises the error again, for the gateway to log."""
    return refuse(failed())


HANDLERS: dict[Any, Any] = {
    InputError: _bad_input,
    RequestValidationError: _bad_shape,
    HTTPException: _bad_route,
    Exception: _fault,
}


def _explain(details: ErrorDetails, keys: Sequence[str]) -> InputError:
    loc = _clip(details["loc"])
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in loc)
    template = _MESSAGES.get(details["type"], "{place}: {msg}.")
    place = path[1:] or "The body"
    return InputError(template.format(place=place, msg=details["msg"], keys=list(keys)), loc)


def _clip(loc: Sequence[str | int]) -> list[str | int]:
    return [part[:MAX_KEY_LENGTH] if isinstance(part, str) else part for part in loc]


def _reply(status: int, errors: list[InputError], headers: Mapping[str, str] | None) -> Response:
    problems = [Problem(loc=_clip(e.loc), msg=str(e)[:MAX_MESSAGE_LENGTH]) for e in errors]
    body = ErrorReply(error=problems[0].msg, detail=problems).model_dump_json()
    return Response(body, status, headers, media_type="application/json")
