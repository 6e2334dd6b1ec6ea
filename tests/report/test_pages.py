import json
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import credband
from credband.report.pages import write_comparison
from tests.lengths import USUAL, lengths

QUICK = ["--method", "vi", "--chains", 1, "--iterations", 50, "--draws", 16, "--hidden", 3]
SCRIPT, TEX = "<script>alert(1)</script> 强度", r"cost $\oops{$ \$"


class Page(HTMLParser):
    """A report as a browser reads it. Every link must be an inline, well-formed image."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", {}
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        found = dict(attributes)
        if link := found.get("src", found.get("href")):
            kind, content = link.split(",")
            assert kind == "data:image/svg+xml;base64"
            self.figures[found["alt"]] = set(ElementTree.fromstring(b64decode(content)).itertext())

    def handle_data(self, text):
        self.text += text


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


def test_a_mixture_behind_a_log_gets_a_report_on_every_kind_of_column(run, shop):
    shop.to_csv("shop.csv", index=False)
    flags = "--likelihood", "mixture", "--transform", "log", "--report", "r.html"
    assert run("train", "shop.csv", "--target", "y", *QUICK, *flags).status == 0
    page = Page("r.html")
    assert "Plain network" not in page.figures["A few weights of the mean network"]
    assert "cannot be compared" in page.text


def test_the_first_screen_names_the_table_the_baselines_the_weak_spot_and_the_dates(run, shop):
    shop.to_csv("shop.csv", index=False)
    flags = "--iterations=500", "--hidden=4", "--chains=2", "--report=r.html"
    with lengths(USUAL):
        assert "--order-by day" in run("train", "shop.csv", "--target=y", *flags).out
    first = Page("r.html").text.partition("Do the intervals hold?")[0]
    for words in "300 rows of shop.csv", "guessing the average", "largest where", "--order-by day":
        assert words in first


def test_a_model_without_a_network_is_not_explained_as_one(run, table):
    table[:40].to_csv("few.csv", index=False)
    flags = "--family=linear", "--effort=quick", "--report=r.html"
    assert run("train", "few.csv", "--target=y", *flags).status == 0
    text, printed = Page("r.html").text, run("inspect", "few.joblib").out
    assert "R-hat" in text and "R-hat" in printed
    assert "network" not in text + printed


def test_evaluating_on_training_rows_warns_in_the_terminal_and_on_the_page(run, model_path):
    status, out, err = run("evaluate", model_path, "table.csv", "--json", "--report", "r.html")
    page = Page("r.html")
    assert (status, json.loads(out)["trained_rows"]) == (0, 200)
    assert "Warning: The model was trained on 200" in err
    assert "it was trained on them" in page.text
    assert "are left out" in page.text
    assert "Plain network" not in page.figures["Its predictive distribution"]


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


def test_a_comparison_names_the_lowest_crps(tmp_path):
    shared = {"rmse": 3, "rmse_se": 0.1, "nll": 1, "nll_se": 0.1, "crps_se": 0.25, "seconds": 2}
    models = [
        {"name": name, "crps": crps, "coverage": {"0.5": 0.5, "0.95": 0.9}, **shared}
        for name, crps in [("ridge", 2.5), ("vi, varying noise", 1.5)]
    ]
    result = {"target": SCRIPT, "rows": 100, "folds": 5, "models": models}
    write_comparison(result, "It is a tie.", tmp_path / "r.html", "everyone")
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    assert "It is a tie." in page.text
    assert "For vi, varying noise it was 1.5" in page.text
    assert "1.5 ± 0.25" in page.text
    assert {"ridge", "vi, varying noise"} <= page.figures["Calibration"]
