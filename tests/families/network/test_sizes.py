import pytest

from credband.families.interface import Run
from credband.families.network import sizes
from credband.recipe import Recipe


def resolved(rows, inputs=8, run=None, **choices):
    return sizes.resolve(Recipe(target="y", **choices), rows, inputs, run or Run())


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
    runs = Run(), Run(length=1 / 3)
    assert [resolved(300, 8, run, method="agess", draws=1000).draws for run in runs] == [1000, 536]


def test_a_light_part_gets_less_work():
    for rows, share in (300, 1), (5000, 0.5):
        whole, half = (resolved(rows, run=Run(weight=weight)) for weight in (1, 0.5))
        assert (half.chains, half.iterations) == (share * whole.chains, share * whole.iterations)
