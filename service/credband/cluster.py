"""Run tasks on a Dask cluster if joblib is set to use one, and else in turn."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import BACKENDS, get_active_backend
from threadpoolctl import threadpool_limits

from credband.errors import CredbandError

Result = TypeVar("Result")


@contextmanager
def connect(scheduler: str | None) -> Iterator[None]:
    """Within this block, `run_tasks` uses the scheduler at this address, if there is one."""
    if scheduler is None:
        yield
        return
    if not find_spec("distributed"):
        raise CredbandError("--scheduler needs Dask. Install it: pip install 'credband[dask]'")
    from credband.dask_backend import open_client

    with open_client(scheduler) as client, parallel_config(backend="dask", client=client):
        yield


def on_cluster() -> bool:
    """Whether joblib is set to Dask. That setting belongs to the calling thread."""
    return isinstance(get_active_backend()[0], BACKENDS.get("dask", ()))


def run_tasks(
    tasks: Iterable[Callable[[], Result]], finished: Callable[[int], None]
) -> list[Result]:
    """Each task's result, in order. `finished` hears how many are done, in the calling thread.

    A task may run twice, if its worker dies, so it must depend on nothing but its arguments.
    """
    results: dict[int, Result] = {}
    for number, result in _on_workers(tasks) if on_cluster() else _here(tasks):
        results[number] = result
        finished(len(results))
    return [results[number] for number in range(len(results))]


def _here(tasks: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
    return enumerate(Parallel(return_as="generator")(delayed(task)() for task in tasks))


def _on_workers(tasks: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
    from credband.dask_backend import Backend, failures_explained

    # Tasks travel as bytes. joblib would scatter large arguments to one worker, to die with it.
    calls = (delayed(_work)(number, pickle.dumps(task)) for number, task in enumerate(tasks))
    with failures_explained():
        backend = Backend.like(get_active_backend()[0])
        yield from Parallel(-1, backend, return_as="generator_unordered", batch_size=1)(calls)


def _work(number: int, pickled: bytes) -> tuple[int, Any]:
    """Dask counts a task as one core, so a fold's own chains run in turn."""
    task = pickle.loads(pickled)
    with parallel_config(backend="sequential"), threadpool_limits(1):
        return number, task()
