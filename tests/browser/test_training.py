"""From the screen to another process, and to another visitor, in Chromium."""

import re
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import imagecodecs
import numpy as np
import pytest
from browser import ROOT, canvas_pixels, download, picture, upload, visit, wait_until_drawn
from playwright.sync_api import expect

import vizaug as va
from vizaug.recipes.json_format import encode_recipe
from vizaug.views.links import decode_link

TRAINING_JOB = """
import sys, numpy as np, vizaug as va
recipe, folder = sys.argv[1:]
sample = va.load("sample_data/astronaut.png", labels="sample_data/astronaut_mask.png")
output = va.load_recipe(recipe)(sample, seed=41)
np.savez(f"{folder}/output.npz", image=output.image, mask=output.mask)
"""


def type_into(page, name, value):
    box = page.get_by_role("spinbutton", name=name, exact=True)
    box.fill(str(value))
    box.press("Enter")


def tune(page):
    for _ in range(5):
        page.get_by_role("slider", name="RandomRotation degrees high").press("ArrowRight")
    page.get_by_role("switch", name="Use RandomFlip").click()
    type_into(page, "Seed", 41)
    wait_until_drawn(page)


def save(page, key, folder):
    name, content = download(page, f"download-{key}")
    (folder / name).write_bytes(content)
    return folder / name


def shown(page):
    wait_until_drawn(page)
    return canvas_pixels(picture(page, "Output"))


def link_of(address):
    return decode_link(dict(parse_qsl(urlsplit(address).query)))


def test_another_process_gets_the_very_tensor_from_a_tuned_and_downloaded_recipe(page, tmp_path):
    untuned = shown(page)
    page.get_by_role("tab", name="Export").click()
    tune(page)
    page.get_by_role("button", name="Add a step").click()
    page.keyboard.type("GaussianNoise")
    page.keyboard.press("Enter")
    wait_until_drawn(page)
    tuned = shown(page)
    recipe, image, mask = (save(page, key, tmp_path) for key in ("recipe-json", "output-npy", "mask-npy"))
    assert all(words in recipe.read_text() for words in ("[-20.0, 25.0]", '"off": true', "GaussianNoise"))

    subprocess.run([sys.executable, "-c", TRAINING_JOB, recipe, tmp_path], cwd=ROOT, check=True)
    theirs = np.load(tmp_path / "output.npz")
    np.testing.assert_array_equal(theirs["image"], np.load(image), strict=True)
    np.testing.assert_array_equal(theirs["mask"], np.load(mask), strict=True)
    np.testing.assert_array_equal(theirs["image"].transpose(1, 2, 0), tuned)
    assert not np.array_equal(tuned, untuned)


@pytest.mark.parametrize(
    ("name", "dtype", "levels"), [("deep.png", np.uint16, (0, 4095)), ("ct.tif", np.int16, (-1024, 960))]
)
def test_a_deep_picture_gives_the_very_tensor_as_a_sample_and_as_bare_tensors(
    page, tmp_path, name, dtype, levels
):
    pixels = np.linspace(*levels, 96 * 128).round().astype(dtype).reshape(96, 128)
    (tmp_path / name).write_bytes(
        imagecodecs.png_encode(pixels) if dtype == np.uint16 else imagecodecs.tiff_encode(pixels)
    )
    upload(page, "upload-pictures", tmp_path / name)
    page.get_by_text(re.compile(rf"384 × 384 · {dtype.__name__}")).first.wait_for()
    page.get_by_role("tab", name="Export").click()
    for step in ("GaussianNoise", "ToDtype"):
        page.get_by_role("button", name="Add a step").click()
        page.keyboard.type(step)
        page.keyboard.press("Enter")
        wait_until_drawn(page)
    pipe, seen = (
        va.load_recipe(save(page, "recipe-json", tmp_path)),
        np.load(save(page, "output-npy", tmp_path)),
    )

    sample = va.load(tmp_path / name)
    assert pipe.value_range == levels
    assert 0 <= seen.min() < seen.max() - 0.5 <= 0.5
    np.testing.assert_array_equal(pipe(sample, seed=26).image.numpy(), seen, strict=True)
    np.testing.assert_array_equal(pipe(sample.image, seed=26).numpy(), seen, strict=True)


def test_the_address_follows_edits_and_page_switches_and_shows_another_visitor_the_same(app, page):
    entries = page.evaluate("history.length")
    tune(page)
    page.wait_for_url(lambda address: link_of(address).seed == 41)
    assert link_of(page.url).recipe.off == {"RandomFlip-1"}
    assert page.evaluate("history.length") == entries  # Back does not walk through the edits
    query, mine = urlsplit(page.url).query, shown(page)

    with visit(app[0], page.url) as colleague:
        np.testing.assert_array_equal(shown(colleague), mine)

    page.get_by_role("link", name="Masks").click()
    page.wait_for_url(f"**/masks?{query}")
    page.reload()
    page.get_by_role("img").and_(page.locator("canvas")).first.wait_for()
    page.get_by_role("link", name="Playground").click()
    page.wait_for_url(f"{app[1]}/?{query}")
    np.testing.assert_array_equal(shown(page), mine)


def test_a_reload_keeps_the_tuning_of_the_volumes_page(app):
    with visit(app[0], f"{app[1]}/volumes") as page:
        untuned = shown(page)
        page.get_by_role("switch", name=re.compile("^Use ")).first.click()
        type_into(page, "Seed", 41)
        page.wait_for_url(lambda address: link_of(address).volume_seed == 41)
        tuned = shown(page)
        assert len(link_of(page.url).volume_recipe.off) == 1
        page.reload()
        np.testing.assert_array_equal(shown(page), tuned)
        assert not np.array_equal(tuned, untuned)


def test_an_uploaded_recipe_reaches_the_editor_and_the_address_and_a_bad_one_does_not(page):
    def upload_recipe(text):
        file = {"name": "mine.json", "mimeType": "application/json", "buffer": text.encode()}
        upload(page, "open-recipe", file)

    before = shown(page)
    page.get_by_role("tab", name="Export").click()
    text = encode_recipe(va.Compose([va.RandomInvert(p=1)]))
    upload_recipe(text.replace("RandomInvert", "RandomInvet"))
    expect(page.locator(".vz-alert")).to_contain_text("Your recipe is unchanged")
    np.testing.assert_array_equal(shown(page), before)

    upload_recipe(text)
    page.get_by_role("switch", name="Use RandomInvert").wait_for()
    np.testing.assert_array_equal(shown(page), 255 - canvas_pixels(picture(page, "Source")))
    page.wait_for_url(
        lambda address: "recipe=" in address and encode_recipe(*link_of(address).recipe) == text
    )
