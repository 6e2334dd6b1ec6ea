"""Reading and surveying a clean CSV, beside `pandas.read_csv`.

python benchmarks/reading.py
"""

import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from credband.features.survey import survey_table
from credband.recipe import Recipe
from pages import markdown, replace_section

ROWS, REPEATS = 200_000, 15


def tables() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 10)), columns=[*"abcdefghi", "y"])
    mixed = numbers.round(4).assign(
        a=lambda table: table.a.mask(rng.random(ROWS) < 0.05),
        b=rng.choice(["Oslo", "Zurich", "Porto"], ROWS),
        c=rng.choice([None, *(f"lot {at}" for at in range(50))], ROWS),
        d=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, ROWS), "D"),
    )
    return {
        "10 columns of numbers, in full": numbers,
        "The same, to four decimals": numbers.round(4),
        "10 columns, with labels, dates and blanks": mixed,
        "The same, with an accent in a label": mixed.replace({"b": {"Zurich": "Zürich"}}),
        "With a name for each row": mixed.assign(name=[f"S{at}" for at in range(ROWS)]),
    }


def lines(path: Path) -> Iterator[dict[str, str]]:
    readers = partial(survey_table, path, Recipe(target="y")), partial(pd.read_csv, path)
    for title, table in tables().items():
        table.to_csv(path, index=False)
        runs = [
            [timeit.timeit(read, timer=time.process_time, number=1) for read in readers]
            for _ in range(REPEATS)
        ]
        ours, theirs = np.min(runs, axis=0)
        times = {"Ours": f"{ours:.2f} s", "`pandas.read_csv`": f"{theirs:.2f} s"}
        yield {"Table": title, **times, "Ratio": f"{ours / theirs:.1f} times as long"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        replace_section("performance.md", "reading", markdown(lines(Path(scratch, "table.csv"))))
