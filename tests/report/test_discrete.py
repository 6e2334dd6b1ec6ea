import numpy as np
import pytest
from numpy.testing import assert_allclose

from credband import report
from credband.errors import InputError
from credband.report.rows import score_sample
from credband.report.verdict import judge
from tests.cli.discrete import RECIPES, chance, model_of, rows_of
from tests.report.test_figures import labels, line
from tests.report.test_pages import Page


def bars(ax):
    return np.transpose(
        [(bar.get_x() + bar.get_width() / 2, bar.get_height()) for bar in ax.patches]
    )


def verdict_on(model, rows):
    scores = model.evaluate(rows) | {"trained_rows": 0, "warnings": []}
    return judge(model, scores, score_sample([(model, rows)], len(rows)))


@pytest.mark.parametrize("kind", ["words", "k of n", "zeros"])
def test_a_page_shows_only_what_suits_the_type(run, kind, charts):
    rows_of(kind, 120).to_csv("rows.csv", index=False)
    flags = [f"--{name}={column}" for name, column in RECIPES[kind].items()]
    flags += "--family=linear", "--effort=quick", "--report=r.html"
    assert run("train", "rows.csv", "--target=y", *flags).status == 0
    page = Page("r.html")
    assert ("Reliability" in charts) == (kind in ("words", "k of n"))
    assert ("Calibration" in charts) == ("95% intervals held" in page.text) == (kind != "words")
    assert ("for a GLM" in page.text) == (kind != "zeros")
    assert charts["Its predictive distribution"].get_ylabel() == "Probability"
    assert not charts["Along heat"].child_axes  # the strip of the noise
    assert not {"Features that drive the noise", "Along tested"} & {*charts}


@pytest.mark.parametrize("kind", ["count", "words", "k of n", "rating"])
def test_a_row_gets_a_bar_for_each_value(kind):
    model, rows = model_of(kind), rows_of(kind, 3, seed=1)
    values, heights = bars(report.plot_distribution(model, rows))
    assert_allclose(values, values.round(), atol=1e-9)
    assert_allclose(heights, model.predict(rows[:1]).pmf(values.round()[:, None])[:, 0], atol=1e-5)
    assert heights.sum() > 0.99


@pytest.mark.parametrize(("kind", "changes"), [("zeros", {}), ("count", {"hours": 5000})])
def test_many_values_share_bars(kind, changes):
    model, rows = model_of(kind), rows_of(kind, 3, seed=1).assign(**changes)
    _, heights = bars(report.plot_distribution(model, rows))
    assert 10 < len(heights) <= 41 and heights.sum() == pytest.approx(1, abs=0.005)
    if kind == "zeros":
        assert heights[0] == pytest.approx(model.predict(rows).pmf(0)[0])


@pytest.mark.parametrize("kind", ["words", "k of n"])
def test_the_reliability_diagram_finds_the_true_rates(kind):
    model, rows = model_of(kind), rows_of(kind, 4000 if kind == "words" else 500, seed=1)
    predicted, observed = line(report.plot_reliability(model, rows), "Groups")
    truth = np.sort(chance(rows.heat)).reshape(10, -1).mean(1)
    assert_allclose([predicted, observed], [truth, truth], atol=0.09)
    _, flipped = line(report.plot_reliability(model, rows.assign(heat=350 - rows.heat)), "Groups")
    assert_allclose(flipped, truth[::-1], atol=0.09)
    with pytest.raises(InputError, match="yes/no"):
        report.plot_reliability(model_of("count"), rows)


def test_slices_show_chances():
    ax = report.plot_slice(model_of("words"), rows_of("words"), "heat")
    heat, mean = line(ax, "Mean")
    assert_allclose(mean, chance(heat), atol=0.12)
    assert ax.get_ylabel() == "P(y = pass)" and "95% of measurements" not in labels(ax)
    model = model_of("rating")
    ax, example = report.plot_slice(model, rows_of("rating"), "line"), model.describe()["example"]
    assert labels(ax) == list("12345")
    assert_allclose(bars(ax)[1][::2], [*model.predict([example]).probabilities[0].values()])


def test_a_yes_no_verdict_is_about_its_chances():
    model, rows = model_of("words"), rows_of("words", 200, seed=1)
    assert verdict_on(model, rows).headline == "The chances hold on these rows."
    timid = verdict_on(model, rows.assign(y=1 * (rows.heat > 175)))
    assert timid.headline == "The chances are off for some rows."
    assert "came true" in timid.findings["Chances"]
    assert "too alike" in verdict_on(model, rows.assign(y="fail")).headline
