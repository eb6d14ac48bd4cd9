"""The whole script, run by Streamlit's AppTest. No JavaScript runs here."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from streamlit.testing.v1 import AppTest
from support import ROOT

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.views.downloads import file_stem
from vizaug.views.playground.export import download_groups
from vizaug.views.recipe import Recipe, available_steps

TABS = ["Steps", "Draws", "Sweep", "Compare", "Histogram", "Export"]


@pytest.fixture
def app():
    threads = torch.get_num_threads()
    yield AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()
    torch.set_num_threads(threads)


def messages(app, tab):
    app.session_state["tab"] = tab
    app.run()
    assert not app.exception
    return [error.value for error in app.error]


def test_every_step_can_be_shown(app):
    small = Recipe().with_step(va.Resize((240, 256)))
    for name, declaration in available_steps().items():
        app.session_state["workspace"].playground.recipe = small.with_step(
            declaration.cls(**declaration.example)
        )
        assert messages(app, "Steps") == messages(app, "Export") == [], name


@pytest.mark.parametrize(
    "recipe",
    [Recipe(), Recipe().with_step(va.RandomCrop(9000)), Recipe(mask_fill=-1).with_step(va.Pad(600))],
    ids=["no steps", "the first cannot run", "impossible fill"],
)
def test_every_tab_copes_with_a_recipe_that_does_nothing(app, recipe):
    app.session_state["workspace"].playground.recipe = recipe
    app.session_state["workspace"].playground.user_set_fill = True
    assert [messages(app, tab) for tab in TABS] == [[]] * len(TABS)


def test_every_bundled_sample_opens(app):
    store = app.session_state["workspace"].store
    for id_ in store.titles():
        app.selectbox(key="picture").set_value(id_).run()
        assert store.open_id == id_
        assert messages(app, "Steps") == []


def test_padding_does_not_pass_for_the_foreground_of_a_binary_mask(app):
    stream = io.BytesIO()
    Image.fromarray(np.kron([[0, 255]], np.ones((40, 20))).astype(np.uint8)).save(stream, "PNG")
    workspace = app.session_state["workspace"]
    workspace.store.add_pictures([MemoryFile("a.png", stream.getvalue())])
    workspace.store.add_labels([MemoryFile("a.png", stream.getvalue())])
    app.run()
    output = workspace.run_result().run.output
    assert output.mask[0, 0] == output.ignore == 254


def test_a_fault_of_our_own_is_a_sentence_on_the_page_and_a_traceback_in_the_log(app, monkeypatch, caplog):
    monkeypatch.setattr("vizaug.views.recipe_state.run_recipe", lambda *_: 1 / 0)
    app.session_state["workspace"].playground.seed += 1
    [message] = messages(app, "Draws")  # a tab that makes runs of its own
    assert "recipe are kept" in message
    assert "ZeroDivisionError: division by zero" in caplog.text


def test_a_rerun_with_nothing_changed_computes_nothing(app, monkeypatch):
    monkeypatch.setattr(Recipe, "pipeline", lambda *_, **__: 1 / 0)
    assert messages(app, "Steps") == []


def test_a_normalised_output_is_exact_as_npy_and_un_normalised_as_png():
    image = torch.arange(3 * 8 * 10, dtype=torch.uint8).view(3, 8, 10)
    run = va.Normalize(0.5, 0.25).run(va.Sample(image))
    makers = download_groups(run)[0].makers
    np.testing.assert_allclose(np.load(io.BytesIO(makers["npy"]())), (image / 255 - 0.5) / 0.25, atol=1e-6)
    np.testing.assert_array_equal(Image.open(io.BytesIO(makers["png"]())), image.permute(1, 2, 0))


@pytest.mark.parametrize(
    ("name", "stem"), [("cat 1.jpg", "cat_1"), ("../-rf $(x).png", "rf_x"), ("猫.png", "猫"), ("", "picture")]
)
def test_download_names_are_plain(name, stem):
    assert file_stem(name) == stem
