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
