"""What does a default fit cost, beside NGBoost and two other Bayesian networks?

    python benchmarks/fits.py

credband and NGBoost take turns on five splits of each table, since NGBoost's rounds vary by split.
The JAX tools fit concrete's first split. What JAX spends on tracing and compiling is left out.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
from bde import BdeRegressor
from numpyro.infer import MCMC, NUTS
from scipy import special, stats

import credband
import jax_twin
from accuracy import measure
from credband.families.interface import Run
from credband.families.network.fit import Network, gather
from credband.inference.interface import Chain
from credband.model.prediction import Prediction
from credband.recipe import Recipe
from credband.training.tasks import run_all
from pages import markdown, ratio_line, replace_section
from problems import network_problem, problem_of
from protocol import splits


def nuts(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """One short chain on the default networks: a quarter of what its authors would advise."""
    recipe = Recipe(target=train.columns[-1], likelihood="student_t")
    problem = problem_of(train, recipe)
    network = network_problem(problem)
    density = jax_twin.log_density(network)
    sampler = NUTS(potential_fn=lambda x: -density(x))
    chain = MCMC(sampler, num_warmup=300, num_samples=300, progress_bar=False)
    start = 0.1 * jax.random.normal(jax.random.key(0), [network.layout.weights])
    chain.run(jax.random.key(1), init_params=start)
    drawn = Chain(np.asarray(chain.get_samples()), np.empty(0))
    posterior = gather([drawn], network, problem.transform, problem.fills)
    return -Prediction(posterior, problem.encoder.encode(test)).logpdf(test.iloc[:, -1]).mean()


def bde(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The settings of its README's regression example, with four members for its eight."""
    fitted, tested = (((part - train.mean()) / train.std()).to_numpy() for part in (train, test))
    lengths = {"epochs": 200, "patience": 10, "warmup_steps": 5000, "n_samples": 2000}
    model = BdeRegressor(n_members=4, hidden_layers=[16, 16], **lengths)
    raw = np.array(model.fit(fitted[:, :-1], fitted[:, -1:]).predict(tested[:, :-1], raw=True))
    mean, scale = raw.reshape(-1, len(test), 2).transpose(2, 0, 1)
    each = stats.norm.logpdf(tested[:, -1], mean, np.logaddexp(0, scale) + 1e-6)
    return np.log(train.iloc[:, -1].std()) - special.logsumexp(each, 0, 1 / len(each)).mean()


def timed(work: Callable[..., object], *arguments: object, clock=time.process_time):
    started = clock()
    return work(*arguments), clock() - started


def without_compiling(work: Callable[..., float], *arguments: object) -> tuple[float, float]:
    """The CPU time, less that during which JAX traced, lowered or compiled, by its own reports."""
    readings, spans, done = [(time.time(), time.process_time())], [], threading.Event()

    def read_clocks() -> None:
        while not done.wait(0.005):
            readings.append((time.time(), time.process_time()))

    def note(event: str, start: float, end: float, **_: object) -> None:
        spans.extend([(start, end)] * event.startswith("/jax/core/compile"))

    jax.monitoring.register_event_time_span_listener(note)
    threading.Thread(target=read_clocks).start()
    try:
        nll = work(*arguments)
    finally:
        done.set()
    clock, used = np.transpose(readings)
    compiling = np.any([(start < clock) & (clock <= end) for start, end in spans], 0)
    return nll, np.diff(used)[~compiling[1:]].sum()


def line(table: str, ours: pd.Series, peer: str, nll: float, seconds: float) -> dict[str, str]:
    what, against = f"{table} (NLL {ours.nll:.2f})", f"{peer} (NLL {nll:.2f})"
    return ratio_line(what, against, ours.cpu_seconds, seconds, "s")


def peer_lines() -> Iterator[dict[str, str]]:
    for name in "yacht", "energy", "concrete":
        parts = list(splits(name, 5))
        turns = [[measure(tool, *part) for tool in ("credband", "NGBoost")] for part in parts]
        ours, boosted = (pd.DataFrame(f)[["nll", "cpu_seconds"]] for f in zip(*turns, strict=True))
        yield line(f"{name}, five splits", ours.mean(), "NGBoost", *boosted.mean())
    for peer, work in {"sklearn-contrib-bde": bde, "NumPyro NUTS": nuts}.items():
        yield line(f"{name}, first split", ours.iloc[0], peer, *without_compiling(work, *parts[0]))


def core_lines() -> Iterator[dict[str, str]]:
    table, _ = next(splits("concrete", 1))
    chains = Network("student_t").job(problem_of(table, Recipe(target="strength")), Run()).tasks
    whole = partial(credband.train, target="strength", holdout=0, progress=False)
    jobs = {
        "Concrete's chains": lambda: run_all(chains, lambda done: None),
        "A whole fit of concrete": lambda: whole(table),
        "A whole fit of 60 rows": lambda: whole(table[:60]),
        "The same with its holdout": lambda: whole(table[:60], holdout=0.2),
    }

    def seconds(job: Callable[[], object], cores: int) -> float:
        with patch.dict(os.environ, LOKY_MAX_CPU_COUNT=str(cores)):
            return timed(job, clock=time.perf_counter)[1]

    for name, job in jobs.items():
        two, one = np.min([(seconds(job, 2), seconds(job, 1)) for _ in range(3)], 0)
        yield ratio_line(f"{name}, on two cores by the clock", "One core", two, one, "s")


def holdout_line() -> dict[str, str]:
    def seconds(table: pd.DataFrame, share: float) -> float:
        return timed(lambda: credband.train(table, target="strength", holdout=share))[1]

    turns = [(seconds(table, 0.2), seconds(table, 0)) for table, _ in splits("concrete", 5)]
    checked, unchecked = np.mean(turns, 0)
    line = ratio_line("concrete with its holdout", "Without", checked, unchecked, "s")
    return line | {"Ratio": f"{checked / unchecked:.2f} times as long"}


if __name__ == "__main__":
    measure("credband", *next(splits("yacht", 1)))  # loads our kernels
    cores = list(core_lines())
    replace_section("performance.md", "fits", markdown([*peer_lines(), holdout_line(), *cores]))
