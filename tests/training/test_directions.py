"""`increasing` and `decreasing`."""

import numpy as np
import pandas as pd
import pytest

import credband
from credband.errors import InputError
from credband.families.interface import Run
from credband.families.network import sizes
from credband.families.network.fit import pose
from credband.families.network.signs import folded
from tests import reference
from tests.model.test_documented_format import assert_same
from tests.problems import problem_of, weighted

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0, 1, (50, 3)), columns=["up", "down", "free"])
LEVEL = 2 * np.maximum(X.up - 0.5, 0) - 0.2 * X.down + np.sin(4 * X.free)
NOISY = LEVEL + RNG.normal(0, 0.6 - 0.5 * X.up)
TARGETS = {
    "plain": (NOISY, {}),
    "log": (np.exp(NOISY), {"transform": "log"}),
    "bounded": (NOISY.clip(0, 1.5), {"bounds": "0,1.5", "transform": "none"}),
    "tail": (NOISY.mask(X.index == 3, 500), {}),
    "zeros": ((NOISY > 0.4) * np.exp(NOISY), {}),
    "count": (RNG.poisson(np.exp(LEVEL)), {"target_type": "count"}),
    "yes/no": (NOISY > 0.6, {}),
    "rating": (np.digitize(NOISY, [0, 0.5, 1]) + 1, {}),
}
WAYS = {"increasing": "up", "decreasing": "down"}
QUICK = {"target": "y", "effort": "quick", "holdout": 0}


def assert_monotone(model):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        rng.normal(0.5, rng.choice([0.3, 3], (150, 1)), (150, 3)), columns=X.columns
    )
    rows.loc[:9, "free"] = np.nan
    rows = pd.concat([rows, X])
    before, step = model.predict(rows), rng.choice([0.02, 1], len(rows))
    for moved in rows.assign(up=rows.up + step), rows.assign(down=rows.down - step):
        gain = model.predict(moved).mean_draws - before.mean_draws
        dust = 1e-3 if model.recipe.bounds else 1e-5  # far past a bound, float32 cancels
        assert (gain >= -dust * (np.abs(before.mean_draws) + 1)).all() and gain.mean() > 0


@pytest.mark.parametrize("name", TARGETS)
def test_every_draw_keeps_the_directions_everywhere(name):
    y, choices = TARGETS[name]
    with weighted(0.5, 0, 0.5):
        model = credband.train(X.assign(y=y), iterations=300, chains=2, **QUICK | WAYS | choices)
    assert model.describe()["family"]["weights"] == {"network": 0.5, "gp": 0, "linear": 0.5}
    assert "not_monotone" not in [each["code"] for each in model.diagnostics["warnings"]]
    assert_monotone(model)


@pytest.mark.parametrize("way", [{"method": "vi"}, {"method": "agess"}, {"activation": "relu"}])
def test_every_method_keeps_them_and_the_file_says_how(way, tmp_path):
    choices = {"hidden": (4, 3), "iterations": 300, "chains": 2}
    model = credband.train(X.assign(y=NOISY), **QUICK | WAYS | choices | way)
    assert_monotone(model)
    assert_same(model, {"up": 3.0, "down": 2.0}, tmp_path / "m.joblib")


def test_the_folded_density_and_its_gradient():
    problem = problem_of(
        X.assign(y=np.exp(NOISY)), transform="log", likelihood="normal", hidden=(3, 2), **WAYS
    )
    network = pose(problem, sizes.resolve(problem.recipe, len(problem), 3, Run()))
    x = np.random.default_rng(2).normal(0, 0.5, network.prior.parameters)

    def expected(x):
        rows = network.inputs.astype(float), network.observed.values
        fit = reference.log_likelihood(
            network.layout, network.noise, folded(x, network.signs), *rows
        )
        return fit + reference.log_prior(network.layout, network.recipe.prior, x)

    gradient = np.empty_like(x)
    assert network.density().gradient(x, gradient) == pytest.approx(expected(x), rel=1e-5)
    slopes = [(expected(x + step) - expected(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-3, atol=1e-3)


def test_a_dates_cycles_do_not_turn_it():
    days = pd.date_range("2024-01-01", periods=60)
    table = pd.DataFrame({"day": days, "y": np.arange(60) / 9 + 2 * (days.day_of_week > 4)})
    model = credband.train(table, increasing="day", family="linear", **QUICK)
    assert (np.diff(model.predict(table).mean) > 0).all()


def test_rows_that_contradict_a_direction_are_told():
    table = X.assign(y=X.down - 8 * (X.up - 0.5) ** 2 + 0.1 * NOISY)
    with pytest.warns(credband.CredbandWarning) as caught:
        credband.train(table, increasing=["up", "down"], family="linear", **QUICK)
    (told,) = (str(each.message) for each in caught if each.message.code == "not_monotone")
    assert "'up', 'y' clearly falls" in told


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"increasing": "lot"}, "numbers, dates or times"),
        ({"increasing": "y"}, "numbers, dates or times"),
        ({"increasing": "nothing"}, "'nothing'"),
        ({"increasing": "up", "decreasing": "UP"}, "both"),
        ({"increasing": "up", "family": "gp"}, "cannot keep a direction"),
        ({"increasing": "up", "likelihood": "mixture"}, "can keep no direction"),
    ],
)
def test_a_refusal_names_its_cause(choices, cause):
    with pytest.raises(InputError, match=cause):
        credband.train(X.assign(y=NOISY, lot=["a", "b"] * 25), **QUICK | choices)


def test_calibrating_cannot_break_a_direction():
    later = X + 0.001
    model = credband.train(X.assign(y=NOISY), family="linear", **QUICK | WAYS)
    with pytest.raises(InputError, match="could break the model's direction"):
        model.calibrate(later.assign(y=NOISY))
    model = credband.train(X.assign(y=NOISY > 0.6), family="linear", **QUICK | WAYS)
    assert_monotone(model.calibrate(later.assign(y=RNG.random(50) < 0.5)))


def test_a_motor_lasts_longer_as_it_cools(data):
    table = pd.read_csv(data / "tables" / "motors.csv")
    asked = {"target": "hours", "transform": "log", "holdout": 0}
    model = credband.train(table, decreasing="temp", **asked)
    assert (np.diff(model.predict([[220], [170], [150], [130], [100]]).quantile(0.5)) > 0).all()
    model = credband.train(table.assign(temp=1 / (table.temp + 273.15)), family="linear", **asked)
    medians = model.predict(1 / (np.array([[150], [130]]) + 273.15)).quantile(0.5)
    np.testing.assert_allclose(medians, [14_700, 47_100], rtol=0.25)  # Arrhenius, by likelihood
