"""The Export and Speed tabs, run by Streamlit's AppTest."""

import pytest
import torch
from streamlit.testing.v1 import AppTest
from support import ROOT

import vizaug as va
from vizaug.interop.exporting import EXPORT_TARGETS
from vizaug.pipeline import timing
from vizaug.recipes.json_format import StoredRecipe
from vizaug.views.playground import speed
from vizaug.views.recipe import Recipe


@pytest.fixture
def app(restore_threads):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
    app.session_state["tab"] = "Export"
    return app.run()


def show(app, view=None, tab="Export"):
    app.session_state["tab"] = tab
    if view:
        app.session_state["export-as"] = view
    assert not app.run().exception
    return "".join(element.proto.body for element in app.get("html"))


def upload(app, kind, name, data):
    [uploader] = [each for each in app.file_uploader if each.key.startswith(f"open-{kind}")]
    uploader.set_value((name, data, "text/plain"))
    show(app)


def test_each_target_shows_the_library_s_code_and_a_mark_for_every_step_that_is_on(app):
    steps = [va.RandomRotation(9), va.RandomChoice([va.RandomFlip(), va.JPEG(50)]), va.GaussianNoise()]
    app.session_state["workspace"].playground.recipe = Recipe.of(steps, 255).with_enabled(
        "GaussianNoise-1", False
    )
    for target in EXPORT_TARGETS:
        page = show(app, target)
        assert app.code[0].value.strip() == va.Compose(steps[:2], 255).to_code(target).strip()
        assert page.count("<li") == 4
        assert "GaussianNoise" not in page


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


def test_an_uploaded_recipe_can_be_undone(app):
    workspace = app.session_state["workspace"]
    before = workspace.playground.recipe
    upload(app, "recipe", "mine.json", (ROOT / "examples/recipe.json").read_bytes())
    assert workspace.playground.recipe.pipeline() == va.load_recipe(ROOT / "examples/recipe.json")
    assert workspace.playground.recipe.undo() == before


@pytest.mark.parametrize(
    ("view", "data", "words"),
    [
        ("files", b'{"format": "vizaug recipe", "version": 1, "steps": [{"step": "Pda"}]}', "Did you mean"),
        ("ultralytics", b"mosaic: 7", "must be a number from 0 to 1"),
        ("ultralytics", b"\xff\xfe\x00", "not text"),
        pytest.param("ultralytics", b"#" * (2**20 + 1), "over 1 MB", id="large"),
    ],
)
def test_a_refused_upload_says_why_and_leaves_the_recipe_alone(app, view, data, words):
    before = app.session_state["workspace"].playground.recipe
    show(app, view)
    upload(app, view.replace("files", "recipe"), "mine", data)
    [error] = app.error
    assert error.value.startswith("mine")
    assert words in error.value
    assert app.session_state["workspace"].playground.recipe == before


def test_ultralytics_settings_come_in_as_steps_and_go_out_again(app):
    show(app, "ultralytics")
    upload(app, "ultralytics", "args.yaml", b"epochs: 100\nimgsz: 64\ndegrees: 12\nmosaic: 0\n")
    assert app.session_state["workspace"].playground.recipe.step("RandomAffine-1").degrees == (-12, 12)
    assert {"degrees: 12.0", "imgsz: 64"} <= set(app.code[0].value.splitlines())


def test_speed_is_measured_only_on_the_button_and_never_shown_for_another_recipe(app, monkeypatch):
    monkeypatch.setattr(timing, "BATCH_SIZES", (1,))
    assert "<table" not in show(app, tab="Speed")
    app.button(key="measure").click()
    assert "RandomResizedCrop + RandomRotation + RandomFlip</th>" in show(app, tab="Speed")
    workspace = app.session_state["workspace"]
    workspace.playground.recipe = workspace.playground.recipe.without("RandomFlip-1")
    assert "<table" not in show(app, tab="Speed")


def test_a_second_visitor_is_asked_to_wait_for_the_first_one_s_measurement(app):
    show(app, tab="Speed")
    app.button(key="measure").click()
    with speed._one_at_a_time:
        show(app, tab="Speed")
    assert "Another measurement is running" in app.error[0].value
