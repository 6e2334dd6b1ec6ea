import os
import stat

import pytest

from credband.support.files import make_folder, narrowest, readers_of, replacing

pytestmark = pytest.mark.usefixtures("usual_umask")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def made(path, mode):
    path.touch()
    path.chmod(mode)
    return path


@pytest.mark.parametrize(
    ("sources", "earlier", "expected"),
    [
        ([], None, 0o644),
        ([0o644, 0o444], None, 0o644),
        ([0o644, 0o400], None, 0o600),
        ([0o644, 0o660], None, 0o640),
        ([0o604], None, 0o600),
        ([0o600], 0o666, 0o600),
        ([0o640], 0o664, 0o660),
        ([0o644], 0o600, 0o600),
        ([0o644], 0o664, 0o664),
    ],
)
def test_a_file_is_never_more_readable_than_its_sources(tmp_path, sources, earlier, expected):
    paths = [made(tmp_path / str(at), each) for at, each in enumerate(sources)]
    out = made(tmp_path / "out", earlier) if earlier else tmp_path / "out"
    with replacing(out, readers_of(*paths, None)) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == expected
    assert mode(out) == expected


def test_the_file_is_private_from_its_first_moment(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    monkeypatch.setattr(type(tmp_path), "chmod", refuse)
    with replacing(tmp_path / "out", 4242):
        pass
    make_folder(tmp_path / "folder", 4242)
    assert (mode(tmp_path / "out"), mode(tmp_path / "folder")) == (0o600, 0o700)


def test_the_group_that_may_read_is_the_sources_own(tmp_path):
    other = 4242 if os.geteuid() == 0 else max(set(os.getgroups()) - {os.getegid()}, default=None)
    if other is None:
        pytest.skip("it takes a second group")
    os.chown(table := made(tmp_path / "table", 0o640), -1, other)
    with replacing(out := tmp_path / "out", readers_of(table)):
        pass
    assert (mode(out), out.stat().st_gid) == (0o640, other)
    assert narrowest(other, os.getegid()) == "owner"
