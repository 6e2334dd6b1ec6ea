"""How do time and memory grow with the table, and what does the first use cost?

python benchmarks/growth.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pages import markdown, replace_section
from protocol import data_folder

PROTEIN, CONCRETE = (data_folder() / "uci" / f"{name}.csv" for name in ("protein", "concrete"))
STEP = Path(__file__).with_name("step.py")


def run(*arguments: object, **environment: str) -> tuple[float, float, str]:
    """Python's seconds by the clock, its peak memory in MB, and its output."""
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **quiet) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def lines(folder: Path) -> Iterator[tuple[str, str]]:
    # Copies of a row would count once, so each gets a little noise.
    protein, rng, paths = pd.read_csv(PROTEIN), np.random.default_rng(0), {}
    target = protein.columns[-1]
    for count in 1000, 45_000, 450_000:
        rows = protein.iloc[np.arange(count) % len(protein)]
        paths[count] = folder / f"{count}.csv"
        (rows * rng.normal(1, 0.01, rows.shape)).to_csv(
            paths[count], index=False, float_format="%.6g"
        )
    short, long = (float(run(STEP, paths[n], target)[2]) for n in list(paths)[1:])
    yield "A step on 450,000 rows, over one on 45,000", f"{long / short:.1f} times"

    out = "--out", folder / "model.joblib"
    brief = "--family", "blend", "--iterations", 10, "--chains", 2, "--hidden", 8, "--holdout", 0
    models = {count: folder / f"{count}.joblib" for count in paths}
    train = "-m", "credband", "train", "--target", target, *brief
    fits = [run(*train, paths[count], "--out", models[count]) for count in (1000, *paths)]
    (_, small, _), (sooner, *_), (later, large, _) = fits[1:]
    yield "All of a fit but its sampling, on those two", f"{sooner:.0f} and {later:.0f} s"
    sizes = (f"{models[count].stat().st_size / 1e6:.1f}" for count in list(paths)[1:])
    yield "Their files", f"{' and '.join(sizes)} MB"
    table = 450_000 * 8 * protein.shape[1] / 2**20
    grown = f"{small:.0f} MB + {(large - small) / table:.1f} times the table's {table:.0f} MB"
    yield "Peak memory of `train` on 450,000 rows", grown
    predict = "-m", "credband", "predict", models[1000], "--out", folder / "answers.parquet"
    few, many = (run(*predict, paths[count]) for count in list(paths)[1:])
    figures = f"{few[0]:.0f} and {many[0]:.0f} s, in {few[1]:.0f} and {many[1]:.0f} MB"
    yield "`predict` on 45,000 and 450,000 rows", figures
    limited = "-m", "credband", "train", PROTEIN, "--target", target, *out, "--time-limit"
    yield "`train --time-limit 45` on protein", f"{run(*limited, 45)[0]:.0f} s"

    first_uses = {
        "train": ("train", CONCRETE, "--target", "strength", *out),
        "predict": ("predict", out[1], CONCRETE),
    }
    for name, command in first_uses.items():
        cache = {"NUMBA_CACHE_DIR": str(folder / name)}
        cold, warm = (run("-m", "credband", *command, **cache)[0] for _ in range(2))
        yield f"`{name}` on concrete, the first time and later", f"{cold:.1f} and {warm:.1f} s"
    yield "`credband --help`", f"{run('-m', 'credband', '--help')[0]:.2f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = [{"What": what, "Measured": figure} for what, figure in lines(Path(scratch))]
    replace_section("performance.md", "growth", markdown(table))
