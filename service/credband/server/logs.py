"""The log: a line of JSON for each event, on standard error. It never holds a feature's value."""

import logging
import os
import sys
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock, Thread
from traceback import format_tb
from typing import Any

import orjson

MAX_WAITING = 20_000
PAUSE_SECONDS = 0.05
ATOMIC_BYTES = 4096  # a pipe never mixes writes up to this size with another worker's


class Log(logging.Handler):
    """A thread writes the lines, so a stalled reader loses the oldest but stops no request."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[dict[str, Any]] = deque(maxlen=MAX_WAITING)
        self._writing, self._stream = Lock(), sys.__stderr__.fileno() if sys.__stderr__ else 2
        self._spell = _for_a_person if os.isatty(self._stream) else _for_a_program
        self.add = self._waiting.append
        Thread(target=self._write_for_ever, name="credband-log", daemon=True).start()

    def install(self) -> None:
        """Take over the records of credband, and the warnings of every library."""
        logging.basicConfig(handlers=[self], level=logging.WARNING, force=True)
        logging.captureWarnings(True)
        logging.getLogger("credband").setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().encode(errors="replace").decode()
        entry = {"time": record.created, "level": record.levelname.lower(), "message": message}
        if record.exc_info and (error := record.exc_info[1]):  # its text may quote a request
            entry |= {"error": type(error).__name__, "stack": format_tb(error.__traceback__)}
        self.add(entry | getattr(record, "fields", {}))

    def flush(self) -> None:
        """Before the process ends. It gives up on a reader that has stalled."""
        writer = Thread(target=self._write, daemon=True)
        with suppress(RuntimeError):  # no thread starts once the interpreter is shutting down
            writer.start()
            writer.join(1)

    def _write_for_ever(self) -> None:
        while True:
            time.sleep(PAUSE_SECONDS)
            self._write()

    def _write(self) -> None:
        with self._writing, suppress(OSError):
            text = bytearray()
            for _ in range(len(self._waiting)):
                entry = self._waiting.popleft()
                entry["time"] = datetime.fromtimestamp(entry["time"], UTC)
                line = self._spell(entry)
                if len(text) + len(line) > ATOMIC_BYTES:
                    self._send(text)
                text += line
            self._send(text)

    def _send(self, text: bytearray) -> None:
        while text:
            del text[: os.write(self._stream, text)]


def _for_a_program(entry: dict[str, Any]) -> bytes:
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


def _for_a_person(entry: dict[str, Any]) -> bytes:
    head = f"{entry.pop('time').astimezone():%X} {entry.pop('level')}: {entry.pop('message')}"
    text = " ".join([head, *(f"{key}={value}" for key, value in entry.items())])
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).encode() + b"\n"
