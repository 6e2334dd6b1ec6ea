"""Ways into training between a table and a model."""

from unittest.mock import patch

import numpy as np

from credband.families import FAMILIES
from credband.families.interface import Run
from credband.families.network import sizes
from credband.families.network.fit import pose
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.fit import fit_baseline
from credband.training.stacking import stack
from credband.training.target_types import propose


def problem_of(table, **choices):
    """What a family is given, on the first scale."""
    recipe = Recipe(target="y", **choices)
    raw = open_dataset(table, recipe).problem(recipe)
    return propose(raw)[0].pose(raw)


def network_problem(problem):
    return pose(problem, sizes.resolve(problem.recipe, len(problem), problem.encoder.width, Run()))


def baseline(which, table, recipe):
    return fit_baseline(*which, recipe, open_dataset(table, recipe))


def weighted(*weights):
    """Within this block, a stack gives the families these weights, in their order."""

    by_prior = {family.prior: w for family, w in zip(FAMILIES.values(), weights, strict=True)}

    def chosen(forecasts, prior):
        given = np.array([by_prior[each] for each in prior])
        return given if given.sum() == 1 else stack(forecasts, prior)

    return patch("credband.training.trials.stack", chosen)
