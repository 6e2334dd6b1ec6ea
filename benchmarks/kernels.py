"""The kernels against plain NumPy, as ratios of CPU time on one core.

From the repository's root: python -m benchmarks.kernels

The tables and weights are random, in the sizes of the yacht study and of a default model. The
time depends on the sizes alone, except for the number of steps that a quantile takes.
"""

import time

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from credband.compiling import OPTIONS
from tests import reference
from tests.networks import STUDY_PRIOR, Network, predict

ROUNDS = 15
CALLS = 2000
DRAWS = 512
ROWS = 500
SAMPLES_PER_DRAW = 20  # brings the error of a 95% bound down to about 3% of a standard deviation


@njit(**OPTIONS)
def compiled_calls(density, x, gradient):
    summed = 0.0
    for _ in range(CALLS):
        summed += density.gradient(x, gradient) if len(gradient) else density.log_density(x)
    return summed


def compare(title, ours, our_units, plain, plain_units):
    """The best of several rounds, taken in turns so that both sides meet the same machine."""
    best = np.full(2, np.inf)
    for _ in range(ROUNDS):
        for side, (work, units) in enumerate([(ours, our_units), (plain, plain_units)]):
            start = time.process_time()
            work()
            best[side] = min(best[side], (time.process_time() - start) / units * 1e6)
    print(f"{title:<46}{best[0]:9.1f} µs{best[1]:9.1f} µs{best[1] / best[0]:7.1f}x")


def time_density(title, with_gradient):
    network = Network((6, 8, 10, 1), (6, 6, 1), settings=STUDY_PRIOR)
    (inputs, y), x = network.table(258), network.point()
    density, inputs, y = network.density(inputs, y), inputs.copy(), y.copy()
    model = network.layout, network.likelihood, network.settings
    ours, plain = (x * 0, x * 0) if with_gradient else (x[:0], None)
    compare(
        title,
        lambda: compiled_calls(density, x, ours),
        CALLS,
        lambda: [reference.log_density(*model, x, inputs, y, plain) for _ in range(200)],
        200,
    )


def monte_carlo_prediction(posterior, inputs, rng, samples_per_draw):
    predictive = reference.predictive(posterior, inputs)
    noise = rng.standard_normal((len(inputs), DRAWS, samples_per_draw))
    samples = (predictive.location + predictive.scale * noise).reshape(len(inputs), -1)
    bounds = np.quantile(samples, [0.025, 0.975], 1)
    mean_bounds = np.quantile(predictive.draw_means, [0.025, 0.975], 1)
    return predictive.mean, predictive.noise_std, predictive.model_std, bounds, mean_bounds


def time_prediction(samples_per_draw):
    network, rng = Network((8, 16, 16, 1), (8, 8, 1)), np.random.default_rng(0)
    posterior, (inputs, _) = network.posterior(DRAWS), network.table(ROWS)
    compare(
        f"Prediction, a row ({DRAWS * samples_per_draw:,} NumPy samples)",
        lambda: predict(posterior, inputs).summarise(levels=[0.95]),
        ROWS,
        lambda: monte_carlo_prediction(posterior, inputs, rng, samples_per_draw),
        ROWS,
    )


if __name__ == "__main__":
    print(f"{'':<46}{'kernels':>12}{'NumPy':>12}{'ratio':>8}")
    with threadpool_limits(1):
        time_density("Yacht study's density", with_gradient=False)
        time_density("Yacht study's density and gradient", with_gradient=True)
        time_prediction(SAMPLES_PER_DRAW)
        time_prediction(1)
