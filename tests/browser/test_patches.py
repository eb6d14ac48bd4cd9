"""The Patches page in Chromium. Outlines are measured from the pixels that were painted."""

import base64
import csv
import io
import zipfile

import numpy as np
import pytest
import torch
from browser import canvas_pixels, download, picture, point_at, upload, visit, wait_until_drawn
from PIL import Image
from playwright.sync_api import expect
from support import noise

SOURCE = noise(48, 64, 3, dtype=torch.uint8).numpy()


@pytest.fixture(scope="module")
def tab(app):
    with visit(*app) as page:
        page.get_by_role("link", name="Patches").click()
        wait_until_drawn(page, "Patch 8")
        yield page


@pytest.fixture(scope="module")
def opening(tab):
    """What was on screen before any test changed it."""
    boxes = [each.bounding_box() for each in tab.locator(".panel, .editor, .patches-formula").all()]
    return tab.locator(".patches-note").first.inner_text(), boxes


@pytest.fixture(scope="module")
def page(tab, opening):
    """Noise, small enough for a pixel to span several on screen, and one patch of 8."""
    upload(tab, "upload-pictures", png(SOURCE))
    tab.get_by_text("3 × 4 · 3 × 4 cells").wait_for()
    for name, value in {"level ratio": 2, "patch size": 8, "K": 1}.items():
        enter(tab, name, value)
    return tab


def png(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return {"name": "noise.png", "mimeType": "image/png", "buffer": stream.getvalue()}


def enter(page, name, value, title="Level 0"):
    box = page.get_by_role("spinbutton", name=name, exact=True)
    box.fill(str(value))
    box.press("Enter")
    wait_until_drawn(page, title)


def click(page, title, x, y):
    point_at(page, title, x, y)
    page.mouse.down()
    page.mouse.up()


def outline_on(page, title):
    """x0, y0, x1, y1 in the picture's pixels, of the only white outline."""
    page.mouse.move(0, 0)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    canvas = picture(page, title)
    encoded = (
        canvas.locator("..").locator(".marks").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    )
    marks = np.array(Image.open(io.BytesIO(base64.b64decode(encoded))))
    white = (marks[..., :3].min(-1) > 160) & (marks[..., 3] > 160)

    def stroke_middle(line, last):
        lit = np.flatnonzero(line)
        return np.split(lit, np.flatnonzero(np.diff(lit) > 1) + 1)[-last].mean() + 0.5

    # The number's tag is at the top left, so the lines to measure along start from the bottom right.
    rows, columns = np.nonzero(white)
    row, column = white[rows.max() - 6], white[:, columns.max() - 6]
    ends = np.array([[stroke_middle(line, last) for line in (row, column)] for last in (0, 1)])
    left, top, scale = (float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale"))
    ends = (ends - (left, top)) / scale
    assert scale > 4
    assert np.abs(ends - ends.round()).max() < 1 / scale
    return ends.round().astype(int).ravel().tolist()


def enclosed(page, title):
    x0, y0, x1, y1 = outline_on(page, title)
    padded = np.pad(canvas_pixels(picture(page, title)), ((8, 8), (8, 8), (0, 0)))
    return padded[y0 + 8 : y1 + 8, x0 + 8 : x1 + 8]


def test_it_opens_on_a_large_picture_with_everything_in_view(opening):
    status, boxes = opening
    assert "8 patches read" in status
    assert len(boxes) > 3 + 8 * 3
    assert all(box["y"] + box["height"] <= 900 and box["x"] + box["width"] <= 1440 for box in boxes)


def test_an_outline_encloses_exactly_its_patch_at_every_depth(page):
    page.get_by_role("combobox", name="attention").select_option(label="cells that you click")
    page.get_by_text("Click cells of the grid").wait_for()
    click(page, "Level 0", 15, 5)  # its centre is (31, 11) on level 1, which is 32 wide
    page.get_by_text("at 7, 27").wait_for()
    wait_until_drawn(page, "Patch 1")
    assert outline_on(page, "Level 1") == [27, 7, 35, 15]
    patch = canvas_pixels(picture(page, "Patch 1"))
    assert np.array_equal(enclosed(page, "Level 1"), patch)
    assert not patch[:, 5:].any()
    assert outline_on(page, "Level 2") == [54, 14, 70, 30]

    point_at(page, "Level 1", 29, 10)
    expect(picture(page, "Patch 1").locator("../..")).to_contain_class("lit")
    click(page, "Level 1", 29, 10)
    page.get_by_text("Inside patch 1 of level 1").wait_for()
    page.get_by_text("Click cells of the grid").wait_for()
    wait_until_drawn(page, "Level 1")
    assert np.array_equal(canvas_pixels(picture(page, "Level 1")), patch)
    click(page, "Level 1", 1, 2)  # its centre is (28.5, 9.5) on level 1
    page.get_by_text("at 15, 53").wait_for()
    wait_until_drawn(page, "Patch 1")
    assert np.array_equal(canvas_pixels(picture(page, "Patch 1")), SOURCE[15:23, 53:61])
    assert np.array_equal(enclosed(page, "Level 2"), SOURCE[15:23, 53:61])

    page.reload()
    page.get_by_text("at 15, 53").wait_for()
    archive = zipfile.ZipFile(io.BytesIO(download(page, "download-patches-attention")[1]))
    (row,) = csv.DictReader(io.StringIO(archive.read("positions.csv").decode()))
    assert [row[name] for name in ("level", "x0", "y0", "x1", "y1")] == ["2", "53", "15", "61", "23"]
    assert np.array_equal(Image.open(archive.open(row["image"])), SOURCE[15:23, 53:61])

    page.get_by_role("button", name="Back up").click()
    page.get_by_text("at 7, 27").wait_for()


def test_an_uploaded_heat_map_draws_the_patch(page):
    page.get_by_role("combobox", name="attention").select_option(label="an uploaded heat map")
    heat = np.zeros((12, 16), np.uint8)
    heat[3, 4] = 200
    upload(page, "patches-heat-file", png(heat))
    page.get_by_text("cell 3, 4 has 100% of the attention").wait_for()


def test_a_crops_outline_encloses_exactly_its_patch(page):
    page.get_by_role("radio", name="Crops").click()
    wait_until_drawn(page, "B 6")
    page.get_by_role("combobox", name="sampler B").select_option(label="TensorFlow's stateless crop")
    enter(page, "draws", 1, "B: TensorFlow")
    expect(picture(page, "B 2")).to_have_count(0)
    wait_until_drawn(page, "B 1")
    for side in "AB":
        assert np.array_equal(enclosed(page, f"{side}:"), canvas_pixels(picture(page, f"{side} 1")))
    # TensorFlow's first two words for the seed (1, 2), within the margins of a patch of 12.
    top, left = 0x41EC0A2C % 37, 0x679894F1 % 53
    assert outline_on(page, "B:") == [left, top, left + 12, top + 12]
