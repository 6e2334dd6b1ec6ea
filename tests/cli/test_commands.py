import json
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import credband
from credband.server import runner


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "credband", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and "predict" in done.stdout
    assert not imported & {"numpy", "numba", "pandas", "scipy", "sklearn", "fastapi", "httpx"}


def test_evaluate_prints_the_librarys_scores(run, model, model_path, table):
    scores = model.evaluate(table)
    assert json.loads(run("evaluate", model_path, "table.csv", "--json").out) == scores
    assert f"(RMSE) was {scores['rmse']:.4g}" in run("evaluate", model_path, "table.csv").out


def test_inspect_describes_the_model(run, model, model_path):
    assert json.loads(run("inspect", model_path, "--json").out) == model.describe()
    assert f"(version {model.version}) predicts 'y'" in run("inspect", model_path).out


def test_a_file_that_is_no_model_is_named(run):
    status, _, err = run("inspect", "table.csv")
    assert status == 2 and "table.csv is not a credband model file" in err


def test_a_users_text_cannot_steer_the_terminal(run):
    status, _, err = run("inspect", "[bold]\x1b[2J:smile:")
    assert status == 2 and r"[bold]\x1b[2J:smile:" in err


def test_serve_lays_its_flags_over_the_environment(run, monkeypatch):
    served = []
    monkeypatch.setattr(runner, "serve", served.append)
    monkeypatch.setenv("CREDBAND_HTTP_PORT", "9001")
    monkeypatch.setenv("CREDBAND_HTTP_WORKERS", "3")
    assert run("serve", "models", "--port", 0).status == 0
    assert (served[0].paths, served[0].port, served[0].workers) == ([Path("models")], 0, 3)


def test_the_demo_prints_served_intervals_for_each_model(run, monkeypatch, dead_proxy):
    monkeypatch.setattr(credband, "train", partial(credband.train, iterations=200, draws=32))
    status, out, err = run("demo", "--once")
    assert status == 0, err
    assert re.findall(r"asks (\S+) about", out) == ["diabetes", "diabetes-agess", "diabetes-vi"]
    intervals = re.findall(r"(-?\d+) +(-?\d+) to (-?\d+) +(?:yes|no)", out)
    assert len(intervals) == 15
    assert all(int(lower) < int(mean) < int(upper) for mean, lower, upper in intervals)


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("train table.csv --target y --out", "keep.csv"),
        ("train table.csv --target y --report", "keep.XLSX"),
        ("compare table.csv --target y --report", "keep.toml"),
        ("evaluate MODEL table.csv --report", "keep.csv"),
        ("predict MODEL table.csv --out", "keep.joblib"),
        ("suggest MODEL table.csv --count 1 --out", "keep.html"),
    ],
)
def test_no_output_replaces_a_file_of_another_kind(run, model_path, tmp_path, command, victim):
    (tmp_path / victim).write_text("precious")
    status, _, err = run(*(model_path if w == "MODEL" else w for w in command.split()), victim)
    assert (status, (tmp_path / victim).read_text()) == (2, "precious")
    assert "would replace that" in err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "words", ["predict MODEL table.csv", "inspect MODEL", "inspect MODEL --json"]
)
def test_a_full_disk_is_told_in_one_line(run, model_path, words):
    arguments = [model_path if word == "MODEL" else word for word in words.split()]
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "credband", *arguments]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_leaves_no_partial_file(run, model_path, tmp_path):
    command = [sys.executable, "-m", "credband", "predict", model_path, "-", "--out", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:  # it waits for its table
        while process.poll() is None and not list(tmp_path.glob(".credband-*")):
            time.sleep(0.02)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_stops_training(run, tmp_path):
    words = "-m credband train table.csv --target y --iterations 5000000"
    with subprocess.Popen([sys.executable, *words.split()], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"Checking"))
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
        assert b"Traceback" not in process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
