"""Pictures with a range of their own, such as a CT's, in generated code and in imports."""

import albumentations as A
import numpy as np
import pytest
import torch
from exported import MASK_FILL, OTHERS, call, defined, inputs

import vizaug as va
from vizaug.interop.exporting import EXPORT_TARGETS, export_code
from vizaug.interop.importing import import_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANGES = [
    ((-1024, 960), torch.int16),
    ((-1024, 960), torch.float32),
    ((0, 4095), torch.uint16),
    ((3000, 0), torch.int32),
    ((-2.5, 3.5), torch.float32),
    ((0, 1), torch.float32),
]
ROWS = [
    [va.RandomHorizontalFlip(1)],
    [va.CenterCrop((44, 52))],
    [va.Pad((43, 51), odd_pixel="after", fill=1), va.RandomInvert(1)],
    [va.ColorJitter((1.3, 1.3)), va.Normalize(0.4, 0.2)],
    [va.RandomBrightnessContrast((0.2, 0.2), (0.3, 0.3))],
    [va.RandomSolarize(0.37, 1)],
    [va.RandomSolarize(500, 1)],
    [va.Normalize((0.4, 0.5, 0.6), 0.2), va.Pad((43, 51), odd_pixel="after", fill=1)],
    [va.ToDtype("float32", scale=True), va.RandomInvert(1)],
    [va.TypeCast("float32"), va.RandomInvert(1), va.Normalize(40, 400)],
    [va.RangeNormalize(-1, 1, 0, 900)],
    [va.RangeNormalize(0, 1)],
    [va.IntensityWindow((40, 40), (400, 400))],
    [va.IntensityWindow((40, 40), (50, 50), percent=True)],
]


def picture(target, value_range, dtype):
    image, mask = inputs(target)
    black, white = value_range
    values = black + (white - black) * (image if image.is_floating_point() else image / 255)
    return (values if dtype.is_floating_point else values.round()).to(dtype), mask


@pytest.mark.parametrize("target", OTHERS)
@pytest.mark.parametrize(("value_range", "dtype"), RANGES, ids=str)
def test_exact_code_gives_our_values(value_range, dtype, target):
    image, mask = picture(target, value_range, dtype)
    compared = 0
    for steps in ROWS:
        pipe = va.Compose(steps, MASK_FILL, value_range=value_range)
        if any(mark.fidelity != "exact" for mark in export_code(pipe, target, dtype).steps):
            continue
        try:
            ours, our_mask = pipe(image, mask)
        except va.StepError:  # a threshold outside this range
            assert isinstance(steps[0], va.RandomSolarize)
            continue
        theirs, their_mask = call(defined(pipe, target, dtype=dtype)["transform"], target, image, mask, 0)
        ours = ours.float()
        assert (theirs - ours).abs().max() <= (ours.max() - ours.min()) / 255, steps
        assert torch.equal(their_mask.long(), our_mask), steps
        compared += 1
    assert compared >= 3


@pytest.mark.parametrize("target", OTHERS)
def test_normalising_is_not_called_exact_while_the_dtype_is_unknown(target):
    pipe = va.Compose([va.Normalize(40, 400)], value_range=(-1024, 960))
    assert export_code(pipe, target).steps[0].fidelity == "approximate"


@pytest.mark.parametrize("target", EXPORT_TARGETS)
@pytest.mark.parametrize("value_range", [(-1024, 960), (0, 65535), (-2.5, 3.5)], ids=str)
def test_the_example_makes_a_picture_in_the_range(value_range, target, monkeypatch):
    monkeypatch.setattr("vizaug.interop.boilerplate._MIN_EXAMPLE_SIZE", {2: (48, 64), 3: (6, 24, 24)})
    pipe = va.Compose([va.RandomBrightnessContrast((0, 0), (0, 0))], value_range=value_range)
    names = defined(pipe, target, "__main__")
    image = names["result"]["image"] if target == "monai" else names["image"]
    reach = 0.01 * (value_range[1] - value_range[0])
    assert [image.min().item(), image.max().item()] == pytest.approx(value_range, abs=reach)
    assert target != "vizaug" or names["transform"] == pipe


@pytest.mark.parametrize("target", ["torchvision", "albumentations"])
def test_the_range_of_bytes_changes_no_code(target):
    pipe = va.Compose([va.ColorJitter(0.2), va.Normalize(0.5, 0.2)])
    assert pipe.replace(value_range=(0, 255)).to_code(target) == pipe.to_code(target)


@pytest.mark.parametrize("target", OTHERS)
def test_a_normalising_that_may_not_run_and_an_inner_range_are_marked(target):
    gated = va.Compose([va.Normalize(0.5, 0.2, p=0.5)], value_range=(0, 4095))
    inner = va.Compose([va.Compose([va.RandomFlip()], value_range=(0, 4095))])
    assert [export_code(pipe, target).steps[0].fidelity for pipe in (gated, inner)] == ["approximate"] * 2


@pytest.mark.parametrize(
    ("last", "white"),
    [
        (A.Normalize(0.4, 0.2, max_pixel_value=4095), 4095),
        (A.Normalize(0.4, 0.2, max_pixel_value=65535), 65535),
        (A.ToFloat(4095), 4095),
    ],
    ids=str,
)
def test_an_import_sets_the_range_that_it_is_told(last, white):
    theirs = A.Compose([A.HorizontalFlip(p=1), last])
    pipe, notes = import_pipeline(theirs)
    assert (pipe.value_range, notes) == ((0, white), ())
    pixels = np.random.default_rng(0).integers(white + 1, size=(8, 9, 3), dtype=np.uint16)
    ours = pipe(torch.from_numpy(pixels).permute(2, 0, 1)).permute(1, 2, 0)
    np.testing.assert_allclose(ours, theirs(image=pixels)["image"], atol=1e-5)


def test_albumentations_code_for_a_ct_reads_back():
    pipe = va.Compose([va.RandomInvert(1)], value_range=(-1024, 960))
    image = picture("albumentations", pipe.value_range, torch.int16)[0]
    again = import_pipeline(defined(pipe, "albumentations")["transform"]).pipeline
    torch.testing.assert_close(again(image), (-1024 + 960 - image).float(), atol=0.01, rtol=0)
