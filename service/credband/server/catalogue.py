"""The models on offer, by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from credband.errors import InputError, ModelFileError
from credband.model import Model, load

_PACKAGE = Path(__file__).resolve().parents[1]


class UnknownModelError(InputError):
    """A request names a model that is not served."""


@dataclass(frozen=True)
class Catalogue:
    """Loaded models that are ready to answer, and the name of the default one."""

    models: dict[str, Model]
    default: str | None

    @classmethod
    def open(cls, paths: Sequence[Path], default: str | None) -> Self:
        """Load the files and folders in `paths`, or the packaged models if there are none."""
        files = _name_files(paths or [packaged_models()])
        if default is None and len(files) == 1:
            (default,) = files
        if default is not None and default not in files:
            raise InputError(f"The default {default!r} is not among the models {list(files)}.")
        return cls({name: _warm(load(file)) for name, file in files.items()}, default)

    def find(self, name: str | None) -> tuple[str, Model]:
        """The model of that name, or the default one for None."""
        name = self.default if name is None else name
        if name is None:
            message = f'There is no default model, so set "model" to one of {list(self.models)}.'
            raise InputError(message, ("model",))
        if name not in self.models:
            message = f"There is no model {name!r:.100}; choose from {list(self.models)}."
            raise UnknownModelError(message, ("model",))
        return name, self.models[name]


def packaged_models() -> Path:
    """The models' folder: inside the package in a wheel, and at the top of a checkout."""
    in_wheel = _PACKAGE / "models"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1] / "models"


def _name_files(paths: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for file in _model_files(paths):
        first = named.setdefault(file.stem, file)
        if first.resolve() != file.resolve():
            raise InputError(f"{first} and {file} would both be {file.stem!r}. Rename one.")
    return named


def _model_files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        files = sorted(path.glob("[!.]*.joblib")) if path.is_dir() else [path]
        if not files:
            raise ModelFileError(f"{path} holds no .joblib file. Make one with `credband train`.")
        yield from files


def _warm(model: Model) -> Model:
    """Ask every kind of question once, so that no request waits for a kernel to compile."""
    model.predict([model.describe()["example"]]).summarise([0.95], [0.5], [0.0])
    return model
