"""MONAI resamples once, into the crop: lazily, or in `Rand3DElasticd`, which cannot be lazy."""

import math

import torch
from monai import transforms as M

from benchmarks.inputs import Inputs
from benchmarks.recipes import Call

KEYS, CROP = ("image", "mask"), (128, 128, 128)
AFFINE = {
    "prob": 1,
    "rotate_range": (math.radians(15),) * 3,
    "scale_range": (0.1,) * 3,
    "mode": ("bilinear", "nearest"),
    "padding_mode": "zeros",
}


def _volume(*geometry: M.Transform) -> M.Compose:
    intensity = [
        M.RandAdjustContrastd("image", 1, (0.7, 1.5)),
        M.RandGaussianNoised("image", 1, std=0.05, sample_std=False),
        M.NormalizeIntensityd("image"),
    ]
    return M.Compose([*geometry, M.RandFlipd(KEYS, 0.5, spatial_axis=2), *intensity], lazy=True)


PIPELINES = {
    "affine_3d": _volume(M.RandAffined(KEYS, **AFFINE), M.RandSpatialCropd(KEYS, CROP)),
    "elastic_3d": _volume(
        M.Rand3DElasticd(KEYS, (5, 5), (100, 100), spatial_size=CROP, translate_range=(16, 32, 16), **AFFINE)
    ),
}


def single(name: str, inputs: Inputs) -> Call:
    image, mask = torch.from_numpy(inputs.image), torch.from_numpy(inputs.mask)[None]
    return lambda: PIPELINES[name]({"image": image, "mask": mask})["image"]
