"""Where a job runs: a tiny one on the event loop, any other on a thread behind a bounded queue."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from threading import Event

from credband.api import Model
from credband.model.prediction import Prediction, summarise_together
from credband.predictive.questions import Listing, Questions, Summary
from credband.server.jobs import Answer, Job
from credband.server.refusals import RefusedError, busy
from credband.server.settings import ServerSettings

# Within these sizes a job takes a millisecond, or a few for large counts, so it waits for no batch.
INLINE_BYTES = 65_536
INLINE_NUMBERS = 256
CALLER_GONE = 499  # nginx's status for it; only the log and the metrics see it

Departure = Callable[[], Awaitable[None]]
"""It returns once the caller has hung up."""


def caller_gone() -> RefusedError:
    return RefusedError(CALLER_GONE, "The caller hung up.")


class Scheduler:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.pending = 0
        """Jobs on a thread, or waiting for one. Only the event loop changes it."""
        self._batches: ThreadPoolExecutor | None = None
        self._searches = ThreadPoolExecutor(1, "credband-search")
        self._pool = Pool()

    @cached_property
    def threads(self) -> int:
        from joblib import cpu_count  # it heeds a container's quota, but would slow the start

        return max(cpu_count() // self._settings.workers, 1)

    async def run(self, read: Callable[[], Job], body_bytes: int, departure: Departure) -> Answer:
        if body_bytes > INLINE_BYTES:
            return await self.on_thread(lambda: self._read_and_run(read), departure)
        job = read()
        if job.measure(self._settings) > INLINE_NUMBERS or job.total:
            return await self.on_thread(job.run, departure)
        return job.answer(await self._pool.summarise(job))

    def close(self) -> None:
        for executor in filter(None, (self._batches, self._searches)):
            executor.shutdown(wait=False, cancel_futures=True)

    def _read_and_run(self, read: Callable[[], Job]) -> Answer:
        job = read()
        job.measure(self._settings)
        return job.run()

    async def on_thread(
        self, work: Callable[[], Answer], departure: Departure, stop: Event | None = None
    ) -> Answer:
        """Work with a `stop` is a search. It may be long, so it takes no thread from batches."""
        if self.pending >= self.threads + self._settings.max_queue:
            raise busy()
        self._batches = self._batches or ThreadPoolExecutor(self.threads, "credband-batch")
        held = [work]  # the executor keeps what is cancelled, which must not keep the body alive
        queued = (self._searches if stop else self._batches).submit(lambda: held.pop()())
        answer, gone = asyncio.wrap_future(queued), asyncio.ensure_future(departure())
        either: list[asyncio.Future] = [answer, gone]
        self.pending += 1
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if queued.cancel():  # only work that has not started can be
                held.clear()
                raise caller_gone()
            if stop and not answer.done():
                raise caller_gone()
            return await answer
        finally:
            if stop:
                stop.set()
            answer.cancel()
            gone.cancel()
            self.pending -= 1


class Pool:
    """Small jobs that arrive together share one pass over their model's draws.

    A pass reads about a megabyte of weights, which for one row costs more than the arithmetic.
    """

    def __init__(self) -> None:
        self._open: dict[
            tuple[Model, Questions, Listing], tuple[list[Prediction], list[Summary]]
        ] = {}

    async def summarise(self, job: Job) -> Summary:
        """No timer: it waits only for the requests that the event loop has already read."""
        prediction = job.model.predict(job.rows)  # alone, so that a bad row fails only its own job
        key = job.model, job.questions, job.listing
        predictions, summaries = group = self._open.setdefault(key, ([], []))
        place = len(predictions)
        predictions.append(prediction)
        await asyncio.sleep(0)
        if self._open.get(key) is group:
            del self._open[key]
        if not summaries:
            summaries += summarise_together(predictions, job.questions, job.listing)
        return summaries[place]
