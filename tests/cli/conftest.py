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
