"""The Masks page and the data picker as a visitor meets them, in Chromium."""

import json

import numpy as np
import pytest
from browser import canvas_pixels, download, picture, readout, upload, visit, wait_until_drawn, widget
from playwright.sync_api import expect
from upload_files import coco, mask, photo, png, square, zipped

from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.source import MemoryFile
from vizaug.render.palette import class_colour

# Background, main text, its boundary, and a comment that crosses it.
HISDB = np.kron([[[0, 0, 1], [0, 0, 8], [128, 0, 8], [0, 0, 10]]], np.ones((40, 10, 1))).astype(np.uint8)
OVERFLOW = "node => [node.scrollHeight - node.clientHeight, node.scrollWidth - node.clientWidth]"


@pytest.fixture
def page(app):
    with visit(app[0], f"{app[1]}/masks") as page:
        wait_until_drawn(page, "Picture")
        yield page


def upload_files(page, *files, key="upload-pictures"):
    upload(page, key, *({"name": file.name, "mimeType": "text/plain", "buffer": file.data} for file in files))


def hover(page, title, x, y):
    """Points at a pixel, and gives that panel's readout."""
    canvas = picture(page, title)
    left, top, scale = (float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale"))
    canvas.locator("..").hover(position={"x": left + (x + 0.5) * scale, "y": top + (y + 0.5) * scale})
    return readout(page, title)


def test_the_chain_follows_the_order_and_the_boundary_rule(page):
    assert page.locator(".stMain").evaluate(OVERFLOW) == [0, 0]
    upload_files(page, photo("page.png", size=(40, 40)), png("page_gt.png", HISDB))
    expect(page.get_by_text("400 px (25%) differ from the ids")).to_be_visible()
    wait_until_drawn(page, "Stored")
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Stored")), HISDB)
    expect(hover(page, "Stored", 25, 5)).to_contain_text("#800008")
    expect(readout(page, "Stored")).to_contain_text("one-hot [1 0 0]")

    page.get_by_role("switch", name="Boundary pixels are background").click()
    expect(page.get_by_text("The same as the ids")).to_be_visible()
    order = page.get_by_role("textbox", name="Order of the planes")
    order.fill("10, 1")
    order.press("Enter")
    expect(page.get_by_text("The list lacks 8")).to_be_visible()
    order.fill("8, 10, 2, 1")
    # Without Enter, the press ends the edit, and its frame comes before the release.
    widget(page, "download-one-hot").hover()
    with page.expect_download() as started:
        page.mouse.down()
        expect(page.get_by_text("The list lacks 8")).to_have_count(0)
        page.mouse.up()
    np.testing.assert_array_equal(np.load(started.value.path()), [HISDB[..., 2] == c for c in (8, 10, 2, 1)])
    expect(page.locator('canvas[aria-label^="One-hot"]')).to_have_count(4)
    expect(picture(page, "One-hot")).to_have_attribute("aria-label", "One-hot: main text, 50%")
    expect(hover(page, "Stored", 35, 5)).to_contain_text("comment + main text (10)")
    expect(readout(page, "Stored")).to_contain_text("one-hot [0 1 0 0]")


def test_a_click_on_a_class_shows_it_alone(page):
    before = canvas_pixels(picture(page, "Ids"))
    chip = page.get_by_role("button", name="main text", exact=True)
    chip.click()
    expect(chip).to_have_attribute("aria-pressed", "true")
    page.evaluate("new Promise(requestAnimationFrame)")
    after = canvas_pixels(picture(page, "Ids"))
    text, comment = ((before == tuple(bytes.fromhex(class_colour(id_)[1:]))).all(2) for id_ in (8, 2))
    assert min(text.sum(), comment.sum()) > 0
    assert (after[text] == before[text]).all()
    assert (after[comment] != before[comment]).any(1).all()


def test_overlapping_polygons_are_marked(page):
    upload_files(
        page,
        photo("a.png", size=(40, 40)),
        coco("a.json", "a.png", (40, 40), square(0, 0, 20), square(10, 10, 20)),
    )
    expect(page.get_by_text("Outlines overlap on 100 px")).to_be_visible()
    expect(hover(page, "Ids", 15, 15)).to_contain_text("thing (1) · overlap")
    expect(hover(page, "Ids", 5, 5)).to_have_text("x 5, y 5 · thing (1)")


def test_browse_count_and_correct_a_zip_then_find_it_after_a_reload_and_on_another_page(page):
    files = [photo("images/lonely.png"), mask("masks/stray.png", 1)]
    for n in range(8):
        files += [photo(f"images/{n}.png", 30 * n), mask(f"masks/{n}.png", n % 2 + 1)]
    upload_files(page, zipped("set.zip", files))
    picker = page.locator(".data-picker")
    widget(page, "data-next").click()
    expect(picker).to_contain_text("2 of 9 · images/1.png")
    widget(page, "thumbnails").locator(".stage").nth(3).click()
    expect(picker).to_contain_text("4 of 9 · images/3.png")
    page.get_by_role("textbox", name="Search by name").fill("6.PNG")
    page.keyboard.press("Enter")
    expect(picker).to_contain_text("1 of 1 found · images/6.png")

    page.get_by_role("button", name="2 files left out").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("row").filter(has_text="lonely")).to_contain_text("no mask with a matching")
    dialog.get_by_role("tab", name="Labels").click()
    dialog.get_by_label("Name: class 2").fill("abandoned")
    page.keyboard.press("Escape")
    widget(page, "open-labels").click()
    dialog.get_by_label("Name: class 1").fill("meadow")
    classes = json.loads(download(page, "labels-download")[1])["classes"]
    assert [each["name"] for each in classes][-2:] == ["meadow", "class 2"]
    widget(page, "labels-apply").click()
    page.get_by_role("button", name="Count all 9 samples").click()
    expect(page.get_by_text("Counted 9 samples")).to_be_visible()

    page.reload()
    expect(page.get_by_role("row").filter(has_text="meadow")).to_contain_text("50.000%")
    page.get_by_role("link", name="Playground").click()
    wait_until_drawn(page, "Source")
    assert (canvas_pixels(picture(page, "Source")) == 180).all()
    expect(page.locator('canvas[aria-label^="One-hot: meadow"]')).to_have_count(1)


def test_many_errors_take_little_room_and_can_be_dismissed(page, tmp_path):
    upload_files(page, *(MemoryFile(f"broken {n}.png", b"text") for n in range(6)), key="upload-masks")
    alert = widget(page, "notice-problems")
    expect(alert).to_contain_text("broken 5.png")
    assert alert.bounding_box()["height"] < 110
    alert.get_by_role("button", name="Dismiss").click()
    expect(alert).to_have_count(0)

    with (huge := tmp_path / "huge.png").open("wb") as file:
        file.truncate(UPLOAD_BYTES.value + 1)  # sparse, and the browser refuses it unread
    upload(page, "upload-pictures", huge)
    expect(page.get_by_role("alert").filter(has_text="huge.png")).to_contain_text(UPLOAD_BYTES.variable)
