"""Print constraints.txt: the version installed here of all that the tests and linters need."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def needs(name: str, extra: str) -> list[Requirement]:
    if name == PROJECT["name"]:  # an editable install's metadata may be older than the file
        lines = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    else:
        lines = distribution(name).requires or []
    listed = map(Requirement, lines)
    return [need for need in listed if not need.marker or need.marker.evaluate({"extra": extra})]


pending = [Requirement("credband[test,lint]")]
seen: set[tuple[str, str]] = set()
while pending:
    requirement = pending.pop()
    name = canonicalize_name(requirement.name)
    for extra in {"", *requirement.extras}:
        if (name, extra) not in seen:
            seen.add((name, extra))
            pending += needs(name, extra)

print("# The versions that CI and the image install. pyproject.toml has the lower bounds.")
# setuptools came with the interpreter, and that version does not suit newer ones.
for name in sorted({name for name, _ in seen} - {"credband", "setuptools"}):
    print(f"{name}=={distribution(name).version}")
