"""Most of a default fit is trials and long chains, which a test of plumbing can do without."""

from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest.mock import patch

BRIEF = {
    "credband.decisions.optimisation.GENERATIONS": 10,
    "credband.decisions.suggestion.NEARBY": 32,
    "credband.decisions.suggestion.SAMPLED": 64,
    "credband.families.gp.fit.ITERATIONS": 40,
    "credband.families.gp.fit.STEPS": 20,
    "credband.families.gp.fit.TRIAL_STEPS": 10,
    "credband.families.linear.fit.CHAINS": 2,
    "credband.families.linear.fit.MOST_LONGER": 1,
    "credband.families.linear.fit.WARM_UP": 300,
    "credband.families.network.sizes.GRADIENTS": {0: 300},
    "credband.families.network.sizes.TRIAL_STEPS": (100, 100),
    "credband.training.selection.ENOUGH_HELD": 1,
}
USUAL = {name: resolve_name(name) for name in BRIEF}


@contextmanager
def lengths(values):
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(patch(name, value))
        yield
