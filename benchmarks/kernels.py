"""How fast are the kernels on one core, beside JAX, BLAS and NumPy?

python benchmarks/kernels.py
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before JAX and BLAS size their pools
sys.path.append(str(Path(__file__).parents[1]))

import jax
import numpy as np
import pandas as pd
from numba import njit

import credband
import jax_twin
import numpy_agess
from credband.families.network.density import NetworkProblem
from credband.inference import agess
from credband.inference.agess import AgessSettings
from credband.inference.ellipse import Ellipse
from credband.inference.interface import unwatched
from credband.jit.compiler import OPTIONS
from credband.model.prediction import summarise
from credband.predictive.questions import Questions
from credband.training.train import gather_recipe
from pages import markdown, ratio_line, replace_section
from problems import network_problem, problem_of
from protocol import read
from studies import YACHT_TEST_ROWS, recipe
from tests import reference

ROUNDS = 7
CALLS = 500
SAMPLES_PER_DRAW = 20  # brings the error of a 95% bound down to about 3% of a standard deviation
Timed = tuple[Callable[[], object], int]  # some work, and how many units it does


def microseconds(*sides: Timed, rounds: int = ROUNDS) -> np.ndarray:
    """A unit's least CPU time. Sides take turns, so that they meet the same machine."""
    best = np.full(len(sides), np.inf)
    for _ in range(rounds):
        for side, (work, units) in enumerate(sides):
            start = time.process_time()
            work()
            best[side] = min(best[side], (time.process_time() - start) / units * 1e6)
    return best


@njit(**OPTIONS)
def gradients(density, x, out, calls):
    for _ in range(calls):
        density.gradient(x, out)


def our_gradients(problem: NetworkProblem, calls: int = CALLS) -> Timed:
    density, x = problem.density(), point(problem)
    return lambda: gradients(density, x, np.empty_like(x), calls), calls


def jax_gradients(problem: NetworkProblem) -> Timed:
    """The loop is compiled too, so that JAX pays nothing to Python."""
    both = jax.value_and_grad(jax_twin.log_density(problem))

    def turn(x, _):
        value, gradient = both(x)
        return x + 1e-12 * gradient, value

    loop = jax.jit(lambda x: jax.lax.scan(turn, x, length=CALLS))
    start = point(problem)[: problem.layout.weights].astype(np.float32)
    return lambda: jax.block_until_ready(loop(start)), CALLS


def point(problem: NetworkProblem) -> np.ndarray:
    return 0.3 * np.random.default_rng(0).standard_normal(problem.prior.parameters)


def problem_for(
    table: pd.DataFrame, source: Path | None = None, **choices: object
) -> NetworkProblem:
    asked = gather_recipe(source, {"target": table.columns[-1], **choices})
    return network_problem(problem_of(table, asked))


def arithmetic_rate() -> dict[str, str]:
    problem = problem_for(read("protein")[:10_000], likelihood="mixture")
    layers = problem.layout.layers
    # Each weight takes part in three products, but no slope goes back to the inputs.
    products = layers["fan_in"] * layers["fan_out"] * np.where(layers["source"], 3, 2)
    square = np.ones((1024, 1024), np.float32)
    ours, blas = microseconds(our_gradients(problem, 30), (lambda: square @ square, 1))
    rates = 2e-3 * 10_000 * products.sum() / ours, 2e-3 * 1024**3 / blas
    cells = [f"{rate:.0f} GFLOP/s" for rate in rates]
    ratio = f"{rates[0] / rates[1]:.0%}"
    return {"What": "The same on 10,000 rows", "Against": "sgemm"} | dict(
        zip(("Ours", "Theirs", "Ratio"), (*cells, ratio), strict=True)
    )


def agess_iterations(problem: NetworkProblem) -> np.ndarray:
    """Both start from the same settled point, with the same seed and a unit ellipse."""
    size, target = problem.prior.parameters, problem.density(keep_units=True)
    model = problem.layout, problem.noise, problem.recipe.prior
    inputs, settings = problem.inputs.astype(float), AgessSettings(**problem.recipe.agess)

    def ours(x: np.ndarray) -> np.ndarray:
        unit, rng = Ellipse(np.zeros(size), np.eye(size)), np.random.default_rng(0)
        return agess.sample(target, x, unit, 2000, 1, settings, rng, unwatched()).draws[0]

    def plain(x: np.ndarray) -> float:
        return reference.log_density(*model, x, inputs, problem.observed.values)

    start = ours(point(problem))
    return microseconds(
        (lambda: ours(start), 2000),
        (lambda: numpy_agess.sample(plain, start, 2000, np.random.default_rng(0)), 2000),
        rounds=3,
    )


def prediction(table: pd.DataFrame, model: credband.Model, network: credband.Model) -> np.ndarray:
    """NumPy always works on `network`, since `model` may have no such part."""
    rows, rng = table[:500], np.random.default_rng(0)
    inputs = network.encoder.encode(rows).inputs.astype(float)

    def monte_carlo() -> tuple[np.ndarray, ...]:
        plain = reference.predictive(network.ensemble.lead.posterior, inputs)
        noise = rng.standard_normal((*plain.location.shape[:2], SAMPLES_PER_DRAW))
        samples = (plain.location + plain.scale * noise).reshape(len(rows), -1)
        bounds = (np.quantile(each, [0.025, 0.975], 1) for each in (samples, plain.draw_means))
        return plain.mean, plain.noise_std, plain.model_std, *bounds

    return microseconds(
        (lambda: summarise(model.predict(rows), Questions()), 500), (monte_carlo, 500)
    )


def lines() -> Iterator[dict[str, str]]:
    yacht = read("yacht").drop(YACHT_TEST_ROWS)
    study = problem_for(yacht, recipe("yacht-varying"), start={"median_of": None})
    default = problem_for(read("concrete"), likelihood="student_t")
    for name, problem in {"yacht study": study, "concrete": default}.items():
        times = microseconds(our_gradients(problem), jax_gradients(problem))
        yield ratio_line(f"Density with gradient, {name}", "JAX jit, float32", *times, "µs")
    yield arithmetic_rate()
    yield ratio_line("An AGESS iteration, yacht study", "NumPy", *agess_iterations(study), "µs")
    concrete = read("concrete")
    models = {
        name: credband.train(concrete, target="strength", holdout=0, family=family)
        for name, family in {"default": "auto", "network": "network"}.items()
    }
    for name, model in models.items():
        what = f"A row with its 95% intervals, concrete's {name}"
        times = prediction(concrete, model, models["network"])
        yield ratio_line(what, "NumPy, Monte Carlo on the network", *times, "µs")


if __name__ == "__main__":
    replace_section("performance.md", "kernels", markdown(lines()))
