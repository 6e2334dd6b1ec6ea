"""Train by every method and serve once, so that the image holds every kernel compiled.

It also writes the table that it trains on, which is the compose file's sample job.
"""

import sys
from typing import get_args
from unittest.mock import patch

import pandas as pd
from sklearn.datasets import load_diabetes, make_regression

import credband
from credband.gp import paths
from credband.network.warm_start import MOST_ROWS_UNPOLISHED
from credband.recipe import MethodName
from credband.server.running import serve_in_background
from credband.server.settings import ServerSettings

table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
table.to_csv(sys.argv[1], index=False)

for method in get_args(MethodName):
    model = credband.train(table, target="progression", method=method, chains=2, iterations=100)
    model.predict(table).to_frame()
process = credband.train(table, target="progression", family="gp")
process.explain(table[:1])
with patch.object(paths, "MOST_SOLVED", 0):  # as for a long table
    process.explain(table[:1])

# A long table's warm start has a kernel of its own.
x, y = make_regression(2 * MOST_ROWS_UNPOLISHED, n_features=1, noise=10, random_state=0)
long = pd.DataFrame({"x": x[:, 0], "y": y})
credband.train(long, target="y", chains=1, iterations=10, hidden=2, holdout=0)

with serve_in_background(ServerSettings(port=0)):  # the service warms its own kernels as it starts
    pass
