"""Bayesian linear regression with shrinkage, on the inputs and perhaps on their products."""

from collections.abc import Sequence

from credband.families.interface import Candidate, Family, Problem
from credband.families.linear.posterior import LinearPosterior


def _candidates(problem: Problem) -> Sequence[Candidate]:
    from credband.families.linear.fit import candidates  # serving has no need of SciPy

    return candidates(problem)


FAMILY = Family(
    "a Bayesian linear model",
    _candidates,
    LinearPosterior.from_plain,
    prior=4.0,
    keeps_directions=True,
    is_rigid=True,
)
