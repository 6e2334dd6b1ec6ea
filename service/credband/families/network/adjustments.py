"""Steps from the sampled posterior to the stored one."""

from dataclasses import replace

import numpy as np

from credband.families.network.density import NetworkProblem
from credband.families.network.posterior import GAP_COLUMNS, NetworkPosterior
from credband.observations import some_rows
from credband.predictive.calibration import outline
from credband.predictive.transforms import Transform

SAMPLED_ROWS = 1000
MOST_RESIDUALS = 50_000
SHARES = np.linspace(1, 0.1, 19)  # of the learned noise variance
CLEAR_MARGIN = 0.1
WIDE = 0.5  # in standard deviations of the input
MOST_GAPS = 4  # within one input's range
BEYOND = 1e30
STEEPNESS = 2.0  # a ramp's prior slope, over its input's typical effect
TREND = 1.25  # likewise. Its half-normal slope then goes on as that effect did, on average
PROBED_ROWS = 128
PROBED_DRAWS = 32
STRAY = 4.0  # times the squared error


def sharpen(posterior: NetworkPosterior, problem: NetworkProblem) -> NetworkPosterior:
    """Take out of the noise what is only each network's own error of approximation.

    On a long table with next to no noise, each chain learns its own misfit as noise. Their average
    fits far better than any of them, so its intervals come out too wide. Training rows flatter a
    fit, so their verdict counts only past what that can explain.
    """
    leverage = posterior.layout.weights / len(problem.observed)  # at most
    if leverage > 0.25 or not (posterior.noise.learned and problem.observed.plain):
        return posterior
    rows = some_rows(len(problem.inputs), SAMPLED_ROWS)
    inputs, targets = problem.inputs[rows], problem.observed.values[rows, None]

    weights = problem.observed.weight[rows]

    def scaled(share: float) -> NetworkPosterior:
        return replace(posterior, noise=posterior.noise._replace(learned=float(share)))

    def fit(share: float) -> float:
        trial = replace(scaled(share), transform=Transform(0.0, 1.0))
        return np.average(trial.predictive(inputs).logpdf(targets)[:, 0], weights=weights)

    best = max(SHARES, key=fit)
    # A sound posterior's best share on its own rows is 1 - 2 x leverage.
    return scaled(best / (1 - leverage)) if best < 1 - 2 * leverage - CLEAR_MARGIN else posterior


def without_strays(posterior: NetworkPosterior, problem: NetworkProblem) -> NetworkPosterior:
    """The other chains stand in for one whose mean is far worse than theirs, and than none at all.

    A mixture's density hardly tells: one component can fit the rows while another has run off.
    """
    rows = some_rows(len(problem.inputs), PROBED_ROWS)
    probe, y = replace(posterior, transform=Transform(0.0, 1.0)), problem.observed.values[rows]
    means = probe.predictive(problem.inputs[rows]).by_draw[0].T
    errors = np.square(means - y).reshape(len(posterior.draws), -1).mean(1)
    sound = errors <= STRAY * max(np.quantile(errors, 0.5, method="lower"), y.var())
    return replace(posterior, draws=np.resize(posterior.draws[sound], posterior.draws.shape))


def restrain(posterior: NetworkPosterior, problem: NetworkProblem) -> NetworkPosterior:
    """Keep a mixture's light components within reach of the residuals that were seen.

    No row informs a component that weighs next to nothing, and yet it could rule the variance.
    """
    if posterior.noise.components == 1 or problem.observed.censoring.any():
        return posterior
    probe, reach = posterior.thinned(PROBED_DRAWS), 0.0
    order = some_rows(len(problem.inputs), MOST_RESIDUALS)
    for rows in np.array_split(order, -(-len(order) // SAMPLED_ROWS)):
        mean, _ = outline(probe.predictive(np.ascontiguousarray(problem.inputs[rows])).marginal)
        reach = max(reach, np.abs(problem.observed.values[rows] - mean).max())
    return replace(posterior, noise=posterior.noise._replace(reach=float(reach)))


def add_ramps(
    posterior: NetworkPosterior, problem: NetworkProblem, signs: np.ndarray
) -> NetworkPosterior:
    """Add uncertainty where no training row lies: beyond an input's range, and in wide gaps.

    A tanh network goes flat there, and all its draws may agree on the wrong value. So each draw
    gets a ramp, which is zero at every training row and therefore keeps its prior: a normal slope,
    on the scale of that input's effect elsewhere. A gap is its input, its two ends and that scale.

    An input with a sign gets a trend instead: a ramp that goes its way alone, beyond its two ends.
    """
    gaps, trends, inputs = [], [], problem.inputs
    for index, effect in enumerate(_effects(posterior, inputs)):
        seen = np.unique(inputs[:, index])
        if not np.isnan(signs[index]):
            trends.append((index, seen[0], seen[-1], signs[index] * TREND * effect))
            continue
        slope = STEEPNESS * effect
        gaps += [(index, -BEYOND, seen[0], slope), (index, seen[-1], BEYOND, slope)]
        widths = np.diff(seen)
        widest = (at for at in np.argsort(-widths)[:MOST_GAPS] if widths[at] > WIDE)
        gaps += [(index, seen[at], seen[at + 1], slope) for at in widest]
    both = (np.array(each, np.float32).reshape(-1, GAP_COLUMNS) for each in (gaps, trends))
    return replace(posterior, gaps=next(both), trends=next(both))


def _effects(posterior: NetworkPosterior, inputs: np.ndarray) -> np.ndarray:
    """For each input, the typical change in the mean for each unit that the input moves."""
    few = posterior.draws[:, : -(-PROBED_DRAWS // len(posterior.draws))]
    probe = replace(posterior, draws=few, transform=Transform(0.0, 1.0))
    rows = inputs[some_rows(len(inputs), PROBED_ROWS)]
    before, effects = probe.predictive(rows).by_draw[0].mean(1), []
    for index, values in enumerate(rows.T):
        moved = rows.copy()
        moved[:, index] = np.roll(values, 1)
        change = probe.predictive(moved).by_draw[0].mean(1) - before
        effects.append(np.linalg.norm(change) / (np.linalg.norm(moved[:, index] - values) or 1.0))
    return np.array(effects)
