"""The Playground as a visitor meets it, in Chromium."""

import io

import numpy as np
import pytest
import torch
from browser import canvas_pixels, download, picture, point_at, readout, upload, wait_until_drawn, widget
from PIL import Image
from playwright.sync_api import expect

import vizaug as va
from vizaug.io.bundled import bundled_samples

SEED = 26


def opening_steps(degrees=20):
    return [
        va.RandomResizedCrop((384, 384), scale=(0.25, 1.0)),
        va.RandomRotation(degrees),
        va.RandomFlip(),
        va.ColorJitter(0.3, 0.3, 0.3),
    ]


def assert_shows(page, steps, sample, seed):
    wait_until_drawn(page)
    output = va.Compose(steps, mask_fill=255).run(sample, seed=seed).output
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Output")), output.image.permute(1, 2, 0))
    return output


def opening_sample():
    return next(iter(bundled_samples().values())).load()


def type_into(page, name, value):
    box = page.get_by_role("spinbutton", name=name, exact=True)
    box.fill(str(value))
    box.press("Enter")


def add_step(page, search):
    page.get_by_role("button", name="Add a step").click()
    page.keyboard.type(search)
    page.keyboard.press("Enter")


def test_upload_move_a_slider_and_find_the_librarys_pixels(page, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (300, 420, 3), dtype=np.uint8)
    ids = (np.add.outer(np.arange(300) // 100, np.arange(420) // 140) % 4).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    Image.fromarray(ids).save(tmp_path / "photo_mask.png")
    sample = va.Sample(torch.tensor(pixels).permute(2, 0, 1), torch.tensor(ids))

    upload(page, "upload-pictures", tmp_path / "photo.png")
    expect(picture(page, "Source")).to_have_attribute("width", "420")
    page.get_by_text("No mask: make a stand-in").click()
    expect(page.get_by_text("colour clustering, not ground truth")).to_be_visible()
    upload(page, "upload-masks", tmp_path / "photo_mask.png")
    expect(page.get_by_text("colour clustering, not ground truth")).to_have_count(0)
    before = assert_shows(page, opening_steps(), sample, seed=SEED)
    for _ in range(5):
        page.get_by_role("slider", name="RandomRotation degrees high").press("ArrowRight")
    after = assert_shows(page, opening_steps((-20, 25)), sample, seed=SEED)
    assert not torch.equal(before.image, after.image)
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Source")), pixels)

    page.get_by_role("tab", name="Export").click()
    npy, png, mask, pdf = (
        io.BytesIO(download(page, f"download-{key}")[1])
        for key in ("output-npy", "output-png", "mask-png", "figure-pdf")
    )
    np.testing.assert_array_equal(np.load(npy), after.image)
    np.testing.assert_array_equal(Image.open(png), after.image.permute(1, 2, 0))
    np.testing.assert_array_equal(Image.open(mask), after.mask)
    assert pdf.read().startswith(b"%PDF")


def test_a_number_box_keeps_every_digit_has_its_own_undo_and_reaches_a_download_without_enter(page):
    page.get_by_role("tab", name="Export").click()
    page.get_by_role("switch", name="Use RandomFlip").click()
    box = page.get_by_role("spinbutton", name="RandomResizedCrop scale low")
    box.select_text()
    box.press_sequentially("9")
    box.press("Control+z")
    expect(box).to_have_value("0.25")
    box.fill("0.12345")
    recipe = download(page, "download-recipe-json")[1].decode()
    assert "[0.12345, 1.0]" in recipe
    assert '"off": true' in recipe
    wait_until_drawn(page)
    expect(box).to_have_value("0.12345")


def test_quick_clicks_on_up_move_the_same_step_each_time(page):
    crop, turn, flip, colour = opening_steps()
    page.get_by_role("button", name="ColorJitter").first.click()
    page.get_by_role("button", name="Move ColorJitter up").click(click_count=3, delay=40)
    assert_shows(page, [colour, crop, turn, flip], opening_sample(), seed=SEED)


def test_pictures_follow_a_drag_and_end_on_its_last_value(page):
    rail = page.get_by_role("slider", name="RandomRotation degrees high").bounding_box()
    output = picture(page, "Output")
    page.mouse.move(rail["x"] + 0.6 * rail["width"], rail["y"])
    page.mouse.down()
    for share in (0.75, 0.9):
        before = output.get_attribute("data-frame")
        page.mouse.move(rail["x"] + share * rail["width"], rail["y"], steps=10)
        expect(output).not_to_have_attribute("data-frame", before)
    page.mouse.move(rail["x"] + rail["width"] + 40, rail["y"], steps=10)
    page.mouse.up()
    assert_shows(page, opening_steps((-20, 180)), opening_sample(), seed=SEED)


def test_add_move_switch_and_remove_steps(page):
    crop, turn, flip, colour = opening_steps()
    add_step(page, "transpose")
    page.get_by_role("button", name="Move Transpose up").click()
    wait_until_drawn(page)  # or the cards trade places under the pointer
    page.get_by_role("listitem", name="Transpose").locator("header").drag_to(
        page.get_by_role("listitem", name="RandomRotation").locator("header")
    )
    page.get_by_role("switch", name="Use ColorJitter").click()
    page.get_by_role("button", name="Next seed").click()
    assert_shows(page, [crop, va.Transpose(1, 2), turn, flip], opening_sample(), seed=SEED + 1)

    page.get_by_role("button", name="Remove RandomRotation").click()
    page.get_by_role("button", name="Remove Transpose").click()
    page.get_by_role("switch", name="Use ColorJitter").click()
    page.get_by_role("button", name="Re-roll").click()
    seed = int(page.get_by_role("spinbutton", name="Seed").input_value())
    assert seed != SEED + 1
    assert_shows(page, [crop, flip, colour], opening_sample(), seed=seed)


def test_bad_values_are_explained_at_their_step(page):
    type_into(page, "RandomResizedCrop size height", 2000)
    type_into(page, "RandomResizedCrop size height", 384)
    type_into(page, "RandomResizedCrop size height", -5)
    expect(page.get_by_role("listitem", name="RandomResizedCrop")).to_contain_text("at least 1")
    expect(page.get_by_role("spinbutton", name="RandomResizedCrop size height")).to_have_value("384")
    expect(page.get_by_role("slider", name="RandomResizedCrop size")).to_have_attribute("max", "1024")

    add_step(page, "RandomCrop")
    type_into(page, "RandomCrop crop size height", 900)
    expect(page.get_by_role("listitem", name="RandomCrop").get_by_role("alert")).to_contain_text("900")
    assert_shows(page, opening_steps(), opening_sample(), seed=SEED)


def test_a_clicked_draw_opens_and_the_other_tabs_fill(page):
    expect(picture(page, "ColorJitter")).to_be_visible()
    page.get_by_role("tab", name="Draws").click()
    expect(page.locator('canvas[aria-label^="Seed "]')).to_have_count(16)
    picture(page, "Seed 19").locator("..").click()
    expect(page.get_by_role("spinbutton", name="Seed")).to_have_value("19")
    assert_shows(page, opening_steps(), opening_sample(), seed=19)

    page.get_by_role("tab", name="Sweep").click()
    expect(widget(page, "sweep").locator('canvas[role="img"]')).to_have_count(7)
    page.get_by_role("tab", name="Histogram").click()
    expect(picture(page, "Output values")).to_be_visible()


def test_a_drag_with_a_pause_is_undone_and_redone_at_once_by_keyboard(page):
    rail = page.get_by_role("slider", name="RandomRotation degrees high").bounding_box()
    page.mouse.move(rail["x"] + 0.7 * rail["width"], rail["y"])
    page.mouse.down()
    wait_until_drawn(page)
    page.mouse.move(rail["x"] + rail["width"] + 40, rail["y"], steps=4)
    page.mouse.up()
    page.keyboard.press("Control+z")
    assert_shows(page, opening_steps(), opening_sample(), seed=SEED)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    page.keyboard.press("Control+Shift+z")
    assert_shows(page, opening_steps((-20, 180)), opening_sample(), seed=SEED)


def test_search_and_steps_within_a_choice_compared_with_the_pinned_recipe(page):
    page.get_by_role("tab", name="Compare").click()
    page.get_by_role("button", name="Pin this recipe").click()
    expect(page.locator(".preview img")).to_have_count(0)
    page.get_by_role("button", name="Add a step").click()
    expect(page.get_by_role("option", name="RandomFog").locator("img")).to_be_attached()
    expect(page.get_by_role("option", name="Slice2D")).to_contain_text("Cannot run")
    for words, best in {
        "rotate": "RandomRotation",
        "one-hot": "OneHot",
        "center crop": "CenterCrop",
        "horizontal": "RandomHorizontalFlip",
        "zoom out": "RandomZoomOut",
        "OneOf": "RandomChoice",
    }.items():
        page.get_by_role("combobox", name="Search the steps").fill(words)
        expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_have_accessible_name(best)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Add into RandomChoice").click()
    page.get_by_role("option", name="RandomInvert").click()
    inverting = va.RandomChoice([va.RandomInvert(1)])
    assert_shows(page, [*opening_steps(), inverting], opening_sample(), seed=SEED)
    expect(page.get_by_text("with RandomChoice · with RandomInvert")).to_be_visible()
    page.get_by_role("switch", name="Show labels").click()
    wait_until_drawn(page)
    pinned, edited = (canvas_pixels(picture(page, f"{row}, seed {SEED}")) for row in ("Pinned", "Edited"))
    np.testing.assert_allclose(255 - edited.astype(int), pinned, atol=2)

    page.get_by_role("button", name="Add into RandomChoice").click()
    page.get_by_role("option", name="RandomFog").click()
    wait_until_drawn(page)
    page.get_by_role("checkbox", name="Set RandomChoice weights").click()
    expect(page.get_by_role("spinbutton", name="RandomChoice weight of RandomFog")).to_have_value("1")

    page.get_by_role("button", name="Move RandomInvert out").click()
    page.get_by_role("button", name="Remove RandomChoice").click()
    assert_shows(page, [*opening_steps(), va.RandomInvert(1)], opening_sample(), seed=SEED)


def test_blended_planes_then_another_picture_and_the_preset_for_volumes(page):
    add_step(page, "one-hot")
    add_step(page, "mixup")
    expect(page.get_by_text("grey is a share")).to_be_visible()
    wait_until_drawn(page)
    sample, mixing = opening_sample(), va.Compose([*opening_steps(), va.OneHot(), va.MixUp(alpha=2)], 255)
    face = float(mixing.run(sample, seed=SEED, partners=[sample]).output.mask[1, 110, 190])
    assert 0 < face < 1
    point_at(page, "Output", 190, 110)
    assert float(readout(page, "One-hot: face").filter(has_text="=").inner_text()[2:]) == pytest.approx(
        face, abs=0.01
    )

    page.mouse.wheel(0, -400)
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    page.get_by_role("tab", name="Draws").click()
    page.get_by_text("Pictures", exact=True).click()
    picture(page, "chart").locator("..").click()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_hidden()

    page.get_by_role("button", name="Presets").click()
    page.get_by_role("button", name="nnU-Net").click()
    page.wait_for_url("**/volumes*")
    expect(page.get_by_role("listitem", name="Downscale")).to_be_attached()


def test_file_names_stay_text_and_the_page_asks_no_other_host(app, page, tmp_path):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.reload()
    name = "![x](y) <b>*a*<b> :smile: :red[b] $c$ `d` -> www.example.invalid a@b.invalid.png"
    (tmp_path / name).write_bytes(b"not a picture")
    upload(page, "upload-pictures", tmp_path / name)
    alert = page.locator('.vz-alert[data-kind="error"]')
    assert name in alert.inner_text()
    expect(alert.locator("img, a, b, em, code")).to_have_count(0)
    assert_shows(page, opening_steps(), opening_sample(), seed=SEED)
    assert [url for url in asked if not url.removeprefix("blob:").startswith((app[1], "data:"))] == []


def test_everything_is_in_view_without_scrolling(page):
    overflow = "node => [node.scrollHeight - node.clientHeight, node.scrollWidth - node.clientWidth]"
    assert page.locator(".stMain").evaluate(overflow) == [0, 0]
    assert page.locator(".st-key-controls > :last-child").evaluate(overflow) == [0, 0]
