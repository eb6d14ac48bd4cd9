"""The viewer in Chromium, against what the library says."""

import contextlib
import math
import re

import numpy as np
import pytest
import torch
from browser import (
    canvas_pixels,
    chromium,
    picture,
    point_at,
    readout,
    require_chromium,
    serve,
    visit,
    wait_for_python,
)
from playwright.sync_api import expect

import vizaug as va
from tests.browser.viewer_page import MARKUP, bands, bend, run, source


@pytest.fixture(scope="module")
def open_scene():
    require_chromium()
    with serve(module="tests.browser.viewer_page") as address, chromium() as browser:

        @contextlib.contextmanager
        def open_example(title, **options):
            with visit(browser, address, size=(1760, 900), **options) as page:
                page.get_by_role("tab", name=title).click()
                wait_for_python(page)
                yield page

        yield open_example


def placement(canvas):
    expect(canvas).to_have_attribute("data-lossless", "true")
    return [float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale")]


def expect_output(page, sample):
    expected = sample.image.permute(1, 2, 0).flatten().tolist()
    page.wait_for_function(
        """([canvas, expected]) => String(expected) === String(canvas.getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height).data.filter((_, at) => at % 4 < 3))""",
        arg=[picture(page, "Output").element_handle(), expected],
    )


def at_pixel_centres(canvas, size, density):
    left, top, scale = (value * density for value in placement(canvas))
    rows, columns = (
        (start + (np.arange(side) + 0.5) * scale).astype(int)
        for start, side in zip((top, left), size, strict=True)
    )
    return canvas_pixels(canvas)[np.ix_(rows, columns)]


@pytest.mark.parametrize("density", [1, 2])
def test_the_canvases_hold_the_output_its_planes_and_its_overlay(open_scene, density):
    output = run(1).output
    assert (output.mask == 255).any()
    with open_scene("run", scale=density) as page:
        expect_output(page, output)
        for class_id in output.mask.unique().tolist()[:-1]:
            plane = picture(page, f"One-hot: {output.classes.get(class_id, f'class {class_id}')}")
            shown = at_pixel_centres(plane, output.size, density)
            assert np.array_equal(shown[..., 0] == 255, output.mask == class_id)
        overlay = at_pixel_centres(picture(page, "Mask"), output.size, density)
        blend = 0.45 * output.image.permute(1, 2, 0).numpy() + 0.55 * np.array([0xE6, 0x9F, 0])
        assert np.abs(overlay - blend)[output.mask == 1].max() < 3
        expect(page.get_by_role("button", name=MARKUP, exact=True)).to_be_visible()
        assert page.locator(".viewer img").count() == 0


def test_hover_finds_the_source_pixel_and_zoom_keeps_it_in_view(open_scene):
    traced = run(1)
    x, y = traced.warp.to_source(torch.tensor([24.5, 15.5]))[0].int().tolist()
    values = ", ".join(map(str, source().image[:, y, x].tolist()))
    with open_scene("run") as page:
        point_at(page, "Output", 0, 0)
        expect(readout(page, "Source")).to_contain_text("padding")
        expect(readout(page, "Mask")).to_have_text("x 0, y 0 · ignored (255)")
        point_at(page, "Output", 24, 15)
        expect(readout(page, "Source")).to_contain_text(f"x {x}, y {y} · {values}")

        fitted = placement(picture(page, "Output"))
        for _ in range(3):
            page.mouse.wheel(0, -200)
        expect(picture(page, "Output")).not_to_have_attribute("data-scale", f"{fitted[2]:g}")
        page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done), 200))")
        assert placement(picture(page, "Mask")) == placement(picture(page, "Output"))
        left, top, scale = placement(picture(page, "Source"))
        stage = picture(page, "Source").locator("..").bounding_box()
        assert 0 < left + (x + 0.5) * scale < stage["width"]
        assert 0 < top + (y + 0.5) * scale < stage["height"]
        stretch = math.sqrt(abs(np.linalg.det(traced.warp.matrix)))
        assert scale * stretch == pytest.approx(placement(picture(page, "Output"))[2], rel=0.35)

        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        expect(page.get_by_text("Scroll to zoom").first).to_be_visible()
        assert placement(picture(page, "Output")) == fitted

        page.mouse.move(0, 0)
        for key in ("+", "Shift+ArrowRight", "Shift+ArrowRight"):
            page.keyboard.press(key)
        # The middle of the picture is a corner, so the cursor may start on any of four pixels.
        expect(readout(page, "Output")).to_contain_text(re.compile("x 2[12], y (19|20) "))
        assert placement(picture(page, "Output"))[2] == pytest.approx(2 * fitted[2])


def test_hover_follows_a_bent_warp_both_ways(open_scene):
    with open_scene("bend") as page:
        point_at(page, "Output", 30, 12)
        x, y = map(int, bend(30.5, 12.5))
        expect(readout(page, "Source")).to_contain_text(f"x {x}, y {y} ")
        point_at(page, "Source", 25, 20)
        fine = [(u / 10, v / 10) for u in range(400) for v in range(400)]
        x, y = map(int, min(fine, key=lambda point: math.dist(bend(*point), (25.5, 20.5))))
        expect(readout(page, "Output")).to_contain_text(f"x {x}, y {y} ")


def test_hover_fetches_real_values_and_a_click_names_its_pixel(open_scene):
    floats = run(1, va.Normalize([0.5] * 3, [0.25] * 3)).output.image[:, 15, 24]
    with open_scene("values") as page:
        point_at(page, "Floats", 24, 15)
        expect(readout(page, "Floats")).to_contain_text("x 24, y 15")
        expect(readout(page, "Floats")).not_to_contain_text("…")
        told = readout(page, "Floats").inner_text().replace("−", "-").split(" · ")[1].split(", ")
        assert list(map(float, told)) == pytest.approx(floats.tolist(), rel=1e-3)

        point_at(page, "Bands", 71, 33)
        values = ", ".join(str(20_000 + band * 9000 + 3371) for band in range(5))
        expect(readout(page, "Bands")).to_have_text(f"x 71, y 33 · {values} · class {bands().mask[33, 71]}")
        page.mouse.down()
        page.mouse.up()
        expect(page.locator(".said")).to_have_text("PanelClick(panel=1, x=71, y=33, group=None)")

        count = page.locator(".planes .panel").count()
        page.get_by_role("button", name="Next planes").click()
        expect(page.locator(".planes .title").first).to_have_text(f"class {count}")
        expect(page.locator(".planes .stage").first).to_have_attribute("data-number", str(count))
        page.get_by_role("searchbox", name="Find a class").fill("Class 37")
        expect(page.locator(".legend .chip")).to_have_text(["class 37"])


def test_thumbnails_open_draws_and_hidden_pictures_come_back(open_scene):
    with open_scene("run") as page:
        picture(page, "Source").evaluate("canvas => canvas.dataset.kept = 'yes'")
        page.get_by_role("button", name="Draw 2").click()
        expect_output(page, run(2).output)
        for key in ("ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("button", name="Draw 3")).to_have_attribute("aria-current", "true")
        expect_output(page, run(3).output)
        assert picture(page, "Source").get_attribute("data-kept") == "yes"

        page.get_by_text("Hidden").click()
        expect(picture(page, "Output")).to_have_count(0)
        page.get_by_text("Hidden").click()
        expect_output(page, run(3).output)


def test_only_the_pictures_that_change_are_lossy_and_only_while_a_control_moves(open_scene):
    with open_scene("run") as page:
        expect_output(page, run(1).output)
        for title in ("Source", "Output"):
            picture(page, title).evaluate("""canvas => {
                canvas.seen = new Set();
                new MutationObserver(() => canvas.seen.add(canvas.dataset.lossless))
                    .observe(canvas, {attributes: true});
            }""")
        page.get_by_role("slider", name="draw").press("End")
        expect_output(page, run(9).output)
        seen = [picture(page, title).evaluate("it => it.seen.has('false')") for title in ("Source", "Output")]
        assert seen == [False, True]


def test_odd_samples_are_shown_and_read(open_scene):
    with open_scene("odd", dark=True) as page:
        point_at(page, "Dot", 0, 0)
        expect(readout(page, "Dot")).to_have_text(f"x 0, y 0 · {', '.join(['NaN'] * 12)} · ignored (9)")
        point_at(page, "Volume", 4, 3)
        expect(readout(page, "Volume")).to_have_text("x 4, y 3 · class 1")
        picture(page, "Line").locator("..").press("Shift+ArrowRight")
        expect(readout(page, "Line")).to_have_text(re.compile(r"x (2[45]\d\d), y 0 · \1$"))
        expect(page.get_by_text("No mask here")).to_be_visible()
        expect(page.get_by_text("100% ignored")).to_be_visible()
