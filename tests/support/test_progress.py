import logging
import sys
import types

import pytest

import credband
from credband.jit import compiler
from credband.support import progress
from credband.support.progress import ShownProgress

BRIEF = {"target": "y", "method": "vi", "iterations": 50, "holdout": 0, "hidden": (4,)}


@pytest.fixture
def notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))


def test_a_log_gets_a_line_a_stage_and_no_control_characters(capsys):
    with ShownProgress() as shown:
        shown.note("a column \x1b[2J")
        for stage, fraction in ("Checking", None), ("Checking", 0.2), ("Fitting", 0.6):
            shown.update(stage, fraction)
    assert capsys.readouterr() == ("", "a column \\x1b[2J\nChecking...\nFitting...\n")


def test_a_person_gets_one_line_whose_clock_leaves_compiling_out(notebook, capsys, monkeypatch):
    clock = iter([100, 130, 130])
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    with ShownProgress() as shown:
        for fraction in None, 0.1, 0.3, 0.3:
            shown.update("Fitting", fraction)
    waiting, _, drawn, wiped, rest = capsys.readouterr().err.split("\r")
    assert waiting == "Fitting..."
    assert drawn.endswith(" 30%, 1:45 left")
    assert (wiped, rest) == (" " * len(drawn), "")


@pytest.mark.parametrize(("wish", "shown"), [(None, False), (False, False), (True, True)])
def test_a_script_hears_of_training_only_if_it_asks(table, capsys, wish, shown):
    credband.train(table, progress=wish, **BRIEF)
    assert ("Fitting" in capsys.readouterr().err) == shown


@pytest.mark.parametrize(("wish", "shown"), [(None, True), (False, False)])
def test_a_notebook_hears_of_training_unless_it_declines(notebook, table, capsys, wish, shown):
    credband.train(table, progress=wish, **BRIEF)
    assert ("Fitting" in capsys.readouterr().err) == shown


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path, monkeypatch, caplog):
    source = tmp_path / "doubling.py"
    source.write_text("def double(x):\n    return 2 * x\n")

    def announcements(*arguments):
        module = {"__name__": __name__}
        exec(compile(source.read_text(), source, "exec"), module)
        monkeypatch.setattr(compiler.FIRST_WAIT, "begun", False)
        monkeypatch.setattr(compiler, "_start_helper", lambda: None)
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            list(map(compiler.kernel(module["double"]), arguments))
        return len(caplog.messages)

    monkeypatch.setitem(sys.modules, __name__, sys.modules.get(__name__, sys))
    assert announcements(1, 1.0) == 1
    assert announcements(1, 1.0) == 0  # from the cache
