"""Every `python` and `sh` block of the manual runs, on made-up tables and with short chains."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest

import credband
from credband.cli import main
from credband.families.network import sizes
from credband.inference import METHODS
from credband.schemas import SEARCH_CODES, WARNING_CODES
from credband.server import runner
from credband.server.catalogue import Catalogue, packaged_models
from credband.server.settings import ServerSettings
from tests import recipe_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_ELSEWHERE = {"deployment.md": "make test-container"}
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)
ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):8000")
RUNNABLE = [
    p for p in PAGES if p.name not in TESTED_ELSEWHERE and BLOCK.search(p.read_text("utf-8"))
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples read: rows in the packaged models' ranges, with simulated targets."""
    folder, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    for name, more in ("concrete", "new-batches"), ("yacht", "new-rows"):
        model = credband.load(shutil.copy(packaged_models() / f"{name}.joblib", folder))
        features = model.describe()["features"]
        rows = pd.DataFrame({f["name"]: rng.uniform(f["min"], f["max"], 120) for f in features})
        if name == "concrete":
            rows[:20].to_csv(folder / "mixes.csv", index=False)
        rows[model.target] = model.predict(rows).sample(1)[0]
        rows[:80].to_csv(folder / f"{name}.csv", index=False)
        rows[80:].to_csv(folder / f"{more}.csv", index=False)
    example = run_path(str(ROOT / "examples" / "run_a_campaign.py"))
    space = shutil.copy(example["SPACE"], folder)
    example["simulate"](credband.design(18, space=space), rng).to_csv(
        folder / "runs.csv", index=False
    )
    (folder / "more").mkdir()
    model.save(folder / "more" / "another.joblib")
    return folder


@pytest.fixture(scope="module")
def address():
    with runner.serve_in_background(ServerSettings(port=0, default="concrete")) as url:
        yield url.removeprefix("http://")


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, files, address, tmp_path, monkeypatch, brief):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    monkeypatch.setattr(sizes, "GRADIENTS", {0: 60})
    monkeypatch.setattr("credband.training.holdout.MOST_FOLDS", 2)
    monkeypatch.setattr("credband.decisions.optimisation.POPULATION", 64)
    for name, method in METHODS.items():
        monkeypatch.setitem(METHODS, name, method._replace(chains=2, iterations=lambda _: 60))
    monkeypatch.setattr(runner, "serve", lambda asked: Catalogue.open(asked.paths, asked.default))
    names = {}
    for language, code in BLOCK.findall(ADDRESS.sub(address, page.read_text("utf-8"))):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            for command in re.split(r"\n(?=\S)", code.replace("\\\n", "").strip()):
                run_command(shlex.split(command, comments=True))


def run_command(words):
    """Installing, and the demo, have checks of their own."""
    if words[:1] == ["credband"] and words[1] != "demo":
        with pytest.raises(SystemExit) as ended:
            main(words[1:])
        assert ended.value.code == 0, words
    elif words[:1] == ["curl"] and shutil.which("curl"):
        reply = subprocess.run([*words, "--fail-with-body", "--noproxy", "*"], capture_output=True)
        assert reply.returncode == 0, (words, reply.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_every_field_of_a_recipe():
    assert recipe_page.PAGE.read_text("utf-8") == recipe_page.expected()


def test_the_campaign_shows_the_space_of_its_example():
    space = (ROOT / "examples" / "coating.toml").read_text("utf-8")
    assert space in (ROOT / "docs" / "suggest.md").read_text("utf-8")


def test_one_page_lists_every_warning():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "warnings.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(WARNING_CODES)
    source = "".join(path.read_text("utf-8") for path in (ROOT / "service").rglob("*.py"))
    raised = re.findall(r'code(?:=|": |, message = )"(\w+)"', source)
    assert {*raised, *SEARCH_CODES} == set(WARNING_CODES)
