"""The one layer in front of the routes: request id, API key, body, metrics and log.

It then hands over to FastAPI, except for the routes that `reads_body` marks as fast.
"""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2s
from hmac import compare_digest
from itertools import count
from typing import Any

from fastapi import FastAPI, Response
from fastapi.routing import APIRoute
from starlette.types import Message, Receive, Scope, Send

from credband.errors import InputError
from credband.schemas import REQUEST_ID
from credband.server.calls import RAW_BODIES, Call, Service
from credband.server.refusals import RefusedError, busy, describe_refusal, failed, refuse, too_large
from credband.server.scheduler import INLINE_BYTES
from credband.server.settings import ServerSettings

PROBES = {"/health", "/ping", "/v2/health/live", "/v2/health/ready"}
PUBLIC = {*PROBES, "/", "/docs", "/openapi.json"}
PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")

BODIES_AT_ONCE = 4  # of the largest size
LINGER_SECONDS = 5

_REQUEST_ID = re.compile(REQUEST_ID.encode())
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
        call = Call(self._service, headers, scope["query_string"], self._has_key(headers), receive)
        scope["credband.call"] = call
        if (
            method := scope["method"]
        ) == "HEAD":  # the server keeps the original, and sends no body
            scope = {**scope, "method": "GET"}
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % next(self._serials)

        def reply(message: Message) -> Any:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                seconds = time.perf_counter() - started
                self._record(method, scope, request_id, status, seconds, call)
            return send(message)

        try:
            return await self._dispatch(call, scope, receive, reply)
        except Exception:
            fields = {"request_id": request_id.decode()}
            logging.getLogger("credband").exception("A request failed", extra={"fields": fields})
            if not status:
                await refuse(failed())(scope, receive, reply)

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
            if not ((raw := RAW_BODIES.get(route.endpoint)) and raw.fast):
                return await self._app(scope, _replaying(call.body, receive), send)
            response = await route.endpoint(call, **found.groupdict())
        except InputError as error:
            call.refusal, response = error, refuse(error)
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
        self,
        method: str,
        scope: Scope,
        request_id: bytes,
        status: int,
        seconds: float,
        call: Call,
    ) -> None:
        answer = call.answer
        route = getattr(scope.get("route"), "path", "other")  # never the caller's own text
        self._service.metrics.count(route, status, seconds, answer)
        if self._log and (status != 200 or route not in PROBES):
            entry = {
                "time": time.time(),
                "level": "info",
                "message": "request",
                "request_id": request_id.decode(),
                "method": method,
                "route": route,
                "status": status,
                "ms": int(seconds * 1e6) / 1000,
            }
            if answer:
                entry["model"], entry["version"], entry["rows"], entry["warnings"] = answer[1:5]
            elif status >= 400:
                entry |= describe_refusal(status, call.refusal, call.model)
            self._log(entry)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _turn_away(refusal: Response, receive: Receive, send: Send) -> None:
    """Refuse at once, while the body may still be on its way."""
    status, headers = refusal.status_code, refusal.raw_headers
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.body, "more_body": True})
    await discard(receive)
    await send({"type": "http.response.body"})


class Uploads:
    """Bodies, within a limit for each and a budget for all that a worker holds at once."""

    def __init__(self, settings: ServerSettings) -> None:
        self._limit, self._patience = settings.max_body_bytes, settings.grace_seconds
        self._free = BODIES_AT_ONCE * max(settings.max_body_bytes, 1_000_000)

    async def take(self, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        """The whole body, to `admit` and later `release`. If this raises, more may be coming."""
        if headers.get(b"content-encoding", b"identity").lower() != b"identity":
            raise RefusedError(415, "The body has a Content-Encoding. Send it uncompressed.")
        self._check_size(int(headers.get(b"content-length", 0)))
        chunks, size = [], 0
        try:
            message = await receive()
            while message["type"] == "http.request":
                chunks.append(chunk := message.get("body", b""))
                size, self._free = size + len(chunk), self._free - len(chunk)
                if not message.get("more_body"):
                    return b"".join(chunks)
                self.admit(size)
                message = await self._more(receive)
            raise RefusedError(400, "The connection closed before the body ended.")
        except BaseException:
            self._free += size
            raise

    def admit(self, size: int) -> None:
        self._check_size(size)
        if self._free < 0 and size > INLINE_BYTES:
            raise busy()

    def release(self, body: bytes) -> None:
        self._free += len(body)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise too_large("bytes in the body", self._limit, "max_body_bytes")

    async def _more(self, receive: Receive) -> Message:
        try:
            async with asyncio.timeout(self._patience):
                return await receive()
        except TimeoutError:
            raise RefusedError(408, f"The body stalled for {self._patience} seconds.") from None


async def discard(receive: Receive) -> None:
    """Let a refused caller finish sending: closing on it would lose the refusal in a reset."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
