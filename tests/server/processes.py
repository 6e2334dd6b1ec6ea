"""Reaching the service as it really runs: in its own processes, and over bare sockets."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 120  # seconds; only a failing test waits this long


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def begin_post(client, headers, path="/predict"):
    """A connection on which only a request's head has been sent."""
    connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=PATIENCE)
    connection.putrequest("POST", path)
    for name, value in headers.items():
        connection.putheader(name, value)
    connection.endheaders()
    return connection


def refuses_connections(client):
    try:
        socket.create_connection((client.base_url.host, client.base_url.port), PATIENCE).close()
    except ConnectionError as error:  # a reset comes from a port that is just closing
        return isinstance(error, ConnectionRefusedError)
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def nginx(configuration, folder, port):
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or pytest.skip("needs nginx")
    (folder / "nginx.conf").write_text(configuration)

    def is_up():
        assert proxy.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = [program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    with subprocess.Popen([*command, "-g", "daemon off; master_process off;"]) as proxy:
        try:
            eventually(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            proxy.terminate()


class Service:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def events(self, **fields):
        """The log's entries that have these fields. Every line must be JSON."""
        entries = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [entry for entry in entries if fields.items() <= entry.items()]

    def url(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"Serving .* at (http\S+) ", self.log.read_text())
        return found and found[1]

    def connect(self, **options):
        limits = httpx.Limits(keepalive_expiry=None)
        url = eventually(self.url)
        client = httpx.Client(base_url=url, timeout=PATIENCE, limits=limits, **options)
        client.get("/health").raise_for_status()
        return client

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    def connect_to_both_workers(self, **options):
        """A connection stays with the worker that took it, so the other one is paused meanwhile."""
        eventually(lambda: self.url() and len(self.workers()) == 2)
        clients = []
        for other in self.workers():
            other.suspend()
            try:
                clients.append(self.connect(**options))
            finally:
                other.resume()
        return clients


@contextmanager
def running(arguments, log, **options):
    """`credband serve` on a free port."""
    command = [sys.executable, "-m", "credband", "serve", "--port=0", *arguments]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors, **options) as process:
        try:
            yield Service(process, log)
        finally:
            process.terminate()
