"""Tasks on a Dask cluster, whose failures become messages. Dask is optional, so this is apart."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any

import dask
from distributed import Client, KilledWorker, as_completed
from distributed.comm import CommClosedError
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from credband.errors import CredbandError

PATIENCE_SECONDS = 10


def on_workers(backend: Any, tasks: Iterable[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
    """Each task's number and result, as they finish, by the client of joblib's `backend`.

    joblib itself would wait for ever on a task whose workers die.
    """
    client, options = backend.client, {"pure": False, **backend.submit_kwargs}
    # Tasks travel as bytes, and only a few ahead of the workers: each carries its own rows.
    waiting = (
        client.submit(_work, at, pickle.dumps(task), **options) for at, task in enumerate(tasks)
    )
    # If this is itself a task, its thread leaves the worker's pool, or all threads might wait.
    with failures_explained(), backend.retrieval_context():
        running = as_completed(loop=client.loop)
        try:
            running.update(islice(waiting, 2 * max(sum(client.nthreads().values()), 1)))
            for future in running:
                yield future.result()
                running.update(islice(waiting, 1))
        finally:
            running.clear()


def _work(number: int, pickled: bytes) -> tuple[int, Any]:
    """Dask counts a task as one core, so a fold's own chains run in turn."""
    task = pickle.loads(pickled)
    with parallel_config(backend="sequential"), threadpool_limits(1):
        return number, task()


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
