"""Users' files. Write one so that a crash, Ctrl-C or a full disk leaves the earlier one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_unfinished: set[Path] = set()


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` for the home folder. `Path.expanduser` would fail on a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` once it is complete and on disk."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()  # a link stays a link
    partial = path.parent / f".credband-{secrets.token_hex(6)}.partial"
    _unfinished.add(partial)
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def remove_unfinished() -> None:
    """For a process that must end without unwinding."""
    for partial in _unfinished.copy():
        partial.unlink(missing_ok=True)
