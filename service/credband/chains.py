"""From a problem to draws: how each method runs one chain, and all chains on all cores."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from credband.inference import agess, vi
from credband.inference.ellipse import from_curvature
from credband.inference.target import Chain, Meter
from credband.inference.warm_start import warm_start
from credband.problem import Problem

WARM_SHARE = 0.1
PAUSE_SECONDS = 0.1


def _agess(problem: Problem, start: np.ndarray, rng: np.random.Generator, meter: Meter) -> Chain:
    target = problem.density(keep_units=True)
    initial = from_curvature(start, target.curvature(start))
    return agess.sample(target, start, initial, *problem.length, problem.recipe.agess, rng, meter)


def _vi(problem: Problem, start: np.ndarray, rng: np.random.Generator, meter: Meter) -> Chain:
    return vi.sample(problem.density(), start, *problem.length, problem.recipe.vi, rng, meter)


METHODS = {"agess": _agess, "vi": _vi}


def run_chain(problem: Problem, seed: np.random.SeedSequence, meter: Meter) -> Chain:
    rng = np.random.default_rng(seed)
    start = warm_start(problem, rng, meter.part(WARM_SHARE))
    return METHODS[problem.recipe.method](problem, start, rng, meter.part(1 - WARM_SHARE))


def run_chains(problem: Problem, report: Callable[[float], None]) -> list[Chain]:
    """Each chain has its own generator, so the draws do not depend on the number of cores.

    This thread only reports the share done, so Ctrl-C reaches it at once and stops the rest.
    """
    seeds = np.random.SeedSequence(problem.recipe.seed).spawn(problem.recipe.chains or 1)
    done, stop = np.zeros((len(seeds), 16)), np.zeros(1)  # a cache line or two for each chain
    tasks = [
        delayed(run_chain)(problem, seed, Meter(done[i], stop)) for i, seed in enumerate(seeds)
    ]
    with threadpool_limits(1), ThreadPool(1) as background:
        running = background.apply_async(Parallel(n_jobs=-1, prefer="threads"), (tasks,))
        try:
            while not running.ready():
                report(min(done.sum() / len(seeds), 1.0))
                running.wait(PAUSE_SECONDS)
            return running.get()
        finally:
            stop[0] = 1
