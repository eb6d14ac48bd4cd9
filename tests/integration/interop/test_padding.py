"""What is marked exact is exact where it pads, too."""

import pytest
import torch
from exported import MASK_FILL, OTHERS, assert_same_outcomes, call, defined, inputs, is_exact, wrapped
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.interop.exporting import export_code
from vizaug.interop.importing import import_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE = (41, 46)
WAYS = [
    {"fill": 7},
    {"fill": (9, 80, 200)},
    *({"border": border} for border in ("minimum", "edge", "reflect", "symmetric")),
]
TURN = v2.RandomRotation(9, fill={tv_tensors.Mask: 255, "others": 0})


def narrow_pads(way):
    for_crops = {name.replace("border", "padding_mode"): value for name, value in way.items()}
    return [
        va.Pad((44, 51), **way),
        va.Pad((30, 51), odd_pixel="after", **way),
        va.Pad((6, 44, 51), odd_pixel="after", **way),
        va.Pad((44, 51), position="top_left", **way),
        va.Pad((44, 51), position="bottom_right", **way),
        va.Pad((42, 48), position="random", **way),
        va.PadToMultiple(7, odd_pixel="after", **way),
        va.RandomCrop((44, 49), (1, 2, 2, 1), **for_crops),
        va.RandomCrop((40, 49), pad_if_needed=True, **for_crops),
        va.RandomCrop((44, 51), (1, 1), pad_if_needed=True, **for_crops),
        va.RandomZoomOut(side_range=(1.05, 1.05), p=1, **way),
        va.CropAndPad((1, 2, 3, 4), keep_size=False, **way),
        va.CropAndPad(percent=(0.11, -0.2, 0.33, 0.07), keep_size=False, **way),
    ]


def wide_pads_and_warps(way):
    return [
        va.Pad((132, 151), odd_pixel="after", **way),
        va.PadToMultiple(64, position="top_left", **way),
        va.CropAndPad((50, 2, 3, 60), keep_size=False, **way),
        va.LetterBox((61, 83), antialias=False, **way),
        va.RandomRotation((33, 33), **way),
        va.RandomRotation((90, 90), **way),
        va.RandomRotation((33, 33), expand=True, center=(5, 9), **way),
        va.RandomAffine((33, 33), scale=(1.1, 1.1), **way),
        va.Affine(1, {"x": 0.27, "y": -0.33}, rotate=20, **way),
        va.Affine(rotate=-90, **way),
    ]


STEPS = [
    *(va.CenterCrop(size) for size in [(44, 51), (42, 48), (46, 31), (30, 49), 100]),
    va.RandomSizedCrop(60, 50, antialias=False),
    va.Compose([va.Normalize(0.5, 0.2), va.Pad((44, 51), odd_pixel="after", fill=1.5)]),
    *(step for way in WAYS for step in narrow_pads(way) + wide_pads_and_warps(way)),
]


@pytest.mark.parametrize("target", OTHERS)
def test_every_exact_step_gives_our_padding(target):
    exact = [step for step in STEPS if is_exact(step, target)]
    assert len(exact) > 20
    for step in exact:
        assert_same_outcomes(step, defined(wrapped(step), target)["transform"], target, SIZE)


@pytest.mark.parametrize("border", ["reflect", "symmetric"])
def test_torchvision_mirrors_as_we_do_until_the_padding_is_as_wide_as_the_picture(border):
    steps = narrow_pads({"border": border})
    marked = [
        step
        for step in steps
        if "It fails where the padding" in export_code(step, "torchvision").steps[0].explanation
    ]
    assert marked
    for step in marked:
        assert_same_outcomes(step, defined(wrapped(step), "torchvision")["transform"], "torchvision", SIZE)
    wide = va.Pad((132, 151), border=border)
    assert not is_exact(wide, "torchvision")
    with pytest.raises((RuntimeError, IndexError)):
        call(defined(wide, "torchvision")["transform"], "torchvision", *inputs("torchvision"), 0)


@pytest.mark.parametrize("target", OTHERS)
def test_a_centre_crop_pads_the_mask_with_the_mask_fill(target):
    step = va.CenterCrop((44, 51))
    image, mask = inputs(target, SIZE)
    theirs = call(defined(wrapped(step), target)["transform"], target, image, mask, 0)[1]
    assert ((theirs == MASK_FILL).sum((-2, -1)) == 44 * 51 - 41 * 46).all()
    assert is_exact(step, "torchvision")


def test_albumentations_pads_a_picture_of_many_channels():
    step = va.Pad((44, 51), fill=(5, 6, 7, 8, 9))
    image, mask = torch.zeros(5, *SIZE, dtype=torch.uint8), torch.zeros(SIZE, dtype=torch.uint8)
    padded = call(defined(step, "albumentations")["transform"], "albumentations", image, mask, 0)[0]
    assert padded[:, 0, 0].tolist() == [5] * 5
    assert "first channel's fill" in export_code(step, "albumentations").steps[0].explanation


def test_padding_of_one_hot_planes_is_not_exact_in_monai():
    pipe = va.Compose([va.OneHot(classes=3), va.Pad((44, 51), odd_pixel="after")], mask_fill=2)
    assert [mark.fidelity for mark in export_code(pipe, "monai").steps] == ["exact", "approximate"]
    mask = torch.zeros(3, *SIZE, dtype=torch.int64)
    planes = call(defined(pipe, "monai")["transform"], "monai", inputs("monai", SIZE)[0], mask, 0)[1]
    assert planes.unique().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([TURN, v2.CenterCrop(50)], "CenterCrop: Its mask fill, 0, became"),
        ([v2.RandomRotation(9, expand=True, center=(3, 4))], "`center` cuts some off"),
        ([TURN, v2.Resize(60), v2.CenterCrop(50)], ""),
    ],
)
def test_an_import_names_padding_that_changes(steps, words):
    notes = import_pipeline(v2.Compose(steps)).notes
    assert [words in note for note in notes] == [True] * bool(words)
