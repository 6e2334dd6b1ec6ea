"""What does a default fit cost, beside NGBoost and two other Bayesian networks?

    python benchmarks/fits.py

Each tool fits the first split of each table once. The JAX tools' times include their compiling,
which they repeat for every table.
"""

import os
import time
from collections.abc import Callable, Iterator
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
from credband.dataset import open_dataset
from credband.model import Model
from credband.recipe import Recipe
from credband.setting_up import set_up
from pages import markdown, ratio_line, replace_section
from protocol import splits


def nuts(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """One short chain on the default networks: a quarter of what its authors would advise."""
    recipe = Recipe(target=train.columns[-1], likelihood="student_t")
    setup = set_up(open_dataset(train, recipe), recipe)
    density = jax_twin.log_density(setup.problem)
    sampler = NUTS(potential_fn=lambda x: -density(x))
    chain = MCMC(sampler, num_warmup=300, num_samples=300, progress_bar=False)
    start = 0.1 * jax.random.normal(jax.random.key(0), [setup.problem.layout.weights])
    chain.run(jax.random.key(1), init_params=start)
    model: Model = setup.model(np.asarray(chain.get_samples())[None])
    return model.evaluate(test)["nll"]


def bde(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The settings of its README's regression example, with four members for its eight."""
    fitted, tested = (((part - train.mean()) / train.std()).to_numpy() for part in (train, test))
    lengths = {"epochs": 200, "patience": 10, "warmup_steps": 5000, "n_samples": 2000}
    model = BdeRegressor(n_members=4, hidden_layers=[16, 16], **lengths)
    raw = np.array(model.fit(fitted[:, :-1], fitted[:, -1:]).predict(tested[:, :-1], raw=True))
    mean, scale = raw.reshape(-1, len(test), 2).transpose(2, 0, 1)
    each = stats.norm.logpdf(tested[:, -1], mean, np.logaddexp(0, scale) + 1e-6)
    return np.log(train.iloc[:, -1].std()) - special.logsumexp(each, 0, 1 / len(each)).mean()


def timed(work: Callable[..., float], *arguments: object, clock=time.process_time):
    started = clock()
    return work(*arguments), clock() - started


def peer_lines() -> Iterator[dict[str, str]]:
    for name in "yacht", "concrete", "energy":
        parts = next(splits(name, 1))
        ours, boosted = (measure(tool, *parts) for tool in ("credband", "NGBoost"))
        peers = {"NGBoost": (boosted["nll"], boosted["cpu_seconds"])}
        peers |= {"sklearn-contrib-bde": timed(bde, *parts), "NumPyro NUTS": timed(nuts, *parts)}
        for peer, (nll, seconds) in peers.items():
            what, against = f"{name} (NLL {ours['nll']:.2f})", f"{peer} (NLL {nll:.2f})"
            yield ratio_line(what, against, ours["cpu_seconds"], seconds, "s")


def cores_line() -> dict[str, str]:
    table, _ = next(splits("concrete", 1))

    def seconds(cores: int) -> float:
        with patch.dict(os.environ, LOKY_MAX_CPU_COUNT=str(cores)):
            started = time.perf_counter()
            credband.train(table, target="strength", holdout=0)
            return time.perf_counter() - started

    two, one = np.min([(seconds(2), seconds(1)) for _ in range(3)], 0)
    return ratio_line("concrete on two cores, by the clock", "One core", two, one, "s")


if __name__ == "__main__":
    measure("credband", *next(splits("yacht", 1)))  # loads our kernels
    last = cores_line()
    replace_section("performance.md", "fits", markdown([*peer_lines(), last]))
