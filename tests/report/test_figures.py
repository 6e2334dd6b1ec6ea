import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import credband
from credband import report
from credband.decisions.sensitivity import Sensitivity
from credband.errors import InputError
from credband.recipe import StartSettings
from tests.cli.discrete import model_of, rows_of
from tests.networks import network_of, with_network

FIGURES = [name for name in report.__all__ if name.startswith("plot_")]


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def labels(ax):
    return ax.get_legend_handles_labels()[1]


@pytest.fixture(scope="module")
def baselines(model, table):
    return report.fit_baselines(model, table)


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_draws_on_the_axes_that_it_is_given(name, model, table):
    ax = Figure().add_subplot()
    if name == "plot_reliability":
        model, table = model_of("words"), rows_of("words")
    arguments = [model] if name in ("plot_trace", "plot_weights") else [model, table]
    if name == "plot_front":
        arguments = [credband.optimise(model, maximise="y", minimise="a", fix={"b": 50, "c": 0.5})]
    assert getattr(report, name)(*arguments, ax=ax) is ax
    assert ax.has_data() and ax.get_xlabel()


def test_figures_need_neither_pyplot_nor_the_samplers():
    code = "import sys, credband.report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib.pyplot", "credband.inference"} & set(loaded)


def test_the_slice_holds_the_other_features_at_the_example(model, table):
    ax = report.plot_slice(model, table)
    x, mean = line(ax, "Mean")
    expected = model.predict(pd.DataFrame({**model.describe()["example"], "a": x}))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "y")
    assert (x[0], x[-1]) == (table.a.min(), table.a.max())
    np.testing.assert_array_equal(mean, expected.mean)
    np.testing.assert_array_equal(ax.child_axes[0].lines[0].get_ydata(), expected.noise_std)
    for band, ends in zip(
        ax.collections, [expected.interval(), expected.mean_interval()], strict=True
    ):
        assert set(band.get_paths()[0].vertices[:, 1]) == set(np.concatenate(ends))


@pytest.mark.parametrize("feature", ["size", "colour", "day"])
def test_a_slice_misses_just_the_rows_that_their_own_intervals_miss(blend, shop, feature):
    rows = shop.assign(y=shop.y * np.resize([1, 1, 1, 2, 0.5], len(shop)))
    y = line(report.plot_slice(blend, rows, feature), "Rows")[1]
    moved = pd.DataFrame({**blend.describe()["example"], feature: rows[feature]})
    lower, upper = blend.predict(moved).interval(0.95)
    held = rows.y.between(*blend.predict(rows).interval(0.95))
    assert ((lower <= y) & (y <= upper)).tolist() == held.tolist() and 0.5 < held.mean() < 0.7


def test_a_number_with_few_values_is_drawn_at_those_alone(table):
    rows = table.assign(c=1.0 * (table.c > 0.5))
    model = credband.train(rows, target="y", hidden=3, iterations=50, chains=2, holdout=0)
    ax = report.plot_slice(model, rows, "c")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1"]
    assert [bar.get_y() for bar in ax.containers[0]] == pytest.approx(
        model.predict([model.describe()["example"] | {"c": c} for c in (0, 1)]).interval()[0]
    )


def test_the_calibration_curve_agrees_with_the_scores(model, table):
    levels, held = line(report.plot_calibration(model, table), "This model")
    for level, coverage in model.evaluate(table)["coverage"].items():
        assert held[np.isclose(levels, float(level))] == pytest.approx([coverage])


def test_missed_rows_are_those_outside_their_intervals(model, table):
    rows = table[:50].assign(y=table.y[:50] + np.resize([0, 0, 0, 50, -50], 50))
    lower, upper = model.predict(rows).interval(0.95)
    missed = rows.b[~rows.y.between(lower, upper)]
    assert 20 <= len(missed) < 50
    for plot in report.plot_intervals, report.plot_residuals:
        np.testing.assert_array_equal(line(plot(model, rows, "b"), "Missed")[0], missed)


def test_residuals_are_normal_scores_of_the_predictive_distribution(model, table):
    p = np.linspace(0.05, 0.95, len(table))
    ax = report.plot_residuals(model, table.assign(y=model.predict(table).quantile(p)))
    np.testing.assert_allclose(line(ax, "Covered")[1], stats.norm.ppf(p), atol=1e-3)


def test_one_row_has_its_density_its_truth_and_the_baselines(model, table, baselines):
    ax = report.plot_distribution(model, table, 7, baselines=baselines)
    y, density = line(ax, "This model")
    assert np.trapezoid(density, y) == pytest.approx(0.996, abs=1e-3)
    assert line(ax, "True value")[0][0] == table.y[7]
    assert line(ax, "Ridge")[0][0] == baselines.ridge.predict(table).mean[7]
    assert line(ax, "Plain")[0][0] == baselines.plain_network.predict(table).mean[7]


def test_importance_is_finite_where_rows_are_certain_to_be_zero(model, table):
    transform = network_of(model).transform._replace(centre=-1e6, least=0.0)
    zero = with_network(model, transform=transform)
    assert (zero.predict(table).noise_std == 0).all()
    assert Sensitivity(zero).noise_importance.to_numpy() == pytest.approx(0, abs=1e-5)


def test_importance_tells_the_mean_s_feature_from_the_noise_s():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(-1, 1, (300, 3)), columns=["idle", "spread", "level"])
    rows["y"] = 3 * rows.level + 0.3 * np.exp(1.5 * rows.spread) * rng.normal(size=300)
    choices = {"method": "vi", "hidden": (4,), "chains": 1, "iterations": 1500, "draws": 16}
    model = credband.train(rows, target="y", holdout=0, **choices)
    for on, strongest in ("mean", "level"), ("noise", "spread"):
        assert report.plot_importance(model, rows, on).get_yticklabels()[0].get_text() == strongest
    whole = Sensitivity(model)  # a uniform column on (-1, 1) has a standard deviation of √(1/3)
    assert whole.importance.importance["level"] == pytest.approx(3 / np.sqrt(3), rel=0.15)
    assert whole.noise_importance.importance["spread"] == pytest.approx(1.5 / np.sqrt(3), rel=0.2)


def test_the_importance_that_is_drawn_is_the_model_s_own(model, table):
    ax, own = report.plot_importance(model, table), model.importance()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(own.index)
    assert [bar.get_width() for bar in ax.containers[0]] == pytest.approx(list(own.importance))


def test_a_trace_marks_the_burn_in_only_where_there_is_one(model, table):
    assert report.plot_trace(model).get_ylabel() == "ELBO"
    assert not report.plot_trace(model).patches
    sampled = credband.train(
        table, target="y", method="mclmc", hidden=(2,), chains=2, iterations=40, draws=8,
        holdout=0, mclmc={"burn_in": 0.25},
    )  # fmt: skip
    ax = report.plot_trace(sampled)
    assert (ax.get_ylabel(), len(ax.lines), ax.patches[0].get_width()) == ("Log density", 2, 10)


def test_weights_meet_the_plain_network_only_if_the_chain_began_there(model, baselines):
    assert "Plain network" in labels(report.plot_weights(model, baselines=baselines))
    recipe = model.recipe.model_copy(update={"start": StartSettings(weights="random")})
    ax = report.plot_weights(replace(model, recipe=recipe), baselines=baselines)
    assert "Plain network" not in labels(ax)


def test_a_long_table_is_sampled(model, table):
    ax = report.plot_predicted(model, pd.concat([table] * 500))
    assert len(line(ax, "Rows")[0]) == 800


@pytest.mark.parametrize(
    ("plot", "choice", "message"),
    [
        (report.plot_slice, "y", "no feature 'y'"),
        (report.plot_residuals, "nope", "no numeric feature 'nope'"),
        (report.plot_qq, 200, "from 0 to 199"),
        (report.plot_distribution, 1.5, "from 0 to 199"),
        (report.plot_importance, "std", "'mean' or on 'noise'"),
    ],
)
def test_a_bad_choice_is_explained(model, table, plot, choice, message):
    with pytest.raises(InputError, match=message):
        plot(model, table, choice)
