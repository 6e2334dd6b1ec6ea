"""The whole loop of docs/runbook.md, on made-up rows: `python examples/watch_and_calibrate.py`.

It starts a service of its own on loopback. The instrument then drifts.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import credband

rng = np.random.default_rng(0)


def measure(rows: int, drift: float) -> pd.DataFrame:
    dose = rng.uniform(0, 10, rows)
    return pd.DataFrame({"dose": dose, "signal": drift + dose**0.5 + rng.normal(0, 0.1, rows)})


def roll_out(model: credband.Model, path: Path, client: credband.Client) -> None:
    model.save(path)
    while client.describe(path.stem).version != model.version:
        time.sleep(0.1)


def watch(stage: str, client: credband.Client, rows: pd.DataFrame) -> None:
    scores = client.outcomes(rows, model="assay")
    codes = [warning["code"] for warning in scores.warnings]
    print(f"{stage}: 90% intervals held {scores.coverage['0.9']:.0%}, with warnings {codes}")


def run(original: credband.Model, path: Path, client: credband.Client) -> None:
    watch("At release", client, measure(100, drift=0))
    watch("After the drift", client, recent := measure(100, drift=1))

    candidate = original.calibrate(recent)
    gate = candidate.evaluate(measure(60, drift=1), against=original)
    if {"worse", "schema_change", "biased"} & {warning["code"] for warning in gate["warnings"]}:
        sys.exit("The gate failed, so the original stays.")
    roll_out(candidate, path, client)
    watch("Calibrated", client, measure(100, drift=1))

    roll_out(original, path, client)  # the instrument is mended
    watch("Rolled back", client, measure(100, drift=0))


with tempfile.TemporaryDirectory() as folder:
    original = credband.train(measure(150, drift=0), target="signal", holdout=0, effort="quick")
    original.save(path := Path(folder, "assay.joblib"))
    command = [sys.executable, "-m", "credband", "serve", folder, "--port=0", "--no-access-log"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in service.stderr)
            with credband.Client(next(filter(None, found))[0]) as client:
                run(original, path, client)
        finally:
            service.terminate()
