"""Where it matters, the clock is a stand-in. benchmarks/growth.py times the real one."""

from types import SimpleNamespace

import pytest

import credband
from credband.errors import InputError
from credband.support.progress import Progress
from credband.training import budget, selection, train


@pytest.fixture
def stopped_clock(monkeypatch):
    """Every trial seems to run at the usual rate, on two cores."""
    for module in budget, train:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 0.0))
    trial = selection.Trial
    monkeypatch.setattr(selection, "Trial", lambda *found: trial(*found)._replace(rate=1e10))
    monkeypatch.setattr(budget, "usual_rate", lambda: 1e10)
    monkeypatch.setattr(budget, "cpu_count", lambda: 2)


def test_a_limit_shortens_the_chains_and_the_recipe_repeats_the_fit(table, stopped_clock):
    model = credband.train(
        table, target="y", hidden=(16, 16), effort="thorough", holdout=0, time_limit=1
    )
    recipe = model.describe()["recipe"]
    assert 1000 < recipe["iterations"] < 20_000
    for again in model, recipe | {"time_limit": None}:
        assert (credband.train(table, again).draws == model.draws).all()


def test_a_generous_limit_changes_nothing(table):
    choices = {"target": "y", "hidden": 3, "effort": "quick", "transform": "log", "draws": 2000}
    limited, free = (credband.train(table, **choices, time_limit=limit) for limit in (1e6, None))
    assert (limited.draws == free.draws).all()


def test_one_family_stands_in_for_a_blend_that_would_not_fit(table, stopped_clock):
    model = credband.train(table, target="y", holdout=0, time_limit=1)
    assert model.describe()["recipe"]["family"] != "blend" and model.asked.family != "auto"


@pytest.mark.parametrize("choices", [{"time_limit": 0.01}, {"time_limit": 9, "iterations": 10**6}])
def test_a_limit_that_cannot_be_met_is_refused_before_any_fit(
    table, choices, monkeypatch, stopped_clock
):
    monkeypatch.delattr(train, "check")
    with pytest.raises(InputError, match="cannot be met"):
        credband.train(table, target="y", **choices)


def test_a_slow_trial_shortens_the_fit(table, stopped_clock, monkeypatch):
    choices = {"target": "y", "hidden": (16, 16), "holdout": 0, "time_limit": 2}
    usual, trial = credband.train(table, **choices), selection.Trial
    monkeypatch.setattr(selection, "Trial", lambda *found: trial(*found)._replace(rate=1e9))
    assert credband.train(table, **choices).recipe.iterations < usual.recipe.iterations / 3


def test_a_run_of_hours_says_so_and_names_a_faster_method(table):
    class Stop(Progress):
        def note(self, text):
            notes.append(text)

        def update(self, stage, fraction):
            raise KeyboardInterrupt

    for iterations in 400, 10**7:
        notes = []
        with pytest.raises(KeyboardInterrupt):
            credband.train(
                table, target="y", method="agess", iterations=iterations, progress=Stop()
            )
        assert ("hours" in notes[-1] and "--method mclmc" in notes[-1]) == (iterations > 400)
