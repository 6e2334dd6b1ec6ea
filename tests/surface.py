"""The public surface, a line for each thing offered. At a release:

python -m tests.surface > tests/released.txt
"""

import inspect
from importlib import import_module

import httpx
import typer
from pydantic import BaseModel

import credband
from credband.cli import app, main
from credband.server.running import serve_in_background
from credband.server.settings import ServerSettings

MODULES = "credband", "credband.errors", "credband.report", "credband.client"
MADE_BY_US = credband.Model, credband.Prediction  # their constructors are not offered


def parameters(place, function):
    yield f"{place}()"
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        required = each.default is each.empty and each.kind not in (
            each.VAR_KEYWORD,
            each.VAR_POSITIONAL,
        )
        default = "" if each.default is each.empty else f"={each.default!r}"
        position = f" at {at}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield f"{place}() {'needs' if required else 'takes'} {each.name}{default}{position}"


def members(place, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("credband")]
    yield from (
        f"{place} is a {base.__name__}" for base in kind.__mro__ if issubclass(base, Exception)
    )
    for base in ours:
        for name in {**vars(base), **inspect.get_annotations(base)}:
            if name.startswith("_") and name not in (
                "__init__",
                "__len__",
                "__enter__",
                "__aenter__",
            ):
                continue
            if not inspect.isfunction(member := getattr(kind, name, None)):
                if not (issubclass(kind, BaseModel) and name.startswith("model_")):
                    yield f"{place}.{name}"
            elif name != "__init__" or kind not in MADE_BY_US:
                yield from parameters(f"{place}.{name}", member)


def python():
    yield from parameters("credband.cli.main", main)
    for module in map(import_module, MODULES):
        defined = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", defined):
            value, place = getattr(module, name), f"{module.__name__}.{name}"
            yield from members(place, value) if inspect.isclass(value) else parameters(place, value)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"credband {name}"
        for at, each in enumerate(command.params):
            flags = [flag for flag in each.opts + each.secondary_opts if flag.startswith("-")]
            for word in flags or [f"an argument at {at}"]:
                yield f"credband {name} {'needs' if each.required else 'takes'} {word}"


def service():
    yield from (f"CREDBAND_HTTP_{name.upper()}" for name in ServerSettings.model_fields)
    with serve_in_background(ServerSettings(port=0)) as url:
        document, yacht = (
            httpx.get(f"{url}/{path}").json() for path in ("openapi.json", "models/yacht")
        )
    for path, methods in document["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)
    for name, schema in document["components"]["schemas"].items():
        if "Validation" not in name:
            yield from (f"JSON {name}.{field}" for field in schema.get("properties", ()))
    for key, value in yacht["recipe"].items():
        yield from (
            (f"recipe {key}.{inner}" for inner in value)
            if type(value) is dict
            else [f"recipe {key}"]
        )


def surface():
    return {*python(), *commands(), *service()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
