"""The Volumes page as a visitor meets it, in Chromium."""

import re

import nibabel as nib
import numpy as np
import pytest
from browser import canvas_pixels, download, picture, point_at, upload, visit, wait_until_drawn, widget
from playwright.sync_api import expect

import vizaug as va
from vizaug.io.bundled import bundled_samples

PLANES = ("sagittal", "coronal", "axial")
VOXELS = np.random.default_rng(0).integers(0, 256, (30, 20, 36), dtype=np.uint8)
# The axes point to anterior, inferior and left, and no two have the same spacing.
AFFINE = np.array([[0, 0, -0.8, 0], [1, 0, 0, 0], [0, -1.5, 0, 0], [0, 0, 0, 1]])


@pytest.fixture
def page(app):
    browser, address = app
    with visit(browser, f"{address}/volumes") as page:
        wait_until_drawn(page, "Output · axial")
        yield page
        expect(page.locator('.vz-alert[data-kind="error"]')).to_have_count(0)


def type_in(page, name, value):
    box = page.get_by_role("spinbutton", name=name, exact=True)
    box.fill(str(value))
    box.press("Enter")


def drawn_box(page, title):
    """The rows and columns of the picture that the white outline on it encloses, read off the screen."""
    canvas = picture(page, title)
    white = (canvas_pixels(canvas.locator("..").locator(".marks")) == 255).all(-1)
    left, top, across, down = (
        float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale", "scale-y")
    )

    def enclosed(counts, start, scale):
        lines = np.flatnonzero(counts > 0.7 * counts.max()) + 0.5  # letters and labels are short
        return slice(*(round((line - start) / scale) for line in (lines[0] + 1, lines[-1] - 1)))

    return enclosed(white.sum(1), top, down), enclosed(white.sum(0), left, across)


def assert_boxes_enclose(page, name):
    for plane in PLANES:
        source, made = (canvas_pixels(picture(page, f"{row} · {plane}")) for row in ("Source", name))
        np.testing.assert_array_equal(source[drawn_box(page, f"Source · {plane}")], made)


def test_the_box_on_the_source_encloses_exactly_the_voxels_of_its_crop_and_its_patch(page, tmp_path):
    nib.save(nib.Nifti1Image(VOXELS, AFFINE), tmp_path / "scan.nii")
    upload(page, "upload-pictures", tmp_path / "scan.nii")
    page.get_by_text("axes point AIL").first.wait_for()
    for step in ("RandomFlip", "RandomRotation", "StdNormalize"):
        page.get_by_role("switch", name=f"Use {step}").click()
    page.get_by_text("1 × 18 × 12 × 22 · uint8").wait_for()
    wait_until_drawn(page, "Output · axial")
    assert_boxes_enclose(page, "Output")

    widget(page, "volume-mode").get_by_text("Patches").click()
    wait_until_drawn(page, "Patch 1 · axial")
    page.get_by_role("button", name="Patch 3").click()
    wait_until_drawn(page, "Patch 3 · axial")
    assert_boxes_enclose(page, "Patch 3")
    patch = va.RandomCrop((10, 7, 13))(va.Sample(VOXELS[None]), seed=patch_seed(page), index=2).image[0]
    axial = nib.orientations.apply_orientation(patch, nib.io_orientation(AFFINE))[::-1, ::-1, 3].T
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Patch 3 · axial"))[..., 0], axial)


def patch_seed(page):
    return int(page.get_by_role("spinbutton", name="seed", exact=True).input_value())


def test_the_scan_shows_through_its_mask_and_the_output_is_that_of_the_downloaded_recipe(page, tmp_path):
    expect(page.get_by_role("slider", name="Opacity")).to_have_value("0.2")
    page.get_by_role("button", name="Add a step").click()
    expect(page.get_by_role("option", name="RandomBiasField").locator("img")).to_be_attached()
    page.keyboard.press("Escape")
    page.get_by_role("switch", name="mask on top").click()
    page.get_by_role("switch", name="Use StdNormalize").click()
    page.get_by_text("1 × 96 × 115 × 48 · uint8").wait_for()
    wait_until_drawn(page, "Output · axial")
    (tmp_path / "recipe.json").write_bytes(download(page, "volume-recipe-download")[1])
    output = va.load_recipe(tmp_path / "recipe.json")(bundled_samples()["brain"].load(), seed=75)
    shown = canvas_pixels(picture(page, "Output · axial · slice 24"))[..., 0]
    np.testing.assert_array_equal(shown, output.image[0, :, :, 24].numpy().T[::-1, ::-1])


def test_the_wheel_a_click_and_a_slider_move_the_crosshair_and_a_reload_keeps_it(page):
    brain = bundled_samples()["brain"].load()
    page.get_by_role("switch", name="mask on top").click()
    type_in(page, "axial slice", 30)
    wait_until_drawn(page, "Source · axial · slice 30")
    point_at(page, "Source · axial", 50, 70)
    for _ in range(4):
        page.mouse.wheel(0, -120)
    wait_until_drawn(page, "Source · axial · slice 34")
    shown = canvas_pixels(picture(page, "Source · axial"))[..., 0]
    np.testing.assert_array_equal(shown, brain.image[0, :, :, 34].numpy().T[::-1, ::-1])

    page.mouse.down()
    page.mouse.up()
    voxel = (159 - 50, 191 - 70, 34)
    value, name = brain.image[0][voxel].item(), brain.classes[brain.mask[voxel].item()]
    expect(page.get_by_text(f"Voxel 109, 121, 34 · {value} · {name}")).to_be_visible()
    expect(page.get_by_role("spinbutton", name="sagittal slice")).to_have_value("109")
    # The opening recipe flips, so this voxel of the right side lands in a class of the left.
    assert name.startswith("right")
    expect(page.get_by_text(re.compile(r"^Voxel .* · left \w+ matter$"))).to_be_visible()
    page.get_by_role("switch", name="RandomFlip swap left and right classes").click()
    expect(page.get_by_text(re.compile(r"^Voxel .* · right \w+ matter$"))).to_have_count(2)

    page.reload()
    wait_until_drawn(page, "Source · axial · slice 34")
    expect(page.get_by_text(re.compile(r"^Voxel .* · right \w+ matter$"))).to_have_count(2)
    expect(page.get_by_role("switch", name="mask on top")).not_to_be_checked()
