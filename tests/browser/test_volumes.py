"""The Volumes page as a visitor meets it, in Chromium."""

import re

import nibabel as nib
import numpy as np
import pytest
from browser import canvas_pixels, picture, point_at, visit, wait_until_drawn
from playwright.sync_api import expect

import vizaug as va
from vizaug.io.bundled import bundled_samples

PLANES = ("sagittal", "coronal", "axial")
VOXELS = np.random.default_rng(0).integers(0, 256, (30, 20, 36), dtype=np.uint8)
# The axes point to anterior, inferior and left, and no two have the same spacing.
AFFINE = np.array([[0, 0, -0.8, 0], [1, 0, 0, 0], [0, -1.5, 0, 0], [0, 0, 0, 1]])


@pytest.fixture
def page(app):
    with visit(*app) as page:
        page.get_by_role("link", name="Volumes").click()
        wait_until_drawn(page, "Output · axial")
        yield page
        expect(page.get_by_test_id("stException")).to_have_count(0)
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def upload(page, folder, voxels):
    nib.save(nib.Nifti1Image(voxels, AFFINE), folder / "scan.nii")
    page.locator('input[type="file"]').first.set_input_files(folder / "scan.nii")
    page.get_by_text("axes point AIL").first.wait_for()
    wait_until_drawn(page, "Source · axial")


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
    upload(page, tmp_path, VOXELS)
    for step in ("RandomFlip", "RandomRotation", "StdNormalize"):
        page.get_by_role("switch", name=f"Use {step}").click()
    page.get_by_text("1 × 18 × 12 × 22 · uint8").wait_for()
    wait_until_drawn(page, "Output · axial")
    assert_boxes_enclose(page, "Output")

    page.locator(".st-key-volume-mode").get_by_text("Patches").click()
    wait_until_drawn(page, "Patch 1 · axial")
    page.get_by_role("button", name="Patch 3").click()
    wait_until_drawn(page, "Patch 3 · axial")
    assert_boxes_enclose(page, "Patch 3")
    patch = va.RandomCrop((10, 7, 13))(va.Sample(VOXELS[None]), seed=patch_seed(page), index=2).image[0]
    axial = nib.orientations.apply_orientation(patch, nib.io_orientation(AFFINE))[::-1, ::-1, 3].T
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Patch 3 · axial"))[..., 0], axial)


def patch_seed(page):
    return int(page.get_by_role("spinbutton", name="seed", exact=True).input_value())


def test_the_output_is_that_of_the_downloaded_recipe(page):
    page.get_by_role("button", name="Add a step").click()
    expect(page.get_by_role("option", name="RandomBiasField").locator("img")).to_be_attached()
    page.keyboard.press("Escape")
    page.get_by_role("switch", name="mask on top").click()
    page.get_by_role("switch", name="Use StdNormalize").click()
    page.get_by_text("1 × 96 × 115 × 48 · uint8").wait_for()
    wait_until_drawn(page, "Output · axial")
    with page.expect_download() as download:
        page.locator(".st-key-volume-recipe-download button:visible").click()
    output = va.load_recipe(download.value.path())(bundled_samples()["brain"].load(), seed=75)
    shown = canvas_pixels(picture(page, "Output · axial · slice 24"))[..., 0]
    np.testing.assert_array_equal(shown, output.image[0, :, :, 24].numpy().T[::-1, ::-1])


def test_the_wheel_a_click_and_a_slider_move_the_crosshair(page):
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


def test_a_ct_preset_sets_window_and_level(page, tmp_path):
    hounsfield = VOXELS.astype(np.int16) * 8 - 1000
    upload(page, tmp_path, hounsfield)
    type_in(page, "axial slice", 4)
    page.get_by_role("combobox", name="preset").select_option("soft tissue")
    expect(page.get_by_role("spinbutton", name="window")).to_have_value("400")
    wait_until_drawn(page, "Source · axial · slice 4")
    expected = ((hounsfield[::-1, 4] + 150) / 400).clip(0, 1) * 255
    np.testing.assert_allclose(canvas_pixels(picture(page, "Source · axial"))[..., 0], expected, atol=0.51)
    type_in(page, "level", 60)
    expect(page.get_by_role("combobox", name="preset")).to_have_value("custom")
