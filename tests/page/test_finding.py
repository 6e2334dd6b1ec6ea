"""A designed experiment on a mixture: its sliders, its slices, and "Find settings"."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import credband
from tests.page.driving import (
    assert_fits_a_phone,
    assert_shows,
    axis_values,
    box,
    figures,
    pixels,
    row_on_show,
    settle,
    show,
)

PARTS = ["resin", "filler", "<i>oil</i> %"]


@pytest.fixture(scope="module")
def models(model):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame((100 * rng.dirichlet([5, 3, 2], 80)).round(1), columns=PARTS)
    runs["resin"] = (100 - runs[PARTS[1:]].sum(axis=1)).round(1)
    runs["heat"] = rng.choice([-1, 0, 1], 80)
    truths = {"strength": runs.resin + 4 * runs.heat, "cost": 200 + 2 * runs.resin}
    quick = {"family": "linear", "effort": "quick", "holdout": 0}
    fitted = {
        name: credband.train(runs.assign(**{name: y + rng.normal(size=80)}), target=name, **quick)
        for name, y in truths.items()
    }
    return {"glue": fitted["strength"], "price": fitted["cost"], "unrelated": model}


def parts_on_show(page):
    settle(page)
    return np.array([row_on_show(page)[name] for name in PARTS])


def test_sliders_and_slices_keep_a_total_and_a_slice_fills_the_gaps_of_a_design(page, url, models):
    asked = []
    page.on("request", lambda request: asked.append(request.post_data_json or {}))
    show(page, url, "glue")
    start = parts_on_show(page)
    assert start.sum() == pytest.approx(100)
    along = pd.DataFrame(max((body.get("rows", []) for body in asked), key=len))
    assert along.resin.nunique() > 50 and np.allclose(along[PARTS].sum(axis=1), 100)

    slider = page.get_by_role("slider", name="resin")
    place = slider.input_value()
    for key in "End", "Home":
        slider.press(key)
        parts = parts_on_show(page)
        assert parts.sum() == pytest.approx(100) and abs(parts[0] - start[0]) > 15
        expect(page.locator("#warnings")).not_to_contain_text("outside")
    slider.fill(place)
    assert parts_on_show(page) == pytest.approx(start, abs=1)

    box(page, "resin").fill("90")
    assert parts_on_show(page)[1:] == pytest.approx(start[1:], abs=1)
    expect(page.locator("#totals")).to_contain_text("but 100 in training")
    expect(page.locator("#totals i")).to_have_count(0)

    page.get_by_role("button", name="Reset").click()
    page.get_by_label("Vary").select_option("heat")
    box(page, "heat").fill("0.5")
    settle(page)
    assert len(pixels(page, "#slice .expected")) > 50
    dot = float(page.get_attribute("#slice .yours", "cx"))
    assert axis_values(page, "slice", dot) == pytest.approx(0.5, abs=0.01)
    box(page, "heat").fill("3")
    expect(page.locator("#slice-note")).to_contain_text("Your value, 3, lies beyond the chart.")


@pytest.mark.usefixtures("brief")
def test_settings_are_found_and_loaded_by_keyboard_on_a_phone(page, url, models):
    def keys(*steps):
        for step in steps:
            page.keyboard.press(step) if step in ("Tab", "Enter") else page.keyboard.type(step)

    def find():
        page.get_by_role("button", name="Find settings").press("Enter")

    page.set_viewport_size({"width": 390, "height": 800})
    show(page, url, "glue")
    subjects = ["strength", "cost (model price)", *PARTS, "heat"]
    expect(page.locator(".wish select").first.locator("option")).to_have_text(subjects)
    page.get_by_label("Target or column").focus()
    keys("Tab", "Tab", "Tab", "Enter", "cost", "Tab", "at m", "Tab", "310")
    keys("Tab", "Tab", "Enter", "heat", "Tab", "as in", "Tab", "Tab", "Tab", "Tab")
    with page.expect_response("**/optimise") as reply:
        keys("Enter")
    expect(page.locator("#find-status")).to_have_text("5 options, best first.")
    rows = pd.DataFrame(reply.value.json()["rows"])
    assert (rows.heat == row_on_show(page)["heat"]).all()
    assert 300 < rows.cost_mean[0] < 310
    shown = figures(page, "#found p:first-child b")
    assert shown == pytest.approx(rows.strength_mean.tolist(), abs=0.051)
    expect(page.locator("#find-notes")).to_have_text(
        f"Every training row has {' + '.join(PARTS)} = 100, so these rows do too."
    )
    expect(page.locator("#find i")).to_have_count(0)
    assert_fits_a_phone(page)

    keys("Tab", "Tab", "Enter")
    assert_shows(page, models["glue"], second := rows.loc[1, [*PARTS, "heat"]].to_dict())
    assert row_on_show(page) == second
    expect(page.locator("#answer")).to_be_focused()
    expect(page.locator("#totals")).to_contain_text("The sliders keep that total.")

    goal, limit, _ = page.locator(".wish").all()
    limit.get_by_label("Wanted value").fill("100")
    expect(page.locator("#found > li")).to_have_count(0)
    find()
    expect(page.locator("#find-fault")).to_contain_text("so these are the nearest")

    limit.get_by_role("button", name="Remove").click()
    other = page.locator(".wish").last
    goal.get_by_label("What you want").select_option(label="close to")
    goal.get_by_label("Wanted value").fill("45")
    find()
    expect(page.locator("#find-status")).to_contain_text("options")
    assert figures(page, "#found p b")[0] == pytest.approx(45, abs=0.5)

    other.get_by_label("Target or column").select_option(label=PARTS[2])
    other.get_by_label("What you want").select_option(label="at least")
    other.get_by_label("Wanted value").fill("99")
    find()
    expect(page.locator("#find-fault")).to_contain_text(f"No row meets '{PARTS[2]} >= 99'")
    expect(page.locator("#find-fault")).not_to_contain_text("--")
