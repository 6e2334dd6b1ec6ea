"""How fast is the service, beside an empty FastAPI handler and NGBoost behind one?

python benchmarks/serving.py
"""

import asyncio
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import psutil
import uvloop
from fastapi import FastAPI, Request, Response

import credband
from pages import markdown, ratio_line, replace_section
from protocol import read

ROUNDS = 9
CONNECTIONS = 32
BATCH_ROWS = 1000
TIMES = "\N{MULTIPLICATION SIGN}"
CREDBAND = sys.executable, "-m", "credband"


def peers() -> FastAPI:
    """Each at its quickest: no validation, no thread, no log."""
    from ngboost import NGBRegressor

    app, table = FastAPI(), read("concrete")
    features = list(table.columns[:-1])
    boosted = NGBRegressor(verbose=False, random_state=0)
    boosted.fit(table[features].to_numpy(), table.iloc[:, -1].to_numpy())

    @app.post("/echo")
    async def echo(request: Request) -> Response:
        return Response(await request.body(), media_type="application/json")

    @app.post("/ngboost")
    async def ngboost(request: Request) -> dict:
        rows = (await request.json())["rows"]
        normal = boosted.pred_dist([[row[name] for name in features] for row in rows])
        lower, upper = normal.dist.interval(0.95)
        return {"mean": normal.loc.tolist(), "lower": lower.tolist(), "upper": upper.tolist()}

    return app


@contextmanager
def served(*command: Any, log: Any = subprocess.DEVNULL) -> Iterator[tuple[int, psutil.Process]]:
    """Run a server on a free port of loopback, and yield once it has answered a request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, f"--port={port}"], stderr=log) as process:
        try:
            while not answers(port):
                if process.poll() is not None:
                    sys.exit(f"{command} stopped as it started.")
                time.sleep(0.01)
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


def answers(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", "/health")
        return bool(connection.getresponse())
    except ConnectionError:
        return False
    finally:
        connection.close()


def post(path: str, rows: list[dict]) -> bytes:
    body = orjson.dumps({"rows": rows})
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def repeat(
    port: int, request: bytes, take: Callable[[int, bytes, float], object], stop: Callable[[], bool]
) -> None:
    """Ask over one connection, and `take` each status, body and latency.

    An HTTP library would cost more than the servers that it measures.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**22)
    while not stop():
        start = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        take(int(head[9:12]), body, time.perf_counter() - start)
    writer.close()


def latencies(port: int, request: bytes, seconds: float, connections: int = 1) -> list[float]:
    found, end = [], time.perf_counter() + seconds

    def take(status: int, body: bytes, latency: float) -> None:
        assert status == 200, body
        found.append(latency)

    async def load() -> None:
        asking = port, request, take, lambda: time.perf_counter() > end
        await asyncio.gather(*(repeat(*asking) for _ in range(connections)))

    uvloop.run(load())
    return found


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(*sides: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Each side's least cost. Sides take turns, so that they meet the same machine."""
    costs = [[side() for side in sides] for _ in range(rounds)]
    return [min(side) for side in zip(*costs, strict=True)]


def until_ready(path: Path) -> float:
    start = time.perf_counter()
    with served(*CREDBAND, "serve", path):
        return time.perf_counter() - start


def slowdown(what: str, against: str, ours: float, theirs: float, unit: str) -> dict[str, str]:
    ratio = f"{ours / theirs:.2f}{TIMES} the time"
    return ratio_line(what, against, ours, theirs, unit) | {"Ratio": ratio}


def rate_line(ours: tuple[int, bytes], echo: tuple[int, bytes], count: int) -> dict[str, str]:
    costs = in_turns(
        *(lambda side=side: 1 / len(latencies(*side, 1, count)) for side in (ours, echo))
    )
    what = f"One row, requests a second on {count} connection{'s' * (count > 1)}"
    line = ratio_line(what, "FastAPI echoing the body", *costs, "")
    line |= {"Ours": f"{1 / costs[0]:,.0f}", "Theirs": f"{1 / costs[1]:,.0f}"}
    return line | {"Ratio": f"{costs[1] / costs[0]:.0%}"}


def megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def measure(folder: Path) -> str:
    table, path = read("concrete"), folder / "concrete.joblib"
    model = credband.train(table, target=table.columns[-1], holdout=0)
    model.save(path)
    rows = table[model.features].to_dict("records")[:BATCH_ROWS]
    one, batch = post("/predict", rows[:1]), post("/predict", rows)
    echo, ngboost = post("/echo", rows[:1]), post("/ngboost", rows[:1])
    matrix = table[model.features].to_numpy()[:BATCH_ROWS]
    uvicorn = sys.executable, "-m", "uvicorn", "serving:peers", "--factory", "--no-access-log"

    def in_process() -> object:
        return model.predict(matrix).interval(0.95)

    with (
        served(*CREDBAND, "serve", path) as (ours, worker),
        served(*uvicorn, f"--app-dir={Path(__file__).parent}") as (theirs, _),
    ):
        rates = [rate_line((ours, one), (theirs, echo), count) for count in (1, CONNECTIONS)]
        single = in_turns(
            lambda: 1e3 * median(latencies(ours, one, 0.3)),
            lambda: 1e3 * median(latencies(theirs, ngboost, 0.7)),
        )
        batches = in_turns(
            lambda: 1e3 * median(latencies(ours, batch, 0.4)),
            lambda: 1e3 * median(seconds(in_process) for _ in range(15)),
        )
        memory = megabytes(worker)
        latencies(ours, post("/predict", rows * 20), 3)
        status = Path(f"/proc/{worker.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e6

    imports = "import fastapi, uvicorn, numba"
    starts = in_turns(
        lambda: until_ready(path),
        lambda: seconds(lambda: subprocess.run([sys.executable, "-c", imports], check=True)),
        rounds=5,
    )
    lines = [
        *rates,
        ratio_line("One row, median latency", "NGBoost behind FastAPI", *single, "ms"),
        slowdown(f"{BATCH_ROWS:,} rows", "`model.predict` with intervals", *batches, "ms"),
        slowdown("A warm start, until ready", f"`{imports}`", *starts, "s"),
    ]
    return (
        f"{markdown(lines)}\n\n"
        "One worker serves the default model of concrete, with its log and metrics on."
        f"\nThe worker holds {memory:.0f} MB after these loads, and "
        f"peaks at {peak:.0f} MB on requests of {20 * BATCH_ROWS:,} rows."
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        replace_section("performance.md", "serving", measure(Path(folder)))
