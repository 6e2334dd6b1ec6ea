import numpy as np
import pandas as pd

from credband.families.network import warm_start
from credband.families.network.fit import gather
from credband.inference.interface import Chain, unwatched
from tests.networks import predict
from tests.problems import network_problem, problem_of


def test_only_a_long_tables_start_is_polished_and_so_learns_how_the_noise_varies(monkeypatch):
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, 2000)
    table = pd.DataFrame({"a": a, "y": a + 10**a * rng.normal(size=2000)})
    problem = problem_of(table, hidden=4, likelihood="normal")
    network = network_problem(problem)

    def noise_ratio():
        start = warm_start.warm_start(network, rng, unwatched())
        posterior = gather([Chain([start] * 2, None)], network, problem.transform, problem.fills)
        low, high = predict(posterior, problem.encoder.encode([[-0.5], [0.5]]).inputs).noise_std
        return high / low

    assert noise_ratio() == 1
    monkeypatch.setattr(warm_start, "MOST_ROWS_UNPOLISHED", 1000)
    assert 8 < noise_ratio() < 12
