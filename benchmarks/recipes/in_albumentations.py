"""Albumentations and AlbumentationsX. They name arguments differently, so most are given by position."""

import os

os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", ALBUMENTATIONS_NO_TELEMETRY="1", ALBUMENTATIONS_OFFLINE="1")

import albumentations as A
import cv2

from benchmarks.inputs import Inputs
from benchmarks.recipes import BAND_MEAN, BAND_STD, MEAN, SCALE, STD, Call

cv2.setNumThreads(1)


def _compose(*steps: A.BasicTransform, **options: object) -> A.Compose:
    # Without `strict`, an unknown argument is ignored with a warning.
    return A.Compose([*steps, A.ToTensorV2()], strict=True, **options)


def _standard(*geometry: A.BasicTransform, **options: object) -> A.Compose:
    colour = A.ColorJitter((0.8, 1.2), (0.8, 1.2), (0.8, 1.2), (0, 0), p=1)
    return _compose(*geometry, A.HorizontalFlip(), colour, A.Normalize(MEAN, STD), **options)


def _elastic() -> A.BasicTransform:
    """Moves pixels about as far as torchvision's alpha of 50 and sigma of 5 do."""
    if A.__version__ == "2.0.8":
        return A.ElasticTransform(25, 5, approximate=True, noise_distribution="uniform", p=1)
    return A.ElasticTransform((0.008, 0.008), p=1)  # AlbumentationsX has only a coarse spline


_PHOTOMETRIC = {
    "gamma": A.RandomGamma((80, 120), p=1),
    "hsv": A.HueSaturationValue((-20, 20), (-30, 30), (-20, 20), p=1),
    "blur": A.GaussianBlur((5, 5), (0.5, 2.0), p=1),
    "noise": A.GaussNoise((0.05, 0.05), per_channel=True, p=1),
}
PIPELINES = {
    "classify": _standard(A.RandomResizedCrop((224, 224), SCALE)),
    "segment": _standard(A.RandomResizedCrop((512, 512), SCALE), A.Rotate((-15, 15), p=1)),
    "detect": _standard(
        A.Resize(512, 512),
        A.Affine(scale=(0.5, 1.5), translate_percent=(-0.1, 0.1), rotate=(-10, 10), keep_ratio=True, p=1),
        bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]),
    ),
    "medical": _compose(
        A.Rotate((-30, 30), p=1),
        _elastic(),
        A.RandomCrop(384, 384),
        A.GaussNoise((0.05, 0.05), p=1),
        A.Normalize(normalization="image"),
    ),
    "photometric": _compose(*_PHOTOMETRIC.values(), A.Normalize(MEAN, STD)),
    **{name: _compose(step, A.Normalize(MEAN, STD)) for name, step in _PHOTOMETRIC.items()},
    "cifar": _compose(A.Pad(4), A.RandomCrop(32, 32), A.HorizontalFlip(), A.Normalize(MEAN, STD)),
    "bands": _compose(
        A.RandomResizedCrop((224, 224), SCALE),
        A.Rotate((-15, 15), p=1),
        A.HorizontalFlip(),
        A.Normalize(BAND_MEAN, BAND_STD, max_pixel_value=1),
    ),
    "jpeg": _standard(A.RandomResizedCrop((224, 224), SCALE)),
}


def single(name: str, inputs: Inputs) -> Call:
    pipe, image = PIPELINES[name], inputs.image
    if isinstance(image, str):
        return lambda: pipe(image=cv2.cvtColor(cv2.imread(image), cv2.COLOR_BGR2RGB))["image"]
    labels = {"mask": inputs.mask, "bboxes": inputs.boxes, "labels": inputs.box_labels}
    given = {key: value for key, value in labels.items() if value is not None}
    return lambda: pipe(image=image, **given)["image"]
