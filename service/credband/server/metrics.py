"""Prometheus metrics. Labels hold only route patterns, and served names and versions."""

import os
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from credband.schemas import INVERSION_CODES, LEVELS, ROW_CODES
from credband.server.catalogue import Catalogue
from credband.server.jobs import Answer

if TYPE_CHECKING:
    from credband.evaluation.scores import RowScores

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""If this is set as a worker starts, it counts in files there, which any worker can add up."""
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)
RANKS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99)
SIDES = {"above": 1, "below": -1}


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

        scored = "model", "version"
        self._outcomes = counter("outcomes", "New rows with a measured target.", *scored)
        self._covered = counter("outcomes_covered", "Inside the interval.", *scored, "level")
        self._missed = counter("outcomes_missed", "Outside the 95% interval.", *scored, "side")
        self._error = counter(
            "outcomes_error", "The truths' distance from the mean.", *scored, "side"
        )
        self._squares = counter("outcomes_squared_error", "Its squares.", *scored)
        self._crps = counter("outcomes_crps", "The sum of the rows' CRPS.", *scored)
        meaning = "Where each truth fell in its distribution."
        self._ranks = Histogram(
            "credband_outcomes_rank", meaning, scored, buckets=RANKS, registry=own
        )

    def count(self, route: str, status: int, seconds: float, answer: Answer | None) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)
        if answer and answer.predicted:
            self._rows(answer.model).inc(answer.rows)
            for code, count in answer.warnings.items():
                self._warnings(answer.model, code).inc(count)

    def count_outcomes(self, model: str, version: str, rows: "RowScores") -> None:
        """Each row counts once, whatever its weight, so that requests add up."""
        self._outcomes.labels(model, version).inc(len(rows.pit))
        for level, held in zip(LEVELS, rows.held, strict=True):
            self._covered.labels(model, version, level).inc(held.sum(dtype=float))
        for side, way in SIDES.items():
            self._missed.labels(model, version, side).inc(int((rows.missed == way).sum()))
            self._error.labels(model, version, side).inc((-way * rows.error).clip(0).sum())
        self._squares.labels(model, version).inc((rows.error**2).sum())
        self._crps.labels(model, version).inc(rows.crps.sum())
        ranks = self._ranks.labels(model, version)
        for rank in rows.pit.tolist():
            ranks.observe(rank)

    def render(self) -> bytes:
        # Prometheus sees no increase in a first value, so each model's series start at 0.
        for name, model in self._catalogue.models.items():
            self._rows(name)
            for code in (*ROW_CODES, *INVERSION_CODES):
                self._warnings(name, code)
            for family in self._outcomes, self._squares, self._crps, self._ranks:
                family.labels(name, model.version)
            for level in LEVELS:
                self._covered.labels(name, model.version, level)
            for side in SIDES:
                self._missed.labels(name, model.version, side)
                self._error.labels(name, model.version, side)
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
