"""The Volumes page, run by Streamlit's AppTest, and its parts that need no browser."""

import base64
import io

import nibabel as nib
import numpy as np
import pytest
import torch
from PIL import Image
from streamlit.testing.v1 import AppTest

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.recipes.presets import PRESETS
from vizaug.render.display import DisplaySettings
from vizaug.render.orthogonal_views import Orientation, OrthogonalView
from vizaug.views.cache import ResultCache
from vizaug.views.editor import editor_data
from vizaug.views.editor.previews import build_previews
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes import MODES, patching
from vizaug.views.volumes.crosshair import Crosshair
from vizaug.views.volumes.editor import name_axes
from vizaug.views.volumes.previews import middle_slice
from vizaug.views.volumes.recipe_mode import volume_warp
from vizaug.views.volumes.steps import default_volume_recipe, left_right_pairs, make_volume_step, volume_steps
from vizaug.views.volumes.views import _describe_grid

SIZE = (10, 12, 8)
NUMBERED = torch.arange(960, dtype=torch.int16).view(1, *SIZE) - 1000
MASK = (NUMBERED[0] % 3).byte()
ASR = np.array([[0, 0, 2.0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
KIDNEYS = {0: "background", 1: "kidney_left", 2: "kidney_right"}
VOLUME = va.Sample(NUMBERED, MASK, affine=ASR, classes=KIDNEYS)


def nifti(array, name="scan.nii", affine=ASR):
    return MemoryFile(name, nib.Nifti1Image(np.asarray(array), affine).to_bytes())


def page():
    from vizaug.views.volumes import volumes_page

    volumes_page()


@pytest.fixture
def app():
    return AppTest.from_function(page, default_timeout=300).run()


def upload(app, image, mask=None):
    store = app.session_state["workspace"].store
    store.add_pictures([image])
    if mask is not None:
        store.add_labels([mask])
    assert store.problems == []
    app.run()


def errors(app, mode):
    app.session_state["volume-mode"] = mode
    app.run()
    assert not app.exception
    return [error.value for error in app.error]


WITH_NAN = np.where(MASK.numpy() == 1, np.nan, 2).astype(np.float32)
ODD = {
    "no affine": [MemoryFile("scan.npy", encode_npy(NUMBERED.expand(2, *SIZE)))],
    "one slice": [nifti(NUMBERED[0, :, :, :1]), nifti(MASK[:, :, :1], "scan_mask.nii")],
    "two channels": [nifti(np.stack([NUMBERED[0]] * 2, -1)), nifti(MASK, "scan_mask.nii")],
    "three channels": [nifti(np.stack([MASK] * 3, -1))],
    "all zero": [nifti(0 * NUMBERED[0]), nifti(0 * MASK, "scan_mask.nii")],
    "some NaN": [nifti(WITH_NAN), nifti(MASK, "scan_mask.nii")],
    "all NaN": [nifti(WITH_NAN * np.nan)],
    "uint16": [nifti(np.full(SIZE, 40000, np.uint16)), nifti(MASK.numpy().astype(np.uint16) * 300, "m.nii")],
}


@pytest.mark.parametrize("files", ODD.values(), ids=ODD)
def test_odd_volumes_open_in_every_mode(app, files):
    upload(app, *files)
    assert max(app.session_state["workspace"].sample().size) == 12
    assert [errors(app, mode) for mode in MODES] == [[]] * len(MODES)


def test_a_step_that_fails_unexpectedly_leaves_the_editor(app, monkeypatch):
    upload(app, *ODD["one slice"])
    monkeypatch.setattr("vizaug.views.recipe_state.run_recipe", lambda *_: 1 / 0)
    app.session_state["volume-steps:state"].seed += 1
    (message,) = errors(app, "Recipe")
    assert "ZeroDivisionError" in message
    assert any(each.proto.component_name == "vizaug_editor" for each in app.get("bidi_component"))


def test_a_volume_with_no_slice_to_pick_says_so(app):
    upload(app, *ODD["all zero"])
    errors(app, "Slice2D")
    assert "Every slice of the mask is zero" in app.warning[-1].value


def test_a_mask_with_another_affine_is_flagged(app):
    upload(app, nifti(NUMBERED[0]), nifti(MASK, "scan_mask.nii", np.eye(4)))
    assert any("affine differs" in warning.value for warning in app.warning)


def test_every_offered_step_runs_and_is_shown(app):
    upload(app, nifti(NUMBERED[0]), nifti(MASK, "scan_mask.nii"))
    state, source = app.session_state["volume-steps:state"], app.session_state["workspace"].sample()
    for step in state.addable:
        state.recipe = Recipe.of([step], 255)
        assert errors(app, "Recipe") == [], step
        assert state.run(source, ResultCache()).failure is None, step


def test_an_edited_recipe_keeps_its_edits_but_not_another_volumes_sizes_and_pairs(app):
    state = app.session_state["volume-steps:state"]
    state.recipe = state.recipe.with_params("RandomFlip-1", p=1).with_step(
        state.recipe.steps[0].replace(key=None)
    )
    upload(app, nifti(NUMBERED[0]), nifti(MASK, "scan_mask.nii"))
    flip, _, crop, _, added = state.recipe.steps
    assert (flip.p, flip.h, flip.d, crop.crop_size) == (1, True, False, (6, 7, 5))
    assert flip.swap_classes is added.swap_classes is None


def test_too_many_patches_are_refused(app):
    errors(app, "Patches")
    controls = app.session_state["volume-patches:strip"]
    controls.set("sampler", "grid")
    controls.set("size", (1, 1, 1))
    assert errors(app, "Patches") == []
    assert "Make the patches larger" in app.warning[-1].value


def test_moving_the_crosshair_never_runs_the_recipe(app, monkeypatch):
    monkeypatch.setattr(Recipe, "pipeline", lambda *_, **__: 1 / 0)
    app.session_state["volume-crosshair Recipe"].move_to((1, 2, 3), (160, 192, 80))
    assert errors(app, "Recipe") == []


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


def test_a_flip_names_its_axes_as_they_lie_at_that_step():
    def flip_card(*before):
        state = RecipeState(Recipe.of([*before, va.RandomFlip(p=1)]))
        run_result = state.run(VOLUME, ResultCache())
        return name_axes(editor_data(state, run_result), state.recipe, run_result, True)["steps"][-1]

    labels = [field["label"] for field in flip_card()["fields"]]
    assert labels[:3] == ["front–back (axis 0)", "head–foot (axis 1)", "left–right (axis 2)"]
    assert "swap left and right classes" in labels
    assert flip_card()["status"] == "flips left–right (axis 2)"
    assert flip_card(va.Transpose(-1, -2))["status"] == "flips head–foot (axis 2)"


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
def test_every_step_of_the_nnunet_preset_runs_on_the_page(app, kind):
    upload(app, *ODD[kind])
    state, source = app.session_state["volume-steps:state"], app.session_state["workspace"].sample()
    steps = PRESETS["nnunet"].pipeline().transforms
    state.recipe = Recipe.of(
        [step.replace(p=1) if getattr(step, "p", 1) < 1 else step for step in steps], 255
    )
    assert errors(app, "Recipe") == []
    run_result = state.run(source, ResultCache())
    assert (run_result.failure, run_result.run.output.size) == (None, (128, 128, 64))


def test_the_pickers_thumbnail_is_the_middle_slice_in_true_proportions():
    voxels = torch.zeros(1, *SIZE, dtype=torch.uint8)
    voxels[:, SIZE[0] // 2] = 200
    shown = build_previews(
        va.Sample(voxels, affine=ASR),
        DisplaySettings(),
        [available_steps()["RandomInvert"]],
        make_volume_step,
        lambda output: middle_slice(output, OrthogonalView(0, 1, 2), None),
    )
    tile = Image.open(io.BytesIO(base64.b64decode(shown["RandomInvert"]["picture"].partition(",")[2])))
    assert tile.size == (128, 96)  # 8 voxels of 2 mm across, 12 of 1 mm down
    np.testing.assert_allclose(np.array(tile, float), 55, atol=1)
