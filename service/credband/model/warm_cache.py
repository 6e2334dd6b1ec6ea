"""Fill the disk cache with the kernels that a fit or a prediction comes to last.

It runs as a process of its own, while the first wait compiles the Gaussian process's kernels.
"""

import sys

import numpy as np

from credband.jit.simd import LANES
from credband.observations import Observations, Splitter
from credband.predictive.distribution import Predictive
from credband.predictive.mixtures import Mixtures, lay_out
from credband.predictive.questions import Questions
from credband.predictive.transforms import Transform


def for_training() -> None:
    from credband.families.network.density import NetworkProblem
    from credband.families.network.layout import Layout
    from credband.families.network.noise import Noise
    from credband.families.network.prior import make_prior
    from credband.families.network.sizes import with_lengths
    from credband.families.network.warm_start import warm_start
    from credband.inference import METHODS
    from credband.inference.interface import unwatched
    from credband.recipe import Recipe

    x, layout = np.arange(10, dtype=np.float32)[:, None], Layout((1, 1), (0, 1), "tanh")
    recipe = with_lengths(
        Recipe(target="", hidden=(), noise_hidden=(), likelihood="normal"), 3, 1, 10, 10, True
    )
    rows = x, Observations.of(x[:, 0].astype(float)), Splitter(np.arange(len(x)))
    prior, rng = make_prior(layout, recipe.prior), np.random.default_rng(0)
    problem = NetworkProblem(*rows, layout, Noise(0, 1, 0.1, 1.0), prior, recipe)
    METHODS[recipe.method].run(
        problem.density(), np.ones(prior.parameters), recipe, rng, unwatched()
    )
    warm_start(problem, rng, unwatched())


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
