"""Build the image, train a model in it, serve that model from it and check the answers.

The containers have a read-only root, no home and no /tmp. It needs only the standard library.
"""

import argparse
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
IMAGE = "localhost/credband:test"
NAME = f"credband-test-{secrets.token_hex(4)}"
START_SECONDS = 180
LOG_THE_CACHE = "--env=NUMBA_DEBUG_CACHE=1"
SHORT_JOB = "train /opt/credband/diabetes.csv --target progression --chains 2 --iterations 400"

Command = list[str]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Docker:
    def __init__(self, build_arguments: Sequence[str]) -> None:
        subprocess.run(["docker", "build", f"--tag={IMAGE}", *build_arguments, ROOT], check=True)
        self.config = json.loads(output("docker", "image", "inspect", IMAGE))[0]["Config"]

    def run(self, options: Command, arguments: Command) -> Command:
        confined = ["--read-only", "--cap-drop=ALL"]
        return ["docker", "run", "--rm", f"--name={NAME}", *confined, *options, IMAGE, *arguments]

    def listen(self, port: int) -> Command:
        return [f"--publish=127.0.0.1:{port}:8000"]

    def beside_server(self, port: int, command: Command) -> Command:
        return ["docker", "exec", NAME, *command]

    def remove(self) -> None:
        subprocess.run(["docker", "rm", "--force", NAME], capture_output=True)


class Buildah:
    """`buildah run` has no read-only root, entry point or published ports, so this stands in."""

    def __init__(self, build_arguments: Sequence[str]) -> None:
        # The OCI format has no place for a health check.
        build = ["buildah", "bud", "--format=docker", f"--tag={IMAGE}", *build_arguments]
        subprocess.run([*build, ROOT], check=True)
        image = json.loads(output("buildah", "inspect", "--type=image", IMAGE))
        self.config = image["Docker"]["config"]
        output("buildah", "from", "--pull-never", f"--name={NAME}", IMAGE)
        self.read_only = [
            f"--volume={folder}:/{folder.name}:ro"
            for folder in Path(output("buildah", "mount", NAME)).iterdir()
            if folder.name in {"etc", "home", "opt", "root", "tmp", "usr", "var"}
        ]

    def run(self, options: Command, arguments: Command) -> Command:
        return self._run(options, [*self.config["Entrypoint"], *arguments])

    def listen(self, port: int) -> Command:
        address = ["--env=CREDBAND_HTTP_HOST=127.0.0.1", f"--env=CREDBAND_HTTP_PORT={port}"]
        return ["--network=host", *address]

    def beside_server(self, port: int, command: Command) -> Command:
        return self._run(self.listen(port), command)

    def remove(self) -> None:
        subprocess.run(["buildah", "rm", NAME], capture_output=True)

    def _run(self, options: Command, command: Command) -> Command:
        # Chroot isolation lends the host's /dev/shm, where an earlier run's kernels would linger.
        script = 'mount -t tmpfs shm /dev/shm && exec buildah run "$@"'
        run = ["unshare", "--mount", "sh", "-c", script, "sh"]
        return [*run, *self.read_only, *options, NAME, "--", *command]


Engine = Docker | Buildah


def check(holds: object, claim: str, evidence: object = "") -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}\n{evidence}")
    print(f"ok: {claim}", flush=True)


def check_nothing_compiled(log: str, what: str) -> None:
    cached = "data loaded" in log and "data saved" not in log
    check(cached, f"{what} loads its kernels and compiles none", log)


def ask(port: int, path: str, body: Any = None) -> Any:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    if body is None:
        connection.request("GET", path)
    else:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
    reply = connection.getresponse()
    if reply.status != 200:
        raise ConnectionError(f"{path} answered {reply.status}: {reply.read().decode()}")
    return json.load(reply)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(engine: Engine, options: Command, arguments: Command, log: Path) -> Iterator[int]:
    port, started = free_port(), time.monotonic()
    command = engine.run([*engine.listen(port), LOG_THE_CACHE, *options], arguments)
    with log.open("w") as file:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        while True:
            try:
                ask(port, "/health")
                break
            except OSError:
                if server.poll() is not None or time.monotonic() - started > START_SECONDS:
                    sys.exit(f"FAILED: the service did not start\n{log.read_text()}")
                time.sleep(0.5)
        print(f"The service answered after {time.monotonic() - started:.1f} s.")
        yield port
    finally:
        server.terminate()
        server.wait(timeout=30)
    check_nothing_compiled(log.read_text(), "serving")


def check_packaged_models(engine: Engine, scratch: Path) -> None:
    with serving(engine, [], engine.config["Cmd"], scratch / "packaged.log") as port:
        user = output(*engine.beside_server(port, ["id", "-u"]))
        check(user == "1000", "the user is not root", user)
        confined = ["sh", "-c", 'test ! -w /tmp && test ! -e "$HOME"']
        found = subprocess.run(engine.beside_server(port, confined))
        check(found.returncode == 0, "/tmp is read-only and there is no home")

        _, *probe = engine.config["Healthcheck"]["Test"]
        health = subprocess.run(engine.beside_server(port, probe))
        check(health.returncode == 0, "the health check passes")
        elsewhere = ["env", f"CREDBAND_HTTP_PORT={free_port()}", *probe]
        health = subprocess.run(engine.beside_server(port, elsewhere), capture_output=True)
        check(health.returncode == 1, "the health check fails where nothing listens", health)

        for name in ("concrete", "yacht"):
            row = ask(port, f"/models/{name}")["example"]
            question = {"model": name, "rows": [row], "quantiles": [0.5], "thresholds": [10]}
            (answer,) = ask(port, "/predict", question)["predictions"]
            band, median = answer["intervals"][0], answer["quantiles"][0]["value"]
            claim = f"{name} predicts {median:.2f} in {band['lower']:.2f} to {band['upper']:.2f}"
            check(0 < band["lower"] < median < band["upper"] < 100, claim, answer)


def check_training(engine: Engine, scratch: Path) -> None:
    models = scratch / "models"
    models.mkdir()
    models.chmod(0o777)
    options = [f"--volume={models}:/models", "--user=54321:54321", LOG_THE_CACHE]
    command = engine.run(options, [*SHORT_JOB.split(), "--out", "/models/diabetes.joblib"])
    job = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    check(job.returncode == 0, "a user unknown to the image trains into a folder", job.stderr)
    check_nothing_compiled(job.stdout + job.stderr, "training")

    mounted = [f"--volume={models}:/models:ro"]
    with serving(engine, mounted, ["serve", "/models"], scratch / "trained.log") as port:
        row = ask(port, "/models/diabetes")["example"]
        reply = ask(port, "/predict", {"rows": [{**row, "bmi": 20}, {**row, "bmi": 35}]})
        lean, heavy = (answer["mean"] for answer in reply["predictions"])
        claim = f"the new model predicts {lean:.0f} at a BMI of 20 and {heavy:.0f} at 35"
        check(50 < lean < heavy - 30 < 300, claim)


def find_engine() -> str:
    info = ["docker", "info"]
    if shutil.which("docker") and subprocess.run(info, capture_output=True).returncode == 0:
        return "docker"
    if shutil.which("buildah"):
        return "buildah"
    sys.exit("Start Docker, or install buildah.")


def main() -> None:
    engines: dict[str, type[Engine]] = {"docker": Docker, "buildah": Buildah}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=engines)
    parser.add_argument("build_arguments", nargs="*", help="for the build command, after --")
    asked = parser.parse_args()
    name = asked.engine or find_engine()
    if name == "buildah" and os.geteuid() != 0:
        sys.exit("Without root, buildah cannot mount. Run `buildah unshare make test-container`.")
    with TemporaryDirectory(prefix="credband-test-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        engine = engines[name](asked.build_arguments)
        try:
            check_packaged_models(engine, scratch)
            check_training(engine, scratch)
        finally:
            engine.remove()


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"FAILED: {error}")
