"""The page's bars and words for each type of target, against the library's figures."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.driving import bars, box, figures, show
from tests.server.discrete import model_of


@pytest.fixture(scope="module")
def models():
    return {name: model_of(name) for name in ("words", "stars", "trials", "count", "zeros")}


def predict(page, url, name, **row):
    show(page, url, name, row)
    assert "NaN" not in page.locator("#results").inner_html()
    return model_of(name).predict([row])


def test_a_yes_or_no_shows_its_words_and_its_chance_with_a_credible_interval(page, url):
    prediction = predict(page, url, "words", x=1)
    chance, (lower, upper) = prediction.mean[0], np.ravel(prediction.mean_interval())
    expect(page.locator("#mean")).to_have_text(f"{chance:.0%}")
    expect(page.locator("#interval")).to_contain_text("is the chance of “pass”")
    expect(page.locator("#interval b")).to_have_text([f"{lower:.0%}", f"{upper:.0%}"])
    expect(page.locator("#distribution .axis + text")).to_have_text(["“fail”", "“pass”"])
    _, height = bars(page, "#distribution rect")
    assert height / height.sum() == pytest.approx([1 - chance, chance], abs=1e-4)
    expect(page.locator("#slice .noise")).to_have_count(0)
    expect(page.locator("#skill")).to_contain_text("a GLM")
    groups = model_of("words").scores["reliability"]
    assert len(groups) == 6 and groups[0]["observed"] < 0.2 < 0.7 < groups[-1]["observed"]
    x = [float(dot.get_attribute("cx")) for dot in page.locator("#calibration circle").all()]
    assert np.corrcoef(x, [group["observed"] for group in groups])[0, 1] == pytest.approx(1)
    expect(page.locator("#ranges-key")).to_be_hidden()

    page.get_by_label("What you want of it").select_option(label="must be “fail”")
    page.get_by_role("button", name="Find settings").click()
    expect(page.locator("#found > li").first).to_contain_text("chance of “pass”")
    assert figures(page, "#found .legend b")[0] < -1.9


def test_each_value_has_a_bar_as_high_as_its_probability(page, url):
    for name, row, first in [
        ("stars", {}, 1),
        ("trials", {"n": 12}, 0),
        ("trials", {"n": 0}, 0),
        ("count", {"n": 20}, 0),
    ]:
        prediction = predict(page, url, name, x=1, **row)
        _, height = bars(page, "#distribution rect")
        chances = prediction.pmf(first + np.arange(len(height))[:, None]).ravel()
        assert height / height.sum() == pytest.approx(chances, abs=0.001)
        lower, upper = np.ravel(prediction.interval())
        assert set(figures(page, "#interval b")) == {lower, upper}
        expect(page.locator("#distribution .doubt")).to_have_count(int(upper - lower + 1))

    expect(page.get_by_label("No value for n")).to_have_count(0)
    box(page, "n").fill("-1")
    expect(page.locator(".field .fault").last).to_have_text("Enter a number, 0 or more.")


def test_large_counts_share_their_bars_and_zero_has_its_own(page, url):
    prediction = predict(page, url, "trials", x=1, n=5000)
    x, height = bars(page, "#distribution rect")
    labels = page.locator("#distribution .axis + text")
    places = [float(label.get_attribute("x")) for label in labels.all()]
    to_value = np.polyfit(places, figures(page, "#distribution .axis + text"), 1)
    step = round(to_value[0] * (x[1] - x[0]))
    edges = step * (np.polyval(to_value, x[0]) // step + np.arange(len(x) + 1))
    chances = np.diff(prediction.cdf(edges[:, None] - 1).ravel())
    assert step > 1 and height / height.sum() == pytest.approx(chances, abs=0.001)

    zero = predict(page, url, "zeros", x=1).pmf(0)[0]
    expect(page.locator("#distribution .chance")).to_have_text(f"exactly 0: {zero:.0%}")
    expect(page.locator("#distribution-note")).to_contain_text(f"the tallest has {zero:.0%}")
