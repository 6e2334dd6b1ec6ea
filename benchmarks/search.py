"""How near does `suggest` get to the best of 1,500 candidates, beside two peers?

    python benchmarks/search.py [--only TOOL]... [--redo]

Each run adds a line to results/search.csv, and one that is already there is not repeated.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section

RESULTS = Path(__file__).parent / "results" / "search.csv"
SEEDS, CANDIDATES, STARTS, ROUNDS, BATCH = 20, 1500, 10, 5, 4
# Hartmann's rates and centres, from Dixon and Szegő.
RATES = {
    3: "3 10 30; 0.1 10 35; 3 10 30; 0.1 10 35",
    6: "10 3 17 3.5 1.7 8; 0.05 10 17 0.1 8 14; 3 3.5 1.7 10 17 8; 17 8 0.05 10 0.1 14",
}
CENTRES = {
    3: "3689 1170 2673; 4699 4387 7470; 1091 8732 5547; 381 5743 8828",
    6: "1312 1696 5569 124 8283 5886; 2329 4135 8307 3736 1004 9991;"
    "2348 1451 3522 2883 3047 6650; 4047 8828 8732 5743 1091 381",
}


def branin(x: np.ndarray) -> np.ndarray:
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(x: np.ndarray) -> np.ndarray:
    rates, centres = (np.loadtxt(table[x.shape[1]].split(";")) for table in (RATES, CENTRES))
    return -np.exp(-(rates * (x[:, None] - centres / 1e4) ** 2).sum(2)) @ [1, 1.2, 3, 3.2]


def catalysts(x: np.ndarray) -> np.ndarray:
    """The last column picks one of four, each with its own height and best settings."""
    kind = (4 * x[:, 3]).astype(int)
    best = np.array([[0.3, 0.6, 0.5], [0.7, 0.7, 0.4], [0.5, 0.3, 0.7], [0.75, 0.45, 0.3]])[kind]
    return -np.array([2, 2.6, 1.5, 3])[kind] * np.exp(-4 * np.square(x[:, :3] - best).sum(1))


class Problem(NamedTuple):
    truth: Callable[[np.ndarray], np.ndarray]
    columns: int
    noise: float


PROBLEMS = {
    "Branin": Problem(branin, 2, 0.5),
    "Hartmann-3": Problem(hartmann, 3, 0.05),
    "Hartmann-6": Problem(hartmann, 6, 0.05),
    "Three numbers and a label": Problem(catalysts, 4, 0.05),
}


def ours(pool: pd.DataFrame, y: pd.Series) -> list[int]:
    model = credband.train(pool.loc[y.index].assign(y=y), target="y", holdout=0, progress=False)
    return list(credband.suggest(model, pool.drop(y.index), BATCH, "minimise").index)


def expected_improvement(pool: pd.DataFrame, y: pd.Series) -> list[int]:
    """Within a batch, each pick is believed to measure its mean (Ginsbourger and others)."""
    x, rows = pd.get_dummies(pool).to_numpy(float), list(y.index)
    z = list((y - y.mean()) / y.std())
    kernel = ConstantKernel() * Matern(np.full(x.shape[1], 0.5), (0.03, 30), 2.5)
    process = GaussianProcessRegressor(
        kernel + WhiteKernel(0.01, (1e-6, 1)), n_restarts_optimizer=2, random_state=0
    )
    fitted = process.fit(x[rows], z).kernel_
    for _ in range(BATCH):
        process = GaussianProcessRegressor(fitted.k1, alpha=fitted.k2.noise_level, optimizer=None)
        mean, std = process.fit(x[rows], z).predict(x, return_std=True)
        lead = (mean[rows].min() - mean) / (std + 1e-12)
        gain = std * (lead * stats.norm.cdf(lead) + stats.norm.pdf(lead))
        gain[rows] = -1
        rows.append(int(gain.argmax()))
        z.append(mean[rows[-1]])
    return rows[-BATCH:]


def botorch(pool: pd.DataFrame, y: pd.Series) -> list[int]:
    import torch
    from botorch.acquisition import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf_discrete
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    x, left = torch.tensor(pd.get_dummies(pool).to_numpy(float)), pool.index.drop(y.index)
    model = SingleTaskGP(x[list(y.index)], torch.tensor(-y.to_numpy()[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    rule = qLogNoisyExpectedImprovement(model, x[list(y.index)])
    picks, _ = optimize_acqf_discrete(rule, BATCH, x[list(left)])
    return torch.cdist(picks, x).argmin(1).tolist()


TOOLS = {"credband": ours, "Gaussian process, EI": expected_improvement, "BoTorch qLogNEI": botorch}


def regret(tool: str, name: str, seed: int) -> float:
    """How far the best measured candidate truly is from the best of all."""
    problem, rng = PROBLEMS[name], np.random.default_rng(seed)
    x = rng.random((CANDIDATES, problem.columns))
    truth, pool = problem.truth(x), pd.DataFrame(x).add_prefix("x")
    if problem.truth is catalysts:
        pool["x3"] = np.array(list("ABCD"))[(4 * x[:, 3]).astype(int)]
    y, rows = pd.Series(truth + problem.noise * rng.normal(size=len(x))), list(range(STARTS))
    for _ in range(ROUNDS):
        rows += TOOLS[tool](pool, y[rows])
    return truth[rows].min() - truth.min()


def finished() -> pd.Series:
    if not RESULTS.exists():
        RESULTS.write_text("tool,problem,seed,regret\n")
    key = ["tool", "problem", "seed"]
    return pd.read_csv(RESULTS).drop_duplicates(key, keep="last").set_index(key).regret.sort_index()


def summary(results: pd.Series) -> Iterator[dict[str, str]]:
    for name in PROBLEMS:
        runs = {tool: results[tool, name] for tool in TOOLS}
        yield {"Problem": name} | {t: f"{r.mean():.3f} ± {r.sem():.3f}" for t, r in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=TOOLS, help="a tool to run")
    parser.add_argument("--redo", action="store_true", help="repeat runs that are finished")
    options, done = parser.parse_args(), finished().index
    warnings.simplefilter("ignore")  # the peers' optimisers warn of every bound that they reach
    for run in product(options.only or TOOLS, PROBLEMS, range(SEEDS)):
        if options.redo or run not in done:
            with threadpool_limits(1), RESULTS.open("a") as file:
                pd.DataFrame([[*run, regret(*run)]]).to_csv(
                    file, header=False, index=False, float_format="%.5g"
                )
    if len(results := finished()) == len(TOOLS) * len(PROBLEMS) * SEEDS:
        replace_section("benchmarks.md", "search", markdown(summary(results)))


if __name__ == "__main__":
    main()
