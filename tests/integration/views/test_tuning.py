"""Nested steps, mixing, the picker, presets, comparing and undo, without a browser."""

import base64
import io
import random

import numpy as np
import pytest
import torch
from PIL import Image
from viewing import OpenPage, read_header

import vizaug as va
from tests.integration.views.test_editor import send
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_png
from vizaug.recipes.json_format import decode_recipe, encode_recipe
from vizaug.recipes.presets import PRESETS
from vizaug.render import DisplaySettings
from vizaug.render.figures import run_figure
from vizaug.views.editor.previews import build_previews
from vizaug.views.editor.widget import editor_data
from vizaug.views.playground.compare import diff_recipes
from vizaug.views.playground.partners import attach_partners
from vizaug.views.playground.presets import open_preset
from vizaug.views.playground.sweep import list_parameters
from vizaug.views.playground.tabs import step_panels
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import run_recipe
from vizaug.views.viewer import Viewer, run_panels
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
    [mask] = read_header(FrameWriter().write({"panels": Viewer("planes", [planes])}, {}, False, {}))["assets"]
    assert mask["blend"]["shares"] == pytest.approx([own, 1 - own], abs=1e-5)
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


@pytest.mark.parametrize(("was", "now"), [(0.25, 0.2504), (0.5, 0.500000001), (1000.2, 1000.3)])
def test_a_small_difference_is_shown_with_enough_digits(was, now):
    old, new = (Recipe.of([va.SanitizeBoundingBoxes(min_size=side)]) for side in (was, now))
    assert diff_recipes(old, new) == [f"SanitizeBoundingBoxes min size: {was} → {now}"]


def click(page, key, index):
    page.send(key, {"click": [index, 0, 0, None]})


def test_a_draw_over_pictures_opens_its_own_picture():
    page = OpenPage(workspace=working_on()).choose("tab", "Draws").choose("draws-over", "Both")
    for seed in (28, 30):  # first among the bundled samples, then among uploads
        wanted = page.workspace.store.next_samples(2)[1].name
        click(page, "draws", 2)
        assert (page.workspace.sample().name, page.workspace.playground.seed) == (wanted, seed)
        upload_greys(page.workspace, 0, 200, 50)
        page.refresh()


@pytest.mark.parametrize(
    "last", [va.RandomFlip(), va.OneHot(), va.CutMix()], ids=lambda step: type(step).__name__
)
@pytest.mark.parametrize(("tab", "index"), [("Draws", 3), ("Compare", 11)])
def test_a_thumbnail_has_the_labels_of_the_draw_that_it_opens_at_its_own_scale(tab, index, last):
    page = OpenPage(workspace=working_on(va.RandomResizedCrop((252, 336)), va.RandomRotation(30), last))
    page.choose("tab", "Compare").click("pin").choose("tab", tab)
    panel = page[tab.lower()].panels[index]
    click(page, tab.lower(), index)
    small, output = panel.sample, page.workspace.run_result().run.output
    assert (panel.show, panel.objects, small.size) == ("overlay", True, (126, 168))
    assert panel.title.endswith(f"eed {page.workspace.playground.seed}")
    ids = output.mask if output.mask.ndim == 2 else output.mask.argmax(0)
    known = small.mask != small.ignore if output.planes else ...
    assert torch.equal(small.mask[known], ids[1::2, 1::2][known])
    torch.testing.assert_close(2 * small.boxes, output.boxes)
    torch.testing.assert_close(small.keypoints * torch.tensor([2, 2, 1]), output.keypoints)


def test_one_switch_hides_the_labels_of_every_gallery_and_is_absent_without_labels():
    page = OpenPage(workspace=working_on(va.Resize(32), va.RandomRotation(30))).choose("tab", "Sweep")
    assert {(panel.show, panel.objects) for panel in page["sweep"].panels} == {("overlay", True)}
    page.send("thumbnail-labels", False).choose("tab", "Draws")
    assert {(panel.show, panel.objects) for panel in page["draws"].panels} == {("picture", False)}
    upload_greys(page.workspace, 9)
    assert "thumbnail-labels" not in page.refresh()


def test_only_the_seeds_that_fail_show_a_reason():
    page = OpenPage(workspace=working_on(va.RandomApply([va.RandomCrop(900)]))).choose("tab", "Draws")
    assert {("900" in it.message, it.sample is None) for it in page["draws"].panels} == {
        (True,) * 2,
        (False,) * 2,
    }


def test_draws_follow_a_drag_while_they_are_quick_and_other_tabs_wait(monkeypatch):
    edit = {"op": "set", "key": None, "name": "seed", "value": 99}
    page = OpenPage(workspace=working_on(va.Resize(32)))
    assert "steps" not in page.send("editor", edit, moving=True)
    page.choose("tab", "Draws")
    for seconds in (0.01, 9):
        monkeypatch.setattr(page.workspace.cache, "cpu_seconds", lambda _, seconds=seconds: seconds)
        assert ("draws" in page.send("editor", edit, moving=True)) == (seconds < 1)


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "nnunet"])
def test_a_presets_sweep_opens_on_pictures_that_clearly_differ(name):
    page = (
        OpenPage(workspace=working_on()).send("editor", {"op": "preset", "id": name}).choose("tab", "Sweep")
    )
    first, second, *_ = (
        va.Resize((32, 32))(it.sample.image).float() for it in page["sweep"].panels if it.sample
    )
    assert (first - second).abs().mean() > 5, page["swept"].value


def test_the_pinned_recipe_outlasts_a_reload_and_can_be_gone_back_to():
    page = OpenPage(workspace=working_on(va.Resize(32))).choose("tab", "Compare").click("pin")
    page.send("editor", {"op": "add", "name": "RandomInvert"})
    page.workspace.free_images()
    reloaded = OpenPage(workspace=page.workspace)
    assert "with RandomInvert" in reloaded.text()
    assert reloaded.click("pin-history").workspace.playground.recipe.paths.keys() == {"Resize-1"}


def test_the_histograms_count_the_source_and_the_output():
    upload_greys(workspace := working_on(va.RandomInvert(1)), 9)
    plots = OpenPage(workspace=workspace).choose("tab", "Histogram")["histograms"].plots
    assert [[(it.x[it.y.argmax()], it.y.max()) for it in plot.series] for plot in plots] == [
        [(9, 1)] * 3,
        [(246, 1)] * 3,
    ]
