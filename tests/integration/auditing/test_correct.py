"""Correct pipelines get no error, however strong."""

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import pytest
import torch
from audit_samples import three_squares
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.io.bundled import bundled_samples
from vizaug.recipes.presets import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore")
BOTH = ["image", "label"]
UNIT = v2.ToDtype(torch.float32, scale=True)

CORRECT = {
    "colour": lambda: va.Compose(
        [
            va.ColorJitter(0.9, 0.9, 0.9, 0.5),
            va.RandomSolarize(128),
            va.RandomPosterize(2),
            va.RandomEqualize(),
            va.RandomInvert(),
            va.RandomSolarize(250),
            va.StdNormalize(),
        ]
    ),
    "blur and noise": lambda: va.Compose(
        [
            va.GaussianBlur(21, (1, 6)),
            va.MotionBlur(15),
            va.GaussianNoise(0, 0.3),
            va.SaltAndPepper(),
            va.JPEG((5, 20)),
            va.RandomSolarize(240),
        ]
    ),
    "erasing": lambda: va.Compose(
        [
            va.GridDropout(0.6, p=1),
            va.RandomErasing(1, (0.3, 0.6), value="random"),
            va.CoarseDropout((20, 40)),
            va.RandomRotation(30),
        ],
        255,
    ),
    "erasing, in one step": lambda: lambda image, mask: CORRECT["erasing"]()(image, mask),
    "warps": lambda: va.Compose(
        [
            va.ElasticTransform(80, 6),
            va.RandomAffine(20, (0.2, 0.2), (0.6, 1.6)),
            va.RandomPerspective(),
            va.OneHot(6),
        ],
        255,
    ),
    "mixing": lambda: va.Compose(
        [va.RandomRotate90(), va.RandomResizedCrop(96), va.MixUp(), va.CutMix(), va.CopyPaste()]
    ),
    "torchvision": lambda: v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(80),
            v2.RandomPhotometricDistort(p=1),
            v2.ElasticTransform(60.0),
            UNIT,
            v2.GaussianNoise(0, 0.2),
            v2.Normalize([0.4] * 3, [0.2] * 3),
            v2.RandomErasing(1),
        ]
    ),
    "albumentations": lambda: A.Compose(
        [
            A.D4(),
            A.Affine(translate_percent=(-0.1, 0.1), p=1),
            A.ElasticTransform(50, 5),
            A.MotionBlur(11),
            A.RandomBrightnessContrast(0.6, 0.6, p=1),
            A.GaussNoise(),
            A.CoarseDropout((5, 9)),
            A.PixelDropout(0.2),
            A.Normalize(),
            A.ToTensorV2(),
        ]
    ),
    "kornia": lambda: K.AugmentationSequential(
        K.RandomResizedCrop((96, 96)),
        K.RandomAffine(30),
        K.ColorJiggle(0.5, 0.8, 0.8, 0.4),
        K.RandomGaussianNoise(0, 0.2),
        K.RandomErasing(),
        data_keys=["input", "mask"],
    ),
    "monai": lambda: M.Compose(
        [
            M.EnsureTyped(BOTH),
            M.ScaleIntensityd("image"),
            M.RandFlipd(BOTH, 0.5, 0),
            M.RandGaussianNoised("image", 0.5),
            M.RandRotated(BOTH, 0.5, prob=1, mode=("bilinear", "nearest")),
            M.RandAdjustContrastd("image", 1),
            M.RandSpatialCropSamplesd(BOTH, (80, 80), 2),
        ],
        lazy=True,
        overrides={"label": {"mode": "nearest"}},
    ),
    "a class picked, as planes": lambda: (
        lambda image, mask: (image / 127.5 - 1, torch.stack([mask != 3, mask == 3]).float())
    ),
    "a class picked": lambda: (
        lambda image, mask: (image.permute(1, 2, 0).numpy() - 110.0, (mask == 3).numpy())
    ),
    "moved one after the other": lambda: v2.Compose(
        [lambda image, mask: (image[:, 9:].flip(-1), mask), lambda image, mask: (image, mask[9:].flip(-1))]
    ),
}

SLOW = ("warps", "mixing", "torchvision", "kornia", "monai")  # nearly all of their steps act in every draw


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def assert_no_error(report):
    assert not [each for each in report.findings if each.severity == "error"]
    assert not [why for why in report.not_checked.values() if "measurement" in why]


@pytest.mark.parametrize("name", CORRECT)
def test_a_strong_pipeline_gets_no_error(name):
    has_objects = name != "moved one after the other"
    assert_no_error(
        va.audit(
            CORRECT[name](),
            three_squares(boxes=has_objects, points=2 * has_objects),
            draws=6 if name in SLOW else 12,
        )
    )


@pytest.mark.parametrize(
    "step",
    [
        va.GaussianBlur(9, (0.3, 2)),
        va.MotionBlur(7),
        va.ZoomBlur(),
        va.Downscale(),
        va.GaussianNoise(0, 0.05),
        va.JPEG((5, 50)),
        A.MotionBlur(p=1),
        A.Downscale((0.7, 0.99), p=1),
        A.ChromaticAberration(p=1),
        A.Emboss(p=1),
        M.RandSimulateLowResolutiond("image", prob=1),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.parametrize("side", [48, 112])
def test_a_filter_is_not_taken_for_a_move_of_the_image(step, side):
    sample = va.CenterCrop(side)(three_squares())
    assert "never moves" not in " ".join(finding.message for finding in va.audit(step, sample, 8).findings)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_gets_no_error_on_its_sample(name):
    preset = PRESETS[name]
    draws = 1 if name in ("yolo", "cityscapes", "nnunet") else 3
    report = va.audit(preset.pipeline(), bundled_samples()[preset.sample].load(), draws)
    assert_no_error(report)
    assert "fill-as-class" in report.passed
    assert "value-range" in report.passed


def test_a_window_over_a_scan_is_only_a_note():
    scan = three_squares().replace(image=three_squares().image[:1].short() * 8 - 1000)
    report = va.audit(M.Compose([M.ScaleIntensityRanged("image", -160, 240, 0, 1, clip=True)]), scan, 4)
    assert [(each.check, each.severity) for each in report.findings] == [("clipping", "note")]
