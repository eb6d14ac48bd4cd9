"""The Resampling page's claims, checked in Chromium against OpenCV and Pillow themselves."""

import re

import cv2
import numpy as np
import pytest
from browser import canvas_pixels, picture, point_at, upload, visit, wait_until_drawn
from PIL import Image
from playwright.sync_api import expect

from vizaug.io.bundled import bundled_samples

PHOTO = bundled_samples()["astronaut"].load().image.permute(1, 2, 0).numpy()
SIDE = 205


@pytest.fixture
def page(app):
    browser, address = app
    with visit(browser, f"{address}/resampling") as page:
        wait_until_drawn(page, "Difference")
        yield page
        expect(page.locator('.vz-alert[data-kind="error"]')).to_have_count(0)


def by_opencv(side=SIDE):
    return cv2.resize(PHOTO.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def by_pillow(side=SIDE):
    planes = (Image.fromarray(PHOTO[..., channel].astype(np.float32)) for channel in range(3))
    return np.dstack([plane.resize((side, side), Image.Resampling.BICUBIC) for plane in planes])


def assert_shows(page, title, values):
    assert np.abs(canvas_pixels(picture(page, title)) - values.clip(0, 255)).max() <= 0.55


def test_it_opens_on_two_libraries_that_disagree_with_all_in_view(page):
    first, second = by_opencv(), by_pillow()
    gap = np.abs(first - second)
    assert_shows(page, "A: opencv bicubic", first)
    assert_shows(page, "B: pillow bicubic", second)
    assert_shows(page, "Difference × 4", 4 * gap)
    psnr = 10 * np.log10(255**2 / np.square(gap).mean())
    expect(page.get_by_text(f"maximum {gap.max():.4g} of 255 · PSNR {psnr:.1f} dB")).to_be_visible()
    for part in (page.get_by_label("channel"), page.get_by_label("B taps")):
        expect(part).to_be_in_viewport(ratio=1)

    page.get_by_role("slider", name="scale").press("ArrowRight")
    expect(picture(page, "A:")).to_have_attribute("width", "210")
    wait_until_drawn(page, "Difference")
    assert_shows(page, "A:", by_opencv(210))


def test_a_click_works_a_pixel_out_and_zoom_is_linked(page):
    point_at(page, "B:", 90, 0)
    page.mouse.down()
    page.mouse.up()
    heading = page.get_by_text(re.compile(r"Output pixel x (89|90|91), y [01]$"))
    x, y = map(int, re.findall(r"\d+", heading.inner_text()))
    page.get_by_label("channel").select_option(label="green")
    expect(page.locator(".resize-report p").first).to_contain_text("green")
    for letter, values in (("A", by_opencv()), ("B", by_pillow())):
        working = page.get_by_label(f"{letter} taps")
        expect(working).to_contain_text(f"reads the source at x {(x + 0.5) * 512 / SIDE - 0.5:.2f}")
        assert float(working.locator(".written b").inner_text()) == pytest.approx(values[y, x, 1], abs=0.01)
    assert page.get_by_label("B taps").locator(".beyond").count() >= 10

    before = float(picture(page, "Source").get_attribute("data-scale"))
    page.mouse.wheel(0, -600)
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    source, *outputs = (
        float(picture(page, title).get_attribute("data-scale"))
        for title in ("Source", "A:", "B:", "Difference")
    )
    assert source > 1.2 * before
    assert outputs == pytest.approx([source * 512 / SIDE] * 3, rel=0.01)


def test_three_changes_turn_pillow_into_opencv(page):
    page.get_by_role("tab", name="Kernel").click()
    kernel = canvas_pixels(picture(page, "Kernel").and_(page.locator("[data-frame]")))
    page.get_by_label("B antialias").click()
    page.get_by_label("B edge rule").select_option(label="clamp")
    for _ in range(5):
        page.get_by_role("slider", name="B kernel a").press("ArrowLeft")
    expect(page.get_by_text("A and B agree")).to_be_visible()
    wait_until_drawn(page, "Difference")
    assert not np.array_equal(canvas_pixels(picture(page, "Kernel")), kernel)
    for title in ("Row", "Pixel centres"):
        expect(picture(page, title)).to_be_in_viewport(ratio=1)

    page.get_by_role("tab", name="Masks").click()
    expect(page.get_by_role("row", name="torch nearest; TensorFlow raw")).to_contain_text("+0.50")
    expect(page.get_by_text("Bilinear would invent labels")).to_be_visible()
    expect(picture(page, "Mask by bilinear")).to_be_visible()


def test_a_pixel_typed_beyond_the_output_and_a_reload_with_uploads(page, tmp_path):
    page.get_by_label("resize by").select_option(label="height × width")
    page.get_by_label("size height").fill("100")
    page.get_by_label("Set chosen pixel").click()
    box = page.get_by_role("spinbutton", name="chosen pixel y")
    box.fill("150")
    box.press("Enter")
    expect(page.get_by_text(re.compile(r"Output pixel x \d+, y 99$"))).to_be_visible()
    expect(box).to_have_value("99")

    page.get_by_role("tab", name="Which resize").click()
    copy = cv2.resize(PHOTO, (150, 131), interpolation=cv2.INTER_CUBIC)
    for role, pixels in (("original", PHOTO), ("copy", copy)):
        Image.fromarray(pixels).save(tmp_path / f"{role}.png")
        upload(page, f"upload-{role}", tmp_path / f"{role}.png")
    page.reload()
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"It fits bicubic in (torch, )?opencv"))
