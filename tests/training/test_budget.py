"""Where it matters, the clock is a stand-in. benchmarks/growth.py times the real one."""

from types import SimpleNamespace

import pytest

import credband
from credband.errors import InputError
from credband.training import budget, defaults, fitting


@pytest.fixture
def stopped_clock(monkeypatch):
    for module in budget, fitting:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 0.0))
    monkeypatch.setattr(budget, "_measure_rate", lambda *_: defaults.WORK_A_SECOND)
    monkeypatch.setattr(budget, "cpu_count", lambda: 2)


def test_a_limit_shortens_the_chains_and_the_recipe_repeats_the_fit(table, stopped_clock):
    model = credband.train(table, target="y", hidden=(16, 16), holdout=0, time_limit=0.5)
    recipe = model.describe()["recipe"]
    work = budget.sampling_work(model._recipe, 200, 3)
    assert 0.2 < work / defaults.WORK_A_SECOND < 0.5 and recipe["iterations"] < 10_000
    for again in model, recipe | {"time_limit": None}:
        assert (credband.train(table, again).draws == model.draws).all()


def test_a_generous_limit_changes_nothing(table):
    choices = {"target": "y", "hidden": 3, "effort": "quick", "transform": "log", "draws": 2000}
    limited, free = (credband.train(table, **choices, time_limit=limit) for limit in (1e6, None))
    assert (limited.draws == free.draws).all()


def test_one_family_stands_in_for_a_blend_that_would_not_fit(table, stopped_clock):
    model = credband.train(table, target="y", holdout=0, time_limit=0.7)
    assert model.describe()["recipe"]["family"] == "gp"


@pytest.mark.parametrize("choices", [{"time_limit": 0.01}, {"time_limit": 9, "iterations": 10**6}])
def test_a_limit_that_cannot_be_met_is_refused_before_any_fit(
    table, choices, monkeypatch, stopped_clock
):
    monkeypatch.delattr(fitting, "make_plan")
    with pytest.raises(InputError, match="cannot be met"):
        credband.train(table, target="y", **choices)
