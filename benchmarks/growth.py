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

from pages import markdown, replace_section
from protocol import data_folder

PROTEIN, CONCRETE = (data_folder() / "uci" / f"{name}.csv" for name in ("protein", "concrete"))
PACKAGED = Path(__file__).parents[1] / "models" / "concrete.joblib"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
STEP = """
import sys, timeit, numpy
from credband.dataset import open_dataset
from credband.recipe import Recipe
from credband.setting_up import set_up
recipe = Recipe(target=sys.argv[2], likelihood=sys.argv[3])
problem = set_up(open_dataset(sys.argv[1], recipe), recipe).problem
density, x = problem.density(), numpy.random.default_rng(0).normal(0, 0.2, problem.prior.parameters)
print(min(timeit.repeat(lambda: density.gradient(x, x.copy()), number=1, repeat=30)))
"""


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
    header, *rows = PROTEIN.read_text().splitlines(keepends=True)
    target, paths = header.strip().split(",")[-1], {}
    for count in 1000, 45_000, 450_000:
        paths[count] = folder / f"{count}.csv"
        with paths[count].open("w") as file:
            file.write(header)
            file.writelines(rows[at % len(rows)] for at in range(count))
    short, long = (float(run("-c", STEP, paths[n], target, "mixture")[2]) for n in list(paths)[1:])
    yield "A step on 450,000 rows, over one on 45,000", f"{long / short:.1f} times"

    out = "--out", folder / "model.joblib"
    brief = "--iterations", 10, "--chains", 2, "--hidden", 8, *out
    train = "-m", "credband", "train", "--target", target, *brief
    _, small, large = (run(*train, paths[count])[1] for count in (1000, 1000, 450_000))
    table = 450_000 * 8 * len(header.split(",")) / 2**20
    grown = f"{small:.0f} MB + {(large - small) / table:.1f} times the table's {table:.0f} MB"
    yield "Peak memory of `train` on 450,000 rows", grown
    predict = "-m", "credband", "predict", out[1], "--out", folder / "answers.parquet"
    _, few, many = (run(*predict, paths[count])[1] for count in paths)
    yield "Peak memory of `predict` on 45,000 and 450,000 rows", f"{few:.0f} and {many:.0f} MB"

    first_uses = {
        "train": ("train", CONCRETE, "--target", "strength", *out),
        "predict": ("predict", PACKAGED, CONCRETE),
    }
    for name, command in first_uses.items():
        cache = {"NUMBA_CACHE_DIR": str(folder / name)}
        cold, warm = (run("-m", "credband", *command, **cache)[0] for _ in range(2))
        yield f"`{name}` on concrete, the first time and later", f"{cold:.1f} and {warm:.1f} s"
    yield "`credband --help`", f"{run('-m', 'credband', '--help')[0]:.2f} s"

    step = "-c", STEP, paths[45_000], target, "mixture"
    narrow = float(run(*step, **AVX2, NUMBA_CACHE_DIR=str(folder / "avx2"))[2])
    yield "A step compiled for AVX2, over one for AVX-512", f"{narrow / short:.1f} times"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = [{"What": what, "Measured": figure} for what, figure in lines(Path(scratch))]
    replace_section("performance.md", "growth", markdown(table))
