"""One fit: trials settle what the recipe leaves open, and then the chains run."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from credband.chains import run_chains
from credband.convergence import diagnose, shorten
from credband.dataset import Dataset
from credband.gaps import find_gaps
from credband.model import Model
from credband.recipe import Recipe
from credband.selection import choose
from credband.setting_up import set_up
from credband.sharpening import sharpen

TRIALS_SHARE = 0.15


def fit(data: Dataset, asked: Recipe, report: Callable[[float], None] = lambda done: None) -> Model:
    """`report` hears the share of the work that is done."""
    chosen = choose(data, asked, lambda done: report(TRIALS_SHARE * done))
    setup = set_up(data, asked, **chosen)
    problem = setup.problem
    chains = run_chains([problem], lambda done: report(TRIALS_SHARE + (1 - TRIALS_SHARE) * done))[0]
    model = setup.model([chain.draws for chain in chains])
    log_density = np.array([chain.log_density for chain in chains])
    posterior = sharpen(model._posterior, problem)
    return replace(
        model,
        _posterior=replace(posterior, gaps=find_gaps(posterior, problem.inputs)),
        diagnostics=diagnose(log_density, model._posterior, problem),
        _traces=shorten(log_density),
    )
