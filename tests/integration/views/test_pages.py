"""What must hold of the Playground for any step, recipe and sample, and of every page."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from viewing import OpenPage

import vizaug as va
from vizaug.io.writing import encode_png
from vizaug.views.downloads import file_stem
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.screen import PAGES
from vizaug.views.widgets import Alert


@pytest.fixture
def page():
    return OpenPage()


def errors(page, tab):
    return page.choose("tab", tab).alerts("error")


def test_every_step_can_be_shown(page):
    small = Recipe().with_step(va.Resize((240, 256)))
    for name, declaration in available_steps().items():
        page.workspace.playground.recipe = small.with_step(declaration.cls(**declaration.example))
        assert errors(page, "Steps") == errors(page, "Export") == [], name


@pytest.mark.parametrize(
    "recipe",
    [Recipe(), Recipe().with_step(va.RandomCrop(9000)), Recipe(mask_fill=-1).with_step(va.Pad(600))],
    ids=["no steps", "the first cannot run", "impossible fill"],
)
def test_every_tab_copes_with_a_recipe_that_does_nothing(page, recipe):
    page.workspace.playground.replace_recipe(recipe)
    assert [error for tab in page["tab"].options for error in errors(page, tab)] == []


def test_every_bundled_sample_opens(page):
    store = page.workspace.store
    for id_ in store.titles():
        assert page.choose("data", id_).alerts("error") == []
        assert store.open_id == id_


def test_padding_does_not_pass_for_the_foreground_of_a_binary_mask(page):
    stream = io.BytesIO()
    Image.fromarray(np.kron([[0, 255]], np.ones((40, 20))).astype(np.uint8)).save(stream, "PNG")
    for uploader in ("upload-pictures", "upload-masks"):
        page.upload(uploader, {"a.png": stream.getvalue()})
    output = page.workspace.run_result().run.output
    assert output.mask[0, 0] == output.ignore == 254


def test_a_fault_of_our_own_is_a_sentence_on_the_page_and_a_traceback_in_the_log(page, monkeypatch, caplog):
    monkeypatch.setattr("vizaug.views.recipe_state.run_recipe", lambda *_: 1 / 0)
    page.workspace.playground.seed += 1
    page.screen.build()
    widgets = [widget for root in page.screen.regions.values() for widget in root.walk()]
    (alert,) = (widget for widget in widgets if isinstance(widget, Alert))
    assert "recipe are kept" in alert.lines[0]
    assert "ZeroDivisionError: division by zero" in caplog.text


@pytest.mark.parametrize("name", PAGES)
def test_a_frame_with_nothing_changed_runs_no_step_and_sends_no_picture(name, monkeypatch):
    page = OpenPage(name)
    for method in ("run", "__call__"):
        monkeypatch.setattr(va.Transform, method, lambda *_, **__: pytest.fail("A step has run."))
    assert page.refresh().frame["assets"] == []


def test_a_normalised_output_is_exact_as_npy_and_un_normalised_as_png(page):
    image = torch.arange(3 * 8 * 10, dtype=torch.uint8).view(3, 8, 10)
    page.workspace.playground.recipe = Recipe().with_step(va.Normalize(0.5, 0.25))
    page.upload("upload-pictures", {"a.png": encode_png(image)}).choose("tab", "Export")
    npy, png = (io.BytesIO(page.download(f"download-output-{suffix}")) for suffix in ("npy", "png"))
    np.testing.assert_allclose(np.load(npy), (image / 255 - 0.5) / 0.25, atol=1e-6)
    np.testing.assert_array_equal(Image.open(png), image.permute(1, 2, 0))


@pytest.mark.parametrize(
    ("name", "stem"), [("cat 1.jpg", "cat_1"), ("../-rf $(x).png", "rf_x"), ("猫.png", "猫"), ("", "picture")]
)
def test_download_names_are_plain(name, stem):
    assert file_stem(name) == stem
