"""The one layer in front of the routes: request id, API key, body, metrics and log.

FastAPI describes every route, and runs the GET routes. Its machinery costs more than a prediction
does, so the POST routes, which need only a `Call` and their path's names, are called from here.
"""

import logging
import re
import secrets
import time
from collections.abc import Callable
from hashlib import blake2s
from hmac import compare_digest
from itertools import count
from typing import Any

from fastapi import FastAPI, Response
from fastapi.routing import APIRoute
from starlette.types import Message, Receive, Scope, Send

from credband.errors import InputError
from credband.server.calls import Call, Service
from credband.server.jobs import Answer
from credband.server.refusals import RefusedError, refuse
from credband.server.uploads import Uploads, discard

PROBES = {"/health", "/ping", "/v2/health/live", "/v2/health/ready"}
PUBLIC = {*PROBES, "/", "/docs", "/openapi.json"}
PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_NO_KEY = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."


class Gateway:
    def __init__(
        self, app: FastAPI, service: Service, log: Callable[[dict[str, Any]], None] | None
    ) -> None:
        self._app, self._service, self._log = app, service, log
        self._posts = [r for r in app.routes if isinstance(r, APIRoute) and r.methods == {"POST"}]
        self._uploads = Uploads(service.settings)
        key = service.settings.api_key
        self._key = blake2s(key.get_secret_value().encode()).digest() if key else None
        self._serials = count(secrets.randbits(63))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = time.perf_counter(), dict(scope["headers"]), 0
        call = scope["credband.call"] = Call(self._service, headers, self._has_key(headers))
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % next(self._serials)

        def reply(message: Message) -> Any:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                self._record(scope, request_id, status, time.perf_counter() - started, call.answer)
            return send(message)

        try:
            return await self._dispatch(call, scope, receive, reply)
        except Exception:
            fields = {"request_id": request_id.decode()}
            logging.getLogger("credband").exception("A request failed", extra={"fields": fields})
            if not status:
                fault = RefusedError(500, "The service failed. Its log has this request's id.")
                await refuse(fault)(scope, receive, reply)

    async def _dispatch(self, call: Call, scope: Scope, receive: Receive, send: Send) -> None:
        path, found = scope["path"], None
        if scope["method"] == "POST":
            for route in self._posts:
                if found := route.path_regex.match(path):
                    scope["route"] = route
                    break
        if not (call.trusted or path in PUBLIC or path.startswith(PUBLIC_FOLDERS)):
            return await _turn_away(refuse(RefusedError(401, _NO_KEY)), receive, send)
        if not found:
            return await self._app(scope, receive, send)
        try:
            call.body = await self._uploads.take(call.headers, receive)
        except RefusedError as error:
            return await _turn_away(refuse(error), receive, send)
        try:
            self._uploads.admit(len(call.body))
            response = await route.endpoint(call, **found.groupdict())
        except InputError as error:
            response = refuse(error)
        finally:
            self._uploads.release(call.body)
        return await response(scope, receive, send)

    def _has_key(self, headers: dict[bytes, bytes]) -> bool:
        if self._key is None:
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        offered = token.strip() if scheme.lower() == b"bearer" else b"", headers.get(b"x-api-key")
        # Digests are of one length, so the time taken tells nothing of the key's length either.
        return any(key and compare_digest(blake2s(key).digest(), self._key) for key in offered)

    def _record(
        self, scope: Scope, request_id: bytes, status: int, seconds: float, answer: Answer | None
    ) -> None:
        route = getattr(scope.get("route"), "path", "other")  # never the caller's own text
        self._service.metrics.count(route, status, seconds, answer)
        if self._log and (status != 200 or route not in PROBES):
            entry = {
                "time": time.time(),
                "level": "info",
                "message": "request",
                "request_id": request_id.decode(),
                "method": scope["method"],
                "route": route,
                "status": status,
                "ms": int(seconds * 1e6) / 1000,
            }
            if answer:
                entry["model"], entry["version"], entry["rows"], entry["warnings"] = answer[1:]
            self._log(entry)


async def _turn_away(refusal: Response, receive: Receive, send: Send) -> None:
    """Refuse at once, while the body may still be on its way."""
    status, headers = refusal.status_code, refusal.raw_headers
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.body, "more_body": True})
    await discard(receive)
    await send({"type": "http.response.body"})
