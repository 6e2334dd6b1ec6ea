"""Small jobs that arrive together share one pass over their model's draws.

A pass reads about a megabyte of weights, which for one row costs more than the arithmetic, and
drives the interpreter out of the cache too. A row's answer has the same bits in any company.
"""

import asyncio
from functools import cached_property

import numpy as np

from credband.model import Model
from credband.prediction import Prediction
from credband.server.jobs import Job, Questions
from credband.summary import Summary
from credband.tables.encoding import Encoded


class Pool:
    def __init__(self) -> None:
        self._open: dict[tuple[Model, Questions], _Group] = {}

    async def summarise(self, job: Job) -> Summary:
        """No timer: it waits only for the requests that the event loop has already read."""
        rows = job.model._encoder.encode(job.rows)  # alone, so that a bad row fails only its own
        key = job.model, job.questions
        group = self._open.get(key) or self._open.setdefault(key, _Group(*key))
        place = group.add(rows.inputs)
        await asyncio.sleep(0)
        if self._open.get(key) is group:
            del self._open[key]
        return Summary(*job.questions, rows.warnings, group.table[place])


class _Group:
    def __init__(self, model: Model, questions: Questions) -> None:
        self._model, self._questions = model, questions
        self._inputs: list[np.ndarray] = []
        self._rows = 0

    def add(self, inputs: np.ndarray) -> slice:
        self._inputs.append(inputs)
        self._rows += len(inputs)
        return slice(self._rows - len(inputs), self._rows)

    @cached_property
    def table(self) -> np.ndarray:
        rows = Encoded(np.concatenate(self._inputs), {})
        return Prediction(self._model._posterior, rows)._summarise(*self._questions).table
