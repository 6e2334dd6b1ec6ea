"""The standard UCI regression benchmark (Hernández-Lobato and Adams; Gal and Ghahramani)."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

SMALL = ("yacht", "concrete", "energy", "wine")
LARGE = ("kin8nm", "naval", "power", "protein")
SPLITS = dict.fromkeys(SMALL, 20) | dict.fromkeys(LARGE, 5)


def data_folder() -> Path:
    if not os.environ.get("CREDBAND_DATA"):
        sys.exit("Set CREDBAND_DATA to the folder of public tables: see docs/benchmarks.md.")
    return Path(os.environ["CREDBAND_DATA"])


def read(name: str) -> pd.DataFrame:
    """The last column is the target."""
    return pd.read_csv(data_folder() / "uci" / f"{name}.csv")


def splits(name: str, count: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The training and test rows of the published index files."""
    table, state = read(name), np.random.RandomState(1)
    for _ in range(count):
        train, test = np.split(state.permutation(len(table)), [round(0.9 * len(table))])
        yield table.iloc[train], table.iloc[test]
