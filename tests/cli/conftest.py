from typing import NamedTuple

import pytest

from credband.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, table, brief):
    """Run `credband` in a new folder that holds table.csv."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def charts(monkeypatch):
    """The axes of the pages that a test writes, by title. They are not laid out, which is slow."""
    from credband.report import pages

    found, panel = {}, pages.Panel

    def keep(title, ax, caption):
        found[title] = ax
        return panel(title, ax, caption)

    monkeypatch.setattr(pages, "Panel", keep)
    monkeypatch.setattr(pages, "_image", lambda ax: "")
    return found
