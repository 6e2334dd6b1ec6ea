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


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_checkout_with_autocrlf_has_the_same_bytes(tmp_path):
    names = ".gitattributes", "deploy/entrypoint", "deploy/healthcheck", "models/yacht.joblib"
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    for command in ["init"], ["add", "."], ["checkout-index", "--all", "--prefix=windows/"]:
        subprocess.run(["git", "-c", "core.autocrlf=true", *command], cwd=tmp_path, check=True)
    for name in names:
        assert (tmp_path / "windows" / name).read_bytes() == (ROOT / name).read_bytes(), name
