"""How good are the default's predictions, beside the peers on the same splits?

    python benchmarks/accuracy.py [--only credband] [--table yacht] [--redo]

Each fit adds a line to results/accuracy.csv, and a fit that is already there is not repeated.
`accuracy_page.py` turns those lines into the tables and the figure in docs/.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

import credband
from peers import PEERS
from protocol import SMALL, SPLITS, splits

RESULTS = Path(__file__).parent / "results" / "accuracy.csv"
OURS = {"credband": {}, "credband AGESS": {"method": "agess"}, "credband VI": {"method": "vi"}}
KEY = ["tool", "table", "split"]
SCORES = ["nll", "rmse", "crps", "cover_50", "cover_95", "cpu_seconds"]


def measure(tool: str, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    started = time.process_time()
    if tool in PEERS:
        with threadpool_limits(1):
            score = PEERS[tool](train.iloc[:, :-1].to_numpy(), train.iloc[:, -1].to_numpy())
            seconds = time.process_time() - started
            scores = score(test.iloc[:, :-1].to_numpy(), test.iloc[:, -1].to_numpy())
    else:
        model = credband.train(
            train, target=train.columns[-1], holdout=0, progress=False, **OURS[tool]
        )
        seconds = time.process_time() - started
        scores = model.evaluate(test)
        scores |= {"cover_50": scores["coverage"]["0.5"], "cover_95": scores["coverage"]["0.95"]}
    return scores | {"cpu_seconds": seconds}


def finished() -> pd.DataFrame:
    """A later line for the same fit replaces an earlier one."""
    if not RESULTS.exists():
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(",".join(KEY + SCORES) + "\n")
    return pd.read_csv(RESULTS).drop_duplicates(KEY, keep="last").set_index(KEY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=[*OURS, *PEERS], help="a tool to run")
    parser.add_argument("--table", action="append", choices=SPLITS)
    parser.add_argument("--splits", type=int, default=20, help="stop after this many of each table")
    parser.add_argument("--redo", action="store_true", help="repeat fits that are finished")
    options = parser.parse_args()
    done = finished().index
    for tool in options.only or [*OURS, *PEERS]:
        measure(tool, *next(splits("yacht", 1)))  # imports and compiling are not part of a fit
        for table in options.table or (SMALL if OURS.get(tool) else SPLITS):
            for split, (train, test) in enumerate(
                splits(table, min(SPLITS[table], options.splits))
            ):
                if options.redo or (tool, table, split) not in done:
                    scores = measure(tool, train, test)
                    line = ",".join(
                        [tool, table, str(split), *(f"{scores[s]:.5g}" for s in SCORES)]
                    )
                    print(line, flush=True)
                    with RESULTS.open("a") as file:
                        print(line, file=file)


if __name__ == "__main__":
    main()
