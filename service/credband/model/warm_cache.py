"""Fill the disk cache with the kernels that a fit or a prediction comes to last.

It runs as a process of its own, while the first wait compiles the model's other kernels.
"""

import sys

import numpy as np

from credband.features.inputs import FILLS
from credband.jit.simd import LANES
from credband.observations import Observations
from credband.predictive.distribution import Predictive
from credband.predictive.mixtures import Mixtures, lay_out
from credband.predictive.questions import Questions
from credband.predictive.transforms import Transform


def for_training() -> None:
    from credband.families.gp.fit import GpProblem, fit_gp
    from credband.families.interface import Run
    from credband.inference.interface import unwatched

    x, inputs = np.arange(FILLS, dtype=np.float32)[:, None], np.arange(1)
    observed, transform = Observations.of(x[:, 0].astype(float)), Transform(0.0, 1.0)
    problem = GpProblem(x, observed, inputs, inputs[:0], x.T, transform, 0.1, "constant")
    process, _ = fit_gp(problem, 0, Run(trial=True), unwatched())
    process.predictive(x)


def for_predicting() -> None:
    ones, half = np.ones((1, LANES), np.float32), np.array([0.5])
    mixtures, transform = Mixtures(np.zeros(1, int), ones / LANES, ones, ones), Transform(0.0, 1.0)
    row = Predictive(mixtures, mixtures, lay_out(LANES, 1), transform)
    row.summarise(Questions(), np.empty((1, Questions().width)))
    row.cdf(half)
    _ = row.by_draw


if __name__ == "__main__":
    if sys.argv[1:] == ["train"]:
        for_training()
    for_predicting()
