"""Train by every method and serve once, so that the image holds every kernel compiled.

It also writes the table that it trains on, which is the compose file's sample job.
"""

import sys
from dataclasses import replace
from typing import get_args
from unittest.mock import patch

import pandas as pd
from sklearn.datasets import load_diabetes, make_regression

import credband
from credband.families.gp import paths
from credband.families.network.warm_start import MOST_ROWS_UNPOLISHED
from credband.model.ensemble import Ensemble
from credband.recipe import MethodName
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
table.to_csv(sys.argv[1], index=False)

for method in get_args(MethodName):
    brief = {"method": method, "chains": 2, "iterations": 100}
    model = credband.train(table, target="progression", family="network", **brief)
    model.predict(table).to_frame()
credband.train(table, target="progression", family="linear", holdout=0)
process = credband.train(table, target="progression", family="gp")
process.explain(table[:1])
with patch.object(paths, "MOST_SOLVED", 0):  # as for a long table
    process.explain(table[:1])

# A default fit may give one family all the weight, so this blend is made by hand.
halves = tuple(each.ensemble.lead._replace(weight=0.5) for each in (model, process))
replace(model, ensemble=Ensemble(halves)).predict(table).to_frame()

for kind, step in ("count", 10), ("ordinal", 100), ("binary", 200):
    coarse = table.assign(progression=table.progression // step)
    discrete = credband.train(coarse[:60], target="progression", target_type=kind, holdout=0)
    discrete.predict(table).to_frame()

# A long table's warm start has a kernel of its own.
x, y = make_regression(2 * MOST_ROWS_UNPOLISHED, n_features=1, noise=10, random_state=0)
long = pd.DataFrame({"x": x[:, 0], "y": y})
credband.train(long, target="y", chains=1, iterations=10, hidden=2, holdout=0)

with serve_in_background(ServerSettings(port=0)):  # the service warms its own kernels as it starts
    pass
