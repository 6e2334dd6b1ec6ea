"""The `credband` command. Each command imports what is heavy only when it runs."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import typer

from credband.cli import decisions, evaluation, invert, predict, searches, serve, terminal, train
from credband.errors import CredbandError
from credband.support.files import remove_unfinished

TERMINATED = 128 + signal.SIGTERM
UNWINDING_SECONDS = 2.0
WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)

app = typer.Typer(
    help="Regression with honest error bars: train a model, predict from it, serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve.demo)
app.command()(train.train)
app.command()(predict.predict)
app.command()(invert.invert)
app.command()(evaluation.evaluate)
app.command()(evaluation.calibrate)
app.command()(train.compare)
app.command()(decisions.explain)
app.command()(searches.design)
app.command()(searches.suggest)
app.command()(searches.optimise)
app.command()(evaluation.inspect)
app.command()(serve.serve)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: 2 for a mistake, 3 for a gate, 130 for Ctrl-C, 143 for SIGTERM."""
    try:
        with _stopped_by_sigterm(), _output_delivered():
            app(arguments, prog_name="credband")
    except CredbandError as error:
        terminal.tell(f"Error: {error}")
        raise SystemExit(2) from None


@contextmanager
def _output_delivered() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except OSError as error:
        if error.errno not in (*WRITE_FAULTS, errno.EPIPE):
            raise
        with suppress(OSError):  # or Python would try the rest again as it exits
            sys.stdout.close()
        if error.errno == errno.EPIPE:
            raise SystemExit(1) from None
        raise CredbandError(f"Cannot write the output: {error.strerror}.") from None


@contextmanager
def _stopped_by_sigterm() -> Iterator[None]:
    """As by Ctrl-C. With no handler, partial files would stay, and PID 1 would not stop at all."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A thread that is compiling cannot be interrupted, and is not worth waiting for.
    deadline = threading.Timer(UNWINDING_SECONDS, _exit_at_once)
    deadline.daemon = True

    def stop(*_: object) -> None:
        if not deadline.is_alive():
            deadline.start()
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        if deadline.is_alive():
            raise SystemExit(TERMINATED)
        signal.signal(signal.SIGTERM, earlier)


def _exit_at_once() -> None:
    remove_unfinished()
    os._exit(TERMINATED)
