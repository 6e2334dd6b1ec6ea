"""Users' files.

A new one is no more readable than those that it was made from, and a crash, Ctrl-C or a full disk
leaves the earlier one whole.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO, Literal

Readers = int | Literal["everyone", "owner"]
"""Who may read a file. A number is the id of the one group that may, beside the owner."""

_unfinished: set[Path] = set()
_reading_umask = Lock()


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` for the home folder. `Path.expanduser` would fail on a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def readers_of(*sources: object) -> Readers:
    """Who may read all of these paths. `-` is standard input. What is no path sets no limit."""
    return narrowest(*(_readers(each) for each in sources if isinstance(each, str | os.PathLike)))


def narrowest(*readers: Readers) -> Readers:
    limits = set(readers) - {"everyone"}
    return "owner" if len(limits) > 1 else next(iter(limits), "everyone")


def _readers(path: str | os.PathLike[str]) -> Readers:
    try:
        found = os.fstat(0) if str(path) == "-" else user_path(path).stat()
    except (OSError, ValueError):  # whoever opens it says what is wrong
        return "owner"
    if not found.st_mode & stat.S_IRGRP:
        return "owner"
    return "everyone" if found.st_mode & stat.S_IROTH else found.st_gid


@contextmanager
def replacing(path: Path, readers: Readers) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` once it is complete and on disk.

    At no moment can others than `readers` read it, nor any who could not read the earlier file.
    """
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()  # a link stays a link
    partial = path.parent / f".credband-{secrets.token_hex(6)}.partial"
    earlier = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    if earlier is not None:
        readers = narrowest(readers, readers_of(path))
    first = 0o666 if readers == "everyone" else 0o600
    _unfinished.add(partial)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, first)) as file:
            _admit(partial, readers, 0o666, earlier)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def make_folder(path: Path, readers: Readers) -> None:
    """One that exists stays as it is."""
    if not path.is_dir():
        path.mkdir(0o777 if readers == "everyone" else 0o700)
        _admit(path, readers, 0o777)


def _admit(path: Path, readers: Readers, fullest: int, earlier: int | None = None) -> None:
    """Where the system refuses, as it does a group that is not ours, the file stays private."""
    with suppress(OSError):
        if isinstance(readers, int):
            os.chown(path, -1, readers)
            path.chmod(0o770 & (fullest & ~_umask() if earlier is None else earlier))
        elif earlier is not None:
            path.chmod(earlier if readers == "everyone" else earlier & 0o700)


def _umask() -> int:
    with _reading_umask:  # it can only be read by setting it
        os.umask(mask := os.umask(0o077))
    return mask


def remove_unfinished() -> None:
    """For a process that must end without unwinding."""
    for partial in _unfinished.copy():
        partial.unlink(missing_ok=True)
