"""Prometheus metrics. Labels hold only route patterns and served names, so they stay few."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from credband.server.catalogue import Catalogue
from credband.server.jobs import Answer

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""If this is set as a worker starts, it counts in files there, which any worker can add up."""
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)


class Metrics:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._registry = catalogue, CollectorRegistry()
        self._registry.register(self)
        own = CollectorRegistry() if os.environ.get(SHARED_FOLDER) else self._registry
        if own is not self._registry:
            MultiProcessCollector(self._registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "credband", registry=own)

        seconds = Histogram(
            "credband_request_duration_seconds",
            "From a request's headers to its reply's.",
            ["route"],
            buckets=SECONDS,
            registry=own,
        )
        # Finding a labelled series costs more than counting in it.
        self._seconds = cache(seconds.labels)
        self._requests = cache(counter("requests", "Requests.", "route", "status").labels)
        self._rows = cache(counter("rows", "Rows predicted.", "model").labels)
        self._warnings = cache(counter("warnings", "Warnings given.", "model", "code").labels)

    def count(self, route: str, status: int, seconds: float, answer: Answer | None) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)
        if answer:
            self._rows(answer.model).inc(answer.rows)
            for code, count in answer.warnings.items():
                self._warnings(answer.model, code).inc(count)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Read at each scrape, so that a replaced version leaves no series behind."""
        models, broken = self._catalogue.models, self._catalogue.broken
        served = GaugeMetricFamily("credband_model_info", "Served.", labels=["model", "version"])
        for name, model in models.items():
            served.add_metric([name, model.version], 1)
        yield served
        faults = GaugeMetricFamily("credband_model_broken", "Its file is bad.", labels=["model"])
        for name in {**models, **broken}:
            faults.add_metric([name], name in broken)
        yield faults
