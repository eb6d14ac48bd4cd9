"""The Masks page and the data picker as a visitor meets them, in Chromium."""

import csv
import json

import numpy as np
import pytest
from browser import canvas_pixels, chromium, picture, require_chromium, serve, visit, wait_for_python
from PIL import Image
from playwright.sync_api import expect
from upload_files import coco, mask, photo, png, square, zipped

from vizaug.io.source import MemoryFile
from vizaug.render.palette import class_colour

# Background, main text, its boundary, and a comment that crosses it.
HISDB = np.kron([[[0, 0, 1], [0, 0, 8], [128, 0, 8], [0, 0, 10]]], np.ones((40, 10, 1))).astype(np.uint8)
OVERFLOW = "node => [node.scrollHeight - node.clientHeight, node.scrollWidth - node.clientWidth]"


@pytest.fixture(scope="module")
def app():
    require_chromium()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIZAUG_MAX_UPLOAD_MB", "1")
        with serve() as address, chromium() as browser:
            yield browser, address


@pytest.fixture
def page(app):
    with visit(app[0], f"{app[1]}/masks") as page:
        page.get_by_test_id("stDataFrame").wait_for()
        picture(page, "Ids").and_(page.locator("[data-frame]")).wait_for()
        yield page
        expect(page.get_by_test_id("stException")).to_have_count(0)


def upload(page, *files, kind="pictures"):
    payloads = [
        {"name": file.name, "mimeType": "application/octet-stream", "buffer": file.data} for file in files
    ]
    page.locator(f'[class*="st-key-upload-{kind}"] input[type="file"]').set_input_files(payloads)


def download(page, key):
    wait_for_python(page)
    with page.expect_download() as started:
        page.locator(f".st-key-{key} button:visible").click()
    return started.value.path()


def hover(page, title, x, y):
    """Points at a pixel, and gives that panel's readout."""
    canvas = picture(page, title)
    left, top, scale = (float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale"))
    canvas.locator("..").hover(position={"x": left + (x + 0.5) * scale, "y": top + (y + 0.5) * scale})
    return (
        page.locator(".panel").filter(has=page.locator(f'canvas[aria-label^="{title}"]')).locator(".readout")
    )


def test_the_chain_follows_the_order_and_the_boundary_rule(page):
    expect(page.get_by_text("DIVA-HisDB")).to_be_visible()
    assert page.get_by_test_id("stMain").evaluate(OVERFLOW) == [0, 0]
    upload(page, photo("page.png", size=(40, 40)), png("page_gt.png", HISDB))
    expect(page.get_by_text("400 px (25%) differ from the ids")).to_be_visible()
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Stored")), HISDB)
    readout = hover(page, "Stored", 25, 5)
    expect(readout).to_contain_text("#800008")
    expect(readout).to_contain_text("one-hot [1 0 0]")

    page.get_by_role("switch", name="Boundary pixels are background").click()
    expect(page.get_by_text("The same as the ids")).to_be_visible()
    order = page.get_by_role("textbox", name="Order of the planes")
    order.fill("10, 1")
    order.press("Enter")
    expect(page.get_by_text("The list lacks 8")).to_be_visible()
    order.fill("8, 10, 2, 1")
    order.press("Enter")
    expect(page.locator('canvas[aria-label^="One-hot"]')).to_have_count(4)
    expect(picture(page, "One-hot")).to_have_attribute("aria-label", "One-hot: main text, 50%")
    readout = hover(page, "Stored", 35, 5)
    expect(readout).to_contain_text("comment + main text (10)")
    expect(readout).to_contain_text("one-hot [0 1 0 0]")
    blue = HISDB[..., 2]
    np.testing.assert_array_equal(
        np.load(download(page, "download-one-hot")), [blue == c for c in (8, 10, 2, 1)]
    )
    np.testing.assert_array_equal(Image.open(download(page, "download-ids")), blue)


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
    upload(
        page,
        photo("a.png", size=(40, 40)),
        coco("a.json", "a.png", (40, 40), square(0, 0, 20), square(10, 10, 20)),
    )
    expect(page.get_by_text("Outlines overlap on 100 px")).to_be_visible()
    expect(hover(page, "Ids", 15, 15)).to_contain_text("thing (1) · overlap")
    expect(hover(page, "Ids", 5, 5)).to_have_text("x 5, y 5 · thing (1)")


def test_browse_count_and_correct_a_zip_then_find_it_on_another_page(page):
    files = [photo("images/lonely.png"), mask("masks/stray.png", 1)]
    for n in range(8):
        files += [photo(f"images/{n}.png", 30 * n), mask(f"masks/{n}.png", n % 2 + 1)]
    upload(page, zipped("set.zip", files))
    place = page.locator(".st-key-data-place")
    expect(place).to_have_text("1 of 9 · images/0.png")
    page.locator(".st-key-data-next button").click()
    expect(place).to_have_text("2 of 9 · images/1.png")
    page.locator(".st-key-thumbnails .stage").nth(3).click()
    expect(place).to_have_text("4 of 9 · images/3.png")
    page.get_by_role("textbox", name="Search by name").fill("6.PNG")
    page.keyboard.press("Enter")
    expect(place).to_have_text("1 of 1 found · images/6.png")
    page.get_by_role("button", name="Count all 9 samples").click()
    expect(page.get_by_text("Counted 9 samples")).to_be_visible()
    expect(page.get_by_test_id("stDataFrame").locator("tbody tr").nth(1)).to_contain_text("50")

    page.get_by_role("button", name="2 files left out").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("row").filter(has_text="lonely")).to_contain_text(
        "no mask with a matching name"
    )
    dialog.get_by_role("tab", name="Labels").click()
    labels = json.loads(download(page, "labels-download").read_bytes())
    next(each for each in labels["classes"] if each["id"] == 1)["name"] = "meadow"
    upload(page, MemoryFile("cut.json", json.dumps(labels).encode()[:-9]), kind="labels")
    expect(dialog.get_by_test_id("stAlert")).to_contain_text("cut.json")
    expect(dialog.get_by_test_id("stFileChip")).to_have_count(0)
    upload(page, MemoryFile("labels.json", json.dumps(labels).encode()), kind="labels")
    expect(dialog).to_have_count(0)

    page.get_by_role("link", name="Playground").click()
    expect(picture(page, "Source")).to_have_attribute("data-lossless", "true")
    assert (canvas_pixels(picture(page, "Source")) == 180).all()
    expect(page.locator('canvas[aria-label^="One-hot: meadow"]')).to_have_count(1)


def test_many_errors_take_little_room_and_can_be_dismissed(page):
    upload(page, *(MemoryFile(f"broken {n}.png", b"text") for n in range(6)), kind="masks")
    alert = page.get_by_test_id("stAlert")
    expect(alert).to_contain_text("broken 5.png")
    assert alert.bounding_box()["height"] < 110
    page.get_by_role("button", name="Dismiss").click()
    expect(alert).to_have_count(0)

    upload(page, MemoryFile("huge.png", bytes(3_000_000)))
    refusal = page.get_by_text("or smaller")
    expect(refusal).to_be_visible()
    assert refusal.bounding_box()["height"] > 10


def test_class_balance_downloads_as_text_and_no_table_has_streamlits_own_download(page):
    classes = MemoryFile("classes.txt", b"background\n=1+1")
    upload(
        page,
        photo("a.png"),
        png("a_mask.png", np.repeat([[0, 0, 0, 0, 0, 0, 1, 1]], 6, 0).astype("u1")),
        classes,
    )
    expect(page.get_by_test_id("stDataFrame")).to_contain_text("=1+1")
    rows = list(csv.reader(download(page, "download-balance").read_text().splitlines()))
    assert rows == [
        ["Plane", "Id", "Class", "This picture (%)"],
        ["0", "0", "background", "75.0"],
        ["1", "1", "'=1+1", "25.0"],
    ]
    page.get_by_test_id("stDataFrame").hover()
    buttons = (
        page.get_by_test_id("stDataFrame").get_by_test_id("stElementToolbarButton").get_by_role("button")
    )
    expect(buttons.first).to_be_visible()
    assert not [
        name for each in buttons.all() if "download" in (name := each.get_attribute("aria-label")).lower()
    ]
