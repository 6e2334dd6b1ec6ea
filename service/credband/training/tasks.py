"""Run independent tasks on every core, or on a Dask cluster if joblib is set to use one."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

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

    def run(task: Task[Result], line: np.ndarray) -> Result:
        if stop[0]:
            raise InterruptedError
        result = _run(task, Meter(line, stop))
        line[0] = 1.0
        return result

    calls = [delayed(run)(task, line) for task, line in zip(tasks, done, strict=True)]
    with threadpool_limits(1), ThreadPool(1) as background:
        running = background.apply_async(Parallel(n_jobs=-1, prefer="threads"), (calls,))
        try:
            while not running.ready():
                report(float(done[:, 0].clip(0, 1).sum()) / max(len(done), 1))
                running.wait(PAUSE_SECONDS)
            return running.get()
        finally:
            stop[0] = 1
