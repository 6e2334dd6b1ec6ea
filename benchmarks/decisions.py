"""Are contrasts, explanations and optimised rows right, where the truth is known?

python benchmarks/decisions.py
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import shap
from scipy import stats
from threadpoolctl import threadpool_limits

import credband
from pages import markdown, replace_section
from protocol import read

SEEDS, SIZES, NOISE = 4, (30, 100, 400), 0.3
TRUTHS = (
    lambda x: 3 * x.a + 2 * x.b - 4 * (x.c - 0.5) ** 2,
    lambda x: 2 * np.sin(3 * x.a * x.b) + 2 * x.a + np.sin(6 * x.c),
    lambda x: 3 * x.a + (x.b > 0.6) + 2 * np.exp(-8 * ((x.c - 0.7) ** 2 + (x.d - 0.3) ** 2)),
)


def simulate(truth, size: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    x, a, b = (pd.DataFrame(rng.random((n, 4)), columns=list("abcd")) for n in (size, 300, 300))
    table = x.assign(y=truth(x) + NOISE * rng.normal(size=size))
    model, found = credband.train(table, target="y", holdout=0, progress=False), {}
    nudged = a + 0.05 * np.eye(4)[rng.integers(4, size=len(a))] * np.sign(0.5 - a)
    for name, other in ("any two rows", b), ("rows 5% of one range apart", nudged):
        (lower, upper), gain = model.contrast(a, other).interval(0.95), truth(other) - truth(a)
        held = (lower <= gain) & (gain <= upper)
        found[f"True differences in a contrast's 95% interval: {name}"] = held.mean()
    least = truth(a).quantile(0.6)
    rows = credband.optimise(model, minimise="a", require=f"y > {least}")
    if len(rows := rows[rows.probability >= 0.95]):
        passing = stats.norm.sf(least, truth(rows), NOISE)
        found["True chance that a row optimised at 95% meets its requirement"] = passing.mean()
    return found


def on_concrete() -> Iterator[tuple[str, str]]:
    table = read("concrete")
    model, rows = credband.train(table, target="strength", holdout=0), table.iloc[::52, :-1]
    few = table[["cement", "slag", "fly_ash", "water", "age", "strength"]]
    for fitted in credband.train(few, target="strength", holdout=0), model:
        x, background = rows[fitted.features].to_numpy(), fitted.encoder.background
        peer = shap.ExactExplainer(lambda points, m=fitted: m.predict(points).mean, background)
        exact = peer(x, silent=True).values
        gap = np.linalg.norm(fitted.explain(x).values - exact) / np.linalg.norm(exact)
        yield f"Shapley values of {x.shape[1]} features: RMS gap to shap's exact ones", f"{gap:.2%}"
    seconds = []
    for explain in model.explain, lambda row: peer(row, silent=True):
        started = time.perf_counter()
        for row in x:
            explain(row[None])
        seconds.append(1000 * (time.perf_counter() - started) / len(x))
    yield "Explaining a row of concrete, and shap's time", "{:.0f} ms, {:.0f} ms".format(*seconds)

    where = f"--where water/cement<=0.6 --where {'+'.join(model.features[:-1])}=2350"
    job = f"--minimise cement --require strength>40 --fix age=28 {where}"
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "concrete.joblib"))
        started = time.perf_counter()
        command = [sys.executable, "-m", "credband", "optimise", path, *job.split()]
        subprocess.run(command, check=True, capture_output=True)
    yield "The command that optimises the concrete mix", f"{time.perf_counter() - started:.1f} s"


def lines() -> Iterator[tuple[str, str]]:
    runs = pd.DataFrame([simulate(*case) for case in product(TRUTHS, SIZES, range(SEEDS))])
    for name, figures in runs.items():
        yield name, f"{figures.mean():.3f} ± {figures.sem():.3f}, on {figures.count()} tables"
    yield from on_concrete()


if __name__ == "__main__":
    with threadpool_limits(1):
        table = markdown({"What": what, "Measured": figure} for what, figure in lines())
    replace_section("benchmarks.md", "decisions", table)
