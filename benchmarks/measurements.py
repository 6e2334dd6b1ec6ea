"""Do limits, known errors and batches lead to the truth, on simulated tables where it is known?

python benchmarks/measurements.py
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import credband
from pages import markdown, replace_section
from protocol import data_folder

SEEDS = 8
Figures = dict[str, tuple[float, float]]
"""By name, the figure with the capability and without it."""


def fit(table: pd.DataFrame, **choices: str) -> credband.Model:
    return credband.train(table, target="y", holdout=0, progress=False, **choices)


def held(prediction: credband.Prediction, y: np.ndarray) -> float:
    lower, upper = prediction.interval(0.95)
    return float(np.mean((lower <= y) & (y <= upper)))


def below_a_limit(rng: np.random.Generator) -> Figures:
    """Every other table is a lognormal concentration. Without: the limits as plain numbers."""
    x = pd.DataFrame(rng.uniform(-1, 1, (1150, 2)), columns=["a", "b"])
    centre, scale = 1.2 * x.a + 0.6 * np.sin(3 * x.b), (np.exp, lambda z: 10 + z)[rng.integers(2)]
    z = centre + 0.5 * rng.normal(size=len(x))
    y, edge = scale(z), np.quantile(z[:150], 0.4)
    table = x.assign(y=np.maximum(y, scale(edge)), limit=np.where(z < edge, "left", "none"))[:150]
    truth = stats.norm.sf(edge, centre[150:], 0.5)
    both = [fit(table, **{role: "limit"}).predict(x[150:]) for role in ("censored", "drop")]
    misses = (np.abs(p.exceedance(scale(edge)) - truth).mean() for p in both)
    return {
        "40% of 150 below a limit: error in the chance of exceeding it": (*misses,),
        "The same: true values in the 95% intervals": tuple(held(p, y[150:]) for p in both),
    }


def known_errors(rng: np.random.Generator) -> Figures:
    x, sigma = rng.uniform(0, 6, (540, 1)), rng.permutation(np.geomspace(0.03, 1.5, 40))
    truth = np.sin(x[:, 0] + rng.uniform(0, 6)) + 0.3 * x[:, 0]
    y = truth[:40] + sigma * rng.normal(size=40)
    table = pd.DataFrame({"x": x[:40, 0], "y": y, "error": sigma})
    kernel = ConstantKernel() * Matern(nu=2.5)
    peer = GaussianProcessRegressor(kernel, alpha=sigma**2, n_restarts_optimizer=3, random_state=0)
    theirs = np.linalg.norm(peer.fit(x[:40], y - y.mean()).predict(x[40:]) + y.mean() - truth[40:])
    both = (fit(table, **{role: "error"}).predict(x[40:]).mean for role in ("sigma", "drop"))
    ratios = tuple(np.linalg.norm(mean - truth[40:]) / theirs for mean in both)
    return {
        "40 rows with errors of 0.03 to 1.5: RMSE over a Gaussian process's that has them": ratios
    }


def eight_lots(rng: np.random.Generator) -> Figures:
    """The covariate `purity` is measured once a lot. Without: the lot's column is dropped."""
    lot = np.repeat(np.arange(208), 10)
    x, purity = rng.uniform(-1, 1, len(lot)), rng.normal(size=208)[lot]
    y = 2 * x + 0.5 * purity + rng.normal(size=208)[lot] + 0.3 * rng.normal(size=len(lot))
    table = pd.DataFrame({"x": x, "purity": purity, "lot": lot, "y": y})
    models = [fit(table[:80], **{role: "lot"}) for role in ("group", "drop")]

    def width(model: credband.Model, rows: pd.DataFrame) -> float:
        return float(np.ptp(model.predict(rows).interval(0.95), axis=0).mean())

    return {
        "8 lots: rows of new lots in the 95% intervals": tuple(
            held(model.predict(table[80:]), y[80:]) for model in models
        ),
        "The same: width for a known lot, over that for a new one": tuple(
            width(model, table[:80]) / width(model, table[80:]) for model in models
        ),
    }


def lines() -> Iterator[dict[str, str]]:
    for case in below_a_limit, known_errors, eight_lots:
        runs = [case(np.random.default_rng(seed)) for seed in range(SEEDS)]
        for name in runs[0]:
            figures = np.array([run[name] for run in runs])
            cells = (f"{each.mean():.3f} ± {stats.sem(each):.3f}" for each in figures.T)
            yield dict(zip(("Case", "With", "Without"), (name, *cells), strict=True))
    motors = pd.read_csv(data_folder() / "tables" / "motors.csv").rename(columns={"hours": "y"})
    both = (fit(table) for table in (motors, motors.assign(y=motors.y.str.lstrip(">"))))
    lives = (model.predict([[150]]).quantile([[0.5], [0.025], [0.975]])[:, 0] for model in both)
    cells = ("{:,.0f} ({:,.0f} to {:,.0f})".format(*life) for life in lives)
    name = "motors.csv at 150 degrees: median life in hours, and its 95% interval"
    yield dict(zip(("Case", "With", "Without"), (name, *cells), strict=True))


if __name__ == "__main__":
    replace_section("benchmarks.md", "measurements", markdown(lines()))
