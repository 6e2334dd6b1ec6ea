"""The course of the chains, and the weights that they found."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from credband.api import Model
from credband.errors import InputError
from credband.recipe import StartSettings, trace_name
from credband.report.rows import Baselines
from credband.report.style import AMBER, BLUE, GREY, INK, PALE, SERIES, axes, legend

MOST_WEIGHTS = 8
CLIMB = 0.1  # the first share of a trace, which may lie far below the rest


def plot_trace(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each chain's log density with the burn-in shaded, or its ELBO under VI."""
    traces, iterations = model.traces, model.ensemble.lead.settings.get("iterations")
    if not (traces.size and iterations):
        raise InputError("This model has no trace: it was not sampled.")
    ax, blocks = axes(ax), traces.shape[1]
    middles = (np.arange(blocks) + 0.5) * iterations / blocks
    if burn_in := model.diagnostics["burn_in"]:
        ax.axvspan(0, burn_in * iterations, color=PALE, alpha=0.7, lw=0, label="Burn-in, discarded")
    for chain, trace in enumerate(traces):
        label = None if chain else "One line for each chain" if sampled(model) else "The optimiser"
        ax.plot(middles, trace, color=SERIES[chain % len(SERIES)], lw=0.8, alpha=0.8, label=label)
    later = traces[:, int(CLIMB * blocks) :]
    if 0 < (span := np.ptp(later)) < np.inf:
        ax.set_ylim(max(traces.min(), later.min() - span) - 0.05 * span, traces.max() + 0.1 * span)
    quantity = trace_name(model.ensemble.lead.settings.get("method")).replace("log", "Log")
    ax.set(xlabel="Iteration", ylabel=quantity, xlim=(0, iterations))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend(ax)
    return ax


def plot_weights(
    model: Model, *, baselines: Baselines | None = None, ax: Axes | None = None
) -> Axes:
    """The first chain's posterior for a few weights, with the plain network's values.

    Units are numbered arbitrarily, so only a chain that starts from that network can be compared.
    """
    if not (named := model.ensemble.named_weights()):
        raise InputError("This model has no network, and so no weights to draw.")
    (names, all_draws), ax = named, axes(ax)
    chosen = np.unique(np.linspace(0, len(names) - 1, MOST_WEIGHTS).round().astype(int))
    lines = range(0, -len(chosen), -1)
    for line, draws in zip(lines, all_draws[0][:, chosen].T, strict=True):
        counts, edges = np.histogram(draws.astype(float), min(20, int(np.sqrt(len(draws))) + 1))
        heights, label = 0.8 * counts / counts.max(), None if line else "Draws of the first chain"
        ax.stairs(line + heights, edges, baseline=line, fill=True, fc=BLUE, alpha=0.6, label=label)
        ax.axhline(line, color=PALE, lw=0.8, zorder=0)
    if baselines and baselines.plain_network and starts_from_plain_network(model):
        plain = baselines.plain_network.draws[0, 0, chosen]
        ax.plot(plain, lines, "^", color=AMBER, mec=INK, mew=0.5, label="Plain network")
    ax.axvline(0, color=GREY, lw=0.8, ls="--", zorder=0)
    ax.use_sticky_edges = False
    ax.set_yticks(lines, [names[index] for index in chosen])
    ax.set_xlabel("Value of the weight")
    legend(ax)
    return ax


def sampled(model: Model) -> bool:
    """Or else its heaviest part was optimised."""
    return model.draws[..., 0].size > 1


def starts_from_plain_network(model: Model) -> bool:
    """With the same weights, for a target on the same scale."""
    recipe = model.recipe
    same_target = recipe.scale_target and recipe.transform == "none" and not model.ensemble.target
    mixture = any(part.settings.get("likelihood") == "mixture" for part in model.ensemble.parts)
    return recipe.start == StartSettings() and same_target and not mixture
