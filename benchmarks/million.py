"""A million rows of 20 columns: the time, the memory, and the CRPS beside LightGBM's.

python benchmarks/million.py
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping

import credband
from growth import run
from pages import markdown, replace_section
from strong_peers import PROBABILITIES, Forecast

ROWS, TESTED = 1_000_000, 10_000


def simulated(rows: int, seed: int) -> pd.DataFrame:
    """With a step and a kink, which suit trees, and with noise that varies."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 20))
    x[:, 15:] = x[:, 15:] > 0.5
    mean = 10 * np.sin(x[:, 0] * x[:, 1] / 2) + 3 * np.abs(x[:, 2]) + np.sin(3 * x[:, 10])
    mean += 2 * x[:, 3] + 4 * (x[:, 4] > 0.3) * x[:, 15] + x[:, 5:10].sum(1) / 2
    y = mean + (0.5 + np.abs(x[:, 11])) * rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y).round(4)


def boosted(table: pd.DataFrame, rows: pd.DataFrame) -> Forecast:
    x, y, cut = table.drop(columns="y"), table.y, len(table) // 10
    mean = LGBMRegressor(n_estimators=3000, num_leaves=127, learning_rate=0.08, verbose=-1)
    mean.fit(x[cut:], y[cut:], eval_set=(x[:cut], y[:cut]), callbacks=[early_stopping(50, False)])
    errors, half = y[:cut] - mean.predict(x[:cut]), cut // 2
    size = LGBMRegressor(min_child_samples=200, verbose=-1).fit(x[:half], errors[:half].abs())
    shape = np.quantile(errors[half:] / size.predict(x[half:cut]), PROBABILITIES)
    centre = mean.predict(rows)
    return Forecast(centre, centre[:, None] + np.outer(size.predict(rows), shape))


def lines(folder: Path) -> Iterator[dict[str, str]]:
    test, path, out = simulated(TESTED, 1), folder / "table.csv", folder / "model.joblib"
    rows = test.drop(columns="y")

    def line(tool: str, forecast: Forecast, seconds: float, memory: str) -> dict[str, str]:
        scores = forecast.by_row(test.y.to_numpy()).mean()
        figures = {"CRPS": f"{scores.crps:.3f}", "In 95%": f"{scores.cover_95:.3f}"}
        return {"Tool": tool, **figures, "Seconds": f"{seconds:.0f}", "Peak memory": memory}

    simulated(ROWS, 0).to_csv(path, index=False)
    seconds, megabytes, _ = run("-m", "credband", "train", path, "--target", "y", "--out", out)
    prediction = credband.load(out).predict(rows)
    ours = Forecast(prediction.mean, prediction.quantile(PROBABILITIES[:, None]).T)
    yield line("credband", ours, seconds, f"{megabytes:,.0f} MB")
    started = time.perf_counter()
    theirs = boosted(pd.read_csv(path), rows)
    yield line("LightGBM, conformal", theirs, time.perf_counter() - started, "not measured")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        replace_section("performance.md", "million", markdown(lines(Path(scratch))))
