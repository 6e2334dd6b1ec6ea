import asyncio

import numpy as np

from credband.errors import InputError
from credband.model.prediction import summarise
from credband.predictive.questions import Questions
from credband.server.jobs import Job
from credband.server.scheduler import Pool


def test_jobs_that_arrive_together_share_a_pass_but_no_answer_or_fault(model, shifted, monkeypatch):
    usual, other, wrong = Questions(), Questions((0.5,), (0.1,), (9.0,)), Questions((95.0,))
    good = [
        (model, [[0, 50, 0.5]], usual),
        (model, [[1, 40, 0.1], [99, None, 0.2]], usual),
        (shifted, [[0, 50, 0.5]], usual),
        (model, [[0, 50, 0.5]], other),
        (model, [[-99, 60, 0.9]], usual),
    ]
    bad = [(model, [[0, "tall", 0]], usual), *[(model, [[0, 50, 0]], wrong)] * 2]
    expected = [summarise(each.predict(rows), questions) for each, rows, questions in good]
    pool, passes = Pool(), []

    def counted(prediction, *asked):
        summary = summarise(prediction, *asked)
        passes.append(len(prediction))
        return summary

    async def together():
        jobs = (pool.summarise(Job("model", *parts, write=None)) for parts in bad + good)
        return await asyncio.gather(*jobs, return_exceptions=True)

    monkeypatch.setattr("credband.model.prediction.summarise", counted)
    for _ in range(2):
        results = asyncio.run(together())
        assert [type(result) for result in results[:3]] == [InputError] * 3
        for result, alone in zip(results[3:], expected, strict=True):
            np.testing.assert_array_equal(result.table, alone.table)
            assert result.warnings == alone.warnings
    assert passes == [4, 1, 1] * 2
