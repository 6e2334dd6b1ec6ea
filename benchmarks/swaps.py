"""Does hot reload hold under load? It exits with 1 if not.

python benchmarks/swaps.py
"""

import asyncio
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import psutil
import uvloop

import credband
from credband.api import Model
from credband.model.ensemble import Ensemble
from credband.server.catalogue import packaged_models
from pages import markdown
from serving import CREDBAND, megabytes, post, repeat, served

CONNECTIONS = 64
WORKERS = 2
SWAPS = 20
SIZES = 1, 1, 1, 1, 1, 1, 8, 64  # rows in a request; the last goes to a thread
SECONDS_A_VERSION = 1
LONGEST_SECONDS = 300
FLAT_MEGABYTES = 10


def shifted(model: Model, by: float) -> Model:
    """A new version, all of whose answers differ."""
    plain = model.ensemble.to_plain()
    plain["transform"]["centre"] += by
    return replace(model, ensemble=Ensemble.from_plain(plain, model.encoder))


class Trial:
    def __init__(self, folder: Path) -> None:
        first = credband.load(packaged_models() / "concrete.joblib")
        example = first.describe()["example"]
        self.path, self.log = folder / "concrete.joblib", folder / "log"
        self.rows = [{**example, "age": 7 + day} for day in range(max(SIZES))]
        self.models = [shifted(first, step / 100) for step in range(SWAPS + 1)]
        self.means = {m.version: m.predict(self.rows).mean.tolist() for m in self.models}
        self.versions: Counter[str] = Counter()
        self.failed = self.wrong = 0
        self.memory: list[list[float]] = []
        first.save(self.path)

    def take(self, status: int, body: bytes, latency: float) -> None:
        if status != 200:
            self.failed += 1
            return
        reply = orjson.loads(body)
        means = [row["mean"] for row in reply["predictions"]]
        self.versions[reply["version"]] += 1
        self.wrong += len(means) not in SIZES or means != self.means[reply["version"]][: len(means)]

    async def logged_by_all(self, text: str) -> None:
        await asyncio.sleep(SECONDS_A_VERSION)
        while self.log.read_text().count(text) < WORKERS:
            await asyncio.sleep(0.1)

    async def swap(self, workers: list[psutil.Process]) -> None:
        for step, model in enumerate(self.models[1:]):
            if step == SWAPS // 2:
                self.path.write_bytes(self.path.read_bytes()[:-1000])
                await self.logged_by_all("is not a credband model file")
            model.save(self.path)
            await self.logged_by_all(model.version)
            self.memory.append([megabytes(worker) for worker in workers])

    async def run(self, port: int, service: psutil.Process) -> None:
        """A dropped connection, or a worker that misses a swap, ends it with an exception."""
        workers = [w for w in service.children() if "--multiprocessing-fork" in w.cmdline()]
        loads = 0
        async with asyncio.timeout(LONGEST_SECONDS), asyncio.TaskGroup() as group:
            # A connection stays with the worker that took it, so first let both start.
            while self.log.read_text().count("Loaded a model") - loads < WORKERS:
                loads = self.log.read_text().count("Loaded a model")
                self.path.touch()
                await asyncio.sleep(1)
            swapping = group.create_task(self.swap(workers))
            for at in range(CONNECTIONS):
                request = post("/predict", self.rows[: SIZES[at % len(SIZES)]])
                group.create_task(repeat(port, request, self.take, swapping.done))


def main(folder: Path) -> bool:
    trial, flags = Trial(folder), [f"--workers={WORKERS}", "--no-access-log"]
    with trial.log.open("w") as log, served(*CREDBAND, "serve", folder, *flags, log=log) as service:
        uvloop.run(trial.run(*service))
    early, late = np.max(trial.memory[:5], axis=0), np.max(trial.memory[-5:], axis=0)
    line = {
        "Workers": WORKERS,
        "Connections": CONNECTIONS,
        "Swaps": f"{SWAPS}, and a broken file",
        "Versions seen": len(trial.versions),
        "Requests": f"{trial.versions.total() + trial.failed:,}",
        "Failed": trial.failed,
        "Inconsistent": trial.wrong,
        "MB a worker, first and last five swaps": "; ".join(
            f"{before:.0f} to {after:.0f}" for before, after in zip(early, late, strict=True)
        ),
    }
    print(markdown([{k: str(v) for k, v in line.items()}]))
    all_seen, flat = len(trial.versions) == SWAPS + 1, (late - early).max() < FLAT_MEGABYTES
    return all_seen and flat and not (trial.failed or trial.wrong)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
