import random

import pytest
import torch
import yaml
from support import make_sample

import vizaug as va
from vizaug.interop.ultralytics import (
    from_ultralytics,
    from_ultralytics_yaml,
    to_ultralytics,
    to_ultralytics_yaml,
)
from vizaug.recipes.presets import PRESETS

pytestmark = pytest.mark.filterwarnings("error:Ultralytics has no setting")

DOCUMENTED = {
    "imgsz": 640, "hsv_h": 0.015, "hsv_s": 0.7, "hsv_v": 0.4, "degrees": 0, "translate": 0.1, "scale": 0.5,
    "shear": 0, "perspective": 0, "flipud": 0, "fliplr": 0.5, "bgr": 0, "mosaic": 1, "mixup": 0, "cutmix": 0,
    "copy_paste": 0,
}  # fmt: skip
STILL = dict.fromkeys(DOCUMENTED, 0) | {"imgsz": 100}


def test_the_defaults_are_those_that_ultralytics_documents():
    assert to_ultralytics(from_ultralytics()) == to_ultralytics(from_ultralytics({})) == DOCUMENTED


@pytest.mark.parametrize("seed", range(12))
def test_any_settings_run_and_come_back(seed):
    dice = random.Random(seed)
    given = {name: dice.choice([0, 1, round(dice.random(), 2)]) for name in DOCUMENTED}
    given |= {"imgsz": 32, "hsv_h": given["hsv_h"] / 2, "perspective": dice.choice([0, 0.001])}
    pipe = from_ultralytics(given)
    assert to_ultralytics(pipe) == given
    assert from_ultralytics_yaml(to_ultralytics_yaml(pipe)) == pipe
    outputs = pipe.batch(
        [make_sample(dtype=torch.uint8, seed=each).replace(label=None) for each in range(4)], seed=seed
    )
    assert {each.size for each in outputs} == {(32, 32)}


@pytest.mark.parametrize("policy", ["augmix", None])
def test_classification_has_its_own_steps(policy):
    given = {"task": "classify", "imgsz": 48, "scale": 0.3, "auto_augment": policy, "erasing": 0.2}
    pipe = from_ultralytics(given)
    assert pipe.transforms[0].scale == (0.7, 1)
    assert to_ultralytics(pipe).items() >= given.items()


def test_without_augmentation_it_is_a_grey_letterbox_and_a_shift_is_a_share_of_the_output():
    sample = va.Sample(torch.zeros(3, 100, 200, dtype=torch.uint8), boxes=[[90, 40, 110, 60]])
    image = from_ultralytics(STILL)(sample).image
    assert image[0, :, 50].tolist() == [114] * 25 + [0] * 50 + [114] * 25
    shifting = from_ultralytics(STILL | {"translate": 0.2})
    assert 18 <= max(abs(shifting(sample, seed=seed).boxes[0, 0] - 45) for seed in range(40)) <= 20


@pytest.mark.parametrize(
    ("pair", "written"),
    [([0.5, 1.5], 0.5), ([0.5, 2], [0.5, 2]), ([3, 1.5], [1.5, 3]), ([0.8, 0.8], [0.8, 0.8]), ([0, 2], 1)],
)
def test_a_pair_for_scale_is_the_least_and_the_largest_zoom(pair, written):
    pipe = from_ultralytics_yaml(yaml.safe_dump(STILL | {"scale": pair}))
    assert yaml.safe_load(to_ultralytics_yaml(pipe))["scale"] == written
    assert from_ultralytics(to_ultralytics(pipe)) == pipe
    sample = va.Sample(torch.zeros(3, 100, 100, dtype=torch.uint8), boxes=[[40, 40, 60, 60]])
    boxes = torch.cat([each.boxes for each in pipe.batch([sample] * 60, seed=0)])
    zooms = (boxes[:, 2] - boxes[:, 0]) / 20
    assert [zooms.min(), zooms.max()] == pytest.approx(sorted(pair), abs=0.2)


def test_a_box_is_dropped_when_under_a_tenth_of_it_shows():
    # A zoom of 2 about the centre shows x from 50 to 150: here 8% and 12% of the boxes' 50 pixels.
    sample = va.Sample(
        torch.zeros(3, 200, 200, dtype=torch.uint8),
        boxes=[[146, 80, 196, 120], [144, 80, 194, 120]],
        box_labels=[0, 1],
    )
    pipe = from_ultralytics(STILL | {"imgsz": 200, "scale": [2, 2]})
    assert pipe(sample).box_labels.tolist() == [1]


def test_an_object_with_an_outline_stays_down_to_a_hundredth():
    # The zoom shows x up to 150: 0.5%, 8% and 8% of the boxes.
    boxes = [[149.75, 90, 199.75, 110], [146, 80, 196, 120], [146, 80, 196, 120]]
    outlines = [[torch.tensor([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]).float()] for x0, y0, x1, y1 in boxes]
    image = torch.zeros(3, 200, 200, dtype=torch.uint8)
    sample = va.Sample(image, boxes=boxes, box_labels=[0, 1, 2], instances=[*outlines[:2], None])
    # At this size the sliver is 2.5 × 200 pixels, which passes the other limits.
    pipe = from_ultralytics(STILL | {"imgsz": 1000, "scale": [2, 2]})
    assert pipe(sample).box_labels.tolist() == [1]


def test_a_box_is_dropped_when_it_is_over_a_hundred_times_as_long_as_wide():
    boxes = [[0, 0, 310, 3], [0, 10, 290, 13], [5, 0, 8, 310]]
    sample = va.Sample(torch.zeros(3, 320, 320, dtype=torch.uint8), boxes=boxes, box_labels=[0, 1, 2])
    assert from_ultralytics(STILL | {"imgsz": 320})(sample).box_labels.tolist() == [1]


def edited_preset(mosaic):
    """The preset as the app gives it once Mosaic's `p` is moved, or the step is switched off."""
    pipe = PRESETS["yolo"].pipeline()
    steps = [step for step in pipe.transforms if mosaic is not None or not isinstance(step, va.Mosaic)]
    steps = [step.replace(p=mosaic) if isinstance(step, va.Mosaic) else step for step in steps]
    return pipe.replace(transforms=[step for step in steps if not isinstance(step, va.ColorJitter)])


@pytest.mark.parametrize("mosaic", [None, 0, 0.3])
def test_the_preset_with_less_mosaic_pads_grey_and_shifts_as_its_yaml_says(mosaic):
    pipe = edited_preset(mosaic)
    settings = yaml.safe_load(to_ultralytics_yaml(pipe))
    assert (settings["translate"], settings["mosaic"]) == (0.1, mosaic or 0)
    sample = va.Sample(torch.full((3, 32, 64), 200, dtype=torch.uint8), boxes=[[30, 14, 34, 18]])
    outputs = pipe.batch([sample] * 16, seed=1)
    for output, theirs in zip(outputs, from_ultralytics(settings).batch([sample] * 16, seed=1), strict=True):
        assert output.image.min() in (114, 200)
        assert torch.equal(output.image, theirs.image)
    # Ultralytics shifts by up to `translate` × `imgsz`, which is 64 pixels.
    centres = torch.cat([each.boxes for each in outputs if each.object_count == 1]).view(-1, 2, 2).mean(1)
    assert 48 < (centres - 320).abs().amax(1).sort().values[len(centres) * 3 // 4] <= 64


def test_a_recipe_without_the_grey_canvas_is_told_so():
    steps = [step for step in edited_preset(0.5).transforms if not isinstance(step, va.Pad)]
    with pytest.warns(UserWarning, match="CenterCrop-1: Without a mosaic it pads with black"):
        to_ultralytics(va.Compose(steps))


def test_what_has_no_setting_is_named():
    pipe = va.Compose(
        [va.RandomRotation((0, 20)), va.CLAHE(), va.ColorJitter(0.2, 0.3), va.RandomFlip(v=True)]
    )
    with pytest.warns(UserWarning, match="(?s)equally far.*CLAHE-1: Left out.*`contrast`"):
        settings = to_ultralytics(pipe)
    assert {name: value for name, value in settings.items() if value} == {
        "degrees": 20, "hsv_v": 0.2, "fliplr": 0.5, "flipud": 0.5,
    }  # fmt: skip
    text = to_ultralytics_yaml(pipe)
    assert "# CLAHE-1: Left out" in text
    assert yaml.safe_load(text) == settings


def test_a_whole_args_file_is_read():
    text = (
        "\ufeffmode: train\r\nclose_mosaic: 10\r\naugment: false\r\nmulti_scale: 0\r\nperspective: 1e-4\r\n"
    )
    assert from_ultralytics_yaml(text) == from_ultralytics({"perspective": 0.0001})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mosiac: 1", "Did you mean `mosaic`"),
        ("fliplr: 2", "`fliplr` must be a number from 0 to 1"),
        ("scale: .nan", "`scale`"),
        (f"scale: {10**400}", "`scale`"),
        ("scale: [0.5]", "the least and the largest zoom"),
        ("scale: [-1, 2]", "`scale` must be a number from 0"),
        ("scale: [1, .inf]", "`scale` must be a number from 0"),
        ("{task: classify, scale: [0.5, 1]}", "must be one number"),
        ("imgsz: [a]", "`imgsz`"),
        ("auto_augment: [best]", "randaugment"),
        ("- mosaic", "names with values"),
        ("a: b\n c: [", "line 2"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_settings_are_refused_by_name(text, words):
    with pytest.raises(va.InputError, match=words):
        from_ultralytics_yaml(text)
