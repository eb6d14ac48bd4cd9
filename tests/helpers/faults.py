"""The parts that faulty pipelines and their corrected versions are built from."""

import os

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

from collections.abc import Callable
from typing import NamedTuple

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import numpy as np
import torch
from audit_samples import three_squares
from torch.nn.functional import interpolate
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

import vizaug as va

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BOTH = ["image", "label"]
EXACT, BILINEAR = v2.InterpolationMode.NEAREST_EXACT, v2.InterpolationMode.BILINEAR
IGNORE_FILL = {tv_tensors.Image: 0, tv_tensors.Mask: 255}


class Planted(NamedTuple):
    """`build(True)` has the fault, and `build(False)` has not."""

    check: str
    library: str
    step: str | None
    severity: str
    build: Callable[[bool], object]
    data: Callable[[], va.Sample] = three_squares
    draws: int = 8


def tv(*steps):
    return v2.Compose([v2.ColorJitter(0.1), *steps])


def albu(*steps, **options):
    return A.Compose([A.RandomGamma((95, 105), p=1), *steps], **options)


def korn(*steps, keys=("mask",), **options):
    return K.AugmentationSequential(K.RandomContrast((0.9, 1)), *steps, data_keys=["input", *keys], **options)


def mon(*steps):
    return M.Compose([M.Lambdad("image", lambda image: image.flip(0)), *steps])


def own(*steps, mask_fill=None):
    return va.Compose([va.ColorJitter(0.1), *steps], mask_fill)


def on_image(change):
    return lambda image, mask: (change(image), mask)


def kornia_step(change):
    class Custom(K.IntensityAugmentationBase2D):
        def apply_transform(self, input, params, flags, transform=None):
            return change(input)

    return Custom(p=1)


def resized(size, image_options, mask_mode):
    def resize(image, mask):
        image = interpolate(image[None].float() / 255, size, **image_options)[0]
        return image, interpolate(mask[None, None].float(), size, mode=mask_mode)[0, 0].long()

    return resize


SMOOTH = {"mode": "bilinear", "antialias": True}


def flips(apart):
    def flip(image, mask):
        first, second = torch.rand(2) < 0.5
        return image.flip(-1) if first else image, mask.flip(-1) if (second if apart else first) else mask

    return flip


def with_kinds(pipeline):
    return lambda image, mask: pipeline(tv_tensors.Image(image), tv_tensors.Mask(mask))


def tv_exact_resize(image, mask):
    return F.resize(image, [50, 50]), F.resize(mask, [50, 50], EXACT)


def turned(fill):
    return lambda image, mask: (F.rotate(image, 30), F.rotate(mask[None], 30, fill=fill)[0])


def brighter(wraps):
    return lambda image: image + 30 if wraps else (image.float() + 30).clamp(0, 255).byte()


def noisy(wraps):
    def add(image):
        total = image.int() + (torch.randn(image.shape) * 20).int()
        return (total if wraps else total.clamp(0, 255)).byte()

    return add


def standardised(small):
    return lambda image: (image * 1.0 - (image * 1.0).mean()) / ((image * 1.0).std() + small)


def gains(stored):
    generator = np.random.default_rng(0)

    def scale(image):
        source = generator if stored else np.random.default_rng(torch.randint(2**31, ()).item())
        return image * source.uniform(0.8, 1)

    return scale


def reseeded(compose, seed_it):
    """What the advised `worker_init_fn`, or MONAI's loader, does; the audit brings its own loader."""

    class Reseeded(type(compose)):
        seed_of_worker = None

        def __call__(self, *args, **data):
            info = torch.utils.data.get_worker_info()
            if info is not None and info.seed != self.seed_of_worker:
                self.seed_of_worker = info.seed
                seed_it(self, info.seed % 2**32)
            return super().__call__(*args, **data)

    compose.__class__ = Reseeded
    return compose


def tv_points(change):
    def step(image, target):
        points = target["keypoints"]
        return image, target | {"keypoints": tv_tensors.wrap(change(points), like=points)}

    return step


def albu_points(change):
    return A.Lambda(keypoints=lambda points, **_: change(points.copy()))


def shifted(points, by):
    points[:, :2] += by
    return points


def floats():
    return three_squares().replace(image=three_squares().image / 255)


def sixteen_bits():
    return three_squares().replace(image=(three_squares().image.int() * 257).to(torch.uint16))


def with_boxes():
    return three_squares(boxes=True)


def with_points():
    return three_squares(points=2)


def with_one_point():
    return three_squares(points=1)


def with_lines():
    mask = torch.zeros(112, 112, dtype=torch.uint8)
    mask[:, 4::9] = 1
    return three_squares().replace(mask=mask)


def with_corner_object():
    mask = torch.zeros(112, 112, dtype=torch.uint8)
    mask[2:8, 2:8] = 7
    return three_squares().replace(mask=mask)


BOXES = {"bbox_params": A.BboxParams("coco", label_fields=["labels"])}
POINTS = {"keypoint_params": A.KeypointParams("xy")}
TO_UNIT = v2.ToDtype(torch.float32, scale=True)


def ordered(bad, colour, normalise):
    return (normalise, colour) if bad else (colour, normalise)
