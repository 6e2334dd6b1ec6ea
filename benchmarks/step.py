"""The seconds that one gradient of the network takes. `growth.py` runs this in fresh processes.

python benchmarks/step.py TABLE TARGET
"""

import sys
import timeit

import numpy as np

from credband.recipe import Recipe
from problems import network_problem, problem_of

if __name__ == "__main__":
    recipe = Recipe(target=sys.argv[2], likelihood="mixture")
    problem = network_problem(problem_of(sys.argv[1], recipe))
    density = problem.density()
    x = np.random.default_rng(0).normal(0, 0.2, problem.prior.parameters)
    print(min(timeit.repeat(lambda: density.gradient(x, x.copy()), number=1, repeat=30)))
