"""A report's words and its charts must agree, on the models that make that hard."""

import re
import time
from functools import cache

import numpy as np
import pandas as pd
import pytest

from credband.decisions.sensitivity import Sensitivity
from credband.model.lineage import provenance_of
from credband.recipe import Recipe
from credband.report import pages
from credband.support.progress import Progress
from credband.training.train import run_training
from tests.report.test_figures import line
from tests.report.test_pages import Page

pytestmark = pytest.mark.usefixtures("brief")
SPIKE = {"family": "network", "likelihood": "mixture", "hidden": (4,), "chains": 2}


def rows_of(kind, seed=0):
    rng, count = np.random.default_rng(seed), {"15 rows": 15, "mostly zeros": 400}.get(kind, 150)
    x, flag = rng.uniform(-1, 1, count), rng.integers(0, 2, count)
    noise, chance = rng.normal(size=count), rng.random(count)
    straight = x + 4 * flag + 0.3 * noise
    y = {
        "mostly zeros": (chance < 0.1) * np.exp(5 + 0.3 * noise),
        "pure noise": noise,
        "15 rows": straight,
        "counts": rng.poisson(np.exp(x + flag)),
        "yes/no": np.where(2 * x + noise > 0, "yes", "no"),
        "limits": [f"{value:.3f}" if value < 4 else ">4" for value in straight],
        "spike": 10 + x + 0.01 * noise + (chance < 0.12) * rng.exponential(20, count),
        "twins": x + flag * x.std() / flag.std() + 0.3 * noise,
    }[kind]
    return pd.DataFrame({"x": x, "flag": flag, "y": y})


@cache
def trained(kind):
    recipe = Recipe(
        target="y", effort="quick", **SPIKE if kind == "spike" else {"family": "linear"}
    )
    rows = rows_of(kind)
    return run_training(rows, recipe, Progress(), provenance_of(rows, None, None), time.monotonic())


@pytest.fixture
def report_of(tmp_path, charts):
    def write(kind):
        model, data, checks = trained(kind)
        pages.write_training(model, checks, data, tmp_path / "r.html", "everyone")
        return Page(tmp_path / "r.html")

    return write


def names_on(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize(
    ("kind", "headline"),
    [
        ("mostly zeros", "no better than always guessing"),
        ("pure noise", "no better than always guessing"),
        ("15 rows", "too few rows"),
        ("counts", "error bars"),
        ("limits", "error bars"),
        ("spike", ""),
    ],
)
def test_the_sentences_quote_what_the_charts_draw(report_of, charts, kind, headline):
    page = report_of(kind)
    conclusion, step = page.ending
    assert headline in conclusion and not ("guessing" in conclusion and "calibrate" in step)
    curve, (band,) = line(charts["Calibration"], "This model"), charts["Calibration"].collections
    outline = band.get_paths()[0].vertices
    for level in 0.5, 0.95:
        (held,), ends = curve[1][curve[0] == level], outline[outline[:, 0] == level, 1]
        allowed = f"chance allows {ends.min():.0%} to {ends.max():.0%}"
        assert f"the {level:.0%} intervals held {held:.0%} ({allowed})" in page.text
    assert charts["Standardised residuals"].get_xlabel() == "x"  # never the column of 0 and 1
    assert "keeps its rank" in page.text  # of a slice's dots, as test_figures.py shows
    leader = re.search(r"depends most on (\w+)", page.text)
    assert not leader or leader[1] == names_on(charts["Features that drive the mean"])[0]
    assert ("No feature clearly" in page.text) or "guessing" not in conclusion
    if kind != "limits":  # the error of a limit cannot be read from its place
        truth, mean = line(charts["Predicted against observed"], "Rows")
        assert f"in y was {np.sqrt(np.mean((mean - truth) ** 2)):.4g}" in page.text
    if kind == "spike":
        ax = charts["Its predictive distribution"]
        y, density = line(ax, "This model")
        assert np.trapezoid(density, y) == pytest.approx(0.996, abs=0.02)
        assert all(max(mark.get_ydata()) <= 0 for mark in ax.lines[1:])


def test_a_yes_no_sentence_quotes_its_chart(report_of, charts):
    page = report_of("yes/no")
    assert "chances" in page.ending[0]
    legend = " ".join(charts["Chances by outcome"].get_legend_handles_labels()[1])
    no, yes = map(int, re.findall(r"\((\d+) rows", legend))
    predicted, observed = line(charts["Reliability"], "Groups")  # of equal size, on 30 rows
    assert observed.mean() == pytest.approx(yes / (no + yes))
    rates = f"chance was {predicted.mean():.1%}, and the true rate {observed.mean():.1%}"
    assert rates in page.text


@pytest.mark.parametrize(
    ("kind", "words"),
    [("limits", "depends most on flag"), ("twins", "a tie between"), ("pure noise", "No feature")],
)
def test_explain_and_training_have_one_importance(report_of, charts, tmp_path, kind, words):
    text = report_of(kind).text
    pages.write_explanation(Sensitivity(trained(kind)[0]), None, tmp_path / "e.html", "everyone")
    conclusion, _ = Page(tmp_path / "e.html").ending
    assert words in conclusion and conclusion in text
    ours, theirs = (
        (names_on(ax), [bar.get_width() for bar in ax.containers[0]])
        for ax in (charts["Importance"], charts["Features that drive the mean"])
    )
    assert ours == theirs


def test_a_model_with_no_skill_is_not_sent_to_be_calibrated():
    shifted = rows_of("pure noise", 1).eval("y = y + 3")
    (biased,) = (
        w for w in trained("pure noise")[0].evaluate(shifted)["warnings"] if w["code"] == "biased"
    )
    assert (
        "no better than the average" in biased["message"] and "calibrate" not in biased["message"]
    )
