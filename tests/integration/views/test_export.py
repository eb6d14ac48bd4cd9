"""The Export and Speed tabs."""

import io
import json

import imagecodecs
import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT
from viewing import OpenPage

import vizaug as va
from vizaug.interop.exporting import EXPORT_TARGETS
from vizaug.pipeline import timing
from vizaug.recipes.json_format import StoredRecipe
from vizaug.views.display import display_group
from vizaug.views.playground import export, speed
from vizaug.views.recipe import Recipe
from vizaug.views.widgets import Code


@pytest.fixture
def page():
    return OpenPage().choose("tab", "Export")


def use(page, *steps):
    page.workspace.playground.recipe = Recipe.of(steps, 255)
    return page.refresh()


def download_png(page, key):
    return np.array(Image.open(io.BytesIO(page.download(key))))


def download_figure(page, monkeypatch):
    """The matplotlib figure behind the download."""
    monkeypatch.setattr(export, "encode_figure", lambda figure, _: figure)
    return page.download("download-figure-png")


def test_each_target_shows_the_library_s_code_and_a_mark_for_every_step_that_is_on(page):
    steps = [va.RandomRotation(9), va.RandomChoice([va.RandomFlip(), va.JPEG(50)]), va.GaussianNoise()]
    use(page, *steps).send("editor", {"op": "switch", "key": "GaussianNoise-1", "on": False})
    for target in EXPORT_TARGETS:
        code = va.Compose(steps[:2], 255).to_code(target)
        page.choose("export-as", target)
        assert page.all(Code)[0].source == page.download(f"download-transform_{target}-py").decode() == code
        assert page.text().count("<li") == 4
        assert "GaussianNoise" not in page.text()


def test_a_download_has_the_last_edit_although_the_tab_still_waits_for_the_rest(page):
    edit = {"op": "set", "key": "RandomRotation-1", "name": "degrees", "value": [-20, 0.12345]}
    page.send("editor", edit, moving=True)
    assert "0.12345" in json.dumps(json.loads(page.download("download-recipe-json"))["steps"][1])
    expected = page.workspace.playground.recipe.pipeline()(page.workspace.sample(), seed=26)
    np.testing.assert_array_equal(np.load(io.BytesIO(page.download("download-output-npy"))), expected.image)


def test_a_normalised_output_is_exact_as_npy_and_un_normalised_as_png(page):
    image = use(page, va.Normalize(0.5, 0.25)).workspace.sample().image
    npy = np.load(io.BytesIO(page.download("download-output-npy")))
    np.testing.assert_allclose(npy, (image / 255 - 0.5) / 0.25, atol=1e-6)
    np.testing.assert_array_equal(download_png(page, "download-output-png"), image.permute(1, 2, 0))


def test_the_png_and_the_figure_have_the_chosen_band_and_window(page, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 4096, (12, 16, 3), dtype=np.uint16)
    use(page).upload("upload-pictures", {"deep.png": imagecodecs.png_encode(pixels)})
    np.testing.assert_array_equal(imagecodecs.png_decode(page.download("download-output-png")), pixels)
    key = display_group(page.workspace, page.workspace.sample()).key
    page.set(key, "band", 2).set(key, "window", [1000, 2020])
    grey = np.dstack([((pixels[..., 1] - 1000.0) / 4).clip(0, 255)] * 3)
    figure = download_figure(page, monkeypatch)
    for shown in (
        download_png(page, "download-output-png"),
        *(it.images[0].get_array() for it in figure.axes),
    ):
        np.testing.assert_allclose(shown, grey, atol=0.51)


def test_the_figure_says_that_a_mask_is_a_stand_in_and_that_a_step_cannot_run(page, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
    use(page, va.RandomCrop(900)).upload("upload-pictures", {"photo.png": imagecodecs.png_encode(pixels)})
    page.send("stand-in", True)
    _, output, mask, *_ = download_figure(page, monkeypatch).axes
    assert output.get_title() == "Output before RandomCrop, which cannot run"
    assert "not ground truth" in mask.get_xlabel()
    assert "not ground truth" in page.text()


def test_a_download_tells_bare_tensors_what_the_sample_knows():
    recipe = Recipe.of([va.Pad(12), va.GaussianNoise()])
    ct, mask = torch.full((1, 8, 8), 40, dtype=torch.int16), torch.zeros(8, 8, dtype=torch.uint8)
    for labels, padding in [({"ignore": 9}, 9), ({"classes": {0: "liver"}}, 255), ({}, 0)]:
        sample = va.Sample(ct, mask, value_range=(-1024, 960), **labels)
        shown = recipe.pipeline()(sample, seed=1)
        image, padded = recipe.for_download(sample).pipeline()(ct, mask, seed=1)
        assert torch.equal(image, shown.image)
        assert torch.equal(padded, shown.mask)
        assert padded[0, 0] == padding


def test_a_download_for_a_photo_suits_floats_too_and_an_uploaded_range_is_kept():
    photo = va.Sample(torch.zeros(3, 4, 4, dtype=torch.uint8), value_range=(0, 255))
    assert Recipe().for_download(photo).value_range is None
    uploaded = Recipe.from_stored(StoredRecipe(va.Compose([], value_range=(0, 4095))))
    assert uploaded.with_step(va.RandomFlip()).for_download(photo).pipeline().value_range == (0, 4095)


def test_an_uploaded_recipe_can_be_undone(page):
    state, before = page.workspace.playground, page.workspace.playground.recipe
    page.upload("open-recipe", {"mine.json": (ROOT / "examples/recipe.json").read_bytes()})
    assert state.recipe.pipeline() == va.load_recipe(ROOT / "examples/recipe.json")
    assert state.recipe.undo() == before


@pytest.mark.parametrize(
    ("view", "data", "words"),
    [
        ("files", b'{"format": "vizaug recipe", "version": 1, "steps": [{"step": "Pda"}]}', "Did you mean"),
        ("ultralytics", b"mosaic: 7", "must be a number from 0 to 1"),
        ("ultralytics", b"\xff\xfe\x00", "not text"),
        pytest.param("ultralytics", b"#" * (2**20 + 1), "over 1 MB", id="large"),
    ],
)
def test_a_refused_upload_says_why_and_leaves_the_recipe_alone(page, view, data, words):
    before = page.workspace.playground.recipe
    page.choose("export-as", view).upload(f"open-{view.replace('files', 'recipe')}", {"mine": data})
    [error] = page.workspace.notices
    assert error.startswith("mine")
    assert words in error
    assert page.workspace.playground.recipe == before


def test_ultralytics_settings_come_in_as_steps_and_go_out_again(page):
    page.choose("export-as", "ultralytics")
    page.upload("open-ultralytics", {"args.yaml": b"epochs: 100\nimgsz: 64\ndegrees: 12\nmosaic: 0\n"})
    assert page.workspace.playground.recipe.step("RandomAffine-1").degrees == (-12, 12)
    assert {"degrees: 12.0", "imgsz: 64"} <= set(page.all(Code)[0].source.splitlines())


def test_speed_is_measured_only_on_the_button_and_never_shown_for_another_recipe(page, monkeypatch):
    monkeypatch.setattr(timing, "BATCH_SIZES", (1,))
    assert "<table" not in page.choose("tab", "Speed").text()
    assert "RandomResizedCrop + RandomRotation + RandomFlip</th>" in page.click("measure").text()
    assert "<table" not in page.send("editor", {"op": "remove", "key": "RandomFlip-1"}).text()


def test_a_second_visitor_is_asked_to_wait_for_the_first_one_s_measurement(page):
    with speed._one_at_a_time:
        page.choose("tab", "Speed").click("measure")
    assert "Another measurement is running" in page.alerts()[0]
