"""What does a default fit cost, beside NGBoost and two other Bayesian networks?

    python benchmarks/fits.py

credband and NGBoost take turns on five splits of each table, since NGBoost's rounds vary by split.
The JAX tools fit concrete's first split. What JAX spends on tracing and compiling is left out.
"""

import threading
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
import pandas as pd
from bde import BdeRegressor
from numpyro.infer import MCMC, NUTS
from scipy import special, stats

import jax_twin
from accuracy import measure
from credband.families.network.fit import gather
from credband.inference.interface import Chain
from credband.model.prediction import Prediction
from credband.recipe import Recipe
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


if __name__ == "__main__":
    measure("credband", *next(splits("yacht", 1)))  # loads our kernels
    replace_section("performance.md", "fits", markdown(peer_lines()))
