"""Does calibrating restore the coverage, and do the findings stay quiet on a sound model?

python benchmarks/monitoring.py
"""

import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from mapie.regression import TimeSeriesRegressor
from mapie.subsample import BlockBootstrap
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section
from protocol import data_folder

TRIALS = 200
STEPS = (0.0, 0.01, 0.04)  # of adaptive conformal inference


def interval_line(name: str, lower: np.ndarray, upper: np.ndarray, y: np.ndarray) -> dict[str, str]:
    """Gneiting and Raftery's interval score, at 90%."""
    beyond = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return {
        "Method": name,
        "In 90%": f"{np.mean(beyond == 0):.3f}",
        "Median width": f"{np.median(upper - lower):,.0f}",
        "Interval score": f"{np.mean(upper - lower + 20 * beyond):,.0f}",
    }


def bikes() -> Iterator[dict[str, str]]:
    """Trained on 2011. Each week of 2012, from its 36th day on, is predicted from earlier days."""
    table = pd.read_csv(data_folder() / "tables" / "bike-day.csv")
    table = table.drop(columns=["casual", "registered", "yr"])
    weeks, y = range(400, len(table), 7), table.cnt.to_numpy()
    for which, days in ("", table), (", without the date", table.drop(columns="dteday")):
        model = credband.train(days[:365], target="cnt", holdout=0, progress=False)
        yield interval_line(
            f"Not calibrated{which}", *model.predict(days[400:]).interval(0.9), y[400:]
        )
        for window in 30, 60:
            models = (model.calibrate(days[max(day - window, 365) : day]) for day in weeks)
            ends = [
                m.predict(days[day : day + 7]).interval(0.9)
                for m, day in zip(models, weeks, strict=True)
            ]
            yield interval_line(f"Calibrated on {window} days{which}", *np.hstack(ends), y[400:])
    x = table.drop(columns=["dteday", "cnt"]).to_numpy(float)
    for step in STEPS:
        blocks = BlockBootstrap(n_resamplings=20, n_blocks=10, overlapping=False, random_state=0)
        forest = RandomForestRegressor(50, random_state=0)
        peer = TimeSeriesRegressor(forest, "aci", blocks, agg_function="mean").fit(x[:365], y[:365])
        ends, asked = [], {"ensemble": True, "confidence_level": 0.9}
        for day in range(365, len(table), 7):
            rows, truths = x[day : day + 7], y[day : day + 7]
            ends.append(peer.predict(rows, **asked, allow_infinite_bounds=True)[1][:, :, 0].T)
            peer.adapt_conformal_inference(rows, truths, step, **asked)
            peer.update(rows, truths, ensemble=True)
        lower, upper = np.hstack(ends)[:, 35:].clip(0, 2 * y.max())  # in place of infinity
        yield interval_line(f"MAPIE's adaptive conformal, step {step:g}", lower, upper, y[400:])


def simulated(rng: np.random.Generator, rows: int, wrong: bool = False) -> pd.DataFrame:
    x = pd.DataFrame(rng.uniform(-1, 1, (rows, 4)), columns=list("abcd"))
    noise = (0.3 + 0.2 * x.c) * rng.normal(size=rows)
    y = (
        8 - 3 * x.a * x.d + 2 * rng.exponential(size=rows)
        if wrong
        else np.sin(2 * x.a) + x.b + noise
    )
    return x.assign(kind=rng.choice(list("uvwxyz"), rows), y=y)


def guarantees() -> Iterator[tuple[str, str]]:
    rng = np.random.default_rng(0)
    models = [
        credband.train(simulated(rng, 400), target="y", holdout=0, progress=False) for _ in range(4)
    ]
    for name, wrong in ("a sound", False), ("a badly wrong", True):
        held = []
        for trial in range(TRIALS):
            model, rows = (
                models[trial % 4].calibrate(simulated(rng, 100, wrong)),
                simulated(rng, 1000, wrong),
            )
            lower, upper = model.predict(rows).interval(0.9)
            held.append(np.mean((lower <= rows.y) & (rows.y <= upper)))
        figure = f"{np.mean(held):.3f} ± {np.std(held) / TRIALS**0.5:.3f}"
        yield f"Coverage at 90% of {name} model, calibrated on 100 rows", figure
    started = time.perf_counter()
    models[0].calibrate(simulated(rng, 1000))
    yield "Calibrating on 1,000 rows", f"{time.perf_counter() - started:.2f} s"
    for rows in 50, 300, 2000:
        runs = (models[trial % 4].evaluate(simulated(rng, rows)) for trial in range(TRIALS))
        codes = [warning["code"] for run in runs for warning in run["warnings"]]
        shares = (f"{codes.count(code) / TRIALS:.1%}" for code in ("biased", "uneven_coverage"))
        yield f"False `biased`, and `uneven_coverage`, on {rows:,} rows", ", ".join(shares)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="mapie")  # a notice of a change, at every update
    with threadpool_limits(1):
        table = markdown({"What": what, "Measured": figure} for what, figure in guarantees())
        replace_section("benchmarks.md", "guarantees", table)
        replace_section("benchmarks.md", "bikes", markdown(bikes()))
