"""The page at `/` in a real browser. Its figures are compared with the library's own."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import credband
from credband.evaluation.evaluate import evaluate
from credband.recipe import Reading
from credband.report.pages import write_evaluation
from tests.page.driving import (
    assert_fits_a_phone,
    assert_shows,
    axis_values,
    bars,
    box,
    figures,
    pick,
    pixels,
    row_on_show,
    settle,
    show,
)
from tests.server.processes import eventually

AWKWARD = "it's #1"
AWKWARD_NAMES = [
    "<img src=x onerror=document.title=1>",
    'it\'s "$(echo no)" `echo no` \\n !x',
    "two\nlines",
    "__proto__",
    "größe 温度 🌡 \u202eoff",
    "a_very_long_name_" * 12,
]


@pytest.fixture(scope="module")
def awkward_model():
    """80 columns, names that are markup and shell syntax, and a target that is often zero."""
    rng = np.random.default_rng(0)
    names = [*AWKWARD_NAMES, *(f"sensor {number}" for number in range(73))]
    table = pd.DataFrame(rng.uniform(-1, 1, (300, 79)).round(2), columns=names)
    table["maker"] = rng.choice(["<b>O'Neil</b>", 'say "hi"'], 300)
    table["<i>rain</i>"] = np.maximum(3 * table[names[0]] + rng.normal(size=300), 0)
    small = {"chains": 1, "iterations": 300, "draws": 32, "hidden": 4, "holdout": 0}
    return credband.train(table, target="<i>rain</i>", method="vi", noise=1.0, **small)


@pytest.fixture(scope="module")
def models(model, shop_model, awkward_model):
    return {"plain": model, "shop": shop_model, AWKWARD: awkward_model}


def test_the_answer_and_its_charts_follow_the_values(page, url, model):
    show(page, url, "plain")
    row = {"a": 1.25, "b": 44, "c": 0.5}
    for name, value in row.items():
        box(page, name).fill(str(value))
    page.get_by_label("How sure").select_option("80%")
    page.get_by_label("Vary").select_option("b")
    assert_shows(page, model, row, level=0.8)

    prediction = model.predict([row])
    noise = round(100 * (prediction.noise_std[0] / prediction.std[0]) ** 2)
    expect(page.locator(".causes b")).to_have_text([f"{noise}%", f"{100 - noise}%"])

    x, height = bars(page, "#distribution .luck")
    edges = axis_values(page, "distribution", np.array([x, x + x[1] - x[0]]))
    chances = np.diff(prediction.cdf(edges[..., None]), axis=0).ravel()
    assert height / height.sum() == pytest.approx(chances, abs=0.002)
    assert bars(page, "#distribution .doubt")[1].sum() / height.sum() == pytest.approx(
        0.8, abs=0.005
    )
    expect(page.locator("#skill")).to_contain_text("better than a straight line")

    x, y = pixels(page, "#slice .expected").T
    along = model.predict([{**row, "b": b} for b in axis_values(page, "slice", x)])
    to_value = np.polyfit(y, along.mean, 1)
    for band, (lower, upper) in {
        "noise": along.interval(0.8),
        "doubt": along.mean_interval(0.8),
    }.items():
        drawn = np.polyval(to_value, pixels(page, f"#slice .{band}")[:, 1])
        assert drawn == pytest.approx([*lower, *upper[::-1]], abs=0.02)

    held = int(100 * model.scores["coverage"]["0.8"] + 0.5)  # JavaScript rounds halves up
    expect(page.locator("#verdict")).to_contain_text(f"the 80% range held {held}%")
    expect(page.locator("#calibration .luck")).to_have_count(len(model.scores["coverage"]))


def test_every_kind_of_column_can_be_set_varied_and_left_blank(page, url, shop_model):
    asked = []
    page.on("request", lambda request: asked.append(request.post_data_json))
    show(page, url, "shop")
    expect(page.locator("#verdict")).to_contain_text("unchecked")
    row = {"size": 2, "day": "2024-06-01", "hour": "07:15", "age": 3}
    for name, value in row.items():
        box(page, name).fill(str(value))
    box(page, "colour").fill("None")
    box(page, "new").select_option("Yes")
    assert_shows(page, shop_model, {**row, "colour": "None", "new": True})
    for name in shop_model.features:
        page.get_by_label("Vary").select_option(label=name)
        settle(page)
        expect(page.locator("#slice .yours")).to_have_count(1)
        rows = max((each["rows"] for each in asked[-4:] if each), key=len)
        assert len({each[name] for each in rows}) == len(rows) > 1
        assert not any(shop_model.predict(rows).warnings)
    page.get_by_label("Vary").select_option(label="day")
    expect(page.locator("#slice .axis + text")).to_contain_text(
        ["Jul 2023", "Jan 2024", "Jul 2024"]
    )
    sizes = [max(len(body["rows"]), len(body.get("quantiles", []))) for body in asked if body]
    assert max(sizes) <= 100

    for name in row:
        page.get_by_label(f"No value for {name}").check()
    box(page, "colour").fill("")
    box(page, "new").select_option("(no value)")
    assert_shows(page, shop_model, dict.fromkeys(shop_model.features))
    expect(page.locator(".field.flagged")).to_have_count(6)


def test_it_works_by_keyboard_and_warns_of_bad_values(page, url, model):
    page.goto(url)
    settle(page)
    for _ in range(6):  # the model, the link, reset, skip, the first box and its slider
        page.keyboard.press("Tab")
    page.keyboard.press("End")
    settle(page)
    row = row_on_show(page)
    assert row["a"] == pytest.approx(model.describe()["features"][0]["max"], abs=0.01)
    assert_shows(page, model, row)
    expect(page.locator("#warnings")).to_be_hidden()

    page.keyboard.press("Shift+Tab")
    page.keyboard.type("9")
    expect(page.locator("#warnings")).to_contain_text("a: 9 is outside the training range")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert 0 < row["a"] - float(box(page, "a").input_value()) < 0.1
    box(page, "a").fill("")
    expect(page.locator("#fields")).to_contain_text("Enter a number")
    expect(page.locator("#workspace")).to_have_class("outdated")
    expect(page.locator("#curl")).to_have_css("opacity", "0.3")


def test_many_awkward_names_stay_text_and_fit_a_phone(page, url, awkward_model):
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    show(page, url, AWKWARD)
    assert page.locator(".field > label").all_text_contents() == awkward_model.features
    expect(page.get_by_role("heading", name="Predict <i>rain</i>")).to_be_visible()
    page.get_by_label("Vary").select_option("maker")
    page.get_by_label("Find a column").fill("ONERROR")
    page.get_by_role("spinbutton").fill("-0.1")
    row = {**awkward_model.describe()["example"], awkward_model.features[0]: -0.1}
    settle(page)
    assert row_on_show(page) == pytest.approx(row, abs=0.01)
    assert_shows(page, awkward_model, row_on_show(page))

    at_zero = awkward_model.predict([row_on_show(page)]).cdf(0)[0]
    expect(page.locator("#distribution-note")).to_contain_text(f"{at_zero:.0%} chance of exactly")
    expect(page.locator("#glance")).to_be_in_viewport()
    expect(page.locator("main img, main i, #fields b, #slice b")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.set_viewport_size({"width": 390, "height": 640})
    page.get_by_text("Show the numbers").click()
    assert_fits_a_phone(page)


def test_it_asks_for_the_key_and_its_snippets_run_without_showing_it(
    locked_page, url, key, awkward_model, monkeypatch, capsys
):
    page = locked_page
    page.goto(url)
    expect(page.get_by_label("API key")).to_be_focused()
    for attempt in "wrong", "鍵", key:
        page.get_by_label("API key").fill(attempt)
        page.keyboard.press("Enter")
        settle(page)
        expect(page.get_by_text("That key was not accepted.")).to_be_visible(visible=attempt != key)
    expect(page.get_by_role("combobox", name="Model")).to_be_focused()
    pick(page, AWKWARD)
    page.get_by_label("No value for __proto__").check()
    settle(page)
    assert key not in page.content() + page.url

    row = row_on_show(page)
    assert list(row) == awkward_model.features
    assert row["__proto__"] is None
    mean = pytest.approx(awkward_model.predict([row]).mean[0])
    monkeypatch.setenv("CREDBAND_API_KEY", key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(page.locator("#python").text_content(), {})
    assert float(capsys.readouterr().out.split()[0]) == mean

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy curl").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    reply = subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout
    assert json.loads(reply)["predictions"][0]["mean"] == mean


def test_figures_that_are_shown_together_share_one_step(page, url):
    def with_figures(route):
        reply = route.fetch().json()
        for at, each in enumerate(reply["predictions"]):
            mean, std = (40_739, 9_900) if at else (40_594, 10_100)
            each |= {"mean": mean, "std": std}
            each["intervals"][0] |= {"lower": mean - 2 * std, "upper": mean + 2 * std}
        route.fulfill(json=reply)

    page.route("**/predict", with_figures)
    show(page, url, "shop", vary="new")
    assert figures(page, "#slice-table td:nth-child(2)") == [40_600, 40_700]
    assert figures(page, "#mean, #interval b") == [40_600, 20_400, 60_800]


def test_a_late_reply_does_not_replace_a_newer_one(page, url, http, model):
    show(page, url, "plain")
    held = []

    def hold_back(route):
        is_late = route.request.post_data_json["rows"][0]["b"] == 30
        return held.append(route) if is_late else route.continue_()

    page.route("**/predict", hold_back)
    with page.expect_request("**/predict"):
        box(page, "b").fill("30")
    box(page, "b").fill("70")
    settle(page)
    assert len(held) == 2
    for route in held:
        route.fulfill(json=http.post("/predict", json=route.request.post_data_json).json())
    page.evaluate("fetch('health')")  # by whose reply the late ones are in
    assert_shows(page, model, {**row_on_show(page), "b": 70})


def test_a_link_a_reload_and_back_keep_the_model_the_row_and_the_level(page, url, model):
    show(page, url, "plain")
    box(page, "a").fill("1.25")
    page.get_by_label("No value for c").check()
    page.get_by_label("How sure").select_option("80%")
    settle(page)
    row, link = row_on_show(page), page.url
    pick(page, "shop")
    for arrive in page.go_back, page.reload, lambda: (page.goto("about:blank"), page.goto(link)):
        arrive()
        expect(page).to_have_title(re.compile("^plain"))
        assert_shows(page, model, row, level=0.8)
        assert row_on_show(page) == row

    cut = link[: link.index("%22b%22") + 11]  # within the value of b
    for damaged, words in {f"{link}.": "extra at its end", cut: "no value for “b”, “c”"}.items():
        page.goto(damaged)
        expect(page.locator("#news")).to_contain_text(words)
        settle(page)
        assert row_on_show(page)["a"] == 1.25 and page.url == damaged
    assert row_on_show(page)["b"] == model.describe()["example"]["b"]
    box(page, "b").fill("61")
    expect(page.locator("#news")).to_be_hidden()


def test_values_stay_while_a_model_is_replaced_broken_removed_and_back(
    page, url, served, table, model
):
    def noticed(words):
        expect(page.locator("#news")).to_contain_text(words)
        expect(page.locator("#news")).to_be_in_viewport()
        settle(page)

    small = {"chains": 1, "iterations": 100, "draws": 16, "hidden": 4, "holdout": 0}
    newer = credband.train(table[:99].rename(columns={"c": "d"}), target="y", method="vi", **small)
    page.add_init_script("{ const every = setInterval; setInterval = (f) => every(f, 200); }")
    show(page, url, "passing", row := {"a": 1.25, "b": 44, "c": 0.5})
    noticed("is not on offer")
    assert "passing" in page.url
    model.save(path := served / "passing.joblib")
    expect(page.locator("#mean")).to_be_visible()
    assert row_on_show(page) == row
    box(page, "b").fill("61")
    settle(page)
    row["b"] = 61
    page.locator("#python").scroll_into_view_if_needed()

    newer.save(path)
    noticed("has been updated")
    assert_shows(page, newer, row_on_show(page) | {"a": row["a"], "b": 61})
    path.write_bytes(b"half a file")
    noticed("cannot be loaded")
    path.unlink()
    noticed("no longer on offer")
    expect(page.locator("#workspace")).to_have_class("outdated")
    model.save(path)
    noticed("has been updated")
    assert row_on_show(page) == row
    assert_shows(page, model, row)


def test_it_works_behind_a_path_prefix_and_recovers_from_an_outage(page, url, http, model):
    def proxy(route):
        request = route.request
        assert request.url.startswith(prefix)
        path = request.url.removeprefix(prefix)
        reply = http.request(request.method, f"/{path}", content=request.post_data)
        route.fulfill(status=reply.status_code, body=reply.content, headers=dict(reply.headers))

    prefix = f"{url}/team/models/"
    page.route("**/*", proxy)
    show(page, prefix, "plain")
    expect(page.locator("#curl")).to_contain_text(f"'{prefix}predict'")

    page.route("**/predict", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    box(page, "b").fill("65")
    expect(page.locator("#trouble")).to_contain_text("status 502")
    page.unroute("**/predict")
    page.get_by_role("button", name="Try again").click()
    assert_shows(page, model, {**row_on_show(page), "b": 65})
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_report_fits_a_phone(page, model, table, tmp_path):
    found = evaluate(model, table.assign(y=table.y * 1e4), Reading(), by="b")
    write_evaluation(model, found.measured, found.result, tmp_path / "r.html", "everyone")
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content((tmp_path / "r.html").read_text("utf-8"))
    overflows = "all => all.map((each) => each.scrollWidth - each.clientWidth)"
    assert set(page.locator("html, .card").evaluate_all(overflows)) == {0}


def test_a_kept_row_is_compared_and_the_answer_explained(page, url, model):
    show(page, url, "plain")
    kept = row_on_show(page)
    page.get_by_role("button", name="Keep this row").click()
    expect(page.locator("#difference")).to_contain_text("Now change a value")
    box(page, "a").fill("-1.5")
    settle(page)
    contrast = model.contrast([kept], [row := row_on_show(page)])
    assert figures(page, "#difference b >> nth=0") == pytest.approx(contrast.mean, abs=0.01)
    expect(page.locator("#difference")).to_contain_text("truly lower is over 99%")
    expect(page.locator("#changes li")).to_have_count(1)
    box(page, "b").fill("")
    page.get_by_role("button", name="Keep this row instead").click()
    expect(box(page, "b")).to_be_focused()
    box(page, "b").fill(str(row["b"]))
    settle(page)
    expect(page.locator("#changes li")).to_have_count(1)

    bar = page.locator("#reasons rect").first
    left, width = (float(bar.get_attribute(name)) for name in ("x", "width"))
    expected = [model.explain([row]).values[0, 0], 0]
    assert axis_values(page, "reasons", [left, left + width]) == pytest.approx(expected, abs=0.05)
    parts = sorted(model.explain([row]).values[0], key=abs, reverse=True)
    assert figures(page, "#reasons .part") == pytest.approx(parts, abs=0.006)

    def reply_with(probability):
        ends = {"level": 0.95, "lower": -6.04, "upper": 3.16}
        found = {"mean": -0.204, "std": 2.3, "probability": probability, "intervals": [ends]}
        reply = {"version": model.version, "contrasts": [found]}
        page.route("**/contrast", lambda route: route.fulfill(json=reply))
        box(page, "a").fill(str(probability))

    for probability, words in {0.56: "too close to call", 0.8: "truly higher is 80%"}.items():
        reply_with(probability)
        expect(page.locator("#difference")).to_contain_text(words)
    assert re.findall(r"\d\.\d+", page.inner_text("#difference")) == ["0.2", "6.0", "3.2"]
    page.get_by_role("button", name="Forget").click()
    expect(page.locator("#changes li")).to_have_count(0)


def test_a_column_of_rare_labels_starts_empty_and_can_be_typed(page, url, served, table, http):
    people = table.head(60).assign(who=[f"person {n // 3}" for n in range(60)])
    model = credband.train(
        people[["who", "a", "y"]], target="y", family="linear", effort="quick", holdout=0
    )
    model.save(served / "people.joblib")
    eventually(lambda: http.get("/models/people").is_success)
    page.goto(f"{url}/#model=people")
    expect(page.locator("#warnings")).to_contain_text("No value was given")
    expect(page.locator("#slice svg")).to_contain_text("(no value)")
    page.get_by_label("who", exact=True).fill("person 3")
    expect(page.locator("#slice svg")).to_contain_text("person 3")
    (served / "people.joblib").unlink()
