"""From a problem to draws: one chain from its start, and all chains on all cores."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from multiprocessing.pool import ThreadPool

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from credband.inference import METHODS
from credband.inference.interface import Chain, Meter, unwatched
from credband.network.density import NetworkProblem
from credband.network.warm_start import random_start, warm_start
from credband.support.cluster import on_cluster, run_tasks
from credband.support.pickling import without_caches
from credband.support.progress import Report

Task = Callable[[Meter], Chain]

WARM_SHARE = 0.1
PAUSE_SECONDS = 0.1


def run_chain(problem: NetworkProblem, seed: np.random.SeedSequence, meter: Meter) -> Chain:
    rng = np.random.default_rng(seed)
    match problem.recipe.start.weights:
        case "warm":
            start = warm_start(problem, rng, meter.part(WARM_SHARE))
            meter = meter.part(1 - WARM_SHARE)
        case "random":
            start = random_start(problem, rng)
        case "zeros":
            start = np.zeros(problem.prior.parameters)
    if problem.given_start is not None:
        start[: len(problem.given_start)] = problem.given_start
    method = METHODS[problem.recipe.method]
    return method.run(problem.density(keep_units=method.sweeps), start, problem.recipe, rng, meter)


def run_chains(problems: Sequence[NetworkProblem], report: Report) -> list[list[Chain]]:
    """Each problem's chains. Each has its own generator, so draws do not depend on the cores."""
    if on_cluster():
        problems = list(map(without_caches, problems))
    counts = [problem.recipe.chains for problem in problems]
    tasks = [
        partial(run_chain, problem, seed)
        for problem, count in zip(problems, counts, strict=True)
        for seed in np.random.SeedSequence(problem.recipe.seed).spawn(count)
    ]
    if on_cluster():
        chains = iter(_on_workers(tasks, report))
    else:
        for problem in problems:
            _ = problem.rows  # tiled once and here, or each thread might make its own copy
        chains = iter(_on_threads(tasks, report))
    return [list(islice(chains, count)) for count in counts]


def _on_threads(tasks: Sequence[Task], report: Report) -> list[Chain]:
    """This thread only reports the share done, so Ctrl-C reaches it at once and stops the rest."""
    done, stop = np.zeros((len(tasks), 16)), np.zeros(1)  # a cache line or two for each chain
    calls = [delayed(task)(Meter(line, stop)) for task, line in zip(tasks, done, strict=True)]
    with threadpool_limits(1), ThreadPool(1) as background:
        running = background.apply_async(Parallel(n_jobs=-1, prefer="threads"), (calls,))
        try:
            while not running.ready():
                report(min(done.sum() / len(done), 1.0))
                running.wait(PAUSE_SECONDS)
            return running.get()
        finally:
            stop[0] = 1


def _on_workers(tasks: Sequence[Task], report: Report) -> list[Chain]:
    """A meter is shared memory, so on a cluster only finished chains count as progress."""
    report(0.0)
    unmetered = [partial(task, unwatched()) for task in tasks]
    return run_tasks(unmetered, lambda done: report(done / len(tasks)))
