import pytest

from credband.recipe import Recipe
from credband.training import defaults
from credband.training.fitting import cost_notes


def resolved(rows, inputs=8, **choices):
    return defaults.resolve(Recipe(target="y", **choices), rows, inputs)


@pytest.mark.parametrize(
    ("rows", "hidden"),
    [(30, (16,)), (1000, (16, 16)), (8000, (24, 24, 24)), (50_000, (32, 32, 32))],
)
def test_more_rows_get_a_larger_network(rows, hidden):
    assert resolved(rows).hidden == hidden


def test_each_step_of_effort_is_four_times_the_work():
    recipes = (resolved(1000, effort=effort) for effort in ("quick", "normal", "thorough"))
    quick, normal, thorough = (recipe.chains * recipe.iterations for recipe in recipes)
    assert (normal / quick, thorough / normal) == (4, 4)


def test_what_the_user_gave_is_kept():
    recipe = resolved(50_000, hidden=(3,), chains=3, iterations=100, draws=30, effort="thorough")
    assert (recipe.hidden, recipe.chains, recipe.iterations, recipe.draws) == ((3,), 3, 100, 30)


def test_a_check_that_is_too_short_for_the_draws_takes_fewer():
    asked = Recipe(target="y", method="agess", draws=1000)
    assert [defaults.resolve(asked, 300, 8, 0, share).draws for share in (1, 1 / 3)] == [1000, 536]


def test_a_run_of_hours_says_so_and_names_a_faster_method():
    def notes(rows):
        return list(cost_notes(Recipe(target="y", method="agess"), rows, 8))

    assert notes(1000) == []
    assert "hours" in notes(9_000_000)[0] and "--method mclmc" in notes(9_000_000)[0]
