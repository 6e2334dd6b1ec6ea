"""Running the app on uvicorn."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from credband.errors import CredbandError
from credband.server.app import create_app
from credband.server.catalogue import Catalogue
from credband.server.logs import Log
from credband.server.metrics import SHARED_FOLDER
from credband.server.settings import ServerSettings

# A worker cannot answer its supervisor until its imports end, which is slow on a busy machine.
WORKER_START_SECONDS = 60
# The event loop waits this long for a batch's thread each time that it needs the GIL back.
SWITCH_SECONDS = 0.0005

_log = logging.getLogger("credband")


def serve(settings: ServerSettings) -> None:
    """Serve until Ctrl-C or SIGTERM, and then finish the requests in flight."""
    with _listen(settings) as listener, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again
        # With several workers too: a mistake is told once, and the kernels compile once.
        catalogue, log = _start(Catalogue.open, settings)
        names, url = ", ".join(catalogue.models), _url(listener)
        _log.info("Serving %s at %s (try %s/docs)", names, url, url)
        if settings.workers == 1:
            uvicorn.Server(_config(create_app(settings, catalogue, log), settings)).run([listener])
        else:
            _supervise(settings.model_copy(update={"default": catalogue.default}), listener)


def _supervise(settings: ServerSettings, listener: socket.socket) -> None:
    try:
        folder = TemporaryDirectory(prefix="credband-metrics-")
    except OSError:
        raise CredbandError(
            "Several workers need a temporary folder to share their metrics. "
            "Make /tmp writable, or set TMPDIR."
        ) from None
    with folder as os.environ[SHARED_FOLDER]:
        config = _config(partial(_worker, settings), settings, factory=True)
        _Supervisor(config, listener).run()


class _Supervisor(Multiprocess):
    """uvicorn's own keeps the port while the workers drain, so new connections would hang."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config, sockets=[listener])
        # Stop now, not at the next poll. A signal's handler may take no lock, so a thread does.
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, lambda *_: Thread(target=self.should_exit.set).start())
        self._listener = listener

    def terminate_all(self) -> None:
        self._listener.close()
        super().terminate_all()


def _worker(settings: ServerSettings) -> ASGIApp:
    """It may be replacing one that died, so it serves what it can, however the files stand."""
    Thread(target=_stop_with_parent, name="credband-parent", daemon=True).start()
    return create_app(settings, *_start(Catalogue, settings))


def _stop_with_parent() -> None:
    """A parent that is killed tells nobody, and its workers would hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _start(opener: Callable[..., Catalogue], settings: ServerSettings) -> tuple[Catalogue, Log]:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # start-up's objects last for ever, and the collector need never visit them
    log = Log()
    log.install()
    _log.disabled = True  # a fatal fault is told by its exception, and any other below
    try:
        catalogue = opener(settings.paths, settings.default)
    finally:
        _log.disabled = False
    for name, fault in catalogue.broken.items():
        _log.error(fault, extra={"fields": {"model": name}})
    gc.collect()  # compiling leaves garbage
    gc.freeze()
    return catalogue, log


def _config(app: Any, settings: ServerSettings, factory: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=factory,
        workers=settings.workers if factory else 1,
        ws="none",
        lifespan="on",
        proxy_headers=False,
        server_header=False,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,  # longer than a proxy's usual 60, so that the proxy closes first
        timeout_graceful_shutdown=settings.grace_seconds,
        timeout_worker_healthcheck=WORKER_START_SECONDS,
    )


@contextmanager
def serve_in_background(settings: ServerSettings) -> Iterator[str]:
    """Serve from one thread of this process while the block runs, and yield the base URL."""
    with _listen(settings) as listener:
        server = uvicorn.Server(_config(create_app(settings), settings))
        url = _url(listener)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise CredbandError(f"The service at {url} stopped as it started.")
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(settings: ServerSettings) -> socket.socket:
    """Take the port before the slow loading, so that a clash is reported at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise CredbandError(
            f"Cannot listen on port {settings.port} of {settings.host}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
