"""What a Bayesian model has to beat. Each is a family's name, and a candidate of that family."""

from credband.families.interface import Candidate, Job, Problem, Run
from credband.families.linear.fit import Linear
from credband.families.linear.ridge import RidgeBaseline
from credband.families.network.fit import PlainNetwork


class Line:
    """Ridge regression, or behind a link a generalised linear model, briefly sampled."""

    def cost(self, problem: Problem, run: Run) -> list[float]:
        return self._candidate(problem).cost(problem, Run(trial=True))

    def job(self, problem: Problem, run: Run) -> Job:
        return self._candidate(problem).job(problem, Run(trial=True))

    def _candidate(self, problem: Problem) -> Candidate:
        glm = Linear(False, "normal", problem.recipe.noise)
        return glm if problem.observed.discrete else RidgeBaseline()


RIDGE: tuple[str, Candidate] = "linear", Line()
PLAIN_NETWORK: tuple[str, Candidate] = "network", PlainNetwork()
