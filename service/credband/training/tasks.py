"""Run independent tasks on every core, or on a Dask cluster if joblib is set to use one."""

import multiprocessing
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from typing import TypeVar

import numpy as np
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from credband.inference.interface import Meter, unwatched
from credband.support.cluster import on_cluster, run_tasks
from credband.support.progress import Report

Result = TypeVar("Result")
Task = Callable[[Meter], Result]

PAUSE_SECONDS = 0.1


class _Thread(threading.local):
    meter: Meter | None = None
    """That of the task which it is running."""


_THREAD = _Thread()


def run_all(tasks: Sequence[Task[Result]], report: Report) -> list[Result]:
    """Each task's result, in order. A task has one core, so any tasks of its own run in turn."""
    if _THREAD.meter:
        return _in_turn(tasks, _THREAD.meter, report)
    if on_cluster():  # a meter is shared memory, so there only finished tasks count as progress
        report(0.0)
        unmetered = [partial(_run, task, unwatched()) for task in tasks]
        return run_tasks(unmetered, lambda done: report(done / len(tasks)))
    return _on_threads(tasks, report)


def _run(task: Task[Result], meter: Meter) -> Result:
    _THREAD.meter = meter
    try:
        return task(meter)
    finally:
        _THREAD.meter = None


def _in_turn(tasks: Sequence[Task[Result]], outer: Meter, report: Report) -> list[Result]:
    results = []
    for at, task in enumerate(tasks):
        if outer.stop[0]:
            raise InterruptedError
        report(at / len(tasks))
        results.append(task(outer.part(0)))
    return results


def _on_threads(tasks: Sequence[Task[Result]], report: Report) -> list[Result]:
    """This thread only reports the share done, so Ctrl-C reaches it at once and stops the rest."""
    done, stop = np.zeros((len(tasks), 16)), np.zeros(1)  # a cache line or two for each task

    def run(at: int) -> tuple[int, Result]:
        if stop[0]:
            raise InterruptedError
        result = _run(tasks[at], Meter(done[at], stop))
        done[at, 0] = 1.0
        return at, result

    threads = get_active_backend(prefer="threads")[0].effective_n_jobs(-1)
    results: dict[int, Result] = {}
    with _blas().limit(limits=1), ThreadPool(threads) as pool:
        try:
            ending = pool.imap_unordered(run, range(len(tasks)))
            while len(results) < len(tasks):
                report(float(done[:, 0].clip(0, 1).mean()))
                with suppress(multiprocessing.TimeoutError):
                    results.update([ending.next(PAUSE_SECONDS)])
        finally:
            stop[0] = 1
    return [results[at] for at in range(len(tasks))]


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit."""
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own

    return ThreadpoolController()
