"""Run tasks on a Dask cluster if joblib is set to use one, and else in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import get_active_backend

from credband.errors import CredbandError

Result = TypeVar("Result")


@contextmanager
def connect(scheduler: str | None) -> Iterator[None]:
    """Within this block, `run_tasks` uses the scheduler at this address, if there is one."""
    if scheduler is None:
        yield
        return
    if not find_spec("distributed"):
        raise CredbandError("--scheduler needs Dask. Install it: pip install 'dask[distributed]'")
    from credband.support.dask_backend import open_client

    with open_client(scheduler) as client, parallel_config(backend="dask", client=client):
        yield


def on_cluster() -> bool:
    """Whether joblib is set to Dask. That setting belongs to the calling thread."""
    return hasattr(get_active_backend()[0], "client")


def run_tasks(
    tasks: Iterable[Callable[[], Result]], finished: Callable[[int], None]
) -> list[Result]:
    """Each task's result, in order. `finished` hears how many are done, in the calling thread.

    A task may run twice, if its worker dies, so it must depend on nothing but its arguments.
    """
    results: dict[int, Result] = {}
    if on_cluster():
        from credband.support.dask_backend import on_workers

        outcomes = on_workers(get_active_backend()[0], tasks)
    else:
        outcomes = enumerate(Parallel(return_as="generator")(delayed(task)() for task in tasks))
    for number, result in outcomes:
        results[number] = result
        finished(len(results))
    return [results[number] for number in range(len(results))]
