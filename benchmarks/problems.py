"""Ways into training between a table and a model."""

from typing import Any

from credband.families.interface import Problem, Run
from credband.families.network import sizes
from credband.families.network.density import NetworkProblem
from credband.families.network.fit import pose
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.scales import scales_for


def problem_of(table: Any, recipe: Recipe) -> Problem:
    """What a family is given, on the first scale."""
    raw = open_dataset(table, recipe).problem(recipe)
    return scales_for(raw)[0].pose(raw)


def network_problem(problem: Problem) -> NetworkProblem:
    """What a sampler is given. The recipe must name a likelihood, since no trial chooses one."""
    return pose(problem, sizes.resolve(problem.recipe, len(problem), problem.encoder.width, Run()))
