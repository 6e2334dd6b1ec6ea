import pytest

from credband import cautions, defaults
from credband.recipe import Recipe


def completed(rows, inputs=8, **choices):
    return defaults.complete(Recipe(target="y", **choices), rows, inputs)


@pytest.mark.parametrize(
    ("rows", "hidden"),
    [(30, (16,)), (1000, (16, 16)), (8000, (24, 24, 24)), (50_000, (32, 32, 32))],
)
def test_more_rows_get_a_larger_network(rows, hidden):
    assert completed(rows).hidden == hidden


def test_each_step_of_effort_is_four_times_the_work():
    quick, normal, thorough = (
        defaults.core_seconds(completed(1000, effort=effort), 1000, 8)
        for effort in ("quick", "normal", "thorough")
    )
    assert (normal / quick, thorough / normal) == (4, 4)


def test_what_the_user_gave_is_kept():
    recipe = completed(50_000, hidden=(3,), chains=3, iterations=100, draws=30, effort="thorough")
    assert (recipe.hidden, recipe.chains, recipe.iterations, recipe.draws) == ((3,), 3, 100, 30)


def test_a_run_of_hours_says_so_and_names_a_faster_method():
    def notes(rows):
        seconds = defaults.core_seconds(completed(rows, method="agess"), rows, 8)
        return list(cautions.about_cost(seconds, "agess"))

    assert notes(1000) == []
    assert "hours" in notes(1_000_000)[0] and "--method mclmc" in notes(1_000_000)[0]
