"""Other libraries' pipelines as steps."""

import inspect
import types

import albumentations as A
import cv2
import pytest
import torch
import torchvision.transforms as v1
from support import make_sample, noise, ramps
from torchvision import models, tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.interop.importing import import_pipeline

pytestmark = pytest.mark.filterwarnings(
    "error:Not everything came over", "ignore:ShiftScaleRotate is", "ignore:Got processor"
)

STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_FILL = {tv_tensors.Mask: 255, "others": 0}
_FLOATS = [v2.ToDtype(torch.float32, scale=True), v2.ToPureTensor()]


class PadIfSmaller(v2.Transform):
    size, fill = 40, _FILL


def classification(t, policy):
    start = [t.RandomResizedCrop(32), t.RandomHorizontalFlip(), policy, t.PILToTensor()]
    return t.Compose(
        [*start, t.ConvertImageDtype(torch.float), t.Normalize(*STATISTICS), t.RandomErasing(0.1)]
    )


def names(pipe):
    return " ".join(type(step).__name__ for step in pipe.transforms)


def works(pipe):
    return all(
        torch.isfinite(pipe(make_sample(dtype=torch.uint8), seed=seed).image).all() for seed in range(4)
    )


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("policy", ["RandAugment", "TrivialAugmentWide", "AugMix", "AutoAugment"])
def test_the_classification_recipes_come_over_whole(t, policy):
    pipe = va.from_torchvision(classification(t, getattr(t, policy)()))
    assert names(pipe) == f"RandomResizedCrop RandomHorizontalFlip {policy} ToDtype Normalize RandomErasing"
    assert pipe.transforms[-1].p == 0.1
    assert works(pipe)


@pytest.mark.parametrize(
    "steps",
    [
        [v2.RandomPhotometricDistort(), v2.RandomZoomOut({tv_tensors.Image: (123, 117, 104), "others": 0})],
        [v2.ToImage(), v2.RandomIoUCrop(), v2.ConvertBoundingBoxFormat("XYXY"), v2.SanitizeBoundingBoxes()],
        [v2.ScaleJitter((64, 64)), v2.RandomCrop(64, pad_if_needed=True)],
        [v2.RandomShortestSize((48, 56), 90), v2.RandomApply([v2.GaussianBlur(3), v2.RandomGrayscale()])],
        [v2.RandomResize(30, 60), PadIfSmaller(), v2.RandomCrop(40)],
        [v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}, True)],
        [v2.RandomChoice([v2.MixUp(alpha=0.2, num_classes=10), v2.CutMix(num_classes=10)])],
    ],
)
def test_the_detection_and_segmentation_recipes_come_over_whole(steps):
    pipe = va.from_torchvision(types.SimpleNamespace(transforms=v2.Compose([*steps, *_FLOATS])))
    assert pipe.mask_fill == (255 if any(isinstance(step, PadIfSmaller) for step in steps) else None)
    assert works(pipe)


def test_the_transforms_of_pretrained_weights_give_the_same_tensor():
    theirs, image = models.ResNet50_Weights.DEFAULT.transforms(), noise(3, 250, 300, dtype=torch.uint8)
    assert (va.from_torchvision(theirs)(image) - theirs(image)).abs().max() < 2 / 255 / 0.224


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("margins", [4, (1, 2), (1, 2, 3, 4)], ids=str)
def test_a_padding_by_margins_gives_the_same_pixels(t, margins):
    image, theirs = noise(3, 9, 11), t.Pad(margins, padding_mode="reflect")
    assert torch.equal(va.from_torchvision(theirs)(image), theirs(image))
    assert va.from_torchvision(t.RandomCrop(8, (1, 2, 3, 4))).transforms[0].padding == (1, 2, 3, 4)


def test_an_everyday_albumentations_pipeline_comes_over_whole():
    theirs = A.Compose(
        [
            A.LongestMaxSize(80),
            A.SmallestMaxSize([64, 72]),
            A.PadIfNeeded(80, 80, fill_mask=255),
            A.PadIfNeeded(None, None, 16, 16, border_mode=cv2.BORDER_REFLECT_101),
            A.RandomCrop(72, 72),
            A.CenterCrop(70, 70),
            A.RandomResizedCrop((64, 64), scale=(0.5, 1)),
            A.Resize(48, 48),
            A.HorizontalFlip(),
            A.VerticalFlip(),
            A.RandomRotate90(p=0.5),
            A.Transpose(),
            A.Affine(scale=(0.9, 1.1), translate_percent=(-0.1, 0.1), rotate=(-9, 9), shear=(-5, 5)),
            A.ShiftScaleRotate(0.1, 0.2, 30),
            A.RandomBrightnessContrast(),
            A.HueSaturationValue(),
            A.CLAHE(),
            A.OneOf([A.Blur(p=0.2), A.GaussianBlur(), A.MedianBlur(3), A.MotionBlur()], p=0.3),
            A.GaussNoise(),
            A.CoarseDropout((1, 4), (6, 12), (6, 12)),
            A.Normalize(),
            A.ToTensorV2(),
        ],
        bbox_params=A.BboxParams("coco", min_area=16),
    )
    pipe, notes = import_pipeline(theirs)
    changed = [
        "CenterCrop",
        "MedianBlur",
        "MotionBlur",
        "CoarseDropout",
        "Compose",
        "Affine",
        "ShiftScaleRotate",
    ]
    assert [note.partition(":")[0] for note in notes] == changed
    assert notes[-1].endswith("Its mask fill, 0, became the pipeline's, 255.")
    steps = {step.key: step for step in pipe.transforms}
    assert len(steps) == 22
    assert pipe.mask_fill == 255
    assert (steps["RandomChoice-2"].p, steps["RandomChoice-2"].weights) == (0.3, (0.2, 0.5, 0.5, 0.5))
    assert {step.p for step in steps["RandomChoice-2"].transforms} == {1}
    assert steps["Affine-2"] == va.Affine(
        (0.8, 1.2), (-0.1, 0.1), rotate=(-30, 30), antialias=False, p=0.5, key="Affine-2"
    )
    assert steps["CoarseDropout-1"].hole_height_px == (6, 12)
    assert steps["SanitizeBoundingBoxes-1"].min_area == 16
    assert works(pipe)


@pytest.mark.parametrize(
    ("theirs", "levels"),
    [
        (A.Affine(rotate=(20, 20), scale=(1.5, 1.5), p=1), 1),
        (A.Affine(shear={"x": (15, 15), "y": (0, 0)}, scale=(1.5, 1.5), p=1), 1),
        (A.Affine(shear={"x": (0, 0), "y": (15, 15)}, scale=(1.5, 1.5), p=1), 1),
        (A.OpticalDistortion((-0.1, -0.1), p=1), 3),
        (A.Crop(3, 5, 40, 30), 0),
        (A.Resize(30, 41), 1),
        (A.HueSaturationValue((9, 9), (20, 20), (-9, -9), p=1), 6),
        (A.Normalize((120, 110, 100), (60, 60, 60), max_pixel_value=1), 1e-4),
        (A.Normalize(1, 1, max_pixel_value=127.5), 1e-4),
        (A.Normalize(0.5, 0.5, max_pixel_value=256), 1e-4),
        (A.Compose([A.ToFloat(), A.Normalize()]), 1e-4),
        (A.Compose([A.ToFloat(), A.FromFloat("uint8", max_value=100.0)]), 1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_imported_steps_give_nearly_their_pixels(theirs, levels):
    image = (ramps() * 255).byte()
    wanted = torch.from_numpy(theirs(image=image.permute(1, 2, 0).contiguous().numpy())["image"])
    assert (import_pipeline(theirs).pipeline(image).permute(1, 2, 0).float() - wanted).abs().max() <= levels


@pytest.mark.parametrize("theirs", [A.Downscale(), A.Equalize()], ids=lambda each: type(each).__name__)
def test_what_is_approximate_as_code_is_named_on_the_way_in(theirs):
    pipe, notes = import_pipeline(theirs)
    assert "approximate" in pipe.to_code("albumentations")
    assert notes


@pytest.mark.filterwarnings("ignore")
def test_any_transform_at_its_defaults_gives_working_steps_or_a_note():
    for module, base in ((A, A.BasicTransform), (v2, v2.Transform), (v1, torch.nn.Module)):
        imported = 0
        for name, kind in inspect.getmembers(module, inspect.isclass):
            try:
                theirs = kind() if issubclass(kind, base) else None
            except (TypeError, ValueError, ImportError, NotImplementedError):
                continue
            if theirs is not None and name not in (
                "Crop",
                "PadIfNeeded",
                "MixUp",
                "CutMix",
            ):  # need other input
                pipe, notes = import_pipeline(theirs)
                assert not [note for note in notes if "This version" in note], name
                assert works(pipe), name
                imported += 1
        assert imported >= 10, module


def test_what_is_lost_is_named_in_one_warning():
    class HorizontalFlip(A.HorizontalFlip):
        pass

    parts = [A.RandomSnow(), A.Rotate(crop_border=True), HorizontalFlip(), A.OneOf([A.Emboss(), A.ToGray()])]
    with pytest.warns(UserWarning, match="Not everything") as caught:
        pipe = va.from_albumentations(A.Compose(parts))
    (message,) = (str(each.message) for each in caught)
    for words in (
        "RandomSnow: Left out",
        "Rotate: `crop_border`",
        "HorizontalFlip: Left out",
        "Emboss: Left",
    ):
        assert words in message
    assert names(pipe) == "RandomRotation RandomChoice"
    assert names(pipe.transforms[1]) == "Compose RandomGrayscale"  # the odds stay


def test_any_of_the_three_kinds_becomes_a_compose():
    wanted = va.Compose([va.RandomHorizontalFlip()])
    flip = v2.RandomHorizontalFlip()
    for given in (
        wanted,
        va.RandomHorizontalFlip(),
        flip,
        [flip],
        torch.nn.Sequential(flip),
        A.HorizontalFlip(),
    ):
        assert import_pipeline(given) == (wanted, ())
    assert import_pipeline(v1.Compose([abs])).notes == ("abs: Left out. It has no equivalent.",)
    with pytest.raises(va.InputError, match="not a pipeline"):
        import_pipeline("flip")
    with pytest.raises(va.InputError, match="Use from_albumentations"):
        va.from_torchvision(A.HorizontalFlip())


def test_the_warning_and_the_notes_name_the_same_losses_and_changes():
    theirs = A.Compose([A.MotionBlur(), A.RandomCropNearBBox(), A.RandomGamma()])
    with pytest.warns(UserWarning, match="Not everything") as caught:
        va.from_albumentations(theirs)
    _, *lines = str(caught[0].message).split("\n  ")
    assert tuple(lines) == import_pipeline(theirs).notes
    assert [line.partition(":")[0] for line in lines] == ["RandomCropNearBBox", "MotionBlur", "RandomGamma"]
    assert "`cropping_bbox` in every call" in lines[0]
