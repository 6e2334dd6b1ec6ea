import errno
import os
import pickle

import joblib
import numpy as np
import pytest

from credband import model_file
from credband.errors import ModelFileError

CONTENT = {
    "draws": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    "layout": {"sizes": [3, 8, 1], "name": "é", "scale": 0.5, "tied": True, "none": None},
    "more": [np.arange(6.0).reshape(2, 3).T, np.arange(3).astype(">i4"), np.empty((0, 2))],
    "seed": 2**80,
}


@pytest.fixture
def path(tmp_path):
    model_file.write(tmp_path / "m.joblib", CONTENT)
    return tmp_path / "m.joblib"


def test_we_and_plain_joblib_read_what_was_written(path):
    np.testing.assert_equal(model_file.read(path), CONTENT)
    stamps = {"format": 1, "checksum": model_file.digest(CONTENT)}
    np.testing.assert_equal(joblib.load(path), {**CONTENT, **stamps})


def test_shared_values_tuples_and_numpy_scalars_are_stored_plain(path):
    pair, array = (1, np.float32(2)), np.ones(2)
    model_file.write(path, {"a": [pair, pair], "b": [array, array]})
    np.testing.assert_equal(model_file.read(path), {"a": [[1, 2.0]] * 2, "b": [array, array]})


def test_the_digest_follows_content_alone():
    matrix = np.arange(6.0).reshape(2, 3)
    digest = model_file.digest({"a": matrix, "b": (1, 2)})
    assert digest == model_file.digest({"b": [1, 2], "a": np.asfortranarray(matrix)})
    for other in (matrix + 1, matrix.reshape(3, 2), matrix.view(np.int64)):
        assert digest != model_file.digest({"a": other, "b": (1, 2)})


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, failure):
    def fail(_descriptor):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ModelFileError if isinstance(failure, OSError) else KeyboardInterrupt):
        model_file.write(path, {"other": 1})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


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
        model_file.read(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "Upgrade credband"),
        ({"format": "1"}, "no format number"),
        ({"draws": CONTENT["draws"] + 1}, "checksum does not match"),
    ],
)
def test_a_changed_file_is_refused(path, change, cause):
    joblib.dump({**joblib.load(path), **change}, path)
    with pytest.raises(ModelFileError, match=cause):
        model_file.read(path)


def test_a_small_file_cannot_unfold_into_a_huge_value(path):
    nested = []
    for _ in range(60):
        nested = [nested, nested]
    path.write_bytes(pickle.dumps({"format": 1, "checksum": "", "a": nested}, protocol=4))
    with pytest.raises(ModelFileError, match="one container twice"):
        model_file.read(path)


def test_a_file_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError):
            model_file.read(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for position in range(len(whole)):
        changed = bytearray(whole)
        changed[position] ^= int(rng.integers(1, 256))
        path.write_bytes(changed)
        try:
            content = model_file.read(path)
        except ModelFileError:
            continue
        np.testing.assert_equal(content, CONTENT)
