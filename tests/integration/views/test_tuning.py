"""Nested steps, mixing, the picker, presets, comparing and undo, without a browser."""

import base64
import io
import random

import numpy as np
import pytest
import torch
from PIL import Image
from tests.integration.ui.test_editor import send
from tests.integration.ui.test_viewer_frames import send as send_frame

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_png
from vizaug.recipes.json_format import decode_recipe, encode_recipe
from vizaug.recipes.presets import PRESETS
from vizaug.render import DisplaySettings
from vizaug.render.figures import run_figure
from vizaug.views.editor import editor_data
from vizaug.views.editor.previews import build_previews
from vizaug.views.playground.compare import diff_recipes
from vizaug.views.playground.draws import prepare_open_sample
from vizaug.views.playground.partners import attach_partners
from vizaug.views.playground.presets import open_preset
from vizaug.views.playground.sweep import list_parameters
from vizaug.views.playground.tabs import step_panels
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import run_recipe
from vizaug.views.viewer import run_panels
from vizaug.views.viewer.frames import FrameWriter
from vizaug.views.workspace import Workspace

CHOICE = "RandomChoice-1"
TURN, INVERT = f"{CHOICE}/RandomRotation-1", f"{CHOICE}/RandomInvert-1"


def working_on(*steps):
    return Workspace(playground=RecipeState(Recipe.of(steps)), device="cpu")


def choosing(weights=(1, 0)):
    return working_on(va.RandomChoice([va.RandomInvert(1), va.RandomRotation(30)], weights=weights))


def cards(workspace):
    return editor_data(workspace.playground, workspace.run_result())["steps"]


def upload_greys(workspace, *levels, channels=3):
    pictures = (torch.full((channels, 8, 8), level, dtype=torch.uint8) for level in levels)
    files = [MemoryFile(f"grey{at}.png", encode_png(picture)) for at, picture in enumerate(pictures)]
    workspace.store.add_pictures(files)


def test_inner_edits_give_the_pipeline_that_one_would_write():
    workspace = working_on(va.RandomRotation(30))
    send(workspace, op="add", name="RandomApply")
    send(workspace, op="set", key="RandomApply-1", name="p", value=[1])
    for name in ("RandomInvert", "GaussianBlur"):
        send(workspace, op="add", name=name, into="RandomApply-1")
    send(workspace, op="move", key="RandomRotation-1", to=0, into="RandomApply-1")
    send(workspace, op="set", key="RandomApply-1/RandomRotation-1", name="degrees", value=[40, 50])
    send(workspace, op="switch", key="RandomApply-1/GaussianBlur-1", on=False)
    written = va.Compose([va.RandomApply([va.RandomRotation((40, 50)), va.RandomInvert(1)], 1)])
    expected = written(workspace.sample().image, seed=workspace.playground.seed)
    assert torch.equal(workspace.run_result().run.output.image, expected)


def test_any_nested_edits_survive_a_file_and_are_undone_and_redone_in_order():
    workspace, chance = working_on(), random.Random(0)
    upload_greys(workspace, 9)
    states = [workspace.playground.recipe]
    for _ in range(120):
        paths = workspace.playground.recipe.paths
        holders = ["", *(path for path, step in paths.items() if hasattr(step, "transforms"))]
        op = chance.choice(["add", "add", "move", "move", "switch", "remove"]) if paths else "add"
        name = chance.choice(["RandomChoice", "RandomOrder", "RandomFlip"])
        key, into = chance.choice([*paths] or [None]), chance.choice(holders)
        send(workspace, op=op, name=name, key=key, into=into, to=chance.randrange(3), on=False)
        recipe = workspace.playground.recipe
        assert set(workspace.playground.edit_errors.values()) <= {"A step cannot be moved into itself."}
        assert op != "move" or (len(recipe.paths), len(recipe.off)) == (len(paths), len(states[-1].off))
        assert Recipe.from_stored(decode_recipe(encode_recipe(*recipe.stored()))) == recipe
        states += [recipe] * (recipe != states[-1])
    assert max(path.count("/") for state in states for path in state.paths) >= 2
    for op, expected in (("undo", states[-2::-1]), ("redo", states[1:])):
        for state in [*expected, expected[-1]]:
            send(workspace, op=op)
            assert workspace.playground.recipe == state


def test_a_drag_is_one_edit_and_a_new_edit_ends_redo():
    workspace = working_on(va.RandomFlip())
    for gesture, p in ((1, 0.6), (1, 0.7), (2, 0.8), (2, 0.9)):
        send(workspace, op="set", key="RandomFlip-1", name="p", value=[p], gesture=gesture)
    for p in (0.7, 0.5):
        send(workspace, op="undo")
        assert workspace.playground.recipe.steps[0].p == p
    workspace.playground.replace_recipe(Recipe())
    assert not editor_data(workspace.playground, None)["redo"]
    send(workspace, op="undo")
    assert workspace.playground.recipe.steps[0].p == 0.5


def test_undo_keeps_a_mask_fill_that_the_app_moved_off_a_class():
    workspace = Workspace(device="cpu")
    send(workspace, op="remove", key="RandomFlip-1")
    workspace.playground.recipe = workspace.playground.recipe.with_mask_fill(254)
    send(workspace, op="undo")
    assert (len(workspace.playground.recipe.steps), workspace.playground.recipe.mask_fill) == (4, 254)


def test_a_choice_tells_what_it_chose_and_its_weights_follow_its_steps():
    workspace = choosing((0, 3))
    [card] = cards(workspace)
    assert card["status"] == "chosen RandomRotation"
    assert [each["status"][:5] for each in card["steps"]] == ["not c", "angle"]
    run_result = run_recipe(workspace.playground.recipe, workspace.sample(), 0, keep_steps=True)
    assert [
        panel.title for panel in step_panels(workspace.playground.recipe, run_result, DisplaySettings())
    ] == ["RandomRotation"]
    send(workspace, op="move", key=TURN, to=0)
    weights = cards(workspace)[0]["fields"][-1]
    assert dict(zip(weights["rows"], weights["value"], strict=True)) == {
        "RandomRotation": 3,
        "RandomInvert": 0,
    }


def test_an_inner_step_that_cannot_run_says_why_on_its_own_card_without_backticks():
    [card] = cards(working_on(va.RandomApply([va.RandomCrop(900)], 1)))
    assert (card["status"], card["problem"]) == ("stopped by RandomCrop", "")
    assert "900" in card["steps"][0]["problem"]
    workspace = working_on(va.OneHot())
    unnamed = va.Sample(torch.zeros(3, 4, 4), torch.zeros(4, 4, dtype=torch.uint8))._replace_unchecked(
        classes={}
    )
    assert "“classes”" in run_recipe(workspace.playground.recipe, unnamed, 0).failure.reason


def test_a_sweep_reaches_a_step_that_is_not_chosen():
    workspace = choosing()
    [degrees] = [
        each
        for each in list_parameters(workspace.playground.recipe)
        if each.title == "RandomRotation · degrees"
    ]
    runs = [
        run_recipe(variant, workspace.sample(), 0).run
        for _, variant in degrees.variants(workspace.playground.recipe)
    ]
    assert [run.steps[0].drawn["angle"] for run in runs] == [-180, -120, -60, 0, 60, 120, 180]


def test_partners_are_the_next_pictures_or_the_picture_itself():
    workspace = working_on(va.MixUp())
    assert attach_partners(workspace.playground.recipe, workspace).partners == (workspace.sample(),)
    assert (
        attach_partners(workspace.playground.recipe.with_enabled("MixUp-1", False), workspace).partners == ()
    )
    upload_greys(workspace, 0, 200, 50)
    workspace.playground.recipe = attach_partners(workspace.playground.recipe, workspace)
    run = workspace.run_result().run
    assert run.output.image.unique().tolist() == [round(200 * (1 - run.steps[0].drawn["own_share"]))]
    assert cards(workspace)[0]["status"].startswith("with grey1.png")
    mosaic = attach_partners(Recipe.of([va.Mosaic((16, 16))]), workspace)
    assert [int(each.image.max()) for each in mosaic.partners] == [200, 50, 0]


def test_mixed_labels_are_shown_as_weights_and_grey_planes():
    cat, dog = (
        va.Sample(torch.zeros(3, 4, 4), torch.full((4, 4), id_), label=id_, classes={0: "cat", 1: "dog"})
        for id_ in (0, 1)
    )
    run = va.Compose([va.OneHot(), va.MixUp(alpha=4)]).run(cat, seed=0, partners=[dog])
    own = run.steps[1].drawn["own_share"]
    _, output, _, planes = run_panels(run)
    assert output.caption.endswith(f"label: cat {own:.2f} · dog {1 - own:.2f}")
    [assets] = send_frame(FrameWriter(), planes)
    assert assets["mask"]["blend"]["shares"] == pytest.approx([own, 1 - own], abs=1e-5)
    greys = [float(axes.images[0].get_array().mean()) for axes in run_figure(run).axes[3:]]
    assert greys == pytest.approx([own, 1 - own], abs=1e-5)


def test_a_figures_legend_tells_each_id_once():
    sample = va.Sample(torch.zeros(3, 1, 2), torch.tensor([[1, 57]]), classes={1: "cat"})
    [legend] = run_figure(va.Compose([]).run(sample)).legends
    assert [text.get_text() for text in legend.get_texts()] == ["cat (1)", "class 57"]


def test_the_picker_shows_the_users_picture_or_why_it_cannot():
    shown = build_previews(va.Sample(torch.full((3, 40, 60), 200, dtype=torch.uint8)), DisplaySettings())
    assert shown.keys() == available_steps().keys()
    assert "volume" in shown["Slice2D"]["problem"]
    inverted = Image.open(io.BytesIO(base64.b64decode(shown["RandomInvert"]["picture"].partition(",")[2])))
    np.testing.assert_allclose(np.array(inverted, float), 55, atol=1)


def test_steps_are_added_with_arguments_that_suit_a_small_grey_picture():
    workspace = working_on()
    workspace.store.open("nuclei")
    small = Recipe.of([va.Resize((30, 40), key="small")])
    for name in available_steps().keys() - {"Slice2D"}:
        workspace.playground.recipe = small
        send(workspace, op="add", name=name)
        assert len(workspace.playground.recipe.steps) == 2, name
        assert workspace.run_result().failure is None, name


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "nnunet"])
def test_a_preset_runs_on_its_sample_and_leaves_the_users_data_open(name):
    workspace, preset = working_on(), PRESETS[name]
    open_preset(workspace, preset)
    assert workspace.store.open_id == preset.sample
    assert workspace.playground.recipe.pipeline() == preset.pipeline()
    assert not any(card["problem"] for card in cards(workspace))
    send(workspace, op="undo")
    assert workspace.playground.recipe == Recipe()
    upload_greys(workspace, 9)
    open_preset(workspace, preset)
    assert workspace.sample().name == "grey0.png"


def test_the_differences_from_a_pinned_recipe_are_named():
    pinned = choosing().playground.recipe
    edited = pinned.with_params(TURN, degrees=5).with_enabled(INVERT, False).with_step(va.RandomFlip())
    assert diff_recipes(pinned, pinned) == []
    assert diff_recipes(pinned, edited) == [
        "without RandomInvert",
        "RandomRotation degrees: −30, 30 → −5, 5",
        "with RandomFlip",
    ]


def test_a_draw_over_pictures_opens_its_own_picture():
    store = (workspace := working_on()).store
    for _ in ("bundled", "uploaded"):
        wanted = store.next_samples(2)[1].name
        prepare_open_sample(store, 2, wanted)()
        assert store.sample().name == wanted
        upload_greys(workspace, 0, 200, 50)
