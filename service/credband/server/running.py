"""Running the app on uvicorn."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread

import uvicorn
from uvicorn.supervisors import Multiprocess

from credband.errors import CredbandError
from credband.server.app import create_app
from credband.server.settings import ServerSettings

# A worker cannot answer its supervisor until its imports end, which is slow on a busy machine.
WORKER_START_SECONDS = 60


def serve(settings: ServerSettings) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    with _listen(settings) as listener, suppress(KeyboardInterrupt):
        # With several workers too: a bad file fails once, and the kernels compile once.
        app = create_app(settings)
        config = uvicorn.Config(
            partial(create_app, settings) if settings.workers > 1 else app,
            factory=settings.workers > 1,
            workers=settings.workers,
            timeout_worker_healthcheck=WORKER_START_SECONDS,
            access_log=False,
        )
        names, url = ", ".join(app.state.catalogue.models), _url(listener)
        logging.getLogger("uvicorn.error").info("Serving %s at %s (try %s/docs)", names, url, url)
        if settings.workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])


@contextmanager
def serve_in_background(settings: ServerSettings) -> Iterator[str]:
    """Serve from one thread of this process while the block runs, and yield the base URL."""
    with _listen(settings) as listener:
        config = uvicorn.Config(create_app(settings), workers=1, log_config=None, access_log=False)
        server = uvicorn.Server(config)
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
