"""How the sampling went, as the plain values that a model keeps."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from credband import cautions
from credband.defaults import complete
from credband.diagnostics import block_means, ess, r_hat
from credband.posterior import Posterior
from credband.recipe import Recipe

TRACE_POINTS = 500
SAMPLED_ROWS = 64


def shorten(log_density: np.ndarray) -> np.ndarray:
    """Every chain's whole course, in few enough points to store and draw."""
    return block_means(log_density, TRACE_POINTS).astype(np.float32)


def diagnose(
    log_density: np.ndarray, posterior: Posterior, inputs: np.ndarray, recipe: Recipe
) -> dict[str, Any]:
    """`log_density` is chains x iterations. Weights are left out: many settings are equivalent."""
    burn_in = 0.0 if recipe.method == "vi" else getattr(recipe, recipe.method).burn_in
    # VI discards nothing, but only the second half of its ELBO can be expected to be level.
    start = 0.5 if recipe.method == "vi" else burn_in
    settled = log_density[:, int(start * log_density.shape[1]) :]
    chains, draws, parameters = posterior.draws.shape
    means = posterior.predictive(_sample(inputs, recipe.seed)).by_draw[0].reshape(-1, chains, draws)
    r_hats, sizes = [r_hat(row) for row in means], [ess(row) for row in means]
    return {
        "burn_in": burn_in,
        "log_density": {
            "mean": _plain(settled.mean()),
            "r_hat": _plain(r_hat(settled)),
            "ess": _plain(ess(settled)),
        },
        "predictions": {
            "rows": len(means),
            "r_hat": _over_rows(np.median, r_hats),
            "ess": _over_rows(np.median, sizes),
            "worst_r_hat": _over_rows(np.max, r_hats),
            "worst_ess": _over_rows(np.min, sizes),
        },
        "warnings": [
            *cautions.about_length(log_density.shape[1], _default_iterations(recipe, inputs)),
            *cautions.about_chains(settled, len(inputs), parameters),
        ],
    }


def _default_iterations(recipe: Recipe, inputs: np.ndarray) -> int:
    left_open = recipe.model_copy(update={"iterations": None, "draws": None})
    return complete(left_open, *inputs.shape).iterations or 0


def _sample(inputs: np.ndarray, seed: int) -> np.ndarray:
    return inputs[np.random.default_rng(seed).permutation(len(inputs))[:SAMPLED_ROWS]]


def _over_rows(summary: Callable[[list[float]], Any], values: list[float]) -> float | None:
    defined = list(filter(math.isfinite, values))
    return float(summary(defined)) if defined else None


def _plain(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
