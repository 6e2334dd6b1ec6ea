"""How the sampling went, and the warnings about it.

R-hat and ESS take chains x draws, or a stack of those, and follow Vehtari, Gelman, Simpson,
Carpenter and Bürkner: "Rank-normalization, folding, and localization". R-hat raises no warning:
chains in different modes keep it above 1 while their mixture predicts well.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from credband.families.interface import DensityMixing, PredictionMixing, Run, Sampling
from credband.families.network.posterior import NetworkPosterior
from credband.inference import METHODS, burn_in
from credband.inference.interface import Chain
from credband.observations import Observations
from credband.recipe import ChainRecipe
from credband.schemas import ModelWarning

TRACE_POINTS = 500
SAMPLED_ROWS = 64
SHORT_SHARE = 0.1  # of the default iterations
MATERIAL_DIVERGENCES = 0.05  # of the steps
# In log density per row, the unit of NLL.
MATERIAL_CLIMB = 0.02
MATERIAL_GAP = 1.0
BOTH = (-2, -1)  # the axes of the chains and the draws
FEWEST_DRAWS = 4  # each half of a chain needs a variance


def shorten(chains: Sequence[Chain]) -> np.ndarray:
    """Every chain's whole course, in few enough points to store and draw."""
    log_density = np.array([chain.log_density for chain in chains])
    return block_means(log_density, TRACE_POINTS).astype(np.float32)


def diagnose(
    chains: Sequence[Chain],
    posterior: NetworkPosterior,
    inputs: np.ndarray,
    observed: Observations,
    recipe: ChainRecipe,
    usual_iterations: int,
    run: Run,
) -> Sampling:
    """The parameters are left out: many settings of a network's are equivalent."""
    rows, discarded = len(observed), burn_in(recipe)
    # VI discards nothing, but only the second half of its ELBO can be expected to be level.
    first = int((0.5 if METHODS[recipe.method].variational else discarded) * recipe.iterations)
    settled = np.array([chain.log_density[first:] for chain in chains])
    sample = np.random.default_rng(recipe.seed).permutation(rows)[:SAMPLED_ROWS]
    inputs, observed = inputs[sample], observed[sample].mapped(posterior.transform.inverse)
    divergences = sum(chain.failed_steps for chain in chains)
    return {
        "burn_in": discarded,
        "log_density": _density_mixing(settled),
        "predictions": _agreement(posterior, inputs),
        "divergences": divergences,
        "warnings": [
            *length_warnings(recipe.iterations, usual_iterations),
            *chain_warnings(settled, _fit_by_chain(posterior, inputs, observed), rows, run.weight),
            *divergence_warnings(divergences, settled.size),
        ],
    }


def divergence_warnings(divergences: int, steps: int) -> Iterator[ModelWarning]:
    if divergences > MATERIAL_DIVERGENCES * steps:
        yield ModelWarning(
            code="divergences",
            message=f"{divergences:,} of {steps:,} steps diverged and were undone, so the draws "
            "may miss part of the posterior. Raise --effort, or lower `mclmc.energy_variance`.",
        )


def length_warnings(iterations: int, default: int) -> Iterator[ModelWarning]:
    """A chain that has barely left its warm start looks level, so no trace can show this."""
    if iterations <= SHORT_SHARE * default:
        yield ModelWarning(
            code="too_short",
            message=f"{iterations:,} iterations are too few to explore the posterior, so the error "
            f"bars may be wrong. The default is {default:,}: raise --iterations or --time-limit.",
        )


def chain_warnings(
    settled: np.ndarray, fits: np.ndarray, rows: int, say: float = 1.0
) -> Iterator[ModelWarning]:
    """`settled` is the log density where it should no longer change: chains x iterations.

    `fits` is each chain's mean log predictive density at training rows.
    `say` is the part's weight.
    """
    if _climbing(say**2 * settled, rows):
        yield ModelWarning(
            code="still_climbing",
            message="The fit was still improving when the run ended. Train again with "
            "--effort thorough, or several times the --iterations.",
        )
    # The prior alone can set log densities far apart, so the fit to the rows must be worse too.
    if stuck := np.sum(_far_below(settled.mean(1) / rows) & _far_below(fits)):
        yield ModelWarning(
            code="stuck_chain",
            message=f"{stuck} of the {len(settled)} chains settled on a far worse fit than the "
            "rest, which blurs the predictions. Raise --effort, or try another --seed.",
        )


def _climbing(settled: np.ndarray, rows: int) -> bool:
    """Whether the later half lies above the earlier by more than the chains wander anyway."""
    half = settled.shape[1] // 2
    if half < 2:
        return False
    early, late = settled[:, :half], settled[:, -half:]
    wander = np.median(late.std(1)) * (1 + 2 / np.sqrt(len(settled)))
    return bool(late.mean() - early.mean() > max(wander, MATERIAL_CLIMB * rows))


def _far_below(levels: np.ndarray) -> np.ndarray:
    return levels < np.quantile(levels, 0.5, method="higher") - MATERIAL_GAP


def _agreement(posterior: NetworkPosterior, inputs: np.ndarray) -> PredictionMixing:
    means = posterior.predictive(inputs).by_draw[0].reshape(-1, *posterior.draws.shape[:2])
    r_hats, sizes = r_hat(means), ess(means)
    return {
        "rows": len(means),
        "r_hat": _over_rows(np.median, r_hats),
        "ess": _over_rows(np.median, sizes),
        "worst_r_hat": _over_rows(np.max, r_hats),
        "worst_ess": _over_rows(np.min, sizes),
    }


def _fit_by_chain(
    posterior: NetworkPosterior, inputs: np.ndarray, observed: Observations
) -> np.ndarray:
    chains = (replace(posterior, draws=draws[None]) for draws in posterior.draws)
    return np.array(
        [chain.predictive(inputs).logpdf(observed.values[:, None]).mean() for chain in chains]
    )


def _over_rows(summary: Callable[[list[float]], Any], values: np.ndarray) -> float | None:
    defined = list(filter(math.isfinite, values))
    return float(summary(defined)) if defined else None


def _plain(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def r_hat(chains: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat, of the bulk or the tails if worse. NaN where it is undefined."""

    def worse(halves: np.ndarray) -> np.ndarray:
        folded = np.abs(halves - np.median(halves, BOTH, keepdims=True))
        bulk, tails = (_scale_reduction(_normal_scores(each)) for each in (halves, folded))
        return np.where(tails > bulk, tails, bulk)

    return _where_measurable(worse, chains)


def ess(chains: np.ndarray) -> np.ndarray:
    """The bulk effective sample size. NaN where it is undefined."""

    def size(halves: np.ndarray) -> np.ndarray:
        times = list(map(_integrated_time, _autocorrelation(_normal_scores(halves))))
        return halves[0].size / np.maximum(times, 1 / math.log10(halves[0].size))

    return _where_measurable(size, chains)


def block_means(chains: np.ndarray, most: int) -> np.ndarray:
    """Each chain as the means of at most `most` blocks, whose lengths differ by one at most."""
    length = chains.shape[1]
    edges = np.arange(min(most, length) + 1) * length // min(most, length)
    return np.add.reduceat(chains, edges[:-1], axis=1) / np.diff(edges)


def _where_measurable(
    measure: Callable[[np.ndarray], np.ndarray], chains: np.ndarray
) -> np.ndarray:
    """`measure` is given a stack, with each chain split in two."""
    found, half = np.full(chains.shape[:-2], math.nan), chains.shape[-1] // 2
    if chains.shape[-1] >= FEWEST_DRAWS:
        halves = np.concatenate([chains[..., :half], chains[..., -half:]], -2)
        sound = np.isfinite(chains).all(BOTH) & (halves.min(BOTH) < halves.max(BOTH))
        if sound.any():
            found[sound] = measure(halves[sound])
    return found[()]


def _normal_scores(stack: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(stack.reshape(len(stack), -1)).rank(axis=1).to_numpy().reshape(stack.shape)
    return ndtri((ranks - 3 / 8) / (stack[0].size + 1 / 4))


def _variances(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within a chain, and the estimate from all of them."""
    return stack.var(2, ddof=1).mean(1), stack.var(2).mean(1) + stack.mean(2).var(1, ddof=1)


def _scale_reduction(stack: np.ndarray) -> np.ndarray:
    within, pooled = _variances(stack)
    return np.sqrt(pooled / np.where(np.ptp(stack, axis=2).any(1), within, math.nan))


def _autocorrelation(stack: np.ndarray) -> np.ndarray:
    draws = stack.shape[2]
    spectrum = np.fft.rfft(stack - stack.mean(2, keepdims=True), 2 * draws)
    covariance = np.fft.irfft(np.square(np.abs(spectrum)).mean(1))[:, :draws] / draws
    within, pooled = _variances(stack)
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1
    return correlation


def _integrated_time(correlation: np.ndarray) -> float:
    """Geyer's rule: sum lags in pairs, made monotone, up to the first pair that is not positive."""
    count = max((len(correlation) - 1) // 2, 1)
    pairs = correlation[: 2 * count].reshape(count, 2).sum(1)
    last = int(np.argmax(np.r_[pairs[:-1], 0] <= 0))
    even = correlation[2 * last]  # half of the last pair steadies the estimate
    tail = even if pairs[last] >= 0 else max(even, 0)
    return float(2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + tail)


def diagnose_trace(chain: Chain, discarded: float) -> Sampling:
    """From the log density alone. An optimised fit has a single draw, and nothing to mix."""
    first = int(discarded * len(chain.log_density)) if discarded else -1
    settled = chain.log_density[None, first:]
    return {
        "burn_in": discarded,
        "log_density": _density_mixing(settled),
        "predictions": {
            "rows": 0,
            "r_hat": None,
            "ess": None,
            "worst_r_hat": None,
            "worst_ess": None,
        },
        "warnings": [],
    }


def _density_mixing(settled: np.ndarray) -> DensityMixing:
    return {
        "mean": _plain(settled.mean()),
        "r_hat": _plain(r_hat(settled)),
        "ess": _plain(ess(settled)),
    }
