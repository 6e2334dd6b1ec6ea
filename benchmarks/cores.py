"""What do a second core and a holdout do to a default fit's time?

python benchmarks/cores.py
"""

import os
import time
from collections.abc import Iterator
from unittest.mock import patch

import pandas as pd

import credband
from pages import markdown, replace_section
from protocol import splits

ROUNDS = 2


def seconds(table: pd.DataFrame, holdout: float, cores: int) -> float:
    with patch.dict(os.environ, LOKY_MAX_CPU_COUNT=str(cores)):
        started = time.perf_counter()
        credband.train(table, target="strength", holdout=holdout, progress=False)
        return time.perf_counter() - started


def lines() -> Iterator[dict[str, str]]:
    whole, _ = next(splits("concrete", 1))
    for table in whole, whole[:60]:
        ways = (0, 1), (0, 2), (0.2, 2)
        turns = [[seconds(table, *way) for way in ways] for _ in range(ROUNDS)]
        one, two, checked = map(min, zip(*turns, strict=True))
        yield {
            "Rows of concrete": str(len(table)),
            "One core": f"{one:.2f} s",
            "Two cores": f"{two:.2f} s",
            "Ratio": f"{one / two:.2f}",
            "Two cores, with the holdout": f"{checked:.2f} s",
        }


if __name__ == "__main__":
    replace_section("performance.md", "cores", markdown(lines()))
