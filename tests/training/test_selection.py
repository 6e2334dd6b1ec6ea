import numpy as np
import pandas as pd
import pytest

import credband
from credband.recipe import MethodName, Recipe
from credband.training import selection
from credband.training.dataset import open_dataset
from credband.training.scales import recording_step, scales_for
from credband.training.selection import select

NOISES = {
    "normal": lambda rng, rows: rng.standard_normal(rows),
    "student_t": lambda rng, rows: rng.standard_t(2, rows),
    "mixture": lambda rng, rows: rng.choice([-4, 4], rows) + 0.5 * rng.standard_normal(rows),
}


def curve(noise, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.uniform(-2, 2, rows)
    return pd.DataFrame({"a": a, "y": 3 * np.sin(a) + 0.3 * NOISES[noise](rng, rows)})


def chosen(table, **choices):
    recipe = Recipe(target="y", family="network", **choices)
    raw = open_dataset(table, recipe).problem(recipe)
    ((entry, *_),) = select(raw, scales_for(raw), lambda done: None).choices
    return {"likelihood": entry.candidate.likelihood, "resolution": entry.scale.resolution}


@pytest.mark.parametrize("noise", NOISES)
def test_the_likelihood_that_made_the_noise_is_chosen(noise):
    assert chosen(curve(noise))["likelihood"] == noise


def test_a_named_likelihood_is_kept():
    assert chosen(curve("mixture"), likelihood="normal")["likelihood"] == "normal"


@pytest.mark.parametrize("method", MethodName.__args__)
@pytest.mark.parametrize("noise", ["student_t", "mixture"])
def test_every_method_gains_from_the_right_likelihood(method, noise):
    table, new = curve(noise), curve(noise, 1500, seed=1)
    settings = {"target": "y", "method": method, "hidden": (6,), "effort": "quick", "holdout": 0}
    right, plain = (
        credband.train(table, likelihood=name, **settings).evaluate(new)
        for name in (noise, "normal")
    )
    assert right["nll"] < plain["nll"] - 0.1
    assert right["coverage"]["0.5"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("values", "step"),
    [([3, 3, 4, 4, 6, 7], 1), ([0.25, 0.25, 0.5, 0.5, 1.75], 0.25), ([0.1, 0.1, 0.37, 0.52], 0)],
)
def test_the_recording_step(values, step):
    assert recording_step(np.array(values, float)) == step


def test_rounded_values_and_repeated_rows_make_no_spikes():
    table = curve("normal", 150).round({"y": 0})
    model = credband.train(pd.concat([table] * 4), target="y", effort="quick", holdout=0)
    peak = np.exp(model.predict(table).logpdf(table.y)).max()
    assert peak <= 1 / np.sqrt(2 * np.pi / 12)


def test_exact_values_on_a_grid_get_no_floor():
    y = np.repeat(np.arange(20.0), 20)
    assert chosen(pd.DataFrame({"a": np.sqrt(y + 5), "y": y}))["resolution"] == 0


def test_a_trial_that_nearly_beats_rounding_is_enough(data):
    """On these rows of naval, the short trial's squared error is 1.1 times that of rounding."""
    table, state = pd.read_csv(data / "uci" / "naval.csv"), np.random.RandomState(1)
    _, second = (state.permutation(len(table))[: round(0.9 * len(table))] for _ in range(2))
    rows = table.iloc[second].set_axis([*table.columns[:-1], "y"], axis=1)
    assert chosen(rows)["resolution"] == 0


@pytest.mark.parametrize(
    ("rows", "share", "base"),
    [(600, 0.05, 0), (200, 0.2, 0), (60, 0.2, 0), (300, 0.05, 1), (80, 0.1, 1)],
)
def test_rare_large_values_keep_their_chance_and_their_part_in_the_mean(rows, share, base, brief):
    """The other rows are zero, or normal around zero."""
    rng = np.random.default_rng(0)
    y = np.where(
        np.arange(rows) < share * rows, rng.uniform(100, 700, rows), base * rng.normal(size=rows)
    )
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "y": y})
    prediction = credband.train(table, target="y", effort="quick", holdout=0).predict(table)
    assert prediction.mean.mean() == pytest.approx(y.mean(), rel=0.4)
    for threshold in 10, 100:
        assert prediction.exceedance(threshold).mean() == pytest.approx(share, rel=0.6)


@pytest.mark.parametrize("transform", ["none", "log"])
def test_a_small_skewed_table_gets_the_scale_on_which_its_noise_is_even(transform):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 1, 40), rng.normal(size=40)
    y = 1 + 100 * x**4 + 0.25 * noise if transform == "none" else np.exp(5 * x + 0.25 * noise)
    model = credband.train(
        pd.DataFrame({"x": x, "y": y}), target="y", family="gp", noise="constant", holdout=0
    )
    assert model.describe()["recipe"]["transform"] == transform


def test_a_clear_loser_leaves_after_the_heat_and_the_choice_is_that_of_a_full_race(monkeypatch):
    recipe, fitted, fit_fold = Recipe(target="y", family="linear"), [], selection._fit_fold
    table = curve("normal", 200).assign(y=lambda rows: rows.y + 3 * rows.a**2)
    raw = open_dataset(table, recipe).problem(recipe)

    def watched(entry, *rest):
        fitted.append(entry.candidate.quadratic)
        return fit_fold(entry, *rest)

    monkeypatch.setattr(selection, "_fit_fold", watched)
    (raced,) = select(raw, scales_for(raw), lambda done: None).choices
    assert fitted.count(False) == 3 * 2 and raced.entry.candidate.quadratic
    monkeypatch.setattr(selection, "HEAT_SHARE", 1)
    (unraced,) = select(raw, scales_for(raw), lambda done: None).choices
    assert raced.entry.candidate == unraced.entry.candidate


def test_a_check_is_chosen_without_the_forecasts_of_its_own_rows():
    a = np.r_[np.linspace(-0.1, 0.1, 20), np.linspace(-3, -2, 5), np.linspace(2, 3, 5)]
    table = pd.DataFrame({"a": a, "y": a + a**2 + np.random.default_rng(0).normal(0, 0.3, 30)})
    recipe = Recipe(target="y", family="linear")
    raw = open_dataset(table, recipe).problem(recipe)
    found = select(raw, scales_for(raw), lambda done: None)
    unseen = found.without(np.arange(20, 30))
    own = np.isin(found.held, np.arange(20, 30))
    for trial in found.trials.others:
        trial.forecast.errors[own], trial.forecast.log_density[own] = np.nan, np.nan
    assert found.without(np.arange(20, 30)) == unseen
    assert all(choice.start is None for choice in unseen.choices)
    assert found.without(np.arange(16)) is None


def test_held_out_scores_of_pure_noise_claim_no_skill():
    ratios = []
    for seed in range(6):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(30, 5)), columns=[*"abcdy"])
        scores = credband.train(table, target="y", effort="quick").scores
        ratios.append(scores["rmse"] / scores["average_rmse"])
    assert np.mean(ratios) > 0.99
