"""Whatever is written from a private file is private."""

import os
import pickle
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest

import credband
from credband.io.table import rereadable

BRIEF = {"target": "y", "family": "network", "iterations": 20, "chains": 1, "hidden": 2}
FLAGS = " ".join(f"--{name} {value}" for name, value in BRIEF.items())


@pytest.fixture(autouse=True)
def files(usual_umask, run, table, model_path):
    shutil.copyfile(model_path, "m.joblib")
    table.head(60).assign(y=table.y + 0.1).to_csv("table.csv", index=False)
    Path("table.csv").chmod(0o644)
    table.head(2).astype(object).assign(a=[0, "bad"]).to_csv("bad.csv", index=False)
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")


def modes(pattern="out*"):
    found = (each for path in Path().glob(pattern) for each in (path, *path.glob("*")))
    return {stat.S_IMODE(path.stat().st_mode) & 0o666 for path in found}


@pytest.mark.parametrize(
    ("private", "command"),
    [
        ("table.csv", f"train table.csv {FLAGS} --out out.joblib --report out.html"),
        ("m.joblib", "train table.csv --recipe m.joblib --holdout 0 --out out.joblib"),
        ("m.joblib", "calibrate m.joblib table.csv --out out.joblib"),
        ("table.csv", "calibrate m.joblib table.csv --out out.joblib"),
        ("table.csv", "evaluate m.joblib table.csv --report out.html"),
        ("table.csv", f"compare table.csv {FLAGS} --method vi --folds 2 --report out.html"),
        ("m.joblib", "explain m.joblib --report out.html"),
        ("m.joblib", "predict m.joblib table.csv --out out.parquet"),
        ("bad.csv", "predict m.joblib bad.csv --out out.csv --rejects out-rejects.csv"),
        ("m.joblib", "predict m.joblib parts --out out"),
        ("parts", "predict m.joblib parts --out out"),
        ("table.csv", "suggest m.joblib table.csv --count 1 --out out.csv"),
        ("m.joblib", "optimise m.joblib --maximise y --out out.csv"),
    ],
    ids=lambda text: text.split()[0],
)
def test_a_command_keeps_a_private_source_private(run, private, command):
    Path(private).chmod(0o700)
    assert run(*command.split()).status == 0
    assert modes() == {0o600}


def test_public_sources_give_public_files_until_one_is_private(run):
    assert run("predict", "m.joblib", "parts", "--out", "out").status == 0
    assert run("calibrate", "m.joblib", "table.csv", "--out", "out.joblib").status == 0
    assert modes() == {0o644}
    Path("table.csv").chmod(0o600)
    assert run("calibrate", "m.joblib", "table.csv", "--out", "out.joblib").status == 0
    assert modes("out.joblib") == {0o600}


def test_a_model_in_python_remembers_who_could_read_its_sources():
    frame, public = pd.read_csv("table.csv"), credband.load("m.joblib")
    credband.train(frame, holdout=0, **BRIEF).save("public.joblib")
    for name in "table.csv", "m.joblib":
        Path(name).chmod(0o600)
    private = credband.load("m.joblib")
    models = [
        credband.train("table.csv", holdout=0, **BRIEF),
        credband.train(frame, private, holdout=0),
        pickle.loads(pickle.dumps(private)),
        private.calibrate(frame),
        public.calibrate("table.csv"),
    ]
    for at, model in enumerate(models):
        model.save(f"out{at}.joblib")
    assert (modes(), modes("public.joblib")) == ({0o600}, {0o644})


def test_the_copy_of_a_pipe_is_private():
    reading, writing = os.pipe()
    os.close(writing)
    with rereadable(Path(f"/dev/fd/{reading}")) as copy:
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    os.close(reading)
