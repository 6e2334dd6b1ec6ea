"""A real scheduler and two worker processes, all on loopback."""

import json
import os
import pickle
import shutil
import signal
import socket
import threading
import time
from functools import partial

import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import credband
from credband.errors import CredbandError
from credband.families.network.density import Tiles
from credband.support import cluster, dask_backend
from credband.support.progress import Progress

RECIPE = {"target": "y", "method": "vi", "iterations": 300, "hidden": 4, "likelihood": "normal"}
FLAGS = [text for name, value in RECIPE.items() for text in (f"--{name}", value)]


def start(workers, threads=1, **options):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        **options,
    )


@pytest.fixture(scope="module")
def dask(model):  # training the model first fills the kernels' cache for the workers
    with start(2) as local, distributed.Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def address(dask):
    return dask.scheduler.address


@pytest.fixture
def tasks_run(dask):
    """How many tasks the cluster has finished since this test began."""

    def finished(dask_scheduler):
        prefixes = dask_scheduler.task_prefixes.items()
        return sum(p.state_counts["memory"] for name, p in prefixes if "work" in name)

    before = dask.run_on_scheduler(finished)
    return lambda: dask.run_on_scheduler(finished) - before


@pytest.fixture
def brief():
    """The workers would not know of shorter lengths."""


@pytest.fixture
def folder(shop, tmp_path):
    """Hive partitions by two features, with a missing value and an escaped one among them."""
    rows = shop.head(60).assign(id=range(60))
    rows["colour"] = rows.colour.replace({"jet": None, "tan": "a/b c"})
    rows.to_parquet(tmp_path / "in", partition_cols=["colour", "new"])
    (tmp_path / "in/_SUCCESS").touch()
    rows.head(0).to_parquet(tmp_path / "in/empty.parquet")
    return rows


def test_train_gives_the_local_model(run, address, tasks_run):
    for name, more in ("here", []), ("there", ["--scheduler", address]):
        assert run("train", "table.csv", *FLAGS, "--chains", 3, "--out", name, *more).status == 0
    assert credband.load("there").version == credband.load("here").version
    assert tasks_run() == 6


def test_compare_gives_the_local_scores(run, address, tasks_run):
    def scores(*more):
        flags = *FLAGS, "--folds", 2, "--noise", "constant", "--chains", 2, "--json"
        models = json.loads(run("compare", "table.csv", *flags, *more).out)["models"]
        return [model | {"seconds": 0} for model in models]

    assert scores("--scheduler", address) == scores()
    assert tasks_run() == 6  # a fold's chains stay on its worker


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_is_predicted_as_one_table(run, request, folder, shop_model, tmp_path, remote):
    shop_model.save("shop.joblib")
    more = ["--scheduler", request.getfixturevalue("address")] if remote else []
    outcome = run("predict", "shop.joblib", "in", "--out", "out", "--level", 0.9, *more)
    assert outcome.status == 0
    assert "unseen_category in 'colour', in 1 row" in outcome.err
    given, written = (
        sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
        for root in (tmp_path / "in", tmp_path / "out")
    )
    assert written == [name for name in given if name.parent.parts]
    frame = pd.concat(pd.read_parquet("out" / name) for name in written).set_index("id")
    expected = shop_model.predict(folder).to_frame([0.9])
    assert list(frame) == ["size", "day", "hour", "age", "y", *expected]
    assert frame.sort_index()[list(expected)].to_dict("list") == expected.to_dict("list")


def test_a_bad_file_is_named_and_nothing_is_written(run, model_path, table, address, tmp_path):
    (tmp_path / "in").mkdir()
    table.to_parquet("in/0.parquet")
    table.drop(columns="b").to_parquet("in/1.parquet")
    status, _, err = run("predict", model_path, "in", "--out", "out", "--scheduler", address)
    assert status == 2
    assert "In 1.parquet: The table has no column 'b'" in err
    assert not list(tmp_path.glob("out/*.parquet"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in"], "Name a folder"),
        (["in", "--out", "in/out"], "this command reads"),
        (["in", "--out", "text"], "new or empty folder"),
        (["in", "--out", "table.csv"], "new or empty folder"),
        (["in", "--out", "no/such"], "No such file"),
        (["empty", "--out", "out"], "no Parquet file"),
        (["text", "--out", "out"], "table.csv is not readable Parquet"),
        (["table.csv", "--scheduler", "127.0.0.1:1"], "folder of Parquet files"),
    ],
)
def test_mistakes_with_folders(run, model_path, table, tmp_path, arguments, words):
    for name in "in", "empty", "text":
        (tmp_path / name).mkdir()
    table.to_parquet("in/0.parquet")
    shutil.copy("table.csv", "text")
    status, _, err = run("predict", model_path, *arguments)
    assert status == 2
    assert words in err


def test_a_worker_killed_midway_changes_no_draw(dask, table):
    dask.wait_for_workers(2)
    pids, shares = dask.run(os.getpid), []

    class Killer(Progress):
        def update(self, stage, fraction):
            shares.append(fraction or 0)
            if shares[-1] > 0.5 and len(pids) == 2:
                busy = next(worker for worker, tasks in dask.processing().items() if tasks)
                os.kill(pids.pop(busy), signal.SIGKILL)

    recipe = RECIPE | {"chains": 8, "holdout": 0, "iterations": 3000}
    with joblib.parallel_config(backend="dask", client=dask):
        remote = credband.train(table, recipe, progress=Killer())
    assert len(pids) == 1
    assert len(set(shares)) > 8 and shares == sorted(shares)
    np.testing.assert_array_equal(remote.draws, credband.train(table, recipe).draws)


def test_a_task_that_kills_its_workers_is_an_error(dask, address):
    dask.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    try:
        with cluster.connect(address), pytest.raises(CredbandError, match="died"):
            cluster.run_tasks([partial(os._exit, 1)], print)
    finally:
        dask.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3))


def test_one_worker_does_the_work_and_a_lost_scheduler_is_an_error():
    with start(1) as local, cluster.connect(local.scheduler_address):
        assert cluster.run_tasks([os.getpid], print) != [os.getpid()]
        tasks = [os.getpid, *[partial(time.sleep, 0.5)] * 9]
        with pytest.raises(CredbandError, match="scheduler stopped"):
            cluster.run_tasks(tasks, lambda done: local.close())


def test_a_cluster_that_cannot_be_used_is_explained(run, address, monkeypatch):
    def error(scheduler):
        status, _, err = run("train", "table.csv", *FLAGS, "--scheduler", scheduler)
        assert status == 2
        return err

    with monkeypatch.context() as patch:
        patch.setattr(dask_backend, "version", lambda name: str(os.getpid()))
        assert "on every worker" in error(address)
    monkeypatch.setattr(dask_backend, "PATIENCE_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Cannot reach" in error(f"127.0.0.1:{deaf.getsockname()[1]}")
    assert "Cannot reach" in error("nonsense://127.0.0.1")
    with start(0) as empty:
        assert "no workers" in error(empty.scheduler_address)
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    assert "dask[distributed]" in error(address)


def train_on_the_cluster(table):
    with joblib.parallel_config(backend="dask"):
        return credband.train(table, holdout=0, **RECIPE)


@pytest.mark.parametrize("threads", [1, 2])
def test_fits_that_are_tasks_themselves_do_not_wait_for_ever(model, table, threads):
    regressor = credband.BayesianRegressor(recipe=RECIPE | {"family": "network"})
    rows, search = table.drop(columns="y"), GridSearchCV(regressor, {"chains": [1, 2]}, cv=2)
    with start(1, threads) as local, distributed.Client(local) as client:
        watchdog = threading.Timer(300, client.close)  # so that a deadlock fails
        watchdog.start()
        try:
            with joblib.parallel_config(backend="dask", n_jobs=-1):
                assert cross_val_score(regressor, rows, table.y, cv=3, n_jobs=-1).min() > 0.5
                assert search.fit(rows, table.y).best_score_ > 0.5
            trained = client.submit(train_on_the_cluster, table).result()
        finally:
            watchdog.cancel()
    assert trained.version == credband.train(table, holdout=0, **RECIPE).version


def test_a_task_holds_no_rows_that_were_tiled_for_this_cpu(dask, table, monkeypatch):
    sent, on_workers = [], dask_backend.on_workers

    def watched(backend, tasks):
        sent.extend(map(pickle.dumps, tasks))
        return on_workers(backend, tasks)

    monkeypatch.setattr(dask_backend, "on_workers", watched)
    with joblib.parallel_config(backend="dask", client=dask):
        credband.train(table, RECIPE)
    assert sent and not any(Tiles.__name__.encode() in task for task in sent)
