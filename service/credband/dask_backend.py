"""joblib's Dask backend, made to fail with a message where it would wait for ever."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Self

import dask
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError
from joblib._dask import DaskDistributedBackend

from credband.errors import CredbandError

PATIENCE_SECONDS = 10


class Backend(DaskDistributedBackend):
    @classmethod
    def like(cls, chosen: DaskDistributedBackend) -> Self:
        """With the client and the options that were given to `parallel_config`."""
        patience, options = chosen.wait_for_workers_timeout, chosen.submit_kwargs
        return cls(client=chosen.client, wait_for_workers_timeout=patience, **options)

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Told of a single core, joblib would run everything in this process."""
        return max(super().effective_n_jobs(n_jobs), 2)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib calls back for a task's own errors, but not for Dask's, such as `KilledWorker`."""

        def pass_on_failure(done: Future[Any]) -> None:
            if error := done.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(pass_on_failure)
        return future


@contextmanager
def open_client(scheduler: str) -> Iterator[Client]:
    """A connection to a cluster that has workers, all with this version of credband."""
    try:
        client = Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise CredbandError(
            f"Cannot reach a Dask scheduler at {scheduler!r} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786."
        ) from None
    # Every task carries its own rows, on purpose.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        with failures_explained():
            _check_workers(client)
        yield client


@contextmanager
def failures_explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise CredbandError(
            "Every worker that tried one of the tasks died, most likely for lack of memory. "
            "See the workers' logs, and give them more with --memory-limit."
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise CredbandError(
            "The Dask scheduler stopped, or cancelled the work. See its log, and run this again."
        ) from error


def _check_workers(client: Client) -> None:
    try:
        client.wait_for_workers(1, PATIENCE_SECONDS)
    except TimeoutError:
        address = client.scheduler.address
        raise CredbandError(
            f"The Dask scheduler has no workers. Start some with `dask worker {address}`."
        ) from None
    ours = version("credband")
    for worker, theirs in client.run(version, "credband", on_error="return").items():
        if theirs != ours and not isinstance(theirs, OSError):  # a worker may leave at any time
            found = f"credband {theirs}" if isinstance(theirs, str) else "no credband"
            raise CredbandError(f"The worker {worker} has {found}. Install {ours} on every worker.")
