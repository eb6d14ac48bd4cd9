"""Streaming controls, overlays and plots in Chromium, against plain arithmetic."""

import numpy as np
import pytest
from browser import (
    canvas_pixels,
    chromium,
    picture,
    point_at,
    readout,
    require_chromium,
    serve,
    visit,
    wait_until_drawn,
)
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def app():
    require_chromium()
    with serve(module="tests.browser.overlays_page") as address, chromium() as browser:
        yield browser, address


@pytest.fixture
def page(app):
    with visit(*app, size=(1760, 1100)) as page:
        wait_until_drawn(page, "Axial")
        yield page


def says(page, text):
    expect(page.locator(".said")).to_contain_text(text)


def painted_at(page, title, x, y):
    canvas = picture(page, title)
    left, top, scale = (float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale"))
    return canvas_pixels(canvas)[int(top + (y + 0.5) * scale), int(left + (x + 0.5) * scale)]


def test_controls_stream_and_outlast_a_tab_with_a_recipe_of_its_own(page):
    rail = page.get_by_role("slider", name="gain").bounding_box()
    page.mouse.move(rail["x"] + rail["width"] / 2, rail["y"])
    page.mouse.down()
    page.mouse.move(rail["x"] + rail["width"] + 20, rail["y"], steps=25)
    says(page, "'gain': 2.0")
    page.mouse.up()
    page.get_by_role("combobox", name="rule").select_option("uniform")
    page.get_by_role("switch", name="replace").click()
    page.get_by_role("button", name="Next seed").click()
    chosen = "'gain': 2.0, 'size': (64, 32), 'rule': 'uniform', 'replace': True, 'seed': 4"
    says(page, chosen)

    page.get_by_role("tab", name="Own recipe").click()
    page.get_by_role("button", name="Add a step").click()
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(2)
    page.get_by_role("option", name="RandomFlip").click()
    says(page, "2 steps, (8, 8, 8)")
    page.get_by_role("tab", name="Overlays").click()
    says(page, chosen)
    expect(page.get_by_role("spinbutton", name="gain")).to_have_value("2")


def test_no_step_is_lost_and_tall_pixels_keep_their_place(page):
    canvas = picture(page, "Axial")
    assert float(canvas.get_attribute("data-scale-y")) == 2 * float(canvas.get_attribute("data-scale"))
    point_at(page, "Axial", 7, 15)
    for _ in range(9):
        page.mouse.wheel(0, -100)
    canvas.locator("..").press("ArrowDown")
    says(page, "'slice': 28,")
    for notches, slice_ in ((3, 25), (-3, 28)):  # as a busy browser merges them
        canvas.locator("..").dispatch_event("wheel", {"deltaY": 100 * notches, "wheelDeltaY": -120 * notches})
        says(page, f"'slice': {slice_},")
    expect(readout(page, "Axial")).to_have_text(f"x 7, y 15 · {28_000 + 30 * 15 + 7}")
    page.mouse.down()
    page.mouse.up()
    says(page, "(3, 7, 15, None)")


def test_a_group_lights_up_across_viewers_and_a_click_names_the_smallest_shape(page):
    point_at(page, "Level", 50, 40)
    expect(page.locator(".lit .title")).to_have_text("Patch 2")
    expect(readout(page, "Level")).to_contain_text("cell: row 2, column 3 · attention 11")
    point_at(page, "Level", 35, 25)
    expect(page.locator(".lit .title")).to_have_text("Patch 3")
    page.mouse.down()
    page.mouse.up()
    says(page, "(0, 35, 25, 2)")


def test_hover_lines_and_colouring_by_object(page):
    point_at(page, "Stored", 50, 1)
    expect(readout(page, "Stored")).to_contain_text("colour #285078 one-hot [0 0 1]")
    expect(readout(page, "Ids")).to_have_text("x 50, y 1 · class 2 · boundary")
    page.get_by_text("By object").first.click()
    page.evaluate("new Promise(requestAnimationFrame)")
    ground = np.array([40, 80, 120])
    ring, hole, triangle = (6, 30), (13, 35), (56, 10)
    for point, colour in {ring: [0xE6, 0x9F, 0], hole: ground, triangle: [0x56, 0xB4, 0xE9]}.items():
        assert np.abs(painted_at(page, "Ids", *point) - (0.45 * ground + 0.55 * np.array(colour))).max() < 3


def test_close_pixels_show_their_real_values(page):
    page.evaluate("""() => {
        const write = CanvasRenderingContext2D.prototype.fillText;
        window.written = new Set();
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
            written.add(text);
            write.call(this, text, ...place);
        };
    }""")
    for _ in range(3):
        picture(page, "Axial").locator("..").press("+")
    page.wait_for_function("value => written.has(value)", arg=str(20_000 + 30 * 10 + 15))


def test_a_plot_tells_and_reports_the_nearest_point(page):
    canvas = picture(page, "Balance")
    canvas.click(position={"x": 0.8 * canvas.bounding_box()["width"], "y": 60})
    expect(canvas.locator("..").locator(".readout")).to_have_text("<b>cat</b> · all 20% · seen 40%")
    says(page, "(1, 1)")
    shown = canvas_pixels(canvas)
    areas = [(shown == colour).all(-1).sum() for colour in ([0x56, 0xB4, 0xE9], [0xE6, 0x9F, 0])]
    assert areas[0] == pytest.approx(areas[1], rel=0.08)  # both series add up to 100%
    assert areas[0] > 1000
