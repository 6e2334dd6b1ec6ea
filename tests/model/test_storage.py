import errno
import json
import os
import pickle
import signal
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import credband
from credband.errors import ModelFileError
from credband.model import storage
from tests import mutations

FORMATS = Path(__file__).parents[1] / "formats"
DEEP = pickle.EMPTY_LIST * 10_000 + pickle.APPEND * 9_999
CONTENT = {
    "draws": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    "layout": {"sizes": [3, 8, 1], "name": "é", "scale": 0.5, "tied": True, "none": None},
    "more": [np.arange(6.0).reshape(2, 3).T, np.arange(3).astype(">i4"), np.empty((0, 2))],
    "seed": 2**80,
}


@pytest.fixture
def path(tmp_path):
    storage.write(tmp_path / "m.joblib", CONTENT)
    return tmp_path / "m.joblib"


def test_we_and_plain_joblib_read_what_was_written(path):
    np.testing.assert_equal(storage.read(path)[0], CONTENT)
    stamps = {"format": storage.FORMAT, "checksum": storage.digest(CONTENT)}
    np.testing.assert_equal(joblib.load(path), {**CONTENT, **stamps})


def test_shared_values_tuples_and_numpy_scalars_are_stored_plain(path):
    pair, array = (1, np.float32(2)), np.ones(2)
    storage.write(path, {"a": [pair, pair], "b": [array, array]})
    np.testing.assert_equal(storage.read(path)[0], {"a": [[1, 2.0]] * 2, "b": [array, array]})


def test_the_digest_follows_content_alone():
    matrix = np.arange(6.0).reshape(2, 3)
    digest = storage.digest({"a": matrix, "b": (1, 2)})
    assert digest == storage.digest({"b": [1, 2], "a": np.asfortranarray(matrix)})
    for other in (matrix + 1, matrix.reshape(3, 2), matrix.view(np.int64)):
        assert digest != storage.digest({"a": other, "b": (1, 2)})


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, failure):
    def fail(_descriptor):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ModelFileError if isinstance(failure, OSError) else KeyboardInterrupt):
        storage.write(path, {"other": 1})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_process_killed_while_saving_leaves_the_earlier_file_whole(path):
    code = """
import os, pathlib, signal, sys, joblib
from credband.model import storage

def die_halfway(value, file, protocol):
    file.write(bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)

joblib.dump = die_halfway
storage.write(pathlib.Path(sys.argv[1]), {"other": 1})
"""
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    np.testing.assert_equal(storage.read(path)[0], CONTENT)
    assert list(path.parent.glob("*.joblib")) == [path]


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: np.array([value], object)])
def test_nothing_in_a_file_is_run(path, wrap):
    marker = path.parent / "ran"
    joblib.dump({"format": 1, "draws": wrap(MakesFolder(marker))}, path)
    with pytest.raises(ModelFileError, match=r"m\.joblib is not a credband model"):
        storage.read(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": storage.FORMAT + 1}, "Upgrade credband"),
        ({"format": "1"}, "no format number"),
        ({"draws": CONTENT["draws"] + 1}, "checksum does not match"),
    ],
)
def test_a_changed_file_is_refused(path, change, cause):
    joblib.dump({**joblib.load(path), **change}, path)
    with pytest.raises(ModelFileError, match=cause):
        storage.read(path)


def test_a_small_file_cannot_unfold_into_a_huge_value(path):
    nested = []
    for _ in range(60):
        nested = [nested, nested]
    path.write_bytes(pickle.dumps({"format": 1, "checksum": "", "a": nested}, protocol=4))
    with pytest.raises(ModelFileError, match="one container twice"):
        storage.read(path)


def test_a_file_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError):
            storage.read(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for position in range(len(whole)):
        changed = bytearray(whole)
        changed[position] ^= int(rng.integers(1, 256))
        path.write_bytes(changed)
        try:
            content = storage.read(path)[0]
        except ModelFileError:
            continue
        np.testing.assert_equal(content, CONTENT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty, compressed or of another kind"),
        (b"a,b\n1,2\n", "empty, compressed or of another kind"),
        (pickle.dumps([1], 4), "no format number"),
        (pickle.dumps({}, 4) + b"more", "past its end"),
        (pickle.dumps(["x" * 10_000] * 10_000, 4), "repeats a long text"),
        (b"\x80\x04})" + pickle.TUPLE1 * 10**6 + b"Ns.", "tuple within a tuple"),
        (
            b"\x80\x04}\x8c\x06formatK\x01s\x8c\x08checksum\x8c\x00s\x8c\x01a" + DEEP + b"s.",
            "damaged",
        ),
    ],
    ids=["empty", "table", "list", "appended", "repeated text", "deep key", "deep list"],
)
def test_a_foreign_file_is_refused_by_name(path, data, cause):
    path.write_bytes(data)
    with pytest.raises(ModelFileError, match=rf"m\.joblib.*{cause}"):
        credband.load(path)


@pytest.mark.parametrize("damage", [mutations.damage_bytes, mutations.damage_content])
@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_a_damaged_model_is_refused_or_works(damage, number, tmp_path):
    outcomes = mutations.run(FORMATS / f"{number}.joblib", damage, 60, tmp_path)
    assert outcomes.keys() <= {"refused", "works"}
    assert outcomes["refused"] > 30


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("scores", "nll"), np.nan, "scores.nll"),
        (("scores", "width", "0.5"), np.inf, "scores.width"),
        (("diagnostics", "warnings"), [1], "diagnostics"),
        (("recipe", "keep"), np.empty((2**40, 0)), "larger than the file"),
        (("recipe", "target"), "\ud800", "damaged"),
        (("encoder", "columns", 0, "name"), "age", "one name"),
        (("encoder", "columns", 3, "max"), 1e300, "damaged"),
        (("encoder", "inputs", (0, 6)), 1e300, "missing value is too large"),
        (("likelihood", "floor"), 1e300, "do not fit together"),
        (("likelihood", "highest"), -1e300, "do not fit together"),
        (("transform", "spread"), 1e300, "spread is too large"),
        (("draws",), np.ones((2, 8, 500)), "3-D array of float32"),
    ],
)
def test_nonsense_with_a_right_checksum_is_refused(path, place, value, cause):
    content = storage.read(FORMATS / "1.joblib")[0]
    reduce(getitem, place[:-1], content)[place[-1]] = value
    storage.write(path, content)
    with pytest.raises(ModelFileError, match=cause):
        credband.load(path)


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_every_format_opens_and_predicts_as_it_did(number):
    """These files are never made anew. Another CPU may round float32 sums in another way."""
    kept = json.loads((FORMATS / f"{number}.json").read_text())
    model = credband.load(FORMATS / f"{number}.joblib")
    assert joblib.load(FORMATS / f"{number}.joblib")["checksum"].startswith(model.version)
    found = model.predict(kept["rows"]).to_frame(**kept["questions"])
    pd.testing.assert_frame_equal(found, pd.DataFrame(kept["expected"]), rtol=1e-3, atol=1e-5)


def test_files_from_older_libraries_open(path, monkeypatch):
    """joblib did not align arrays before 1.2, and a file may name no private module of NumPy's."""
    stored = joblib.load(path)
    wrapper = joblib.numpy_pickle.NumpyArrayWrapper
    create = wrapper.__init__

    def create_as_before(self, *arguments, **options):
        create(self, *arguments, **options)
        del self.numpy_array_alignment_bytes

    monkeypatch.setattr(wrapper, "__init__", create_as_before)
    joblib.dump(stored, path, protocol=4)
    assert b"alignment" not in path.read_bytes() and b"core" not in path.read_bytes()
    np.testing.assert_equal(storage.read(path)[0], CONTENT)
