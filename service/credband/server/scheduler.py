"""Where a job runs: a tiny one on the event loop, any other on a thread behind a bounded queue."""

import asyncio
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from credband.server.jobs import Answer, Job
from credband.server.pooling import Pool
from credband.server.refusals import busy
from credband.server.settings import ServerSettings

# Within these sizes a job takes about a millisecond at most, so it never waits behind a batch.
INLINE_BYTES = 65_536
INLINE_NUMBERS = 256

CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]  # v2, v1


class Scheduler:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.threads = max(usable_cpus() // settings.workers, 1)
        self.pending = 0
        """Jobs on a thread, or waiting for one. Only the event loop changes it."""
        self._executor = ThreadPoolExecutor(self.threads, "credband-batch")
        self._pool = Pool()

    async def run(self, read: Callable[[], Job], body_bytes: int) -> Answer:
        if body_bytes > INLINE_BYTES:
            return await self._on_thread(lambda: self._read_and_run(read))
        job = read()
        if job.measure(self._settings) > INLINE_NUMBERS:
            return await self._on_thread(job.run)
        return job.answer(await self._pool.summarise(job))

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _read_and_run(self, read: Callable[[], Job]) -> Answer:
        job = read()
        job.measure(self._settings)
        return job.run()

    async def _on_thread(self, work: Callable[[], Answer]) -> Answer:
        if self.pending >= self.threads + self._settings.max_queue:
            raise busy()
        self.pending += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self.pending -= 1


def usable_cpus() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    # joblib.cpu_count does the same, but importing joblib would slow the start.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such version, or the quota "max"
            quota, period = map(int, " ".join((CGROUP / f).read_text() for f in files).split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1
