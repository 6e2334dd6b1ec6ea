"""Do inverse predictions, tolerance bounds and totals keep their promises? Does a direction help?

    python benchmarks/answers.py [promises|directions]...

Each simulated table has 20 to 100 rows, and a known truth.
"""

import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section
from strong_peers import PROBABILITIES, Forecast, catboost

TABLES, ASKED, SUMMED = 48, 20, 50
Curve = Callable[[np.ndarray], np.ndarray]
CURVES: dict[str, Curve] = {  # each rises by about 10 from 0 to 1
    "line": lambda x: 10 * x,
    "saturating": lambda x: 13 * x / (0.3 + x),
    "sigmoid": lambda x: 10 / (1 + np.exp(-7 * (x - 0.5))),
    "accelerating": lambda x: np.expm1(2.4 * x),
}


def fit(table: pd.DataFrame, **choices: str) -> credband.Model:
    return credband.train(table, target="y", holdout=0, progress=False, **choices)


def tables() -> Iterator[tuple[str, Generator, int, float]]:
    """Each one's curve, generator, number of rows and noise."""
    for seed in range(TABLES):
        rng = np.random.default_rng(seed)
        yield list(CURVES)[seed % len(CURVES)], rng, rng.integers(20, 101), rng.uniform(0.2, 1)


def promises_of(name: str, rng: Generator, rows: int, noise: float) -> dict[str, float]:
    curve, x, asked = CURVES[name], rng.random(rows), rng.uniform(0.15, 0.85, ASKED)
    y, measured = (rng.normal(curve(each), noise) for each in (x, asked))
    model = fit(pd.DataFrame({"x": x, "y": y}))
    found = model.invert(pd.DataFrame({"y": measured}), "x")
    reached = model.invert(pd.DataFrame({"y": curve(asked)}), "x", of="mean")
    prediction = model.predict(asked[:, None])
    bound = prediction.quantile_bounds(0.05, 0.95)[0]
    summed = rng.random(SUMMED)
    low, high = model.predict(summed[:, None]).total().interval()
    truth = stats.norm(curve(summed).sum(), noise * SUMMED**0.5)
    scores = {
        "invert": np.mean((found.lower <= asked) & (asked <= found.upper)),
        "mean": np.mean((reached.lower <= asked) & (asked <= reached.upper)),
        "bound": np.mean(bound <= curve(asked) + noise * stats.norm.ppf(0.05)),
        "total": truth.cdf(high) - truth.cdf(low),
    }
    if name == "line":
        widths = {"invert": found.upper - found.lower, "mean": reached.upper - reached.lower}
        widths |= {"bound": prediction.mean - bound, "total": high - low}
        usual = classical_widths(x, y, asked, summed)
        scores |= {f"{key} width": np.median(widths[key] / usual[key]) for key in widths}
    return scores


def classical_widths(
    x: np.ndarray, y: np.ndarray, asked: np.ndarray, summed: np.ndarray
) -> dict[str, np.ndarray]:
    """From least squares. That of a tolerance bound is its distance from the line."""
    slope, level = np.polyfit(x, y, 1)
    freedom = len(x) - 2
    std = np.sqrt(np.square(y - level - slope * x).sum() / freedom)
    across = 2 * stats.t.ppf(0.975, freedom) * std

    def leverage(at: np.ndarray) -> np.ndarray:
        return (1 + np.square(at - x.mean()) / x.var()) / len(x)

    root = np.sqrt(leverage(asked))
    return {
        "invert": across * np.sqrt(1 + root**2) / slope,
        "mean": across * root / slope,
        "bound": std * root * stats.nct.ppf(0.95, freedom, stats.norm.ppf(0.95) / root),
        "total": across * np.sqrt(len(summed) + len(summed) ** 2 * leverage(summed.mean())),
    }


def promises() -> Iterator[dict[str, str]]:
    scores = pd.DataFrame([promises_of(*table) for table in tables()])
    for key, title in {
        "invert": "`invert`: the true value is in the 95% interval",
        "mean": 'The same, `of="mean"`',
        "bound": "A 95/95 lower bound is below the true quantile",
        "total": f"`total` of {SUMMED} rows: the sum is in the 95% interval",
    }.items():
        held, width = scores[key], scores[f"{key} width"].dropna()
        yield {
            "Answer": title,
            "How often": f"{held.mean():.3f} ± {held.sem():.3f}",
            "Width on lines: median, highest": f"{width.median():.2f}, {width.max():.2f}",
        }


def directions_of(name: str, rng: Generator, rows: int, noise: float) -> dict[str, float]:
    x = pd.DataFrame(rng.random((rows + 200, 3)), columns=["up", "down", "free"])
    truth = CURVES[name](x.up) * (1 - 0.4 * x.down) + 2 * np.sin(rng.uniform(1, 5) * x.free)
    y, test = rng.normal(truth, noise), x[rows:]
    table = x[:rows].assign(y=y[:rows])
    models = {"with": fit(table, increasing="up", decreasing="down"), "without": fit(table)}
    forecasts = {"CatBoost": catboost(x[:rows], y[:rows], monotone_constraints=[1, -1, 0])(test)}
    scores = {}
    for key, model in models.items():
        prediction, wide = model.predict(test), 3 * test - 1
        forecasts[key] = Forecast(prediction.mean, prediction.quantile(PROBABILITIES[:, None]).T)
        gains = [model.contrast(a, a.assign(up=a.up + 0.05)).mean for a in (test, wide)]
        scores[f"{key} wrong"] = np.mean(np.concatenate(gains) < 0)
    return scores | {key: each.by_row(y[rows:]).crps.mean() for key, each in forecasts.items()}


def directions() -> Iterator[dict[str, str]]:
    scores = pd.DataFrame([directions_of(*table) for table in tables()])
    titles = {
        "with": "With the directions",
        "without": "Without",
        "CatBoost": "CatBoost, with them",
    }
    for key, title in titles.items():
        logs, wrong = np.log(scores[key] / scores.without), scores.get(f"{key} wrong")
        yield {
            "Model": title,
            "CRPS over that without": f"{np.exp(logs.mean()):.3f} ± {logs.sem():.3f}",
            "Contrasts of the wrong sign": "" if wrong is None else f"{wrong.mean():.1%}",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore", credband.CredbandWarning)
    sections = {"promises": promises, "directions": directions}
    with threadpool_limits(1):
        for section in sys.argv[1:] or sections:
            replace_section("benchmarks.md", section, markdown(sections[section]()))
