"""Receiving bodies, within a limit for each and a budget for all that a worker holds at once."""

import asyncio
from contextlib import suppress

from starlette.types import Message, Receive

from credband.server.refusals import RefusedError, busy, too_large
from credband.server.scheduler import INLINE_BYTES
from credband.server.settings import ServerSettings

BODIES_AT_ONCE = 4  # of the largest size
LINGER_SECONDS = 5


class Uploads:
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
