import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import credband
from credband.recipe import Recipe
from credband.report.pages import write_comparison, write_front
from credband.report.style import WIDTH
from credband.training.comparison import variants
from tests.lengths import USUAL, lengths
from tests.report.test_figures import labels
from tests.training.test_comparison import comparison_of

QUICK = ["--method", "vi", "--chains", 1, "--iterations", 50, "--draws", 16, "--hidden", 3]
SCRIPT, TEX = "<script>alert(1)</script> 强度", r"cost $\oops{$ \$"


class Page(HTMLParser):
    """A report as a browser reads it. Every link must be an inline, well-formed image."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures, self.sizes = set(), "", {}, set()
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        found = dict(attributes)
        if link := found.get("src", found.get("href")):
            kind, content = link.split(",")
            assert kind == "data:image/svg+xml;base64"
            svg = b64decode(content).decode()
            self.figures[found["alt"]] = set(ElementTree.fromstring(svg).itertext())
            self.sizes |= set(map(float, re.findall(r"font[^;>]*?([\d.]+)px", svg)))

    def handle_data(self, text):
        self.text += text

    @property
    def ending(self):
        """The conclusion and the next step, which must be those that it opened with."""
        body, _, end = " ".join(self.text.split()).rpartition("Conclusion. ")
        conclusion, step = end.split(" What next. ")
        assert conclusion in body and body.count("What next.") == 1 and step in body
        return conclusion, step


def test_training_reports_on_held_out_rows_and_names_stay_text(run, table):
    table.rename(columns={"y": SCRIPT, "a": TEX, "b": "b\x01"}).to_csv("odd.csv", index=False)
    assert run("train", "odd.csv", "--target", SCRIPT, *QUICK, "--report", "r.html").status == 0
    page, scores = Page("r.html"), credband.load("odd.joblib").scores
    assert "script" not in page.tags
    assert f"typical error in {SCRIPT} was {scores['rmse']:.4g}" in page.text
    assert {SCRIPT, TEX} <= page.figures[f"Along {TEX}"]
    assert "Chance, on 40 rows" in page.figures["Calibration"]
    assert {"Ridge regression", "Plain network"} <= page.figures["Its predictive distribution"]
    assert len(page.figures) >= 10
    assert min(page.sizes) * 350 / (72 * WIDTH) > 11  # pixels, in a figure on a phone


def test_a_mixture_behind_a_log_gets_a_report_on_every_kind_of_column(run, shop, charts):
    shop.to_csv("shop.csv", index=False)
    flags = "--likelihood", "mixture", "--transform", "log", "--report", "r.html"
    assert run("train", "shop.csv", "--target", "y", *QUICK, *flags).status == 0
    page = Page("r.html")
    assert "Plain network" not in labels(charts["A few weights of the mean network"])
    assert "cannot be compared" in page.text


@pytest.mark.usefixtures("charts")
def test_the_first_screen_names_the_table_the_baselines_the_weak_spot_and_the_dates(run, shop):
    shop.to_csv("shop.csv", index=False)
    flags = "--iterations=500", "--hidden=4", "--chains=2", "--report=r.html"
    with lengths(USUAL):
        assert "--order-by day" in run("train", "shop.csv", "--target=y", *flags).out
    first = Page("r.html").text.partition("Do the intervals hold?")[0]
    for words in "300 rows of shop.csv", "guessing the average", "largest where", "--order-by day":
        assert words in first


@pytest.mark.usefixtures("charts")
def test_a_model_without_a_network_is_not_explained_as_one(run, table):
    table[:40].to_csv("few.csv", index=False)
    flags = "--family=linear", "--effort=quick", "--report=r.html"
    assert run("train", "few.csv", "--target=y", *flags).status == 0
    text, printed = Page("r.html").text, run("inspect", "few.joblib").out
    assert "R-hat" in text and "R-hat" in printed
    assert "network" not in text + printed


def test_evaluating_on_training_rows_warns_in_the_terminal_and_on_the_page(run, model_path, charts):
    status, out, err = run("evaluate", model_path, "table.csv", "--json", "--report", "r.html")
    page = Page("r.html")
    assert (status, json.loads(out)["trained_rows"]) == (0, 200)
    assert "Warning: The model was trained on 200" in err
    assert "it was trained on them" in page.text
    assert "are left out" in page.text
    assert "Plain network" not in labels(charts["Its predictive distribution"])


@pytest.mark.usefixtures("charts")
def test_an_evaluation_names_its_table_the_held_out_error_and_its_rival(
    run, model, model_path, table
):
    rows = table[:60].assign(y=table.y + 0.01, tool=table.y)
    rows.assign(c=[1.3, *rows.c[1:]]).to_csv("june.csv", index=False)
    outcome = run("evaluate", model_path, "june.csv", "--against=tool", "--report=r.html")
    page = Page("r.html")
    assert "60 rows of june.csv" in page.text
    assert f"against {model.scores['rmse']:.4g} on the 40 rows that training held out" in page.text
    assert outcome.out.splitlines()[-1] in page.text
    assert "out_of_range in 'c', in 1 row(s). Line 2" in page.text
    assert page.ending == ("The model predicts worse than column 'tool'.", "Keep what you use now.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--report", "r.html", "--holdout", 0], "holdout is 0"),
        (["--report", "table.csv"], "another path with --report"),
        (["--report", "table.joblib"], "cannot both be"),
        (["--report", "nowhere/r.html"], "no folder"),
    ],
)
def test_an_impossible_report_is_refused_before_training(run, flags, message):
    status, _, err = run("train", "table.csv", "--target", "y", *QUICK, *flags)
    assert status == 2
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_a_report_never_replaces_the_model_that_it_reads(run, model_path):
    status, _, err = run("evaluate", model_path, "table.csv", "--report", model_path)
    assert status == 2
    assert "this command reads that file" in err


def test_a_comparison_draws_the_gaps_that_it_judges_and_no_two_models_alike(tmp_path, charts):
    names = ["ridge", "plain network", *variants(Recipe(target="y"))]
    crps = {name: [2.0, 3.0 + at / 10, 4.0] for at, name in enumerate(names)}
    outcome = comparison_of(crps | {"linear": [1.0, 2.5, 3.0]}, SCRIPT)
    write_comparison(outcome, tmp_path / "r.html", "everyone")
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    assert page.ending == outcome.verdict and page.ending[1] == "Train with --family linear."
    bars = charts["CRPS, against blend"].containers
    ends = [bar[2][0].get_segments()[0][:, 0] for bar in bars]
    assert [name for name, (_, top) in zip(names, ends, strict=True) if top < 0] == ["linear"]
    colours = [bar[0].get_color() for bar in bars]
    assert len(set(colours)) == len(names) == 11
    assert [each.get_color() for each in charts["Calibration"].lines[1:]] == colours


@pytest.mark.usefixtures("charts")
@pytest.mark.parametrize(
    ("means", "warning", "conclusion", "step"),
    [
        ([5.0, 9.0], "", "one objective gains only as the other loses", "whose balance suits you"),
        ([5.0, 5.1], "", "tie in y", "by cost alone"),
        ([5.0, 9.0], "requirements_not_met", "No row surely meets", "Loosen"),
    ],
)
def test_a_front_ends_in_a_choice(tmp_path, means, warning, conclusion, step):
    rows = pd.DataFrame({"cost": [1, 2], "probability": 1.0, "y_mean": means})
    rows.insert(0, "probability", 0.5, allow_duplicates=True)  # a feature may have that name
    rows.insert(1, "kind", "tin")
    rows = rows.assign(y_lower_95=rows.y_mean - 2, y_upper_95=rows.y_mean + 2, warnings=warning)
    rows.attrs = {"objectives": ["y_mean", "cost"], "notes": []}
    write_front(rows, tmp_path / "r.html", "everyone")
    found = Page(tmp_path / "r.html").ending
    assert conclusion in found[0] and step in found[1]
