"""Working the page, and reading its figures back."""

import json
import re
from urllib.parse import urlencode

import numpy as np
import pytest

# Playwright's own waits look ever more rarely, and so would add up to a second to each.
UNTIL_IDLE = """main => new Promise((resolve, reject) => {
    const look = () => main.ariaBusy === "false" && resolve();
    new MutationObserver(look).observe(main, { attributeFilter: ["aria-busy"] });
    setTimeout(reject, 30_000, "The page stays busy.");
    look();
})"""
TOO_LOW = """all => all
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().height < 44)
    .map((each) => each.outerHTML)"""


def settle(page):
    page.locator("main").evaluate(UNTIL_IDLE)


def show(page, url, name, row=None, **more):
    page.goto(f"{url}#{urlencode({'model': name, **more, 'row': json.dumps(row or {})})}")
    settle(page)


def pick(page, name):
    page.get_by_role("combobox", name="Model").select_option(name)
    settle(page)


def assert_fits_a_phone(page):
    """Nothing is cut at the side, and a finger can hit every control."""
    overflows = "all => all.map((each) => each.scrollWidth - each.clientWidth)"
    assert set(page.locator("html, #slice-table, #find").evaluate_all(overflows)) == {0}
    controls = page.locator("button, select, summary, .blank, input:not([type=checkbox])")
    assert controls.evaluate_all(TOO_LOW) == []


def box(page, name):
    return page.locator(".field").get_by_label(name, exact=True).first


def figures(page, selector):
    texts = page.locator(selector).all_text_contents()
    return [float(text.replace(",", "").replace("\N{MINUS SIGN}", "-")) for text in texts]


def row_on_show(page):
    """The row of the Python snippet."""
    names = {}
    exec(page.locator("#python").text_content().partition("\nwith ")[0], names)
    return names["row"]


def assert_shows(page, model, row, level=0.95):
    settle(page)
    prediction = model.predict([row])
    expected = np.ravel([prediction.mean, *prediction.interval(level)])
    shown = figures(page, "#mean, #interval b")
    assert shown == pytest.approx(expected, abs=0.051 * prediction.std[0])
    assert "NaN" not in page.locator("#results").inner_html()


def pixels(page, selector):
    return np.array(re.split("[ ,]", page.get_attribute(selector, "points")), float).reshape(-1, 2)


def bars(page, selector):
    read = "bars => bars.map(({ x, height }) => [x.baseVal.value, height.baseVal.value])"
    return np.transpose(page.locator(selector).evaluate_all(read))


def axis_values(page, chart, x):
    """Where pixels lie on a chart's horizontal axis, going by its labels."""
    labels = f"#{chart} .axis + text"
    places = [float(label.get_attribute("x")) for label in page.locator(labels).all()]
    return np.polyval(np.polyfit(places, figures(page, labels), 1), x)
