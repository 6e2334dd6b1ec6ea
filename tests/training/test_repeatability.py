import subprocess
import sys

FIT = """
import sys, numpy as np, pandas as pd, credband
table = pd.DataFrame(np.random.default_rng(0).random((300, 9))).add_prefix("x")
table["y"] = np.sin(5 * table.x0) * table.x1 + 0.01 * table.pop("x8")
short = {"target": "y", "holdout": 0, "likelihood": "normal", "chains": 1, "draws": 8}
for family in sys.argv[1:]:
    model = credband.train(table, family=family, iterations=5000, progress=False, **short)
print(model.draws.tobytes().hex())
"""


def last_draws(*families):
    command = [sys.executable, "-c", FIT, *families]
    return subprocess.run(command, capture_output=True, check=True).stdout


def test_the_draws_do_not_depend_on_which_kernels_were_loaded_before():
    assert last_draws("network") == last_draws("gp", "network")
