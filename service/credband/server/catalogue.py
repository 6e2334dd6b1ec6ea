"""The models on offer, by name, kept in step with their files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Self

from credband.api import Model, load
from credband.errors import CredbandError, InputError, ModelFileError
from credband.model.lineage import schema_changes
from credband.model.prediction import listing_of, summarise
from credband.predictive.questions import Questions
from credband.server.refusals import RefusedError

_PACKAGE = Path(__file__).resolve().parents[1]
_log = logging.getLogger("credband")

Files = dict[Path, tuple[int, ...]]
"""The files that claim one name, each with what changes when it is rewritten or replaced."""


class Catalogue:
    """`models` and `broken` are replaced, never changed, so readers need no lock."""

    def __init__(self, paths: Sequence[Path], default: str | None) -> None:
        """Load what can be loaded from the files and folders, or else the packaged models."""
        self._paths = paths or [packaged_models()]
        self.default = default
        self.models: dict[str, Model] = {}
        self.broken: dict[str, str] = {}
        """Why a name's present file is not served."""
        self._handled: dict[str, Files] = {}
        self._last_seen = self._look()
        for name, files in self._last_seen.items():
            self._update(name, files, steady=True)

    @classmethod
    def open(cls, paths: Sequence[Path], default: str | None) -> Self:
        """For a first start, when a mistake should stop the service before it takes traffic."""
        for path in paths:
            if not path.exists():
                raise ModelFileError(f"There is no file or folder {path}.")
            if not _model_files(path):
                raise ModelFileError(
                    f"{path} holds no .joblib file. Make one with `credband train`."
                )
        catalogue = cls(paths, default)
        found, named = catalogue._handled, {path.stem for path in paths if not path.is_dir()}
        if default is None and len(found) == 1:
            (catalogue.default,) = found
        for name, fault in catalogue.broken.items():
            if name in (default, *named) or len(found[name]) > 1 or not catalogue.models:
                raise ModelFileError(fault)
        if default is not None and default not in found:
            raise InputError(f"The default {default!r} is not among the models {list(found)}.")
        return catalogue

    def find(self, name: str | None) -> tuple[str, Model]:
        """The model of that name, or the default one for None."""
        name, models = self.default if name is None else name, self.models
        if name is None:
            message = f'There is no default model, so set "model" to one of {list(models)}.'
            raise InputError(message, ("model",))
        if name not in models:
            message = f"There is no model {name!r:.100}; choose from {list(models)}."
            raise RefusedError(404, message, ("model",))
        return name, models[name]

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """It polls, since network and container mounts send no events, nor does a moved link."""
        stop = Event()

        def watch() -> None:
            while seconds and not stop.wait(seconds):
                self.refresh()

        Thread(target=watch, name="credband-reload", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def refresh(self) -> None:
        """A good file counts at once. A bad or absent one may be half copied: it must stay so."""
        seen, before = self._look(), self._last_seen
        self._last_seen = seen
        for name in sorted({*seen, *self._handled}):
            if (files := seen.get(name)) != self._handled.get(name):
                self._update(name, files, steady=files == before.get(name))

    def _update(self, name: str, files: Files | None, steady: bool) -> None:
        if files is None:
            if steady:
                del self._handled[name]
                self.models, self.broken = _without(self.models, name), _without(self.broken, name)
                _log.info("Removed a model", extra={"fields": {"model": name}})
            return
        try:
            model = _load_warm(name, *files)
        except Exception as error:  # whatever a file does, the watch goes on
            if not steady:
                return
            fault = str(error) if isinstance(error, CredbandError) else f"{name}: {error!r}"
            fault = fault.encode(errors="replace").decode()
            self.broken = {**self.broken, name: fault}
            _log.error(fault, extra={"fields": {"model": name}})
        else:
            for change in schema_changes(self.models[name], model) if name in self.models else ():
                fields = {"model": name, "version": model.version, "code": change["code"]}
                _log.warning(change["message"], extra={"fields": fields})
            self.models = dict(sorted({**self.models, name: model}.items()))
            self.broken = _without(self.broken, name)
            _log.info("Loaded a model", extra={"fields": {"model": name, "version": model.version}})
        self._handled[name] = files

    def _look(self) -> dict[str, Files]:
        found: dict[str, Files] = {}
        for file in (file for path in self._paths for file in _model_files(path)):
            with suppress(OSError):
                stat = file.stat()
                mark = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
                if mark not in found.setdefault(file.stem, {}).values():  # one file, given twice
                    found[file.stem][file] = mark
        return found


def packaged_models() -> Path:
    """The models' folder: inside the package in a wheel, and at the top of a checkout."""
    in_wheel = _PACKAGE / "models"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1] / "models"


def _model_files(path: Path) -> list[Path]:
    try:
        files = sorted(path.glob("[!.]*.joblib")) if path.is_dir() else [path]
        return [file for file in files if file.is_file() and file.stem.isprintable()]
    except OSError:
        return []


def _load_warm(name: str, file: Path, *rivals: Path) -> Model:
    """Predict once, so that no request waits for a kernel to compile."""
    if rivals:
        raise InputError(f"{file} and {rivals[0]} would both be {name!r}. Rename one.")
    model = load(file)
    prediction = model.predict([model.describe()["example"]])
    summarise(prediction, Questions(), listing_of(model.ensemble.posterior))
    return model


def _without(named: dict, name: str) -> dict:
    return {other: value for other, value in named.items() if other != name}
