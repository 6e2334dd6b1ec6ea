"""The page at `/` in a real browser. Its figures are compared with the library's own."""

import json
import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

import credband
from credband.evaluation.evaluate import evaluate
from credband.recipe import Reading
from credband.report.pages import write_evaluation
from tests.server.processes import eventually

AWKWARD = "it's #1"


def settle(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def show(page, url, name):
    page.goto(url)
    settle(page)
    page.get_by_role("combobox", name="Model").select_option(name)
    settle(page)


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


@pytest.mark.parametrize("width", [320, 390])
def test_many_awkward_names_stay_text_and_fit_a_phone(page, url, awkward_model, width):
    page.set_viewport_size({"width": width, "height": 640})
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
    assert page.evaluate("document.documentElement.scrollWidth") <= width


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
    page.get_by_role("combobox", name="Model").select_option(AWKWARD)
    settle(page)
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
    page.get_by_role("combobox", name="Model").select_option("shop")
    settle(page)
    for arrive in page.go_back, page.reload, lambda: (page.goto("about:blank"), page.goto(link)):
        arrive()
        expect(page).to_have_title(re.compile("^plain"))
        assert_shows(page, model, row, level=0.8)
        assert row_on_show(page) == row
    page.goto(link[:-20])
    expect(page.locator("#mean")).to_be_visible()


def test_values_stay_while_a_model_is_replaced_broken_removed_and_back(
    page, url, http, served, table, model
):
    def noticed(words):
        expect(page.locator("#news")).to_contain_text(words)
        expect(page.locator("#news")).to_be_in_viewport()
        settle(page)

    small = {"chains": 1, "iterations": 100, "draws": 16, "hidden": 4, "holdout": 0}
    newer = credband.train(table[:99].rename(columns={"c": "d"}), target="y", method="vi", **small)
    model.save(path := served / "passing.joblib")
    eventually(lambda: http.get("/models/passing").is_success)
    page.goto(f"{url}/?model=passing")
    box(page, "b").fill("61")
    settle(page)
    row = row_on_show(page)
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


def test_the_api_reference_renders_offline_and_its_example_runs(page, url, model):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url)
    page.get_by_role("link", name="API reference").click()
    operation = page.locator(".opblock", has=page.locator('[data-path="/predict"]'))
    operation.locator(".opblock-summary-control").click()
    expect(operation.locator("textarea")).to_have_value(re.compile('"rows"'))
    operation.get_by_role("button", name="Execute").click()
    reply = json.loads(operation.locator(".live-responses-table pre code").first.text_content())
    expected = model.predict([model.describe()["example"]]).mean[0]
    assert reply["predictions"][0]["mean"] == pytest.approx(expected)
    assert all(address.startswith((url, "blob:", "data:")) for address in fetched)


def authorize(page, key):
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").first.fill(key)
    page.locator(".auth-container button.authorize").first.click()
    page.locator(".close-modal").click()
    expect(page.locator('[data-path="/models/shop/predict"]')).to_be_visible()


def test_the_api_reference_has_a_working_example_once_it_has_the_key(locked_page, url, key):
    page = locked_page
    page.goto(f"{url}/docs")
    authorize(page, key)
    operation = page.locator(".opblock", has=page.locator('[data-path="/predict"]'))
    operation.locator(".opblock-summary-control").click()
    with page.expect_response(f"{url}/predict") as reply:
        operation.get_by_role("button", name="Execute").click()
    assert reply.value.ok


def test_the_api_reference_keeps_what_was_typed_before_the_key(locked_page, url, key):
    page, body = locked_page, '{"rows": [[1, 2]]}'
    page.goto(f"{url}/docs")
    operation = page.locator(".opblock", has=page.locator('[data-path="/models/{name}/outcomes"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_placeholder("name").fill("shop")
    operation.locator("textarea").fill(body)
    with page.expect_response(f"{url}/models/shop/outcomes") as refused:
        operation.get_by_role("button", name="Execute").click()
    assert refused.value.status == 401
    authorize(page, key)
    with page.expect_request(lambda request: request.method == "POST") as sent:
        operation.get_by_role("button", name="Execute").click()
    assert (sent.value.url, sent.value.post_data) == (f"{url}/models/shop/outcomes", body)

    untouched = page.locator(".opblock", has=page.locator('[data-path="/models/{name}/explain"]'))
    untouched.locator(".opblock-summary-control").click()
    expect(untouched.get_by_placeholder("name")).to_have_value("plain")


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

    bar = page.locator("#reasons rect").first
    left, width = (float(bar.get_attribute(name)) for name in ("x", "width"))
    expected = [model.explain([row]).values[0, 0], 0]
    assert axis_values(page, "reasons", [left, left + width]) == pytest.approx(expected, abs=0.05)
    page.get_by_role("button", name="Forget").click()
    expect(page.locator("#changes li")).to_have_count(0)


def test_a_column_of_rare_labels_starts_empty_and_can_be_typed(page, url, served, table, http):
    people = table.head(60).assign(who=[f"person {n // 3}" for n in range(60)])
    model = credband.train(people[["who", "a", "y"]], target="y", effort="quick", holdout=0)
    model.save(served / "people.joblib")
    eventually(lambda: http.get("/models/people").is_success)
    page.goto(f"{url}/#model=people")
    expect(page.locator("#warnings")).to_contain_text("No value was given")
    expect(page.locator("#slice svg")).to_contain_text("(no value)")
    page.get_by_label("who", exact=True).fill("person 3")
    expect(page.locator("#slice svg")).to_contain_text("person 3")
    (served / "people.joblib").unlink()
