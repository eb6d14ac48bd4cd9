"""The Volumes page, without a browser."""

import base64
import io

import nibabel as nib
import numpy as np
import pytest
import torch
from PIL import Image
from viewing import OpenPage

import vizaug as va
from vizaug.io.writing import encode_npy
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.recipes.presets import PRESETS
from vizaug.render.orthogonal_views import Orientation
from vizaug.views.recipe import Recipe
from vizaug.views.viewer import Viewer
from vizaug.views.volumes import patching
from vizaug.views.volumes.crosshair import Crosshair
from vizaug.views.volumes.page import MODES
from vizaug.views.volumes.recipe_mode import volume_warp
from vizaug.views.volumes.state import VolumeRecipeState
from vizaug.views.volumes.steps import default_volume_recipe, left_right_pairs, volume_steps
from vizaug.views.volumes.views import _describe_grid

SIZE = (10, 12, 8)
NUMBERED = torch.arange(960, dtype=torch.int16).view(1, *SIZE) - 1000
MASK = (NUMBERED[0] % 3).byte()
ASR = np.array([[0, 0, 2.0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
KIDNEYS = {0: "background", 1: "kidney_left", 2: "kidney_right"}
VOLUME = va.Sample(NUMBERED, MASK, affine=ASR, classes=KIDNEYS)


def nifti(array, name="scan.nii", affine=ASR):
    return {name: nib.Nifti1Image(np.asarray(array), affine).to_bytes()}


def open_volume(image, mask=None):
    page = OpenPage("volumes").upload("upload-pictures", image)
    return page if mask is None else page.upload("upload-masks", mask)


@pytest.fixture
def page():
    """A CT whose every voxel has a value of its own, and whose axial slices lie across axis 1."""
    return open_volume(nifti(NUMBERED[0]), nifti(MASK, "scan_mask.nii"))


def errors(page, mode):
    return page.choose("volume-mode", mode).alerts("error")


def use_steps(page, *steps):
    page.workspace.state(VolumeRecipeState).recipe = Recipe.of(steps, 255)
    return page.refresh()


def edit(page, key, name, value):
    return page.send("volume-editor", {"op": "set", "key": key, "name": name, "value": value})


def cards(page):
    return page["volume-editor"].data["steps"]


def titles(page):
    return [panel.title for panel in page.all(Viewer)[0].panels]


def window_key(page):
    return next(
        widget.key for widget in page.widgets if getattr(widget, "key", "").startswith("volume-window")
    )


WITH_NAN = np.where(MASK.numpy() == 1, np.nan, 2).astype(np.float32)
ODD = {
    "no affine": [{"scan.npy": encode_npy(NUMBERED.expand(2, *SIZE))}],
    "one slice": [nifti(NUMBERED[0, :, :, :1]), nifti(MASK[:, :, :1], "scan_mask.nii")],
    "two channels": [nifti(np.stack([NUMBERED[0]] * 2, -1)), nifti(MASK, "scan_mask.nii")],
    "three channels": [nifti(np.stack([MASK] * 3, -1))],
    "all zero": [nifti(0 * NUMBERED[0]), nifti(0 * MASK, "scan_mask.nii")],
    "some NaN": [nifti(WITH_NAN), nifti(MASK, "scan_mask.nii")],
    "all NaN": [nifti(WITH_NAN * np.nan)],
    "uint16": [nifti(np.full(SIZE, 40000, np.uint16)), nifti(MASK.numpy().astype(np.uint16) * 300, "m.nii")],
}


@pytest.mark.parametrize("files", ODD.values(), ids=ODD)
def test_odd_volumes_open_in_every_mode(files):
    page = open_volume(*files)
    assert max(page.workspace.sample().size) == 12
    assert [errors(page, mode) for mode in MODES] == [[]] * len(MODES)


def test_a_step_that_fails_unexpectedly_leaves_the_editor(page, monkeypatch):
    monkeypatch.setattr("vizaug.views.recipe_state.run_recipe", lambda *_: 1 / 0)
    page.workspace.state(VolumeRecipeState).seed += 1
    with pytest.raises(AssertionError, match="ZeroDivisionError"):  # OpenPage accepts no unexpected error
        page.refresh()
    assert len(cards(page)) == 4


def test_a_volume_with_no_slice_to_pick_says_so():
    page = open_volume(*ODD["all zero"]).choose("volume-mode", "Slice2D")
    assert "Every slice of the mask is zero" in page.alerts("warning")[-1]


def test_a_mask_with_another_affine_is_flagged():
    page = open_volume(nifti(NUMBERED[0]), nifti(MASK, "scan_mask.nii", np.eye(4)))
    assert any("affine differs" in warning for warning in page.alerts("warning"))


def test_every_offered_step_runs_and_is_shown(page):
    state = page.workspace.state(VolumeRecipeState)
    for step in state.addable:
        assert use_steps(page, step).alerts("error") == [], step
        assert titles(page)[3].startswith("Output · "), step


def test_no_step_is_offered_before_a_volume_is_known():
    assert VolumeRecipeState().addable_steps() == {}


def test_an_edited_recipe_keeps_its_edits_but_not_another_volumes_sizes_and_pairs():
    page = edit(OpenPage("volumes"), "RandomFlip-1", "p", [1])
    page.send("volume-editor", {"op": "add", "name": "RandomFlip"})
    state = page.workspace.state(VolumeRecipeState)
    assert state.recipe.steps[-1].swap_classes == (1, 2, 3, 4)
    page.upload("upload-pictures", nifti(NUMBERED[0])).upload("upload-masks", nifti(MASK, "scan_mask.nii"))
    flip, _, crop, _, added = state.recipe.steps
    assert (flip.p, flip.h, flip.d, crop.crop_size) == (1, True, False, (6, 7, 5))
    assert flip.swap_classes is added.swap_classes is None


def test_too_many_patches_are_refused():
    page = OpenPage("volumes").choose("volume-mode", "Patches").set("volume-patches", "sampler", 2)
    assert page.set("volume-patches", "size", [1, 1, 1]).alerts("error") == []
    assert "Make the patches larger" in page.alerts("warning")[-1]
    assert len(titles(page)) == 3


def test_each_notch_is_one_slice_and_never_runs_the_recipe(page, monkeypatch):
    page.set("volume-slice-1", "slice", [2])
    monkeypatch.setattr("vizaug.views.recipe_state.run_recipe", lambda *_: 1 / 0)
    for by in (1, 1, 1, -1, 1):  # with no frame between them
        page.screen.apply("volume-views", {"step": [2, by]}, moving=True)
    axial = page.refresh(moving=True)["volume-views"].panels[2]
    assert axial.title == "Source · axial · slice 5"
    assert torch.equal(axial.sample.image[0], NUMBERED[0, :, 5].flip(0, 1))
    assert page["volume-slice-1"].fields[0]["value"] == [5]
    assert titles(page.send("volume-views", {"step": [2, 99]}))[2] == "Source · axial · slice 11"


def test_the_mask_opens_faint_enough_to_read_the_scan_in_every_mode(page):
    for mode in MODES:
        views = page.choose("volume-mode", mode).all(Viewer)[0]
        assert {panel.show for panel in views.panels} == {"overlay"}
        assert 0.15 <= views.opacity <= 0.25


@pytest.mark.parametrize("mode", MODES)
def test_a_reload_shows_the_same_although_every_result_was_dropped(page, mode):
    edit(page, "RandomRotation-1", "degrees", [5, 5]).set(window_key(page), "level", [-300])
    page.choose("volume-mode", mode)
    if mode == "Patches":
        page.send("volume-patch-gallery", {"click": [3, 0, 0, None]})
    page.set("volume-slice-0", "slice", [1]).set("volume-slice-1", "slice", [11])
    before = page.all(Viewer)[0].panels
    page.go_to("volumes").workspace.free_images()
    after = OpenPage("volumes", workspace=page.workspace).all(Viewer)[0].panels
    assert [panel.title for panel in after[1:3]] == [
        "Source · coronal · slice 1",
        "Source · axial · slice 11",
    ]
    for old, new in zip(before, after, strict=True):
        assert (old.title, old.display) == (new.title, new.display)
        assert torch.equal(old.sample.image, new.sample.image)


def test_the_download_is_the_recipe_on_the_screen(page, tmp_path):
    newest = {"op": "set", "key": "RandomCrop-1", "name": "crop_size", "value": [3, 4, 5]}
    page.screen.apply("volume-editor", newest, moving=True)
    (tmp_path / "recipe.json").write_bytes(page.download("volume-recipe-download"))
    output = va.load_recipe(tmp_path / "recipe.json")(va.Sample(NUMBERED, affine=ASR), seed=75).image[0]
    assert output.shape == (3, 4, 5)
    torch.testing.assert_close(
        page.refresh()["volume-views"].panels[5].sample.image[0], output[:, 2].flip(0, 1)
    )
    assert page.choose("volume-mode", "Patches")["volume-recipe-download"].disabled


def test_a_ct_preset_sets_window_and_level(page):
    group = page.workspace.controls(window_key(page))
    page.set(group.key, "preset", 2)
    assert (group["preset"], group["level"], group["window"]) == ("soft tissue", 50, 400)
    panel = page["volume-views"].panels[0]
    assert panel.display.apply_window(panel.sample).value_range == pytest.approx((-150, 250))
    page.set(group.key, "level", [60])
    assert (group["preset"], group["window"]) == ("custom", 400)
    page.set(group.key, "preset", 2)
    assert group["level"] == 50


def test_a_slice_that_the_recipe_takes_is_shown_in_the_chosen_channel():
    page = use_steps(open_volume(nifti(np.stack([0 * MASK, 0 * MASK + 255], -1))), va.Slice2D(1))
    for channel in (0, 1):
        panel = page.set(window_key(page), "channel", channel)["volume-flat-views"].panels[3]
        assert np.unique(panel.display.to_rgb(panel.sample)).tolist() == [255 * channel]


def test_a_click_on_the_source_opens_the_patch_there(page):
    page.choose("volume-mode", "Patches").set("volume-patches", "sampler", 2)
    page.set("volume-patches", "size", [5, 12, 4]).set("volume-patches", "overlap", [0])
    page.send("volume-patch-views", {"click": [2, 7, 0, None]})  # front and left: voxel (9, _, 0)
    assert titles(page)[5] == "Patch 3 · axial · slice 6"
    assert torch.equal(
        page["volume-patch-views"].panels[5].sample.image[0], NUMBERED[0, 5:, 6, :4].flip(0, 1)
    )
    assert page["volume-patch-gallery"].selected == 2


def test_the_crosshair_follows_the_picked_slice_and_the_chart(page):
    page.choose("volume-mode", "Slice2D")
    for seed in (1, 2):
        index = va.Slice2D(1, reject_zeros=True).run(VOLUME, seed=seed).steps[0].drawn["index"]
        assert titles(page.set("volume-slicing", "seed", [seed]))[2] == f"Source · axial · slice {index}"
    assert titles(page.send("volume-chart", [0, 11]))[2] == "Source · axial · slice 11"
    assert page["volume-slice"].panels[0].title == f"Slice {index}"


def test_the_offer_is_found_by_trial():
    addable = {type(step).__name__: step for step in volume_steps(VOLUME)}
    assert {"RandomRotation", "ElasticTransform", "ResizeToSpacing", "Normalize", "Slice2D"} <= set(addable)
    assert "RandomPerspective" not in addable
    assert addable["Pad"](VOLUME).image[0, 0, 0, 0] == -1000  # the minimum, and not water


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (["background", "Right lung", "liver", "Left lung"], (3, 1)),
        (["femur_L", "femur_R", "left atrium", "bright spot", "cleft spot"], (0, 1)),
        (["liver", "rib"], ()),
    ],
)
def test_classes_pair_by_name(names, pairs):
    assert left_right_pairs(dict(enumerate(names))) == pairs


def test_a_flip_names_its_axes_as_they_lie_at_that_step(page):
    (card,) = cards(use_steps(page, va.RandomFlip(p=1)))
    labels = [field["label"] for field in card["fields"]]
    assert labels[:3] == ["front–back (axis 0)", "head–foot (axis 1)", "left–right (axis 2)"]
    assert card["status"] == "flips left–right (axis 2)"
    _, card = cards(use_steps(page, va.Transpose(-1, -2), va.RandomFlip(p=1)))
    assert card["status"] == "flips head–foot (axis 2)"


def test_a_flips_switch_swaps_the_named_pairs():
    page = OpenPage("volumes")
    (switch,) = (it for it in cards(page)[0]["fields"] if it["label"] == "swap left and right classes")
    for is_on, pairs in ((False, None), (True, (1, 2, 3, 4))):
        edit(page, "RandomFlip-1", switch["name"], is_on)
        assert page.workspace.state(VolumeRecipeState).recipe.steps[0].swap_classes == pairs


def test_the_opening_flip_is_left_to_right_and_swaps_the_pairs():
    flip = default_volume_recipe(VOLUME, Orientation.from_affine(VOLUME.affine)).steps[0].replace(p=1)
    assert torch.equal(flip(VOLUME).mask, torch.tensor([0, 2, 1], dtype=torch.uint8)[MASK.flip(2).long()])


def test_the_crosshair_is_on_the_same_voxel_in_source_and_output():
    run = va.Compose([va.RandomFlip(p=1), va.Transpose(-1, -3), va.RandomCrop((5, 6, 7))]).run(VOLUME, seed=1)
    crosshair = Crosshair()
    crosshair.move_to((1, 4, 6), run.output.size, in_output=True)
    in_source, in_output = crosshair.positions(run.warp)
    assert NUMBERED[0][in_source.voxel] == run.output.image[0, 1, 4, 6]
    crosshair.move_to(in_source.voxel, SIZE)
    assert crosshair.positions(run.warp)[1] == in_output


def test_a_slice_taken_in_a_recipe_is_traced_to_the_source():
    run = va.Compose([va.RandomCrop((5, 6, 7)), va.Slice2D(1)]).run(VOLUME, seed=2)
    in_source, (i, _, k) = (place.voxel for place in Crosshair().positions(volume_warp(run)))
    assert NUMBERED[0][in_source] == run.output.image[0, i, k]


def test_patches_are_those_of_the_librarys_crops():
    size = (4, 6, 10)
    samplers = {
        va.RandomCrop(size, pad_if_needed=True): patching.random_corners(SIZE, size, 3, 5),
        va.RandomClassCrop(size, pad=True): patching.class_corners(ClassPixelSampler(VOLUME), size, 3, 5),
    }
    for step, corners in samplers.items():
        for index, corner in enumerate(corners.tolist()):
            patch = patching.extract_patch(VOLUME, corner, size, 0)
            expected = va.Compose([step], mask_fill=255)(VOLUME, seed=5, index=index)
            for part in ("image", "mask", "affine"):
                assert torch.equal(getattr(patch, part), getattr(expected, part))


def test_a_flipped_output_says_that_its_letters_moved():
    flipped = va.RandomFlip(p=1)(VOLUME)
    before, after = (Orientation.from_affine(each.affine, True) for each in (VOLUME, flipped))
    assert _describe_grid(VOLUME, before, before) == "Spacing 1 × 1 × 2 · axes point ASR"
    assert _describe_grid(flipped, after, before) == "Spacing 1 × 1 × 2 · ASL: letters moved with the voxels"


@pytest.mark.parametrize("kind", ["no affine", "two channels", "uint16"])
def test_every_step_of_the_nnunet_preset_runs_on_the_page(kind):
    page, steps = open_volume(*ODD[kind]), PRESETS["nnunet"].pipeline().transforms
    use_steps(page, *(step.replace(p=1) if getattr(step, "p", 1) < 1 else step for step in steps))
    assert page.alerts("error") == []
    output = page["volume-views"].panels[3]
    assert output.title.startswith("Output · ")
    assert " × 128 × 128 × 64 · " in output.caption


def test_the_pickers_thumbnail_is_the_middle_slice_in_true_proportions():
    voxels = torch.zeros(SIZE, dtype=torch.uint8)
    voxels[SIZE[0] // 2] = 200
    page = open_volume(nifti(voxels)).send("volume-editor", {"op": "browse", "open": True})
    shown = page["volume-editor"].data["previews"]
    tile = Image.open(io.BytesIO(base64.b64decode(shown["RandomInvert"]["picture"].partition(",")[2])))
    assert tile.size == (128, 96)  # 8 voxels of 2 mm across, 12 of 1 mm down
    np.testing.assert_allclose(np.array(tile, float), 55, atol=1)
