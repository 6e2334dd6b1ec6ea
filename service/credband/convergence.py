"""How the sampling went, as the plain values that a model keeps."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from credband import cautions
from credband.defaults import complete
from credband.diagnostics import block_means, ess, r_hat
from credband.posterior import Posterior
from credband.problem import Problem

TRACE_POINTS = 500
SAMPLED_ROWS = 64


def shorten(log_density: np.ndarray) -> np.ndarray:
    """Every chain's whole course, in few enough points to store and draw."""
    return block_means(log_density, TRACE_POINTS).astype(np.float32)


def diagnose(log_density: np.ndarray, posterior: Posterior, problem: Problem) -> dict[str, Any]:
    """`log_density` is chains x iterations. Weights are left out: many settings are equivalent."""
    recipe, rows, iterations = problem.recipe, len(problem.targets), log_density.shape[1]
    burn_in = 0.0 if recipe.method == "vi" else getattr(recipe, recipe.method).burn_in
    # VI discards nothing, but only the second half of its ELBO can be expected to be level.
    settled = log_density[:, int((0.5 if recipe.method == "vi" else burn_in) * iterations) :]
    sample = np.random.default_rng(recipe.seed).permutation(rows)[:SAMPLED_ROWS]
    inputs, y = problem.inputs[sample], posterior.transform.inverse(problem.targets[sample])
    return {
        "burn_in": burn_in,
        "log_density": {
            "mean": _plain(settled.mean()),
            "r_hat": _plain(r_hat(settled)),
            "ess": _plain(ess(settled)),
        },
        "predictions": _agreement(posterior, inputs),
        "warnings": [
            *cautions.about_length(iterations, _default_iterations(problem)),
            *cautions.about_chains(settled, _fit_by_chain(posterior, inputs, y), rows),
        ],
    }


def _agreement(posterior: Posterior, inputs: np.ndarray) -> dict[str, Any]:
    means = posterior.predictive(inputs).by_draw[0].reshape(-1, *posterior.draws.shape[:2])
    r_hats, sizes = [r_hat(row) for row in means], [ess(row) for row in means]
    return {
        "rows": len(means),
        "r_hat": _over_rows(np.median, r_hats),
        "ess": _over_rows(np.median, sizes),
        "worst_r_hat": _over_rows(np.max, r_hats),
        "worst_ess": _over_rows(np.min, sizes),
    }


def _fit_by_chain(posterior: Posterior, inputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    chains = (replace(posterior, draws=draws[None]) for draws in posterior.draws)
    return np.array([chain.predictive(inputs).logpdf(y[:, None]).mean() for chain in chains])


def _default_iterations(problem: Problem) -> int:
    left_open = problem.recipe.model_copy(update={"iterations": None, "draws": None})
    return complete(left_open, *problem.inputs.shape).iterations or 0


def _over_rows(summary: Callable[[list[float]], Any], values: list[float]) -> float | None:
    defined = list(filter(math.isfinite, values))
    return float(summary(defined)) if defined else None


def _plain(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
