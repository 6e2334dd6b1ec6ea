"""What a build takes from a checkout."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_every_build_takes_the_same_single_files_from_the_folder_that_users_train_into():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    targets = settings["tool"]["hatch"]["build"]["targets"]
    rules = (ROOT / ".dockerignore").read_text("utf-8").splitlines()
    assert "*" in rules
    let_in = [rule[1:] for rule in rules if rule.startswith("!")]
    wheel, sdist, image = (
        sorted(path for path in paths if path.startswith("models"))
        for paths in (targets["wheel"]["force-include"], targets["sdist"]["only-include"], let_in)
    )
    assert wheel == sdist == image
    assert {"models/concrete.joblib", "models/yacht.joblib"} <= set(wheel)
    assert all((ROOT / path).is_file() for path in wheel)
