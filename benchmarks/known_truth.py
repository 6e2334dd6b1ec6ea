"""How near does the default come to the true distribution, on simulated tables where it is known?

    python benchmarks/known_truth.py [KIND]...

With kinds named, it prints their lines and leaves the docs alone.
"""

import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section
from strong_peers import PROBABILITIES

SIZES = 25, 60, 150, 400
TESTED = 200
DRAWS, TRUE_QUANTILES = 4000, 400  # a test row's truth is these quantiles of so many draws
LEVELS = np.r_[PROBABILITIES, 0.025, 0.975, 0.0005, 0.9995]
SHORT_BELOW, BLIND_FROM = 0.75, 0.1


def uniform(rng: Generator, rows: int, columns: str = "abc") -> pd.DataFrame:
    return pd.DataFrame(rng.random((rows + TESTED, len(columns))), columns=list(columns))


def with_shifts(rng: Generator, rows: int) -> pd.DataFrame:
    return uniform(rng, rows, "ab").assign(
        shift=rng.choice(["day", "late", "night"], rows + TESTED)
    )


def with_rare_bypass(rng: Generator, rows: int) -> pd.DataFrame:
    """One row in twelve, so that even the shortest table has two."""
    return uniform(rng, rows, "ab").assign(
        valve=np.where(np.arange(rows + TESTED) % 12 == 5, "bypass", "main")
    )


def with_counted_drops(rng: Generator, rows: int) -> pd.DataFrame:
    """The dose runs 1, 2, 3 down the table, as a row number would."""
    drops = np.r_[1 : rows + 1, rng.integers(1, rows + 1, TESTED)]
    return uniform(rng, rows, "a").assign(drops=drops)


def smooth(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(20 + 6 * np.sin(2.5 * x.a) * (1 + x.b) - 3 * x.c**2, 0.8)


def growing_noise(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(50 + 12 * x.a - 5 * x.b, 0.4 * 12**x.a)


def noisy_label(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(30 + 5 * np.sqrt(x.a) + 2 * x.b, np.where(x["shift"] == "night", 2.5, 0.4))


def skew(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.gamma(2.5, np.exp(1 + 1.5 * x.a - x.b * x.c))


def heavy_tails(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return 100 + 8 * np.tanh(3 * x.a - 1) + 4 * x.b + rng.standard_t(2.5, len(x))


def two_humps(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(12 + 3 * x.a + 4 * (rng.random(len(x)) < 0.2 + 0.5 * x.b), 0.5)


def steps(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(15 + 2 * np.digitize(x.a, [0.25, 0.7]) + 1.5 * (x.b > 0.5), 0.5)


def idle_columns(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(8 + 4 * x.d / (0.3 + x.d) + 2 * x.j, 0.4)


def rare_large_values(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    stoppage = (rng.random(len(x)) < 0.04) * rng.uniform(60, 150, len(x))
    return rng.normal(18 + 6 * x.a + 3 * x.b**2 + stoppage, 1)


def rare_regime(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(np.where(x.valve == "bypass", 70 + 10 * x.a, 10 + 4 * x.a + 2 * x.b), 1)


def counted_dose(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(3 + x.a + 8 / (1 + np.exp(4 - 9 * x.drops / x.drops.max())), 0.4)


def seldom_negative(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    """A short table may hold no negative value, though some settings often give one."""
    return rng.normal(0.6 + 7 * x.a * (0.5 + x.b), 1)


def equal_rows(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(40 + 9 * x.a * x.b + 3 * np.cos(4 * x.c), 1.5)


def defects(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.poisson(np.exp(2.5 * x.a * x.b + 0.8 * x.c - 0.7))


def bursts(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.poisson(rng.gamma(1.2, 2 + 9 * x.a**2))


def passes(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return 1 * (rng.logistic(3 - 25 * (x.a - 0.4) ** 2 - 3 * x.b) > 0)


def stars(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return 1 + np.digitize(rng.normal(3 * np.sqrt(x.a) - x.b, 0.6), [0.3, 0.7, 1.5, 2])


def coarse_dial(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return 0.5 * np.round(2 * rng.normal(6 + 2 * x.a + x.b**2, 0.08))


def seldom_claimed(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return (rng.random(len(x)) < 0.1 + 0.4 * x.a) * rng.gamma(2, 100 + 200 * x.b)


def skewed_feature(x: pd.DataFrame, rng: Generator) -> ArrayLike:
    return rng.normal(20 + 2 * x.a + 10 * x.b, 5)


def with_long_tail(rng: Generator, rows: int) -> pd.DataFrame:
    return uniform(rng, rows, "b").assign(a=rng.lognormal(3, 1.5, rows + TESTED))


class Kind(NamedTuple):
    measure: Callable[[pd.DataFrame, Generator], ArrayLike]
    settings: Callable[[Generator, int], pd.DataFrame] = uniform
    """So many training rows, and then the test rows."""
    pasted: float = 0.0
    """The share of the training rows that appear a second time."""


KINDS = {
    kind.measure.__name__: kind
    for kind in (
        Kind(smooth),
        Kind(growing_noise),
        Kind(noisy_label, with_shifts),
        Kind(skew),
        Kind(heavy_tails),
        Kind(two_humps),
        Kind(steps),
        Kind(idle_columns, lambda rng, rows: uniform(rng, rows, "abcdefghijkl")),
        Kind(rare_large_values),
        Kind(rare_regime, with_rare_bypass),
        Kind(counted_dose, with_counted_drops),
        Kind(seldom_negative),
        Kind(equal_rows, pasted=0.7),
        Kind(skewed_feature, with_long_tail),
        *map(Kind, (defects, bursts, passes, stars, coarse_dial, seldom_claimed)),
    )
}


def simulate(name: str, rows: int) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """A training table, the test rows, and each one's true quantiles."""
    kind, rng = KINDS[name], np.random.default_rng([zlib.crc32(name.encode()), rows])
    x = kind.settings(rng, rows)
    table, test = x[:rows].assign(y=kind.measure(x[:rows], rng)), x[rows:]
    draws = np.reshape(
        np.asarray(kind.measure(test.loc[test.index.repeat(DRAWS)], rng)), (-1, DRAWS)
    )
    every = DRAWS // TRUE_QUANTILES
    table = pd.concat([table, table[: round(kind.pasted * rows)]], ignore_index=True)
    return table, test, np.sort(draws)[:, every // 2 :: every]


def ours(table: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    model = credband.train(table, target="y", holdout=0, progress=False)
    return model.predict(test).quantile(LEVELS[:, None]).T


def gaussian_process(table: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """Matérn 5/2 with a length for each input, and one level of noise."""
    x, rows = pd.get_dummies(pd.concat([table.drop(columns="y"), test]), dtype=float), len(table)
    x = StandardScaler().fit(x[:rows]).transform(x)
    matern = Matern(np.full(x.shape[1], x.shape[1] ** 0.5), (0.05, 1000), nu=2.5)
    peer = GaussianProcessRegressor(ConstantKernel() * matern + WhiteKernel(0.1), normalize_y=True)
    mean, std = peer.fit(x[:rows], table.y).predict(x[rows:], return_std=True)
    return stats.norm.ppf(LEVELS, mean[:, None], std[:, None])


TOOLS = {"credband": ours, "GP": gaussian_process}


def expected_crps(quantiles: np.ndarray, truth: np.ndarray) -> float:
    """Twice the mean pinball loss at `PROBABILITIES`, over the rows and all of their truth."""
    miss = truth[:, :, None] - quantiles[:, None, :]
    return 2 * float((PROBABILITIES * miss.mean(1) - np.minimum(miss, 0).mean(1)).mean())


def score(quantiles: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The quantiles are rows x `LEVELS`."""
    body, ends = np.split(quantiles, [len(PROBABILITIES)], axis=1)
    in_95, in_999 = (
        ((ends[:, [at]] <= truth) & (truth <= ends[:, [at + 1]])).mean(1) for at in (0, 2)
    )
    least = expected_crps(np.quantile(truth, PROBABILITIES, axis=1, method="hazen").T, truth)
    return {
        "regret": expected_crps(body, truth) / least,
        "short": np.mean(in_95 < SHORT_BELOW),
        "blind": np.mean(in_999 <= 1 - BLIND_FROM),
    }


def measure(name: str, rows: int) -> dict[str, dict[str, float]]:
    table, test, truth = simulate(name, rows)
    return {tool: score(forecast(table, test), truth) for tool, forecast in TOOLS.items()}


def line(title: str, tables: list[dict[str, dict[str, float]]]) -> dict[str, str]:
    cells = {"Kind": title}
    for tool in TOOLS:
        scores = pd.DataFrame([each[tool] for each in tables])
        cells[f"{tool}: regret"] = f"{stats.gmean(scores.regret):.2f}"
        cells |= {f"{tool}: {name}": f"{scores[name].mean():.3f}" for name in ("short", "blind")}
    return cells


def lines(names: list[str]) -> Iterator[dict[str, str]]:
    everything = []
    for name in names:
        everything += (tables := [measure(name, rows) for rows in SIZES])
        yield line(f"`{name}`", tables)
    yield line("**All**", everything)


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in KINDS]:
        sys.exit(f"There is no kind {unknown[0]}. The kinds are {', '.join(KINDS)}.")
    for category in ConvergenceWarning, credband.CredbandWarning:
        warnings.simplefilter("ignore", category)
    with threadpool_limits(1):
        text = markdown(lines(sys.argv[1:] or list(KINDS)))
    if sys.argv[1:]:
        print(text)
    else:
        replace_section("benchmarks.md", "truth", text)
