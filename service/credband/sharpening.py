"""Take out of the noise what is only each network's own error of approximation.

On a long table with next to no noise, such as a simulation's, each chain learns its own misfit as
noise. Their average fits far better than any of them, so its intervals come out too wide.
"""

from dataclasses import replace

import numpy as np

from credband.posterior import Posterior
from credband.problem import Problem
from credband.transforms import Transform

SAMPLED_ROWS = 1000
SHARES = np.linspace(1, 0.1, 19)  # of the learned noise variance
CLEAR_MARGIN = 0.1


def sharpen(posterior: Posterior, problem: Problem) -> Posterior:
    """Training rows flatter a fit, so their verdict counts only past what that can explain."""
    leverage = posterior.layout.weights / len(problem.targets)  # at most
    if leverage > 0.25 or not posterior.likelihood.learned:
        return posterior
    rows = np.random.default_rng(0).permutation(len(problem.targets))[:SAMPLED_ROWS]
    inputs, targets = problem.inputs[rows], problem.targets[rows, None]

    def scaled(share: float) -> Posterior:
        return replace(posterior, likelihood=posterior.likelihood._replace(learned=float(share)))

    def fit(share: float) -> float:
        trial = replace(scaled(share), transform=Transform(0.0, 1.0))
        return trial.predictive(inputs).logpdf(targets).mean()

    best = max(SHARES, key=fit)
    # A sound posterior's best share on its own rows is 1 - 2 x leverage.
    return scaled(best / (1 - leverage)) if best < 1 - 2 * leverage - CLEAR_MARGIN else posterior
